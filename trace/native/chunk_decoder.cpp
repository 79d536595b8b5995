#include "trace/native/chunk_decoder.h"

#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "trace/input_file.h"
#include "trace/limits.h"
#include "trace/native/columns.h"
#include "trace/native/fields.h"
#include "trace/native/payload_changes.h"

namespace mixtrace::trace::native {
namespace {

struct Columns {
  std::string_view open_calls, ops, rare_ops, deltas, long_deltas;
};

// Valid until this thread's next call.
std::optional<Columns> read_columns(const ChunkHead& head, std::string_view body) {
  thread_local std::string buffers[5];
  const std::size_t count = head.event_count;
  const auto open_calls =
      read_column(body, ColumnTag::kOpenCalls, head.depth_at_start * kMaxOpenCallSize, buffers[0]);
  const auto ops = read_column(body, ColumnTag::kOps, count * sizeof(Op), buffers[1]);
  const auto rare_ops = read_column(body, ColumnTag::kRareOps, count * kMaxRareOpSize, buffers[4]);
  const auto deltas = read_column(body, ColumnTag::kDeltas, count, buffers[2]);
  const auto long_deltas =
      read_column(body, ColumnTag::kLongDeltas, count * kMaxVarintSize, buffers[3]);
  if (!open_calls || !ops || !rare_ops || !deltas || !long_deltas ||
      ops->size() != count * sizeof(Op) || deltas->size() != count) {
    return std::nullopt;
  }
  return Columns{*open_calls, *ops, *rare_ops, *deltas, *long_deltas};
}

// The second half of an Event, so that the hot loop can choose and store it as one word.
constexpr std::uint64_t event_word(std::uint32_t value, EventKind kind) {
  return value | static_cast<std::uint64_t>(kind) << 32;
}
static_assert(offsetof(Event, value) == 8 && offsetof(Event, kind) == 12 &&
              event_word(0, EventKind::kEntry) == 0);

class Decoder {
 public:
  Decoder(const ChunkHead& head, const Columns& columns, std::uint32_t function_count)
      : head_(head),
        columns_(columns),
        function_count_(function_count),
        rare_ops_(columns.rare_ops),
        long_deltas_(columns.long_deltas),
        time_(head.first) {}

  bool met_unknown_function() const { return met_unknown_function_; }

  bool decode_open_calls(std::vector<OpenCall>& calls) {
    calls.clear();
    FieldReader fields(columns_.open_calls);
    Nanos time = 0;
    while (calls.size() < head_.depth_at_start) {
      std::uint32_t function = 0;
      EventKind kind{};
      Nanos delta = 0;
      if (!fields(function, kind, delta) || !is_entry(kind) || delta > head_.first - time) {
        return false;
      }
      time += delta;
      calls.push_back({FunctionId{known(function)}, time, kind});
    }
    return true;
  }

  bool decode_events(Chunk& chunk) {
    thread_local std::vector<std::uint64_t> stack;
    max_depth_ = std::min<std::size_t>(kMaxDepth, head_.event_count + head_.depth_at_start);
    if (stack.size() < max_depth_ + 3) stack.resize(max_depth_ + 3);
    stack_ = stack.data() + 1;  // The hot loop may point just beyond either end.
    for (const OpenCall& call : chunk.open_at_start) {
      stack_[++depth_] = event_word(index_of(call.function), EventKind::kExit);
    }
    chunk.events.resize(head_.event_count);
    for (std::size_t index = 0;; ++index) {
      index = decode_common(index, chunk.events.data());
      if (index == head_.event_count) break;
      if (!decode_any(index, chunk.events[index])) return false;
    }
    return rare_ops_.ok() && long_deltas_.ok() && time_ == head_.last() &&
           depth_ == head_.depth_at_end;
  }

 private:
  // The hot loop: goes on from `index` to the first event that needs more, or to the last few, and
  // returns its index. It loads four events at once: where speculative store bypass is off, each
  // load waits for the address of the previous store to the stack.
  [[gnu::noinline]] std::size_t decode_common(std::size_t index, Event* events) {
    constexpr std::size_t kGroup = 4;
    const std::uint64_t op_limit = std::min<std::uint64_t>(function_count_, kRareOp);
    const char* const all_ops = columns_.ops.data();
    const char* const all_deltas = columns_.deltas.data();
    // Within this many events neither the stack nor the clock can overflow.
    const std::size_t end =
        index + std::min({head_.event_count - index, max_depth_ - depth_, ~time_ / kLongDelta});
    std::uint64_t* const bottom = stack_;
    std::uint64_t* top = stack_ + depth_;
    Nanos time = time_;
    for (bool common = true; common && index + kGroup <= end;) {
      auto ops = load<std::uint64_t>(all_ops + index * sizeof(Op));
      auto deltas = load<std::uint32_t>(all_deltas + index);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < kGroup; ++i, ++index, ops >>= 16, deltas >>= 8) {
        const std::uint64_t op = static_cast<Op>(ops);
        const Nanos delta = static_cast<std::uint8_t>(deltas);
        const std::int64_t exit_mask = static_cast<std::int64_t>(op - 1) >> 63;
        std::uint64_t* const next_top = top + (exit_mask | 1);
        if (op >= op_limit || delta == kLongDelta || next_top < bottom) [[unlikely]] {
          common = false;
          break;
        }
        time += delta;
        const std::uint64_t word = op | (*top & exit_mask);
        top[1] = op | event_word(0, EventKind::kExit);  // For an exit, a spare slot.
        top = next_top;
        events[index].time = time;
        std::memcpy(reinterpret_cast<char*>(events + index) + offsetof(Event, value), &word,
                    sizeof word);
      }
    }
    depth_ = top - bottom;
    time_ = time;
    return index;
  }

