#include "planner/pruning.h"

#include <algorithm>
#include <map>

#include "planner/files/known_functions.h"
#include "planner/imports.h"

namespace mixtrace::planner {
namespace {

using protocol::Hook;
using protocol::kFullCredit;
using protocol::kLoudCost;

// So a bounded function stays below the threshold even if every instruction misses the cache.
constexpr std::uint64_t kNanosPerInstruction = 100;
constexpr std::uint32_t kHookInstructions = 60;
constexpr std::uint32_t kSizedCallInstructions = protocol::kLargestUntimedSize / 8;
// So the clock is read every few dozen hooks, however high the threshold.
constexpr int kLeastCost = 2;
constexpr std::size_t kMostTripwires = 8;
constexpr int kMostMerged = 64;
// Bounds our own stack. A function reached this deep is taken for unbounded.
constexpr int kDeepestChain = 2000;

constexpr Work kUnboundedWork{};
constexpr Work kHookedWork{
    .instructions = kHookInstructions, .has_hook = true, .always_hooks = true};

// The inside of a function.
struct Body {
  std::uint64_t instructions = 0, in_wrappers = 0;  // As in Work, but for its hazards.
  bool has_hazard = false;  // Also one that a hook or a tripwire takes care of.
  bool hides_time = false;  // Even from those.
  bool always_hooks = false, never_returns = false;
  int calls_with_hooks = 0;
  const Call* call_with_hook = nullptr;
  std::vector<std::uint32_t> tripwires;

  void add_callee(const Work& callee, bool is_certain) {
    instructions += callee.instructions;
    in_wrappers += callee.in_wrappers;
    calls_with_hooks += callee.has_hook ? 1 : 0;
    always_hooks |= callee.always_hooks && is_certain;
    never_returns |= callee.never_returns && is_certain;
  }

  void add_hazard(std::uint32_t tripwire) {
    has_hazard = true;
    if (std::count(tripwires.begin(), tripwires.end(), tripwire) == 0)
      tripwires.push_back(tripwire);
    hides_time |= tripwire == 0 || tripwires.size() > kMostTripwires;
  }
};

// The calls of a function that lie in loops. Is there a way round that meets no hook?
class LoopCalls {
 public:
  void add(const Call& call, const Work& callee) {
    if (call.loop != 0 && !callee.never_returns) calls_.push_back({&call, callee.always_hooks});
  }

  void judge(Body& body) {
    drop_those_on_no_cycle();
    body.has_hazard |= !calls_.empty();
    std::erase_if(calls_, [](const Member& member) { return member.always_hooks; });
    drop_those_on_no_cycle();
    for (const Member& member : calls_) body.add_hazard(member.call->tripwire);
  }

 private:
  struct Member {
    const Call* call;
    bool always_hooks;
  };

  // What is left lies on a cycle, or between two.
  void drop_those_on_no_cycle() {
    for (std::size_t dropped = calls_.size(); dropped > 0;) {
      std::map<std::uint16_t, std::pair<std::uint64_t, std::uint64_t>>
          loops;  // Places, successors.
      for (const auto& [call, always_hooks] : calls_) {
        loops[call->loop].first |= std::uint64_t{1} << call->place % 64;
        loops[call->loop].second |= call->successors;
      }
      dropped = std::erase_if(calls_, [&](const Member& member) {
        const auto [places, successors] = loops[member.call->loop];
        return (member.call->successors & places) == 0 ||
               (successors >> member.call->place % 64 & 1) == 0;
      });
    }
  }

  std::vector<Member> calls_;
};

Body opaque_body() { return {.has_hazard = true, .hides_time = true}; }

bool intercepts_return(const Choice& choice) {
  return choice.fate == Fate::kHooked && (choice.info.flags & protocol::SiteInfo::kEntryOnly) == 0;
}

bool is_opaque(const Choice& choice) {
  return choice.fate == Fate::kReported || choice.info.intercept != protocol::Intercept::kNone ||
         choice.stand_in;
}

class Pruner {
 public:
  Pruner(const ModuleList& all, PruningLimits limits)
      : all_(all),
        budget_(std::min<std::uint64_t>(limits.min_duration_ns / kNanosPerInstruction,
                                        Work::kUnbounded / 2)),
        may_merge_(limits.may_merge),
        hooks_rest_(limits.hooks_rest) {}

