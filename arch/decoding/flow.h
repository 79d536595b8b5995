// Where control goes after an instruction, in the same terms on every architecture.
#pragma once

#include <cstdint>

namespace mixtrace::planner {

enum class Flow : std::uint8_t {
  kNext,
  kCall,
  kIndirectCall,
  kJump,
  kConditionalJump,
  kIndirectJump,
  kReturn,
  kStop,  // A trap.
};

// For an architecture's Instruction, which has a `flow`.
template <typename Instruction>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): an Instruction must stay an aggregate.
struct FlowQuestions {
  bool is_direct_branch() const {
    return is(Flow::kCall) || is(Flow::kJump) || is(Flow::kConditionalJump);
  }
  bool is_indirect_branch() const { return is(Flow::kIndirectCall) || is(Flow::kIndirectJump); }
  bool is_call() const { return is(Flow::kCall) || is(Flow::kIndirectCall); }
  bool falls_through() const { return is(Flow::kNext) || is(Flow::kConditionalJump) || is_call(); }

 private:
  bool is(Flow flow) const { return static_cast<const Instruction*>(this)->flow == flow; }
};

}  // namespace mixtrace::planner
