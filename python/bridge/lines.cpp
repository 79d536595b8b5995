// Tells which line of its source a Python call has reached. Unlike the rest of the bridge, this
// file keeps all rules of libmcount/system.h. So a tick may run it at any instruction, with or
// without the interpreter's lock.
//
// The key of a Python call is the interpreter's frame, which names a code object and an instruction
// in it. The code object has a table from instructions to lines. CPython documents the formats in
// Objects/lnotab_notes.txt and, from 3.11 on, in Objects/locations.md.
//
// A frame outlives its call, with exceptions: the interpreter's end frees those of daemon threads,
// and the exit of a greenlet's call can go unseen. So no pointer is trusted.
#include "libmcount/call_stack.h"
#include "libmcount/listeners.h"
#include "libmcount/safe_read.h"
#include "python/bridge/api.h"

namespace mixtrace::runtime::python {
namespace {

// From each version's headers. Offsets in a code object count from the end of its header.
struct Layout {
  std::uint8_t frame_code, frame_instruction;
  std::uint8_t first_line, line_table, bytecode;
};
constexpr int kFirstVersion = 8;
constexpr Layout kLayouts[] = {
    {32, 104, 24, 104, 0},   // 3.8
    {32, 104, 24, 104, 0},   // 3.9
    {32, 96, 24, 104, 0},    // 3.10
    {32, 56, 56, 120, 168},  // 3.11
    {0, 56, 52, 120, 176},   // 3.12
    {0, 56, 52, 120, 184},   // 3.13
    {0, 56, 52, 120, 192},   // 3.14
};
// Without the global lock, 3.14 gives threads their own copies of the bytecode. A list of them
// takes the place of the bytecode in the layout, and the frame has an index into it.
constexpr std::size_t kFrameBytecodeIndex = 72, kFirstBytecodeCopy = 8;
constexpr std::uint64_t kReferenceTags = 3;  // In a frame's pointers, from 3.14 on.
constexpr std::size_t kBytesContent = 16;    // After the header, the size and the hash.
constexpr std::int64_t kInstructionSize = 2;
constexpr std::uint64_t kLargestTable = 1 << 22;  // Bounds the time that a stale pointer costs.

// A copy of the start of an object. What could not be read is zero.
class Snapshot {
 public:
  static constexpr std::uint32_t kSize = 240;

  explicit Snapshot(std::uint64_t address) { load(address); }

  void load(std::uint64_t address) { size_ = read_if_mapped(address, bytes_, kSize); }

  template <typename T>
  T at(std::size_t offset) const {
    T value = 0;
    if (offset + sizeof value <= size_) __builtin_memcpy(&value, bytes_ + offset, sizeof value);
    return value;
  }

  std::uint32_t size() const { return size_; }

 private:
  std::uint32_t size_ = 0;
  char bytes_[kSize];
};

// Reads a `bytes` object from front to back.
class TableReader {
 public:
  explicit TableReader(std::uint64_t object)
      : address_(object),
        piece_(object),
        next_(interpreter.header_size + kBytesContent),
        left_(piece_.at<std::uint64_t>(interpreter.header_size)) {
    if (left_ > kLargestTable) left_ = 0;
  }

  bool has_more() const { return left_ > 0; }

  // 0 after the end.
  std::uint8_t next() {
    if (left_ == 0) return 0;
    if (next_ == Snapshot::kSize) {
      address_ += Snapshot::kSize;
      piece_.load(address_);
      next_ = 0;
    }
    left_ = next_ < piece_.size() ? left_ - 1 : 0;
    return piece_.at<std::uint8_t>(next_++);
  }

  // Six bits in each byte, the lowest first. The lowest bit of all is the sign.
  std::int32_t next_signed_number() {
    constexpr std::uint8_t kMore = 64;
    std::uint32_t bits = 0;
    for (int shift = 0; shift < 32; shift += 6) {
      const std::uint8_t byte = next();
      bits |= static_cast<std::uint32_t>(byte & (kMore - 1)) << shift;
      if ((byte & kMore) == 0) break;
    }
    const auto magnitude = static_cast<std::int32_t>(bits >> 1);
    return (bits & 1) != 0 ? -magnitude : magnitude;
  }