  Work visit_function(LoadedModule& module, std::size_t index, int depth) {
    Choice& choice = module.functions[index];
    if (choice.work) {
      choice.is_recursive |= choice.work->is_provisional;
      return *choice.work;
    }
    if (depth > kDeepestChain) return kUnboundedWork;
    choice.work = intercepts_return(choice) ? kHookedWork : kUnboundedWork;
    choice.work->is_provisional = true;
    const Body body = is_opaque(choice) ? opaque_body() : body_of(module, index, depth);
    choice.work = decide(choice, body);
    if (choice.fate == Fate::kHooked && choice.hook == Hook::kWrapper && may_merge_) {
      merge_callee(module, index, body);
    } else if (choice.fate == Fate::kHooked && choice.hook == Hook::kQuiet) {
      for (const std::uint32_t offset : body.tripwires)
        module.tripwires.push_back(module.file->functions()[index].address + offset);
    }
    return *choice.work;
  }

  Work visit_import(LoadedModule& module, std::size_t slot, int depth) {
    Choice& choice = module.imports[slot].choice;
    if (choice.work) return *choice.work;
    const Work target = work_of_target(module, slot, depth);
    if (choice.work) return *choice.work;  // A recursion has come through this import meanwhile.
    Body body = opaque_body();
    if (target.instructions != Work::kUnbounded) {
      body = {};
      body.add_callee(target, /*is_certain=*/true);
    }
    choice.work = decide(choice, body);
    if (choice.fate == Fate::kHooked && choice.hook == Hook::kTimed && is_sized(module, slot)) {
      choice.hook = Hook::kSized;
      choice.work = {.instructions = kSizedCallInstructions, .has_hook = true};
    }
    return *choice.work;
  }

 private:
  Body body_of(LoadedModule& module, std::size_t index, int depth) {
    const ModuleFacts& facts = module.file->facts();
    const FunctionFacts& function = facts.functions[index];
    if (function.has(FunctionFacts::kUnbounded) && !function.has(FunctionFacts::kListsHazards))
      return opaque_body();
    Body body{.instructions = function.instruction_count,
              .never_returns = function.has(FunctionFacts::kNeverReturns)};
    LoopCalls loop_calls;
    for (const Call& call : facts.calls_of(function)) {
      if (call.is_reached == 0) continue;
      const Work callee = work_of_call(module, call, depth + 1);
      if (callee.instructions == Work::kUnbounded) {
        body.add_hazard(call.tripwire);
      } else {
        body.add_callee(callee, call.is_certain != 0);
      }
      if (body.hides_time || body.instructions > budget_) return opaque_body();
      if (callee.has_hook) body.call_with_hook = &call;
      loop_calls.add(call, callee);
    }
    loop_calls.judge(body);
    for (const Hazard& hazard : facts.hazards_of(function)) body.add_hazard(hazard.tripwire);
    return body;
  }

  Work work_of_call(LoadedModule& module, const Call& call, int depth) {
    if (call.through_slot != 0) {
      const std::optional<std::size_t> slot = module.file->slot_at(call.target);
      return slot ? visit_import(module, *slot, depth) : kUnboundedWork;
    }
    const std::optional<std::size_t> callee = module.file->function_at(call.target);
    return callee ? visit_function(module, *callee, depth) : kUnboundedWork;
  }

  static bool is_in_c_library(const Import& import) {
    return import.definer != nullptr && import.definer->functions.empty() &&
           is_c_library(import.definer->file->elf().soname());
  }

  Work work_of_target(LoadedModule& module, std::size_t slot, int depth) {
    const std::string_view name = module.file->slots()[slot].name;
    // Only a handler resumes unwinding, and the runtime knows when one has run.
    if (is_profiling_call(name) || name == "_Unwind_Resume") return {.instructions = 1};
    const Import& import = resolve_import(module, slot, all_);
    if (import.definer != nullptr && import.function && !import.versions_differ)
      return visit_function(*import.definer, *import.function, depth);
    if (!is_in_c_library(import)) return kUnboundedWork;
    return {.instructions = bounded_library_cost(name).value_or(Work::kUnbounded),
            .never_returns = ends_program(name)};
  }

