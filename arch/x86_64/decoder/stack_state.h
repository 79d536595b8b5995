// What is known of a function's frame at one of its instructions.
#pragma once

#include <cstdint>
#include <optional>

namespace mixtrace::planner {

// Distances are from the stack pointer at the entry, where the return address is.
struct StackState {
  std::optional<std::int64_t> rsp = 0;
  std::optional<std::int64_t> rbp;
  bool rbx_saved = false;
  bool just_saved_rbp = false;

  bool has_frame() const { return rsp != 0; }
  void assume_registers_saved() { rbx_saved = true; }
};

}  // namespace mixtrace::planner
