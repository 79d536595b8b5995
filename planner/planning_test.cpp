// Choosing, pruning and the plan, on small files from a real compiler.
#include <fmt/core.h>
#include <gnu/libc-version.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "planner/intercepts.h"
#include "planner/module_plan.h"
#include "planner/planner.h"
#include "planner/probe_plan.h"
#include "planner/pruning.h"
#include "symbols/test_support.h"

namespace mixtrace::planner {
namespace {

using filter::PatchOption;
using filter::RuleOption;
using protocol::Hook;
using protocol::SiteInfo;

constexpr const char* kLibrary = R"(
volatile int steps;
int lib_short(int x) { return x + steps; }
void lib_loop(int n) { while (n--) steps++; }
)";

constexpr const char* kProgram = R"(
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define TEN(x) x x x x x x x x x x
int lib_short(int);
void lib_loop(int);
volatile int sink;
void leaf(void) { sink++; }
void two_leaves(void) { leaf(); leaf(); }
void long_leaf(void) { TEN(TEN(sink++;)) }
void loop(int n) { while (n--) sink++; }
void rare_loop(int n) { sink++; if (n > 0) { sink++; sink++; while (n--) sink++; } }
void loop_of_hooks(int n) { while (n--) loop(n); }
void loop_of_leaves(int n) { do leaf(); while (n--); }
void one_hook(int n) { sink++; sink++; loop(n); }
void two_hooks(int n) { loop(n); loop(n); }
void recursive(int n) { if (n) recursive(n - 1); }
void indirect(void (*callee)(void)) { callee(); }
void short_import(void) { sink = lib_short(1); }
void long_import(void) { lib_loop(1); }
void bounded_libc(void) { sink = abs(sink); }
void sleeps(void) { usleep(1); }
void copies(char* to, char* from, int n) { memcpy(to, from, n); }
void opens(void) { dlopen("", RTLD_NOW); }
int main(void) { return 0; }
)";

constexpr std::uint64_t kMillisecond = 1'000'000;
constexpr std::uint64_t kBias = 0x5555'0000'0000, kArena = kBias + 0x100'0000;

// Built and analysed once.
struct Files : symbols::Workshop {
  Files() {
    write("lib.c", kLibrary);
    write("app.c", kProgram);
    const std::string compile = "gcc -O0 -fno-builtin -fno-stack-protector ";
    run(compile + "-shared -fPIC lib.c -o libpart.so");
    run(compile + "-fPIE -pie app.c libpart.so -ldl -o app");
    run(compile + "-fPIE -pie app.c libpart.so -ldl -o profiled -pg");
    run(compile + "-fPIE -pie app.c libpart.so -ldl -o reporting -finstrument-functions");
    run("cp libpart.so libtwin.so");
  }

  ModuleFile& file(const std::string& name) {
    const std::string where =
        name == "libc" ? symbols::module_of(reinterpret_cast<void*>(&gnu_get_libc_version))
                       : path(name);
    return opened.try_emplace(name, symbols::ElfFile::open(where), no_cache).first->second;
  }

  FactsCache no_cache{""};
  std::map<std::string, ModuleFile> opened;
};

class Planning : public testing::Test {
 protected:
  // With samples, hooks rest or not according to what this machine allows.
  Planning() { options_.samples = false; }

  LoadedModule& load(const std::string& name) {
    static Files files;
    all_.push_back(std::make_shared<LoadedModule>(
        LoadedModule{.file = &files.file(name),
                     .ref = {.names = {name}, .is_executable = all_.empty()},
                     .bias = kBias}));
    return *all_.back();
  }