  bool is_sized(LoadedModule& module, std::size_t slot) const {
    return !hooks_rest_ && kSizedCallInstructions <= budget_ &&
           is_in_c_library(module.imports[slot]) &&
           has_size_as_third_argument(module.file->slots()[slot].name);
  }

  // A full credit pays for the budget.
  int cost_of(std::uint64_t instructions) const {
    return std::max(kLeastCost,
                    static_cast<int>((instructions * kFullCredit + budget_ - 1) / budget_));
  }

  // Settles a function's hook. Returns its work as callers see it.
  Work decide(Choice& choice, const Body& body) const {
    const bool is_bounded =
        !body.has_hazard && !choice.is_recursive && body.instructions + body.in_wrappers <= budget_;
    const Work unhooked = !is_bounded
                              ? kUnboundedWork
                              : Work{.instructions = static_cast<std::uint32_t>(body.instructions),
                                     .in_wrappers = static_cast<std::uint32_t>(body.in_wrappers),
                                     .has_hook = body.calls_with_hooks > 0,
                                     .always_hooks = body.always_hooks,
                                     .never_returns = body.never_returns};
    if (choice.fate != Fate::kHooked) return unhooked;
    if (is_bounded && !unhooked.has_hook && !choice.rule.is_named()) {
      choice.fate = Fate::kPruned;
      return unhooked;
    }
    if (!intercepts_return(choice)) return kUnboundedWork;
    Work work = kHookedWork;
    if (hooks_rest_ || choice.hook != Hook::kTimed || body.hides_time ||
        body.instructions >= budget_)
      return work;
    choice.hook = is_bounded ? Hook::kWrapper : Hook::kQuiet;
    choice.info.quietness = static_cast<std::uint8_t>(kLoudCost - cost_of(body.instructions));
    if (is_bounded) work.in_wrappers = unhooked.instructions + unhooked.in_wrappers;
    return work;
  }

  // A handler's calls would seem to be the callee's, so a function that has one is left as it is.
  static void merge_callee(LoadedModule& module, std::size_t index, const Body& body) {
    ModuleFile& file = *module.file;
    const symbols::FunctionSymbol& symbol = file.functions()[index];
    const Call* const call = body.call_with_hook;
    if (body.calls_with_hooks != 1 || call->is_certain == 0 ||
        call->address - symbol.address >= symbol.size ||
        file.facts().functions[index].has(FunctionFacts::kHasUnreachedCode) ||
        !PlanWriter::can_redirect(*call, symbol.address)) {
      return;
    }
    const std::optional<std::size_t> callee_index = file.function_at(call->target);
    if (!callee_index) return;
    Choice& choice = module.functions[index];
    const Choice& callee = module.functions[*callee_index];
    if (callee.fate != Fate::kHooked || callee.hook == Hook::kGeneral || is_opaque(callee) ||
        !callee.work || callee.work->is_provisional || callee.info.merged >= kMostMerged) {
      return;
    }
    const int quietness = choice.info.quietness + callee.info.quietness - kLoudCost;
    choice.hook = callee.hook;
    choice.info.quietness = static_cast<std::uint8_t>(std::max(quietness, 0));
    choice.info.merged = callee.info.merged + 1;
    choice.merged_call = call;
    choice.merged_callee = static_cast<std::uint32_t>(*callee_index);
  }

  const ModuleList& all_;
  const std::uint64_t budget_;
  const bool may_merge_, hooks_rest_;
};

}  // namespace

void prune(const ModuleList& all, std::span<LoadedModule* const> fresh, PruningLimits limits) {
  Pruner pruner(all, limits);
  for (LoadedModule* module : fresh) {
    // Every function, so that modules that come later find the work done.
    for (std::size_t index = 0; index < module->functions.size(); index++)
      pruner.visit_function(*module, index, 0);
    for (const SlotBranch& branch : module->branches) pruner.visit_import(*module, branch.slot, 0);
  }
}

}  // namespace mixtrace::planner