  bool decode_any(std::size_t index, Event& event) {
    Nanos delta = static_cast<std::uint8_t>(columns_.deltas[index]);
    if (delta == kLongDelta) delta = long_deltas_.number();
    if (__builtin_add_overflow(time_, delta, &time_)) return false;
    const Op op = load<Op>(columns_.ops.data() + index * sizeof(Op));
    EventKind kind = op == kExitOp ? EventKind::kExit : EventKind::kEntry;
    std::uint32_t value = op;
    if (op == kRareOp && (!rare_ops_(kind, value) || kind > EventKind::kMarker)) return false;
    if (is_exit(kind)) {
      if (depth_ == 0) return false;
      value = static_cast<std::uint32_t>(stack_[depth_--]);
    } else if (kind != EventKind::kLost) {
      value = known(value);
    }
    if (is_entry(kind)) {
      if (depth_ == max_depth_) return false;
      stack_[++depth_] = event_word(value, EventKind::kExit);
    }
    event = {time_, value, kind};
    return true;
  }

  std::uint32_t known(std::uint64_t function) {
    if (function < function_count_) [[likely]] {
      return static_cast<std::uint32_t>(function);
    }
    met_unknown_function_ = true;
    return 0;
  }

  const ChunkHead head_;
  const Columns columns_;
  const std::uint64_t function_count_;
  FieldReader rare_ops_;
  FieldReader long_deltas_;
  Nanos time_;
  std::uint64_t* stack_ = nullptr;  // From 1 to depth_, the word of each open call's exit.
  std::size_t depth_ = 0;
  std::size_t max_depth_ = 0;
  bool met_unknown_function_ = false;
};

bool decode_payloads(std::string_view body, Chunk& chunk) {
  constexpr std::size_t kLongest = kMaxChunkPayloads + 2 * kMaxPayloadSize;
  thread_local std::string buffer, restored;
  auto column = read_column(body, ColumnTag::kPayloadChanges, kLongest, buffer);
  if (column) {
    column = column->empty() ? read_column(body, ColumnTag::kPayloads, kLongest, buffer)
                             : from_payload_changes(*column, restored);
  }
  if (!column || column->empty()) return column.has_value();
  auto payloads = std::make_shared<Payloads>();
  FieldReader fields(*column);
  for (std::size_t index = 0; !fields.at_end(); ++index) {
    std::size_t skipped = 0;
    std::string_view payload;
    if (!fields(skipped, payload) || skipped >= chunk.events.size() - index) return false;
    index += skipped;
    chunk.events[index].payload = payloads->add(payload);
  }
  chunk.payloads = std::move(payloads);
  return true;
}

bool decode_estimated_starts(std::string_view body, Chunk& chunk) {
  thread_local std::string buffer;
  const std::size_t depth = chunk.open_at_start.size();
  const std::size_t item_count = depth + chunk.events.size();
  const auto column =
      read_column(body, ColumnTag::kEstimatedStarts, item_count * kMaxVarintSize, buffer);
  if (!column) return false;
  FieldReader fields(*column);
  for (std::size_t item = 0; !fields.at_end(); ++item) {
    std::size_t skipped = 0;
    if (!fields(skipped) || skipped >= item_count - item) return false;
    item += skipped;
    if (item < depth) {
      chunk.open_at_start[item].is_start_estimated = true;
    } else if (Event& event = chunk.events[item - depth]; is_entry(event.kind)) {
      event.is_start_estimated = 1;
    }
  }
  return true;
}

}  // namespace

std::optional<ChunkHead> decode_chunk_head(std::string_view bytes) {
  ChunkHead head;
  if (!head.visit(FieldReader(bytes)) || index_of(head.stream) >= kMaxIds ||
      head.last() < head.first || head.event_count > kMaxChunkEvents ||
      head.depth_at_start > kMaxDepth || head.depth_at_end > kMaxDepth) {
    return std::nullopt;
  }
  return head;
}

Decoded decode_chunk(const ChunkHead& head, std::string_view body, std::uint32_t function_count,
                     Chunk& chunk) {
  chunk.payloads.reset();
  const auto columns = read_columns(head, body);
  if (!columns) return Decoded::kDamaged;
  Decoder decoder(head, *columns, function_count);
  if (!decoder.decode_open_calls(chunk.open_at_start) || !decoder.decode_events(chunk) ||
      !decode_payloads(body, chunk) || !decode_estimated_starts(body, chunk)) {
    return Decoded::kDamaged;
  }
  return decoder.met_unknown_function() ? Decoded::kWithUnknownIds : Decoded::kWhole;
}

}  // namespace mixtrace::trace::native