  // Starts a process anew. The C library only gives definitions.
  void choose(std::initializer_list<const char*> patches, const std::string& program = "app") {
    options_.filters.patches.clear();
    for (const std::string_view option : patches) {
      options_.filters.patches.push_back(
          {option.starts_with("-U") ? PatchOption::kUnpatch : PatchOption::kPatch,
           std::string(option.substr(2))});
    }
    all_.clear();
    fresh_ = {&load(program), &load("libpart.so")};
    load("libc");
    planner_.emplace(options_, Surroundings{});
    planner_->choose(all_, fresh_);
  }

  LoadedModule& app() { return *all_[0]; }

  static std::size_t index_in(const LoadedModule& module, std::string_view name) {
    const auto functions = module.file->functions();
    return std::ranges::find(functions, name, &symbols::FunctionSymbol::name) - functions.begin();
  }
  Choice& function(std::string_view name, std::size_t module = 0) {
    return all_[module]->functions.at(index_in(*all_[module], name));
  }
  const symbols::FunctionSymbol& symbol(std::string_view name) {
    return app().file->functions()[index_in(app(), name)];
  }
  Import& import(std::string_view name) {
    const auto& slots = app().file->slots();
    return app().imports.at(std::ranges::find(slots, name, &symbols::ImportSlot::name) -
                            slots.begin());
  }

  std::string names_with(Fate fate, std::size_t module = 0) {
    std::string names;
    for (std::size_t index = 0; index < all_[module]->functions.size(); index++) {
      if (all_[module]->functions[index].fate != fate) continue;
      names +=
          (names.empty() ? "" : " ") + std::string(all_[module]->file->functions()[index].name);
    }
    return names;
  }

  Options options_;
  std::optional<Planner> planner_;
  ModuleList all_;
  std::vector<LoadedModule*> fresh_;
};

class Choosing : public Planning {};

TEST_F(Choosing, WithoutPatternsOnlyLibraryCallsAreHookedAndNoCodeIsAnalysed) {
  choose({});
  EXPECT_TRUE(app().functions.empty());
  EXPECT_EQ(import("usleep").choice.fate, Fate::kHooked);
  EXPECT_EQ(import("usleep").library, "libc");
  EXPECT_EQ(import("lib_loop").library, "libpart.so");
  EXPECT_EQ(import("__cxa_finalize").choice.fate, Fate::kUnchosen);
  EXPECT_TRUE(all_[1]->branches.empty());
}

TEST_F(Choosing, ProbesRunInTheirOrderOnEachNewModule) {
  static constexpr ProbePlan kFirst{
      .choose = [](LoadedModule& module, const ModuleList&, const Options&) {
        if (add_stand_in(module, "lib_loop", protocol::Binding{1}))
          add_probe_problem(module, "first");
      }};
  static constexpr ProbePlan kSecond{
      .choose = [](LoadedModule& module, const ModuleList&, const Options&) {
        add_probe_problem(module, "second");
      }};
  static constexpr const ProbePlan* kProbes[] = {&kFirst, &kSecond};
  options_.probes = kProbes;
  choose({});
  EXPECT_EQ(app().probe_problem, "second");
  EXPECT_EQ(all_[1]->probe_problem, "first; also second");
  ASSERT_EQ(all_[1]->intercepts.size(), 1U);
  EXPECT_EQ(all_[1]->intercepts[0].stand_in, protocol::Binding{1});
}

TEST_F(Choosing, AProbesOwnCallsAreHookedInALibraryToo) {
  static constexpr ProbePlan kProbe{
      .choose = [](LoadedModule&, const ModuleList&, const Options&) {},
      .is_own_call = [](const LoadedModule&, std::string_view name) { return name == "usleep"; },
      .traces_own_calls = [](const ModuleList&, const Options&) { return true; }};
  static constexpr const ProbePlan* kProbes[] = {&kProbe};
  options_.probes = kProbes;
  choose({});
  LoadedModule* const library = &load("app");  // Only the first module is the executable.
  planner_->choose(all_, {&library, 1});
  ASSERT_EQ(library->branches.size(), 1U);
  EXPECT_EQ(library->file->slots()[library->branches[0].slot].name, "usleep");
  EXPECT_TRUE(planner_->rule_for_pointer_call(*library, "usleep"));
  EXPECT_FALSE(planner_->rule_for_pointer_call(*library, "memcpy"));
}

