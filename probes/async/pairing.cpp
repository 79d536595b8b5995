#include "probes/async/pairing.h"

#include <algorithm>
#include <iterator>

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
      if (const std::optional<std::size_t> operation = find_request(record)) {
        by_handle_[{record.handle, *operation}].cancel_asked = true;
      }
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
  by_handle_[{event.record.handle, operations_.size()}] = {.variable = event.record.key};
  by_variable_.emplace(event.record.handle, event.record.key, operations_.size());
  start(event, name).counter = request_count_++;
}

// Handles are not unique: libraries give one constant to all sends that finish at once, and another
// thread may get the handle that a wait has just freed. So the latest that was put into the same
// variable is the one. If the program has copied the handle, the oldest is the best guess.
std::optional<std::size_t> AsyncPairing::find_request(const protocol::AsyncRecord& record) const {
  const auto after = by_variable_.upper_bound({record.handle, record.key, SIZE_MAX});
  if (after != by_variable_.begin()) {
    const auto [handle, variable, operation] = *std::prev(after);
    if (handle == record.handle && variable == record.key) return operation;
  }
  const auto oldest = by_handle_.lower_bound({record.handle, 0});
  if (oldest == by_handle_.end() || oldest->first.first != record.handle) return std::nullopt;
  return oldest->first.second;
}

void AsyncPairing::end_request(const AsyncEvent& event) {
  const protocol::AsyncRecord& record = event.record;
  const std::optional<std::size_t> operation = find_request(record);
  if (!operation) return;  // An inactive persistent request, or one whose start is lost.
  const Request request = by_handle_[{record.handle, *operation}];
  if (record.kind != AsyncKind::kInspected) {
    by_handle_.erase({record.handle, *operation});
    by_variable_.erase({record.handle, request.variable, *operation});
  }
  AsyncStatus status = status_of(record.outcome);
  // The status of a send may be left as it was, so it is believed only after MPI_Cancel.
  if (status == AsyncStatus::kCancelled && !request.cancel_asked) status = AsyncStatus::kSucceeded;
  if (record.kind == AsyncKind::kFreed) status = AsyncStatus::kFreed;
  // An inspection has ended it already, though only the wait may tell of an error.
  if (!operations_[*operation].was_seen_to_end() || status == AsyncStatus::kFailed) {
    end(*operation, event, status);
  }
}

}  // namespace mixtrace::analysis
