#include "libmcount/resting.h"

#include <algorithm>
#include <ctime>

#include "libmcount/call_stack.h"
#include "libmcount/entrances.h"
#include "libmcount/process.h"
#include "libmcount/safe_read.h"

namespace mixtrace::runtime {
namespace {

// A hook adds a fraction of a percent to a longer call.
constexpr std::uint64_t kShortNanos = 20'000;
constexpr std::uint64_t kNanosInHook = 45;

// The first hook to rest makes the timers fast for good, which costs a few percent. So it waits
// until hooks have cost this much, and this share of the process's CPU time.
constexpr std::uint64_t kNanosBeforeResting = 8'000'000;
constexpr std::uint64_t kPercentBeforeResting = 1;
// A Python hook saves only part of its cost by dozing, so it takes more to pay for the ticks.
constexpr std::uint64_t kPercentBeforePythonDozes = 8;

constexpr std::uint8_t kCanHide =
    0x10;  // Added to a number of trials: a look might miss its calls.

constinit std::atomic<std::uint64_t> trials{0};
constinit thread_local Ticks last_call_path = 0;

bool is_resting_worthwhile(std::uint64_t percent) {
  const std::uint64_t in_hooks =
      trials.load(std::memory_order_relaxed) * kCallsPerTrial * kNanosInHook;
  return in_hooks > kNanosBeforeResting &&
         in_hooks - kNanosBeforeResting > read_nanos(CLOCK_PROCESS_CPUTIME_ID) / 100 * percent;
}

bool start_resting(const Frame& call) {
  if (!is_resting_worthwhile(is_interpreted(call) ? kPercentBeforePythonDozes
                                                  : kPercentBeforeResting))
    return false;
  Channel channel(protocol::RequestType::kRest, process.settings.process);
  char done = 0;
  if (channel.receive(done)) {
    process.hooks_rest = true;
  } else {
    process.settings.ticks.may_rest = false;
  }
  return hooks_rest();
}

// A look can find a call that has jumped on to another function only by the instruction that made
// it, or by the jump from a call that it has found. The planner knows only the pointers that the
// function's own file holds.
bool could_be_found(const Frame& frame, const Entrances& entrances) {
  const protocol::Entrance& entrance = entrances.all.front();
  if (entrance.tail_count == 0) return true;
  if (entrance.is_address_taken) return false;
  return returns_to_hook(frame.return_address) ||
         (is_page_readable(frame.return_address - 1) &&
          function_called_before(frame.return_address) != 0);
}

// Returns the function's new standing.
std::uint8_t rest(std::uint32_t function, const Entrances& entrances) {
  // Patches to one page must not overlap in time. The holder may be this thread, so do not wait.
  const BlockedSignals blocked;
  if (!try_to_lock(mixtrace_fork_page.module_lock)) return kEnoughTrials;
  std::uint8_t standing = kMustStay;
  if (standing_of(function).exchange(kResting) == kResting) {
    standing = kResting;
  } else {
    for (const protocol::Entrance& entrance : entrances.all) {
      if (apply_rest_patch(*entrances.plan, entrance.rest)) standing = kResting;
    }
    if (standing == kResting) process.control->rested_hooks++;
  }
  unlock(mixtrace_fork_page.module_lock);
  return standing;
}

}  // namespace

constinit std::uint8_t standings[kMostFunctions] = {};

bool is_resting(std::uint32_t function) {
  return function < kMostFunctions &&
         standing_of(function).load(std::memory_order_relaxed) == kResting;
}

void let_doze_if_due(const protocol::Site& site) {
  const std::uint32_t function = site.info.function;
  if (!hooks_rest() || site.info.quietness != 0 || !is_dozing(function)) return;
  const BlockedSignals blocked;
  if (!try_to_lock(mixtrace_fork_page.module_lock)) return;
  // So little quietness earns no callee any credit.
  const protocol::RestPatch doze{.address = reinterpret_cast<std::uint64_t>(&site.info.quietness),
                                 .size = 1,
                                 .replacement = {1}};
  const AppliedPlan* const plan = entrances_of(function).plan;
  if (plan != nullptr && apply_rest_patch(*plan, doze)) {
    process.control->rested_hooks++;
  } else {
    standing_of(function) = kMustStay;
  }
  unlock(mixtrace_fork_page.module_lock);
}

void note_use_of_call_path() { last_call_path = read_clock(); }

void end_trial(const Frame& frame, Ticks duration) {
  const std::uint32_t function = frame.info.function;
  if (function >= kMostFunctions) return;
  std::uint8_t old = standing_of(function).load(std::memory_order_relaxed);
  if (old >= kDozing) return;
  const std::uint8_t short_before = old & ~kCanHide;
  std::uint8_t short_trials = 0;
  if (duration < nanos_to_ticks(kShortNanos) && last_call_path < frame.trial_start) {
    if (!hooks_rest()) trials.fetch_add(1, std::memory_order_relaxed);
    short_trials = std::min<std::uint8_t>(short_before + 1, kEnoughTrials);
  }
  std::uint8_t standing = short_trials | (old & kCanHide);
  const bool is_due = short_trials == kEnoughTrials && (hooks_rest() || start_resting(frame));
  if (is_interpreted(frame)) {
    if (is_due && standing_of(function).compare_exchange_strong(old, kDozing))
      process.control->rested_hooks++;
    if (is_due) return;
  } else if (is_due || short_before < short_trials) {
    const Entrances entrances = entrances_of(function);
    if (entrances.all.empty() || entrances.all.front().rest.size == 0 ||
        property_of<char>(function, protocol::FunctionProperty::kCapture) != nullptr) {
      standing = kMustStay;
    } else if ((old & kCanHide) != 0 || !could_be_found(frame, entrances)) {
      standing = is_due ? kDozing : standing | kCanHide;
      if (!machine::kHasQuietHooks) standing = kMustStay;
    } else if (is_due) {
      standing = rest(function, entrances);
      if (standing == kMustStay) old = kResting;
    }
  }
  standing_of(function).compare_exchange_strong(old, standing);
}

void forget_rests(const AppliedPlan& plan) {
  for (const protocol::Entrance& entrance : plan.entrances) {
    if (entrance.function < kMostFunctions && standing_of(entrance.function) != 0)
      standing_of(entrance.function) = 0;
  }
}

}  // namespace mixtrace::runtime
