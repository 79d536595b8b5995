#include "trace/native/chunk_decoder.h"

#include <string>
#include <vector>

#include "trace/limits.h"
#include "trace/native/columns.h"
#include "trace/native/fields.h"

namespace mixtrace::trace::native {
namespace {

struct Columns {
  std::string_view open_calls, ops, deltas, long_deltas;
};

// Valid until this thread's next call.
std::optional<Columns> read_columns(const ChunkHead& head, std::string_view body) {
  thread_local std::string buffers[4];
  const std::size_t count = head.event_count;
  const auto open_calls =
      read_column(body, ColumnTag::kOpenCalls, head.depth_at_start * kMaxOpenCallSize, buffers[0]);
  const auto ops = read_column(body, ColumnTag::kOps, count * kMaxOpSize, buffers[1]);
  const auto deltas = read_column(body, ColumnTag::kDeltas, count, buffers[2]);
  const auto long_deltas =
      read_column(body, ColumnTag::kLongDeltas, count * kMaxVarintSize, buffers[3]);
  if (!open_calls || !ops || !deltas || !long_deltas || deltas->size() != count) {
    return std::nullopt;
  }
  return Columns{*open_calls, *ops, *deltas, *long_deltas};
}

class Decoder {
 public:
  Decoder(const ChunkHead& head, std::uint32_t function_count)
      : head_(head), function_count_(function_count) {}

  bool met_unknown_function() const { return met_unknown_function_; }

  bool decode_open_calls(std::string_view column, std::vector<OpenCall>& calls) {
    calls.clear();
    FieldReader fields(column);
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

  bool decode_events(const Columns& columns, Chunk& chunk) {
    thread_local std::vector<std::uint32_t> stack;
    const std::size_t room = std::min(kMaxDepth, columns.deltas.size() + head_.depth_at_start);
    if (stack.size() < room) stack.resize(room);
    std::uint32_t* const bottom = stack.data();
    std::uint32_t* const ceiling = bottom + room;
    std::uint32_t* top = bottom;
    for (const OpenCall& call : chunk.open_at_start) *top++ = index_of(call.function);

    chunk.events.resize(columns.deltas.size());
    Event* out = chunk.events.data();
    FieldReader ops(columns.ops);
    FieldReader long_deltas(columns.long_deltas);
    Nanos time = head_.first;
    for (const char byte : columns.deltas) {
      Nanos delta = static_cast<std::uint8_t>(byte);
      if (delta == kLongDelta) [[unlikely]] {
        delta = long_deltas.number();
      }
      if (__builtin_add_overflow(time, delta, &time)) return false;

      const std::uint64_t op = ops.number();
      if (op >= kFirstEntryOp) {
        if (top == ceiling) return false;
        const std::uint32_t function = known(op - kFirstEntryOp);
        *top++ = function;
        *out++ = {time, function, EventKind::kEntry};
        continue;
      }
      const auto kind = static_cast<EventKind>(op);
      if (is_exit(kind)) [[likely]] {
        if (top == bottom) return false;
        *out++ = {time, *--top, kind};
        continue;
      }
      if (kind > EventKind::kMarker || (is_entry(kind) && top == ceiling)) return false;
      const auto number = static_cast<std::uint32_t>(ops.number());
      const std::uint32_t value = kind == EventKind::kLost ? number : known(number);
      if (is_entry(kind)) *top++ = value;
      *out++ = {time, value, kind};
    }
    return ops.ok() && long_deltas.ok() && time == head_.last() &&
           top - bottom == head_.depth_at_end;
  }

 private:
  std::uint32_t known(std::uint64_t function) {
    if (function < function_count_) [[likely]] {
      return static_cast<std::uint32_t>(function);
    }
    met_unknown_function_ = true;
    return 0;
  }

  const ChunkHead head_;
  const std::uint64_t function_count_;
  bool met_unknown_function_ = false;
};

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
  const auto columns = read_columns(head, body);
  Decoder decoder(head, function_count);
  if (!columns || !decoder.decode_open_calls(columns->open_calls, chunk.open_at_start) ||
      !decoder.decode_events(*columns, chunk)) {
    return Decoded::kDamaged;
  }
  return decoder.met_unknown_function() ? Decoded::kWithUnknownFunctions : Decoded::kWhole;
}

}  // namespace mixtrace::trace::native