TEST_F(Choosing, APatternCoversTheExecutableButForStartUpCode) {
  choose({"-P."});
  EXPECT_EQ(function("main").fate, Fate::kHooked);
  EXPECT_EQ(function("main").hook, Hook::kKeepAll);
  EXPECT_EQ(function("_start").fate, Fate::kUnchosen);
  EXPECT_TRUE(all_[1]->functions.empty());
}

TEST_F(Choosing, TheLastPatternThatMatchesDecides) {
  choose({"-P^loop", "-U.*_of_", "-Ploop_of_hooks", "-Uusleep@plt"});
  EXPECT_EQ(names_with(Fate::kHooked), "loop loop_of_hooks");
  EXPECT_EQ(import("usleep").choice.fate, Fate::kUnchosen);
}

TEST_F(Choosing, ACallOfAHookedFunctionIsNotHookedOnItsWayThere) {
  choose({"-Plib_loop@libpart"});
  EXPECT_EQ(names_with(Fate::kHooked, 1), "lib_loop");
  EXPECT_EQ(import("lib_loop").choice.fate, Fate::kUnchosen);
  EXPECT_EQ(import("lib_short").choice.fate, Fate::kHooked);
}

TEST_F(Choosing, NoLibraryCallIsHookedIfNoneIsWanted) {
  options_.library_calls = LibraryCalls::kNone;
  choose({"-P."});
  EXPECT_TRUE(app().branches.empty());
}

TEST_F(Choosing, ASizeLimitLeavesSmallFunctionsOut) {
  options_.filters.min_size = 500;
  choose({"-P."});
  EXPECT_EQ(names_with(Fate::kHooked), "long_leaf");
}

TEST_F(Choosing, TheLoaderSeesItsRealCaller) {
  choose({"-P."});
  EXPECT_NE(import("dlopen").choice.info.flags & SiteInfo::kEntryOnly, 0);
  EXPECT_EQ(import("dlopen").choice.hook, Hook::kGeneral);
  EXPECT_EQ(function("opens").info.flags, 0);
}

TEST_F(Choosing, ARuleCostsOtherFunctionsTheirFastHookOnlyIfItActsOnThem) {
  options_.filters.rules = {{RuleOption::kTrigger, "loop@trace"}};
  choose({"-P."});
  EXPECT_EQ(function("loop").hook, Hook::kGeneral);
  EXPECT_EQ(function("leaf").hook, Hook::kKeepAll);
  options_.filters.rules = {{RuleOption::kFilter, "loop"}};
  choose({"-P."});
  EXPECT_EQ(function("leaf").hook, Hook::kGeneral);
}

TEST_F(Choosing, InstrumentedBuildsNeedNoPatternAndCountOnce) {
  choose({}, "profiled");
  EXPECT_EQ(function("leaf").fate, Fate::kHooked);
  EXPECT_FALSE(app().profiling_calls.empty());
  choose({"-P."}, "reporting");
  EXPECT_EQ(function("leaf").fate, Fate::kReported);
  EXPECT_EQ(names_with(Fate::kHooked), "");
}

TEST_F(Choosing, APatternThatMatchesNothingGetsAWarningWithItsCause) {
  choose({"-Pleaf", "-Pnosuch", "-P.@libnosuch"});
  const std::vector<std::string> warnings = planner_->unmatched_patterns();
  ASSERT_EQ(warnings.size(), 2U);
  EXPECT_TRUE(warnings[0].starts_with("-P nosuch matched no function")) << warnings[0];
  EXPECT_TRUE(warnings[1].starts_with("-P .@libnosuch names a module")) << warnings[1];
}

