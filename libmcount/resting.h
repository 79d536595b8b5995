// Takes out the hooks of functions that prove hot and short. Under a time filter such a hook costs
// time at every call, and logs next to nothing. Once it *rests*, the function runs as if untraced,
// and its rare slow calls are found by looks; see look.h. A hook never comes back.
//
// Counting calls would slow the hooks. Instead, about one hooked call in kCallsPerTrial is put *on
// trial*: it takes the slow path, which measures it. A function that is chosen kEnoughTrials times
// is hot, and its hook may rest if those calls were all short.
//
// A function that can end by jumping to another may leave no trace on the stack for a look to find.
// Its hook *dozes* instead: it still opens a frame, but reads no clock, and a look gives a slow
// call its start. The hook of a Python call dozes too, as that call has no frame of its own on the
// stack.
#pragma once

#include "libmcount/patcher.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

inline constexpr std::uint32_t kCallsPerTrial = 128;  // On average.

// Whether any hook of this process has been taken out, or is about to be.
inline bool hooks_rest() { return process.hooks_rest.load(std::memory_order_relaxed); }

bool is_resting(std::uint32_t function);

// A function's standing is the number of its trials in a row that were short, or one of these.
inline constexpr std::uint8_t kEnoughTrials = 4, kDozing = 253, kResting = 254, kMustStay = 255;
inline constexpr std::uint32_t kMostFunctions = protocol::FunctionTable::kMaxFunctions;
extern constinit std::uint8_t standings[kMostFunctions];

inline std::atomic_ref<std::uint8_t> standing_of(std::uint32_t function) {
  return std::atomic_ref(standings[function]);
}

inline bool is_dozing(std::uint32_t function) {
  return function < kMostFunctions &&
         standing_of(function).load(std::memory_order_relaxed) == kDozing;
}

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
