// Pairs the starts and ends that the probes of one process have reported.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/messages/open_requests.h"
#include "probes/async/operation.h"
#include "probes/async/wire.h"

namespace mixtrace::analysis {

// Its texts must outlive the operations.
struct AsyncEvent {
  trace::StreamId stream{};
  trace::Nanos time = 0;
  protocol::AsyncRecord record;
  std::string_view name;  // Of the operation that it starts, or of the call that ends one.
  std::string_view error;
  AsyncOrigin origin;
};

class AsyncPairing {
 public:
  // In time order.
  void add(const AsyncEvent& event);
  // By their start. Those that are still under way get this end and status.
  std::vector<AsyncOperation> finish(trace::Nanos end, AsyncStatus status);

  std::uint32_t event_set_count() const { return event_set_count_; }

 private:
  struct EventSet {
    std::uint32_t number = 0;
    std::map<std::uint64_t, std::size_t> under_way;  // By counter.
  };

  EventSet& event_set(std::uint64_t id);
  AsyncOperation& start(const AsyncEvent& event, std::string_view name);
  void end(std::size_t operation, const AsyncEvent& event, AsyncStatus status);
  void add_for_event_set(const AsyncEvent& event);
  void add_for_request(const AsyncEvent& event);
  void post(const AsyncEvent& event, std::string_view name);
  void end_request(const AsyncEvent& event);

  std::vector<AsyncOperation> operations_;
  std::unordered_map<std::uint64_t, EventSet> event_sets_;
  std::uint32_t event_set_count_ = 0;
  std::uint64_t request_count_ = 0;
  std::unordered_map<std::uint64_t, std::string_view> persistent_;  // Names, by handle.
  // Indices in operations_. The place of each is the address of the program's variable.
  OpenRequests<std::size_t> requests_;
};

}  // namespace mixtrace::analysis
