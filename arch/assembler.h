// What each architecture's assembler builds on.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace mixtrace::planner {

// Appends machine code to bytes that will run at `base`.
class CodeBuffer {
 public:
  CodeBuffer(std::vector<std::uint8_t>& bytes, std::uint64_t base) : bytes_(bytes), base_(base) {}

  std::uint64_t here() const { return base_ + bytes_.size(); }
  void emit(std::span<const std::uint8_t> code) {
    bytes_.insert(bytes_.end(), code.begin(), code.end());
  }
  void emit(std::initializer_list<std::uint8_t> code) { bytes_.insert(bytes_.end(), code); }
  void emit_number(std::uint64_t value, int size) {
    for (int i = 0; i < size; i++) bytes_.push_back(static_cast<std::uint8_t>(value >> 8 * i));
  }

 private:
  std::vector<std::uint8_t>& bytes_;
  std::uint64_t base_;
};

struct MovedInstruction {
  std::uint64_t from, to;
};

}  // namespace mixtrace::planner
