// Takes out the hooks of functions that prove hot and short. A hook never comes back.
//
// Now and then a hooked call is put *on trial*: it takes the slow path, which learns how long it
// lasts. Being chosen several times shows that a function is hot.
//
// A function that can end by jumping to another may leave no trace on the stack. Its hook *dozes*
// instead: it still opens a frame, but reads no clock, and a look gives a slow call its start.
#pragma once

#include "libmcount/patcher.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

inline constexpr std::uint32_t kCallsPerTrial = 128;  // On average.

// Whether any hook of this process has been taken out, or is about to be.
inline bool hooks_rest() { return process.hooks_rest.load(std::memory_order_relaxed); }

bool is_resting(std::uint32_t function);

// Each site of a function learns so, on its next slow path, that the function's hook is to doze.
void let_doze_if_due(const protocol::Site& site);

// A probe needs the calls that are open now. They fail their trials: if their functions rested,
// marking each call would cost far more than the hook does.
void note_use_of_call_path();

// A call with SiteInfo::kOnTrial has returned.
void end_trial(const Frame& frame, Ticks duration);

// If the module comes again, it has all its hooks.
void forget_rests(const AppliedPlan& plan);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
