#include "probes/async/pairing.h"

#include <algorithm>

namespace mixtrace::analysis {
namespace {

using protocol::AsyncKind;
using protocol::AsyncOutcome;

AsyncStatus status_of(AsyncOutcome outcome) {
  if (outcome == AsyncOutcome::kFailed) return AsyncStatus::kFailed;
  return outcome == AsyncOutcome::kCancelled ? AsyncStatus::kCancelled : AsyncStatus::kSucceeded;
}

}  // namespace

void AsyncPairing::add(const AsyncEvent& event) {
  event.record.kind < AsyncKind::kPosted ? add_for_event_set(event) : add_for_request(event);
}

std::vector<AsyncOperation> AsyncPairing::finish(trace::Nanos end, AsyncStatus status) {
  for (AsyncOperation& operation : operations_) {
    if (operation.status != AsyncStatus::kNeverWaited || !operation.ended_by.empty()) continue;
    operation.status = status;
    operation.end = std::max(end, operation.start);
  }
  return std::move(operations_);
}

// Its creation may be in a part of the trace that is lost.
AsyncPairing::EventSet& AsyncPairing::event_set(std::uint64_t id) {
  EventSet& set = event_sets_[id];
  if (set.number == 0) set.number = ++event_set_count_;
  return set;
}

AsyncOperation& AsyncPairing::start(const AsyncEvent& event, std::string_view name) {
  return operations_.emplace_back(AsyncOperation{
      .name = name, .origin = event.origin, .stream = event.stream, .start = event.time});
}

void AsyncPairing::end(std::size_t operation, const AsyncEvent& event, AsyncStatus status) {
  AsyncOperation& ended = operations_[operation];
  ended.end = std::max(event.time, ended.start);
  ended.status = status;
  ended.ended_by = event.name;
  ended.error = event.error;
}

void AsyncPairing::add_for_event_set(const AsyncEvent& event) {
  const protocol::AsyncRecord& record = event.record;
  // Ids start afresh after H5close.
  if (record.kind == AsyncKind::kSetCreated) event_sets_.erase(record.handle);
  EventSet& set = event_set(record.handle);
  if (record.kind == AsyncKind::kInserted) {
    set.under_way[record.key] = operations_.size();
    AsyncOperation& operation = start(event, event.name);
    operation.event_set = set.number;
    operation.counter = record.key;
  } else if (record.kind == AsyncKind::kCompleted) {
    if (const auto found = set.under_way.extract(record.key)) {
      end(found.mapped(), event, status_of(record.outcome));
    }
  } else if (record.kind == AsyncKind::kSetClosed) {
    // The set outlives this, so a later wait may still complete them.
    for (const auto& [counter, operation] : set.under_way) {
      end(operation, event, AsyncStatus::kNeverWaited);
    }
  }
}

void AsyncPairing::add_for_request(const AsyncEvent& event) {
  const protocol::AsyncRecord& record = event.record;
  switch (record.kind) {
    case AsyncKind::kPosted:
      return post(event, event.name);
    case AsyncKind::kDefined:
      persistent_[record.handle] = event.name;
      return;
    case AsyncKind::kReplaced:
      if (const auto old = persistent_.extract(record.key))
        persistent_[record.handle] = old.mapped();
      return;
    case AsyncKind::kActivated: {
      const auto found = persistent_.find(record.handle);
      return post(event, found != persistent_.end() ? found->second : event.name);
    }
    case AsyncKind::kCancelAsked:
      if (auto* request = requests_.find(record.handle, record.key, record.key))
        request->cancel_asked = true;
      return;
    case AsyncKind::kFreed:
      persistent_.erase(record.handle);
      return end_request(event);
    case AsyncKind::kFinished:
    case AsyncKind::kInspected:
      return end_request(event);
    default:
      return;
  }
}

void AsyncPairing::post(const AsyncEvent& event, std::string_view name) {
  requests_.post(event.record.handle, event.record.key, operations_.size());
  start(event, name).counter = request_count_++;
}

void AsyncPairing::end_request(const AsyncEvent& event) {
  const protocol::AsyncRecord& record = event.record;
  const auto* const found = requests_.find(record.handle, record.key, record.key);
  if (found == nullptr) return;  // An inactive persistent request, or one whose start is lost.
  const auto request = *found;
  if (record.kind != AsyncKind::kInspected) requests_.close(request);
  AsyncStatus status = status_of(record.outcome);
  if (status == AsyncStatus::kCancelled && !request.cancel_asked) status = AsyncStatus::kSucceeded;
  if (record.kind == AsyncKind::kFreed) status = AsyncStatus::kFreed;
  // An inspection has ended it already, though only the wait may tell of an error.
  if (!operations_[request.operation].was_seen_to_end() || status == AsyncStatus::kFailed) {
    end(request.operation, event, status);
  }
}

}  // namespace mixtrace::analysis
