// A file as one process has loaded it, and what is to become of its functions.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "arch/code_facts.h"
#include "arch/plan_writer.h"
#include "filter/rule_set.h"
#include "planner/files/module_file.h"
#include "protocol/filter_machine.h"
#include "protocol/plan.h"

namespace mixtrace::planner {

enum class Fate : std::uint8_t {
  kUnchosen,
  kHooked,
  kReported,  // By calls that -finstrument-functions compiled in.
  kPruned,
  kSkipped,
};

enum class SkipReason : std::uint8_t {
  kNone,
  kTooSmall,
  kJumpIntoEntry,
  kLoopToEntry,
  kUnmovable,
  kReserved,
  kCount,
};

// An upper bound on the instructions that one call of a function runs, as its callers must count
// it. See pruning.h.
struct Work {
  static constexpr std::uint32_t kUnbounded = ~std::uint32_t{0};

  std::uint32_t instructions = kUnbounded;  // Outside any hook.
  std::uint32_t in_wrappers = 0;            // Besides those, and outside all other hooks.
  bool has_hook = false;
  bool always_hooks = false;
  bool never_returns = false;
  bool is_provisional = false;  // Its callees are still being visited.
};

struct Choice {
  Fate fate = Fate::kUnchosen;
  SkipReason reason = SkipReason::kNone;
  protocol::Hook hook = protocol::Hook::kGeneral;
  protocol::SiteInfo info;  // Its function is filled in last.
  protocol::FunctionRule rule;
  std::optional<protocol::Binding> stand_in;

  // Set by pruning.
  std::optional<Work> work;
  bool is_recursive = false;
  const Call* merged_call = nullptr;  // It bypasses the hook of `merged_callee`.
  std::uint32_t merged_callee = 0;    // In the same module.
};

struct LoadedModule;

struct Import {
  Choice choice;        // As a library call.
  std::string library;  // The file that the call reaches, if it is known.
  bool resolved = false;
  // Null if unknown or in doubt. Valid only while this module is being planned.
  LoadedModule* definer = nullptr;
  std::optional<std::size_t> function;  // In the definer, if its code was analysed.
  bool versions_differ = false;  // `function` is the default version, which may not be the one.
};

// A function that the runtime needs to see, though its calls may not be recorded.
struct InterceptSite {
  std::uint64_t address = 0;
  FunctionFacts facts;
  protocol::Hook hook = protocol::Hook::kGeneral;
  protocol::SiteInfo info;
  std::uint64_t helper = 0;
  std::optional<protocol::Binding> stand_in;
};

// An SDT probe that is to be enabled.
struct Trap {
  std::string name;
  std::uint64_t address = 0, semaphore = 0;
  std::uint32_t function = 0;  // Of its marker; filled in last.
};

struct LoadedModule {
  ModuleFile* file = nullptr;  // Null if it is to be left alone.
  filter::ModuleRef ref;
  std::uint64_t bias = 0;
  std::uint64_t dynamic_address = 0;
  bool loaded_late = false;
  bool is_vdso = false;
  std::string obstacle;  // Why the functions that were asked for cannot be hooked.

  bool has_chosen_functions = false;
  std::vector<Choice> functions;  // In step with the file's; empty unless its code was analysed.
  std::vector<Import> imports;    // In step with the file's slots; empty if not needed.
  std::vector<SlotBranch> branches;
  std::vector<Call> profiling_calls;
  std::vector<std::uint64_t> tripwires;
  std::vector<SystemCall> timed_system_calls;
  std::vector<ReturnSite> returns;                   // To be intercepted.
  std::set<std::uint64_t> with_intercepted_returns;  // The entries of their functions.
  bool may_rest = false;
  std::vector<InterceptSite> intercepts;
  std::vector<Trap> traps;
  std::vector<protocol::BoundAddress> bindings;  // Those without a stand-in.
  std::string probe_problem;                     // What the probes will miss in it, as a warning.
  bool is_python = false;                        // It holds the interpreter that is traced.
  std::uint64_t unwind_resume = 0;
  std::vector<std::uint64_t> unwinder_entries;  // As in protocol::PlanHeader.

  // Once the runtime has placed the arena.
  std::uint64_t arena = 0;
  std::uint32_t arena_size = 0;
  std::vector<GeneratedCode::Stub> stubs;
  std::vector<protocol::Origin> origins;

  // Null if it leads to no function and no slot. The code must have been analysed.
  const Choice* choice_called_by(const Call& call) const {
    const std::optional<std::size_t> index =
        call.through_slot != 0 ? file->slot_at(call.target) : file->function_at(call.target);
    if (!index) return nullptr;
    return call.through_slot != 0 ? &imports[*index].choice : &functions[*index];
  }

  bool contains(std::uint64_t address) const {
    return file != nullptr && address >= bias + file->begin() && address < bias + file->end();
  }
};

// In the loader's order, which is that of symbol lookup.
using ModuleList = std::vector<std::shared_ptr<LoadedModule>>;

}  // namespace mixtrace::planner
