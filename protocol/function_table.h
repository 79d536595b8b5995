// What the user's options say about each function, by its id. It follows the control page in shared
// memory if any option needs it, so the recorder can change it while the program runs.
//
// The heap only grows, and its items never change: a reader that loads one offset sees a whole
// item.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mixtrace::protocol {

enum class FunctionProperty : std::uint8_t {
  kRule,     // A FunctionRule.
  kCapture,  // The values to record.
  kSplit,    // SplitTags.
  kCount,
};

// Of a function that the compiler has split. A call of a part from the head that has its tag is the
// rest of the same call.
struct SplitTags {
  std::uint32_t as_head = 0, as_part = 0;  // 0 if it is none.
};

struct FunctionTable {
  static constexpr std::uint32_t kMaxFunctions = 1 << 22;
  static constexpr std::uint32_t kHeapSize = 16 << 20;
  static constexpr std::uint32_t kAlignment = 8;

  // Null if the function has none.
  template <typename T>
  const T* find(std::uint32_t function, FunctionProperty property) const {
    if (function >= kMaxFunctions) return nullptr;
    const std::uint32_t offset =
        offsets[function][static_cast<int>(property)].load(std::memory_order_acquire);
    return offset != 0 ? reinterpret_cast<const T*>(heap + offset) : nullptr;
  }

  std::atomic<std::uint32_t> offsets[kMaxFunctions][static_cast<int>(FunctionProperty::kCount)];
  alignas(kAlignment) std::byte heap[kHeapSize];
};

// From the start of the control page.
inline constexpr std::size_t kFunctionTableOffset = 4096;

}  // namespace mixtrace::protocol
