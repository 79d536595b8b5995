// What is known of a function's frame at one of its instructions.
#pragma once

namespace mixtrace::planner {

struct StackState {
  bool has_moved = false, has_called = false;
  bool x19_saved = false, x30_saved = false;
  bool x30_is_return_address = true;  // Once it is saved, compilers use it for anything.

  bool has_frame() const { return has_moved; }
  void assume_registers_saved() { x19_saved = x30_saved = true; }
};

}  // namespace mixtrace::planner