class Pruning : public Planning {
 protected:
  Pruning() { options_.filters.min_duration_ns = kMillisecond; }
};

TEST_F(Pruning, TakesExactlyTheFunctionsWhoseWorkIsBounded) {
  choose({"-P."});
  EXPECT_EQ(names_with(Fate::kPruned), "leaf two_leaves long_leaf bounded_libc main");
  EXPECT_EQ(import("abs").choice.fate, Fate::kPruned);
  EXPECT_EQ(import("lib_short").choice.fate, Fate::kHooked);  // Its code was not analysed.
}

TEST_F(Pruning, FollowsImportsIntoAnalysedLibraries) {
  choose({"-P.", "-P.@libpart"});
  EXPECT_EQ(names_with(Fate::kPruned, 1), "lib_short");
  EXPECT_EQ(function("short_import").fate, Fate::kPruned);
  EXPECT_EQ(function("long_import").fate, Fate::kHooked);
}

TEST_F(Pruning, TrustsNoImportOfALateModuleThatTwoLibrariesDefine) {
  choose({"-P.", "-P.@libpart", "-P.@libtwin", "-P.@app"});
  LoadedModule* const fresh[] = {&load("libtwin.so"), &load("app")};
  fresh[1]->loaded_late = true;
  planner_->choose(all_, fresh);
  EXPECT_EQ(function("short_import").fate, Fate::kPruned);
  EXPECT_EQ(function("short_import", all_.size() - 1).fate, Fate::kHooked);
}

TEST_F(Pruning, TheBoundFollowsTheThreshold) {
  options_.filters.min_duration_ns = 10'000;
  choose({"-P."});
  EXPECT_EQ(function("two_leaves").fate, Fate::kPruned);
  EXPECT_EQ(function("long_leaf").fate, Fate::kHooked);
  EXPECT_EQ(function("long_leaf").hook, Hook::kTimed);
}

TEST_F(Pruning, SparesAFunctionThatARuleNamesAndSoItsCallers) {
  options_.filters.rules = {{RuleOption::kTrigger, "leaf@trace"}};
  choose({"-P."});
  EXPECT_EQ(names_with(Fate::kPruned), "long_leaf bounded_libc main");
}

TEST_F(Pruning, IsOffWhereTheThresholdCouldFallOrIsNotWanted) {
  options_.agent = true;
  choose({"-P."});
  EXPECT_EQ(names_with(Fate::kPruned), "");
  options_.agent = options_.prune = false;
  choose({"-P."});
  EXPECT_EQ(names_with(Fate::kPruned), "");
}

TEST_F(Pruning, AHookReadsTheClockWhereTimeCanHide) {
  choose({"-P."});
  for (const char* name : {"loop", "loop_of_leaves", "indirect"})
    EXPECT_EQ(function(name).hook, Hook::kTimed) << name;
  for (const char* name : {"loop_of_hooks", "recursive"})
    EXPECT_EQ(function(name).hook, Hook::kQuiet) << name;
  for (const char* name : {"two_hooks", "sleeps"})
    EXPECT_EQ(function(name).hook, Hook::kWrapper) << name;
  EXPECT_EQ(import("usleep").choice.hook, Hook::kTimed);
  EXPECT_EQ(import("memcpy").choice.hook, Hook::kSized);
}

TEST_F(Pruning, ACallerIsTimedForItsUnhookedCallees) {
  options_.library_calls = LibraryCalls::kNone;
  choose({"-P.", "-U^loop$"});
  EXPECT_EQ(function("two_hooks").hook, Hook::kTimed);
  EXPECT_EQ(function("sleeps").hook, Hook::kTimed);
}

TEST_F(Pruning, ALoopThatSomeCallsAvoidGetsATripwire) {
  choose({"-Prare_loop"});
  EXPECT_EQ(function("rare_loop").hook, Hook::kQuiet);
  ASSERT_EQ(app().tripwires.size(), 1U);
  EXPECT_LT(app().tripwires[0] - symbol("rare_loop").address, symbol("rare_loop").size);
}

