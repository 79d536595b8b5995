// A tracefs instance of our own. It has its own buffers, tracer and filters, so the system's
// tracing, and any other recorder, are left alone. Nothing outside it is ever written.
#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "libtraceevent/page_decoder.h"
#include "utils/unique_fd.h"

namespace mixtrace::kernel {

// Each as SYSTEM:NAME. Throws Error, with the remedy.
std::vector<std::string> list_tracepoints();

// All but the destructor and the reading throw Error, with the remedy.
class TraceInstance {
 public:
  // Sees only `pid` and what that starts. `buffer_size` is for each CPU; 0 is the kernel's default.
  // First removes the instances of recorders for which `is_running` is false.
  TraceInstance(int pid, clockid_t clock, std::uint64_t buffer_size, bool (*is_running)(int pid));
  TraceInstance(const TraceInstance&) = delete;
  TraceInstance& operator=(const TraceInstance&) = delete;

  void enable_tracepoint(const std::string& name);
  // Unless `nested`, only the functions through which a program enters the kernel, which is far
  // cheaper. An instance has no depth limit of its own.
  void enable_functions(bool nested);
  void start();
  void stop();

  // Each becomes readable when its buffer is filling up.
  std::vector<int> descriptors() const;
  // The records of each CPU are in time order.
  void drain(const std::function<void(const TraceRecord&)>& visit);
  PageDecoder& decoder() { return decoder_; }
  std::uint64_t lost() const;

 private:
  // Outlives the descriptors, which keep the directory busy.
  struct Directory {
    std::string path;
    ~Directory();
  };

  bool try_to_set(const std::string& file, std::string_view value, int flags) const;
  void set(const std::string& file, std::string_view value) const;
  void add_format(const std::string& system, const std::string& name);

  Directory directory_;
  const int pid_;
  const std::size_t page_size_;
  PageDecoder decoder_;
  bool needs_symbols_ = false;
  UniqueFd free_on_close_;
  std::vector<std::string> cpu_directories_;
  std::vector<UniqueFd> pipes_;
  std::size_t pages_in_buffer_ = 0;
};

}  // namespace mixtrace::kernel
