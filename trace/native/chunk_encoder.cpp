#include "trace/native/chunk_encoder.h"

#include <algorithm>

#include "trace/limits.h"
#include "trace/native/columns.h"
#include "trace/native/fields.h"
#include "trace/native/records.h"

namespace mixtrace::trace::native {
namespace {

std::string encode_open_calls(std::span<const OpenCall> calls) {
  std::string bytes;
  Nanos previous = 0;
  for (const OpenCall& call : calls) {
    FieldWriter{bytes}(call.function, call.kind, call.entered - previous);
    previous = call.entered;
  }
  return bytes;
}

char encode_delta(Nanos delta, std::string& long_deltas) {
  if (delta < kLongDelta) [[likely]] {
    return static_cast<char>(delta);
  }
  FieldWriter{long_deltas}(delta);
  return static_cast<char>(kLongDelta);
}

}  // namespace

void ChunkEncoder::append(std::span<const Event> events) {
  const std::size_t ops_needed = ops_size_ + events.size() * kMaxOpSize;
  if (ops_.size() < ops_needed) ops_.resize(ops_needed);
  const std::size_t deltas_needed = head_.event_count + events.size();
  if (deltas_.size() < deltas_needed) deltas_.resize(deltas_needed);
  while (!events.empty()) {
    if (head_.event_count > 0 && excess_depth_ == 0) events = events.subspan(append_common(events));
    if (events.empty()) break;
    append_any(events.front());
    events = events.subspan(1);
  }
}

// The hot loop: takes plain entries and exits up to the first that needs more, and returns their
// number. State lives in locals, as every store of a byte could alias a member.
std::size_t ChunkEncoder::append_common(std::span<const Event> events) {
  OpenCall* const bottom = stack_.data();
  OpenCall* const ceiling = bottom + stack_.size();
  OpenCall* top = bottom + depth_;
  char* op = ops_.data() + ops_size_;
  char* const deltas = deltas_.data() + head_.event_count;
  Nanos previous = time_;
  std::size_t count = 0;
  for (; count < events.size(); ++count) {
    const Event event = events[count];
    if (event.time < previous) [[unlikely]] {
      break;
    }
    if (event.kind == EventKind::kEntry && top != ceiling) {
      *top++ = {event.function(), event.time, EventKind::kEntry};
      op = put_varint(op, kFirstEntryOp + event.value);
    } else if (event.kind == EventKind::kExit && top != bottom) {
      --top;
      *op++ = static_cast<char>(EventKind::kExit);
    } else {
      break;
    }
    deltas[count] = encode_delta(event.time - previous, long_deltas_);
    previous = event.time;
  }
  const std::size_t depth = top - bottom;
  call_count_ += (count + depth - depth_) / 2;  // Entries outnumber exits by the gain in depth.
  depth_ = depth;
  ops_size_ = op - ops_.data();
  head_.event_count += count;
  time_ = previous;
  return count;
}

void ChunkEncoder::append_any(const Event& event) {
  const Nanos time = std::max(event.time, time_);
  if (!update_stack(event, time)) return;
  char* op = ops_.data() + ops_size_;
  if (event.kind == EventKind::kEntry) {
    op = put_varint(op, kFirstEntryOp + event.value);
    ++call_count_;
  } else {
    *op++ = static_cast<char>(event.kind);
    if (!is_exit(event.kind)) op = put_varint(op, event.value);
  }
  ops_size_ = op - ops_.data();
  if (head_.event_count == 0) head_.first = time_ = time;
  deltas_[head_.event_count++] = encode_delta(time - time_, long_deltas_);
  time_ = time;
}

// Returns whether the event is kept.
bool ChunkEncoder::update_stack(const Event& event, Nanos time) {
  if (is_entry(event.kind)) {
    if (depth_ == kMaxDepth) {
      ++excess_depth_;
      overflowed_ = true;
      return false;
    }
    if (depth_ == stack_.size()) stack_.resize(std::clamp<std::size_t>(2 * depth_, 8, kMaxDepth));
    stack_[depth_++] = {event.function(), time, event.kind};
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
    const Event entry{call.entered, index_of(call.function),
                      is_entry(call.kind) ? call.kind : EventKind::kEntry};
    append({&entry, 1});
  }
}

std::string ChunkEncoder::take_record(RecordType type) {
  if (head_.event_count == 0) head_.first = time_;
  head_.duration = time_ - head_.first;
  head_.depth_at_end = depth_;
  std::string head;
  head_.visit(FieldWriter(head));

  std::string body;
  append_column(body, ColumnTag::kOpenCalls, open_at_start_, Packing::kRepeats);
  append_column(body, ColumnTag::kOps, {ops_.data(), ops_size_}, Packing::kRepeats);
  append_column(body, ColumnTag::kLongDeltas, long_deltas_, Packing::kFrequencies);
  append_column(body, ColumnTag::kDeltas, {deltas_.data(), head_.event_count},
                Packing::kFrequencies);

  head_ = {
      .stream = head_.stream, .sequence = head_.sequence + 1, .depth_at_start = head_.depth_at_end};
  open_at_start_ = encode_open_calls(open_calls());
  ops_size_ = 0;
  long_deltas_.clear();
  return make_record(type, head, body);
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
  ops_ = std::vector<char>();
  deltas_ = std::vector<char>();
  long_deltas_.shrink_to_fit();
}

}  // namespace mixtrace::trace::native