TEST_F(Pruning, AWrapperOfOneCertainCallStandsForBothUnlessEachLevelCounts) {
  choose({"-P."});
  EXPECT_EQ(function("one_hook").info.merged, 1);
  EXPECT_EQ(function("one_hook").merged_callee, index_in(app(), "loop"));
  EXPECT_EQ(function("one_hook").hook, Hook::kTimed);
  EXPECT_EQ(function("two_hooks").info.merged, 0);
  options_.max_stack = 10;
  options_.filters.max_depth = 10;
  choose({"-P."});
  EXPECT_EQ(function("one_hook").info.merged, 0);
  EXPECT_EQ(function("one_hook").hook, Hook::kWrapper);
}

TEST_F(Pruning, HooksThatMayRestDependOnNoOther) {
  options_.prune = false;
  choose({"-P."});
  prune(all_, fresh_, {.min_duration_ns = kMillisecond, .may_merge = true, .hooks_rest = true});
  EXPECT_EQ(function("leaf").fate, Fate::kPruned);
  for (const Choice& choice : app().functions) {
    EXPECT_TRUE(choice.fate != Fate::kHooked || choice.hook == Hook::kTimed);
    EXPECT_EQ(choice.merged_call, nullptr);
  }
  EXPECT_EQ(import("memcpy").choice.hook, Hook::kTimed);
  EXPECT_TRUE(app().tripwires.empty());
}

class Plan : public Planning {
 protected:
  // Applies it to a copy of the code as the runtime would, and checks what that relies on.
  ModulePlan checked_plan() {
    const protocol::PlanHeader header = plan_header(app()).value();
    ModulePlan plan = write_plan(app(), kArena);
    EXPECT_LE(plan.arena.size(), header.arena_size);
    EXPECT_EQ(plan.body.arena_used, plan.arena.size());
    EXPECT_EQ(plan.body.patch_count, plan.patches.size());
    EXPECT_EQ(plan.out_of_reach, 0U);
    const symbols::ElfFile& elf = app().file->elf();
    std::string code(header.end - header.begin, '\0');
    for (const symbols::Segment& segment : elf.segments())
      std::ranges::copy(elf.bytes_from(segment.address), &code.at(segment.address));
    original_ = code;
    for (const protocol::Patch& patch : plan.patches) {
      SCOPED_TRACE(fmt::format("the patch at {:#x}", patch.address - kBias));
      char* const place = &code.at(patch.address - kBias);
      EXPECT_EQ(std::memcmp(place, patch.expected, patch.expected_size), 0);
      EXPECT_LE(patch.replacement_size, patch.expected_size);
      EXPECT_TRUE(std::ranges::any_of(plan.ranges, [&](const protocol::CodeRange& range) {
        return range.address <= patch.address &&
               patch.address + patch.replacement_size <= range.address + range.size;
      }));
      std::memcpy(place, patch.replacement, patch.replacement_size);
    }
    for (const protocol::CodeRange& range : plan.ranges) {
      EXPECT_EQ(range.address % ::sysconf(_SC_PAGESIZE), 0U);
      EXPECT_EQ(range.protection & (PROT_READ | PROT_WRITE | PROT_EXEC), PROT_READ | PROT_EXEC);
    }
    patched_ = code;
    return plan;
  }

  std::string changed_functions() {
    std::string names;
    for (const symbols::FunctionSymbol& each : app().file->functions()) {
      if (original_.compare(each.address, each.size, patched_, each.address, each.size) != 0)
        names += (names.empty() ? "" : " ") + std::string(each.name);
    }
    return names;
  }

  std::string original_, patched_;
};

