#include "trace/native/chunk_encoder.h"

#include <algorithm>
#include <utility>

#include "trace/limits.h"
#include "trace/native/columns.h"
#include "trace/native/fields.h"
#include "trace/native/payload_changes.h"
#include "trace/native/records.h"

namespace mixtrace::trace::native {
namespace {

std::string encode_open_calls(std::span<const OpenCall> calls) {
  FieldWriter fields;
  Nanos previous = 0;
  for (const OpenCall& call : calls) {
    fields(call.function, call.kind, call.entered - previous);
    previous = call.entered;
  }
  return std::string(fields.bytes());
}

std::string encode_estimated_starts(std::span<const OpenCall> open_at_start,
                                    std::span<const std::uint32_t> entries) {
  FieldWriter fields;
  std::size_t next = 0;
  const auto add = [&](std::size_t item) { fields(item - std::exchange(next, item + 1)); };
  for (std::size_t level = 0; level < open_at_start.size(); ++level) {
    if (open_at_start[level].is_start_estimated) add(level);
  }
  for (const std::uint32_t entry : entries) add(open_at_start.size() + entry);
  return std::string(fields.bytes());
}

struct Progress {
  std::size_t depth = 0;
  std::size_t least_depth = 0;
  Nanos time = 0;
};

// The hot loop: encodes plain entries and exits up to the first event that needs more, and returns
// their number. It leaves the stack alone: where speculative store bypass is off, as on many
// virtual machines, a store to an address that depends on an event would stall the next load.
[[gnu::noinline]] std::size_t encode_common(std::span<const Event> events, Op* ops, char* deltas,
                                            Progress& progress) {
  auto depth = static_cast<std::ptrdiff_t>(progress.depth);
  auto least_depth = static_cast<std::ptrdiff_t>(progress.least_depth);
  Nanos previous = progress.time;
  std::size_t count = 0;
  for (; count < events.size(); ++count) {
    const Event& event = events[count];
    // An estimated start makes it no kind that this loop knows.
    const auto kind = static_cast<std::uint32_t>(event.kind) | event.is_start_estimated << 8;
    const std::int32_t entry_mask = static_cast<std::int32_t>(kind - 1) >> 31;
    const std::uint32_t op = event.value & entry_mask;
    const std::ptrdiff_t next_depth = depth - 1 - 2 * std::ptrdiff_t{entry_mask};
    if (kind != (static_cast<std::uint32_t>(EventKind::kExit) & ~entry_mask)) break;
    if (op + entry_mask >= kRareOp - 1 || next_depth < 0) break;
    if (event.time < previous || event.time - previous >= kLongDelta) break;
    const Nanos delta = event.time - std::exchange(previous, event.time);
    ops[count] = static_cast<Op>(op);
    deltas[count] = static_cast<char>(delta);
    depth = next_depth;
    least_depth = std::min(least_depth, depth);
  }
  progress = {static_cast<std::size_t>(depth), static_cast<std::size_t>(least_depth), previous};
  return count;
}

}  // namespace

void ChunkEncoder::append(std::span<const Event> events,
                          std::span<const std::string_view> payloads) {
  if (const std::size_t needed = head_.event_count + events.size(); ops_.size() < needed) {
    ops_.resize(needed);
    deltas_.resize(needed);
  }
  for (std::size_t done = 0; done < events.size();) {
    const std::size_t first = head_.event_count;
    std::size_t count = first > 0 && excess_depth_ == 0 ? append_common(events.subspan(done)) : 0;
    if (done + count < events.size()) append_any(events[done + count++]);  // Which may drop it.
    if (!payloads.empty()) add_payloads(first, payloads.subspan(done, head_.event_count - first));
    done += count;
  }
}

void ChunkEncoder::add_payloads(std::size_t first_event,
                                std::span<const std::string_view> payloads) {
  std::size_t index = first_event;
  for (const std::string_view payload : payloads) {
    if (!payload.empty())
      payloads_(index - std::exchange(after_payload_, index + 1),
                payload.substr(0, kMaxPayloadSize));
    index++;
  }
}

// Takes plain entries and exits up to the first event that needs more, and returns their number.
std::size_t ChunkEncoder::append_common(std::span<const Event> events) {
  events = events.first(std::min(events.size(), kMaxDepth - depth_));
  Op* const ops = ops_.data() + head_.event_count;
  char* const deltas = deltas_.data() + head_.event_count;
  Progress progress{depth_, depth_, time_};
  std::size_t count = 0;
  for (;;) {
    count += encode_common(events.subspan(count), ops + count, deltas + count, progress);
    if (count == events.size() || events[count].time < progress.time) break;
    // A long pause is common too. The loop takes the event once the pause is out of the way.
    const Nanos before = progress.time;
    const Nanos delta = events[count].time - before;
    if (delta < kLongDelta) break;
    progress.time += delta;
    if (encode_common(events.subspan(count, 1), ops + count, deltas + count, progress) == 0) {
      progress.time = before;
      break;
    }
    deltas[count++] = encode_delta(delta);
  }

  // Looking back, each entry that no exit has matched is still open.
  if (stack_.size() < progress.depth) stack_.resize(progress.depth);
  std::size_t level = progress.depth;
  for (std::size_t index = count, exits = 0; level > progress.least_depth;) {
    --index;
    if (exits == 0 && ops[index] != kExitOp) {
      stack_[--level] = {events[index].function(), events[index].time, EventKind::kEntry};
    } else {
      exits += ops[index] == kExitOp ? 1 : -1;
    }
  }
  call_count_ += (count + progress.depth - depth_) / 2;  // Entries exceed exits by the gain.
  depth_ = progress.depth;
  head_.event_count += count;
  time_ = progress.time;
  return count;
}

void ChunkEncoder::append_any(const Event& event) {
  const Nanos time = std::max(event.time, time_);
  if (!update_stack(event, time)) return;
  Op& op = ops_[head_.event_count];
  if (event.kind == EventKind::kExit) {
    op = kExitOp;
  } else if (event.kind == EventKind::kEntry && event.value != kExitOp && event.value < kRareOp) {
    op = static_cast<Op>(event.value);
  } else {
    op = kRareOp;
    rare_ops_(event.kind, is_exit(event.kind) ? 0 : event.value);
  }
  if (event.kind == EventKind::kEntry) ++call_count_;
  if (is_entry(event.kind) && event.is_start_estimated) {
    estimated_entries_.push_back(head_.event_count);
  }
  if (head_.event_count == 0) head_.first = time_ = time;
  deltas_[head_.event_count++] = encode_delta(time - time_);
  time_ = time;
}

inline char ChunkEncoder::encode_delta(Nanos delta) {
  if (delta < kLongDelta) [[likely]] {
    return static_cast<char>(delta);
  }
  long_deltas_(delta);
  return static_cast<char>(kLongDelta);
}

// Returns whether the event is kept.
bool ChunkEncoder::update_stack(const Event& event, Nanos time) {
  if (is_entry(event.kind)) {
    if (depth_ == kMaxDepth) {
      ++excess_depth_;
      overflowed_ = true;
      return false;
    }
    if (depth_ == stack_.size()) stack_.emplace_back();
    stack_[depth_++] = {event.function(), time, event.kind, event.is_start_estimated != 0};
  } else if (is_exit(event.kind)) {
    if (excess_depth_ > 0) {
      --excess_depth_;
      return false;
    }
    if (depth_ == 0) return false;
    --depth_;
  }
  return event.kind <= EventKind::kMarker;
}

void ChunkEncoder::append_entries(std::span<const OpenCall> calls) {
  for (const OpenCall& call : calls) {
    const Event entry{.time = call.entered,
                      .value = index_of(call.function),
                      .kind = is_entry(call.kind) ? call.kind : EventKind::kEntry,
                      .is_start_estimated = call.is_start_estimated};
    append({&entry, 1});
  }
}

std::string ChunkEncoder::take_record(RecordType type) {
  if (head_.event_count == 0) head_.first = time_;
  head_.duration = time_ - head_.first;
  head_.depth_at_end = depth_;
  FieldWriter head;
  head_.visit(head);

  std::string body;
  append_column(body, ColumnTag::kOpenCalls, encode_open_calls(open_at_start_), Packing::kRepeats);
  append_column(body, ColumnTag::kOps,
                {reinterpret_cast<const char*>(ops_.data()), head_.event_count * sizeof(Op)},
                Packing::kRepeats);
  append_column(body, ColumnTag::kRareOps, rare_ops_.bytes(), Packing::kRepeats);
  // Measured times do not repeat. Those of a polling thread do, and its exits are rare operations.
  const bool may_repeat = 2 * rare_ops_.bytes().size() >= head_.event_count;
  append_column(body, ColumnTag::kLongDeltas, long_deltas_.bytes(),
                may_repeat ? Packing::kRepeats : Packing::kFrequencies);
  append_column(body, ColumnTag::kDeltas, {deltas_.data(), head_.event_count},
                Packing::kFrequencies);
  thread_local std::string changes;
  append_column(body, ColumnTag::kPayloadChanges, to_payload_changes(payloads_.bytes(), changes),
                Packing::kQuick);
  append_column(body, ColumnTag::kEstimatedStarts,
                encode_estimated_starts(open_at_start_, estimated_entries_), Packing::kRepeats);

  head_ = {
      .stream = head_.stream, .sequence = head_.sequence + 1, .depth_at_start = head_.depth_at_end};
  open_at_start_.assign(open_calls().begin(), open_calls().end());
  estimated_entries_.clear();
  rare_ops_.clear();
  long_deltas_.clear();
  payloads_.clear();
  after_payload_ = 0;
  return make_record(type, head.bytes(), body);
}

std::string ChunkEncoder::snapshot(std::span<const OpenCall> pending) const {
  ChunkEncoder copy(head_.stream);
  copy.head_ = head_;
  copy.open_at_start_ = open_at_start_;
  copy.stack_.assign(open_calls().begin(), open_calls().end());
  copy.depth_ = depth_;
  copy.time_ = time_;
  copy.append_entries(pending);
  return copy.take_record(RecordType::kSnapshot);
}

void ChunkEncoder::release_buffers() {
  ops_ = std::vector<Op>();
  deltas_ = std::vector<char>();
  rare_ops_ = {};
  long_deltas_ = {};
  payloads_ = {};
}

}  // namespace mixtrace::trace::native
