// What a thread tells the recorder when it has looked at its own stack.
//
// A sample travels as the bytes of a RecordKind::kSample record: a SampleHead, then StackEntry
// words, outermost first. Stacks change little between two samples, so each sample repeats only
// what lies inside the part that it shares with the thread's previous one.
#pragma once

#include <cstdint>

namespace mixtrace::protocol {

// One step of a stack. A call that has a frame in the runtime comes before the addresses inside it.
// The runtime's own code is left out.
//
// Python calls, and calls that -finstrument-functions reports, have no exact place among the
// addresses. They directly follow the traced call around them, before any address inside that call.
class StackEntry {
 public:
  enum class Kind : std::uint8_t {
    kReturnAddress,  // The call is the instruction before it.
    kInstruction,    // Where the thread was interrupted, or made a system call.
    kCall,           // A traced call, kept or not, by its function.
    kFilteredCall,   // The same, but the recording's filters have dropped it.
  };

  constexpr StackEntry() = default;
  constexpr StackEntry(Kind kind, std::uint64_t value)
      : word_(std::uint64_t{static_cast<std::uint8_t>(kind)} << kValueBits | (value & kValueMask)) {
  }

  constexpr Kind kind() const { return static_cast<Kind>(word_ >> kValueBits); }
  constexpr bool is_call() const { return kind() >= Kind::kCall; }
  constexpr std::uint64_t value() const { return word_ & kValueMask; }
  constexpr std::uint64_t word() const { return word_; }
  friend constexpr bool operator==(StackEntry, StackEntry) = default;

 private:
  static constexpr int kValueBits = 56;
  static constexpr std::uint64_t kValueMask = (std::uint64_t{1} << kValueBits) - 1;
  std::uint64_t word_ = 0;
};

// The record's type. All but the first hold just a time, as 64 bits of nanoseconds.
enum class SampleKind : std::uint16_t {
  kStack,
  kAsleep,  // These two are time off the CPU, for where the kernel tells of no switches.
  kPreempted,
  kAsLast,  // CPU time at the thread's end, which counts as its last sample does.
  kWait,    // With the previous stack, the thread has just waited for as long as -t asks. In ticks.
};

struct SampleHead {
  // The thread's CPU time that the sample stands for. If it is 0, the sample only serves as the
  // previous one of the next.
  std::uint64_t cpu_nanos = 0;
  std::uint64_t system_nanos = 0;  // The part of it in the kernel.
  std::uint32_t shared = 0;        // How many entries of the previous stack come first.
  // The line that the innermost Python call with source code has reached; 0 if it is unknown.
  std::uint32_t python_line = 0;
};

}  // namespace mixtrace::protocol