TEST_F(Plan, AModuleWithNothingToHookGetsNoArena) {
  choose({"-P."});
  const protocol::PlanHeader header = plan_header(*all_[1]).value();
  EXPECT_EQ(header.arena_size, 0U);
  EXPECT_LT(header.begin, header.code_end);
  EXPECT_LE(header.code_end, header.end);
  EXPECT_FALSE(plan_header(LoadedModule{}));
}

TEST_F(Plan, ChangesTheHookedFunctionsAndNoOthers) {
  options_.library_calls = LibraryCalls::kNone;
  for (const std::uint64_t threshold : {std::uint64_t{0}, kMillisecond}) {
    options_.filters.min_duration_ns = threshold;
    choose({"-P.", "-Usleeps"});
    checked_plan();
    EXPECT_NE(changed_functions(), "");
    EXPECT_EQ(changed_functions(), names_with(Fate::kHooked));
  }
}

TEST_F(Plan, HooksALibraryCallAtItsBranchAndNeverWritesTheSlot) {
  choose({});
  const ModulePlan plan = checked_plan();
  ASSERT_EQ(plan.patches.size(), app().branches.size());
  ASSERT_GE(plan.patches.size(), 6U);
  for (const SlotBranch& branch : app().branches) {
    EXPECT_NE(original_.substr(branch.address, 4), patched_.substr(branch.address, 4));
    EXPECT_EQ(original_.substr(branch.slot_address, 8), patched_.substr(branch.slot_address, 8));
  }
}

TEST_F(Plan, PatchesTripwiresAndMergedCalls) {
  options_.filters.min_duration_ns = kMillisecond;
  choose({"-P."});
  checked_plan();
  ASSERT_FALSE(app().tripwires.empty());
  ASSERT_NE(function("one_hook").merged_call, nullptr);
  for (const std::uint64_t address :
       {app().tripwires[0], function("one_hook").merged_call->address})
    EXPECT_NE(original_.substr(address, 4), patched_.substr(address, 4));
}

TEST_F(Plan, TakesProfilingCallsOutOfFunctionsThatAreNotWanted) {
  choose({"-U."}, "profiled");
  EXPECT_EQ(names_with(Fate::kHooked), "");
  checked_plan();
  EXPECT_TRUE(changed_functions().ends_with("copies opens main")) << changed_functions();
}

TEST_F(Plan, LabelsAFunctionThatReportsItselfAndLeavesItsCode) {
  choose({"-U.", "-P^leaf$"}, "reporting");
  function("leaf").info.function = 42;
  const ModulePlan plan = checked_plan();
  ASSERT_EQ(plan.labels.size(), 1U);
  EXPECT_EQ(plan.labels[0].address, kBias + symbol("leaf").address);
  EXPECT_EQ(plan.labels[0].info.function, 42U);
  EXPECT_EQ(changed_functions(), "");
}

TEST_F(Plan, TracesEachMovedInstructionBackToItsFunction) {
  options_.library_calls = LibraryCalls::kNone;
  choose({"-P^loop$"});
  const ModulePlan plan = checked_plan();
  ASSERT_FALSE(plan.origins.empty());
  EXPECT_TRUE(std::ranges::is_sorted(plan.origins, {}, &protocol::Origin::arena_offset));
  for (const protocol::Origin& origin : plan.origins) {
    EXPECT_LT(origin.arena_offset, plan.arena.size());
    EXPECT_LT(origin.module_offset - symbol("loop").address, symbol("loop").size);
  }
}

TEST_F(Plan, HasRoomForTheEntrancesOfHooksThatMayRest) {
  choose({"-P."});
  app().may_rest = true;
  const ModulePlan plan = checked_plan();
  EXPECT_GE(plan.body.entrance_count,
            std::ranges::count(app().functions, Fate::kHooked, &Choice::fate));
  EXPECT_LE(plan.body.entrances_offset + plan.body.entrance_count * sizeof(protocol::Entrance),
            plan.arena.size());
}

}  // namespace
}  // namespace mixtrace::planner
