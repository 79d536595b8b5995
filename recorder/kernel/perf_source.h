// The switches, births, deaths and renamings of one process and all that it starts.
//
// An event that children inherit can have a buffer only if it is tied to a CPU, so there is one for
// each. Buffers are locked memory, of which all the ranks on a node share one allowance.
#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <memory>
#include <vector>

#include "trace/perf_record.h"
#include "utils/error.h"
#include "utils/unique_fd.h"

namespace mixtrace::kernel {

// Why perf_event_open has failed with this errno, and the remedy.
Error perf_refusal(int error);

class PerfSource {
 public:
  // Throws Error, with the remedy.
  PerfSource(int pid, clockid_t clock, bool with_switches);

  // Each becomes readable when its buffer is a quarter full.
  std::vector<int> descriptors() const;

  // The records of each CPU are in time order.
  void drain(const std::function<void(const PerfRecord&, std::uint32_t cpu)>& visit);

  // At least this many records have found a buffer full.
  std::uint64_t lost() const;

 private:
  struct Unmap {
    std::size_t size;
    void operator()(perf_event_mmap_page* page) const;
  };
  struct Buffer {
    std::uint32_t cpu = 0;
    UniqueFd fd;
    std::unique_ptr<perf_event_mmap_page, Unmap> page;
    bool was_full = false;  // The kernel tells how much it lost only with the next record.
  };

  bool open_buffers(int pid, perf_event_attr attributes, std::size_t usual_size);

  std::vector<Buffer> buffers_;
  std::uint64_t lost_ = 0;
};

}  // namespace mixtrace::kernel