 private:
  std::uint64_t address_;
  Snapshot piece_;
  std::size_t next_;
  std::uint64_t left_;
};

// Each of the next three returns the lines from the code's first to the instruction `offset` bytes
// into the bytecode. An instruction without a line counts for the line before it.

// 3.8 and 3.9: pairs of a step in bytes and the step in lines that follows it.
std::int64_t lines_by_steps(TableReader& table, std::int64_t offset) {
  std::int64_t lines = 0;
  while (table.has_more()) {
    offset -= table.next();
    if (offset < 0) break;
    lines += static_cast<std::int8_t>(table.next());
  }
  return lines;
}

// 3.10: pairs of the size of a range and the step in lines that precedes it.
std::int64_t lines_by_ranges(TableReader& table, std::int64_t offset) {
  constexpr std::int8_t kNoLine = -128;
  std::int64_t lines = 0;
  while (offset >= 0 && table.has_more()) {
    offset -= table.next();
    if (const auto step = static_cast<std::int8_t>(table.next()); step != kNoLine) lines += step;
  }
  return lines;
}

// From 3.11 on: entries whose first byte is 1FFFFNNN, for N + 1 instructions in the form F. No
// other byte has its top bit set, so columns can be skipped unread.
std::int64_t lines_by_locations(TableReader& table, std::int64_t offset) {
  enum Form { kSameLine = 10, kTwoLinesOn = 12, kWithoutColumns, kLong };
  std::int64_t lines = 0;
  while (offset >= 0 && table.has_more()) {
    const std::uint8_t head = table.next();
    if ((head & 0x80) == 0) continue;
    offset -= ((head & 7) + 1) * kInstructionSize;
    const int form = head >> 3 & 15;
    if (form >= kSameLine && form <= kTwoLinesOn) lines += form - kSameLine;
    if (form == kWithoutColumns || form == kLong) lines += table.next_signed_number();
  }
  return lines;
}

struct Position {
  std::uint64_t line_table;
  std::int32_t first_line;
  std::int64_t offset;  // In bytes; negative before the first instruction.
};

// Out of line, so that its copies are off the stack when the table is read.
[[gnu::noinline]] Position position_of(std::uint64_t frame_address) {
  const int minor = interpreter.minor_version;
  const Layout& layout = kLayouts[minor - kFirstVersion];
  const Snapshot frame(frame_address);
  const std::uint64_t code_body =
      (frame.at<std::uint64_t>(layout.frame_code) & ~kReferenceTags) + interpreter.header_size;
  const Snapshot code(code_body);
  Position position{code.at<std::uint64_t>(layout.line_table),
                    code.at<std::int32_t>(layout.first_line), 0};
  if (minor <= 10) {
    position.offset =
        frame.at<std::int32_t>(layout.frame_instruction) * (minor == 10 ? kInstructionSize : 1);
    return position;
  }
  std::uint64_t bytecode = code_body + layout.bytecode;
  if (minor >= 14 && is_free_threaded()) {
    const std::uint64_t copy = code.at<std::uint64_t>(layout.bytecode) + kFirstBytecodeCopy +
                               frame.at<std::uint32_t>(kFrameBytecodeIndex) * sizeof bytecode;
    read_if_mapped(copy, &bytecode, sizeof bytecode);
  }
  position.offset =
      static_cast<std::int64_t>(frame.at<std::uint64_t>(layout.frame_instruction) - bytecode);
  // The instruction and the index are stored one after the other, so they may not match.
  const auto instructions = code.at<std::int64_t>(0);
  if (position.offset < -kInstructionSize || position.offset / kInstructionSize >= instructions)
    return {};
  return position;
}

// While a call runs other code, its line is the one that has called that code. 0 if it is unknown.
std::uint32_t line_of(const Frame& call) {
  const int minor = interpreter.minor_version;
  if (minor < kFirstVersion) return 0;  // The interpreter is being started anew.
  const Position position = position_of(call.body);
  TableReader table(position.line_table);
  const std::int64_t line =
      position.first_line + (minor <= 9    ? lines_by_steps(table, position.offset)
                             : minor == 10 ? lines_by_ranges(table, position.offset)
                                           : lines_by_locations(table, position.offset));
  return line > 0 ? static_cast<std::uint32_t>(line) : 0;
}

void find_line(const Thread& thread, std::uint32_t& line) {
  if (interpreter.minor_version == 0) return;
  for (const Frame* call = thread.top; call != &thread.root; call = call->parent) {
    if (is_interpreted(*call) && (call->info.flags & SiteInfo::kBuiltin) == 0) {
      line = line_of(*call);
      return;
    }
  }
}
MIXTRACE_LISTENER(.line_wanted = find_line);

}  // namespace
}  // namespace mixtrace::runtime::python
