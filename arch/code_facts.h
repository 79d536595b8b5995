// What each architecture's planner finds out about a file's code. Facts depend on the file alone,
// never on options, resolved imports or addresses at run time, so they can be cached.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "symbols/elf_file.h"
#include "symbols/function_table.h"

namespace mixtrace::protocol {
struct Wait;
}

namespace mixtrace::planner {

// Why an entry cannot be patched.
enum class Obstacle : std::uint8_t {
  kNone,
  kNotAFunction,  // A .cold part, a trampoline or the like: it is not entered by a call.
  kTooSmall,
  kJumpIntoEntry,
  kLoopToEntry,
  kUnmovable,  // Its first instructions cannot be decoded, or not run elsewhere.
};

struct Call {
  std::uint64_t address = 0;
  std::uint64_t target = 0;  // Of the code, or of the import slot.
  std::uint32_t size = 0;
  std::uint8_t through_slot = 0;
  std::uint8_t is_tail = 0;
  std::uint8_t is_reached = 0;   // By ordinary control flow, not only by unwinding or a table.
  std::uint8_t is_certain = 0;   // Its function cannot return without having made it.
  std::uint64_t successors = 0;  // This and the next two are as in FlowGraph::LoopCall.
  std::uint16_t loop = 0, place = 0;
  std::uint32_t tripwire = 0;  // As in Hazard.
};

// A loop without calls, an indirect branch, a system call or the like.
struct Hazard {
  // From the function's entry to an instruction that control must pass on its way here, that some
  // calls avoid, and that can take a tripwire. 0 if there is none.
  std::uint32_t tripwire = 0;
};
inline constexpr std::size_t kMostHazards = 32;

struct FunctionFacts {
  enum Flag : std::uint16_t {
    // A cycle, an indirect branch, a system call or the like: no count bounds its own work.
    kUnbounded = 1 << 0,
    // It reads its return address, takes the hook's register from its caller, or returns flags.
    kNeedsRealCaller = 1 << 1,
    kHasUnreachedCode = 1 << 2,  // Such as exception handlers.
    kListsHazards = 1 << 3,      // Apart from them and its calls' loops, it is bounded.
    kNeedsLandingPad = 1 << 4,   // Indirect calls fault unless its entry stays a landing pad.
    kTakesFarJump = 1 << 5,      // Also to a stub beyond PlanWriter::short_reach().
    kNeverReturns = 1 << 6,
    kJumpsIndirectly = 1 << 7,   // By no jump table that we know, so perhaps to another function.
    kIsAddressTaken = 1 << 8,    // In its own file.
    kHasOwnConvention = 1 << 9,  // kNeedsRealCaller, for more than a look at its return address.
    kCallsIndirectly = 1 << 10,
  };
  std::uint32_t instruction_count = 0;
  std::uint32_t first_call = 0, call_count = 0;
  std::uint32_t first_hazard = 0, hazard_count = 0;
  std::int32_t cold_part = 0;  // From its entry to a place in that, if it has one.
  std::uint16_t flags = 0;
  Obstacle obstacle = Obstacle::kNone;
  // If not 0, the entry has room for a short jump only, to padding at this distance from it.
  std::int8_t relay = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};

// An instruction that makes a system call which can wait, and the bytes on either side of it that a
// jump can displace. Either may be 0.
struct SystemCall {
  std::uint64_t address = 0;
  std::uint32_t before = 0, after = 0;
};

struct ModuleFacts {
  std::vector<FunctionFacts> functions;  // In step with the functions that were analysed.
  std::vector<Call> calls;
  std::vector<Hazard> hazards;
  std::vector<SystemCall> system_calls;  // Only find_system_calls() looks for them.
  std::vector<char> names;  // Only the recorder fills it in; see ModuleFile::name_of().

  std::span<const Hazard> hazards_of(const FunctionFacts& function) const {
    return std::span(hazards).subspan(function.first_hazard, function.hazard_count);
  }
  std::span<const Call> calls_of(const FunctionFacts& function) const {
    return std::span(calls).subspan(function.first_call, function.call_count);
  }
};

// `functions` are all of the file's, by address.
ModuleFacts analyse_code(const symbols::ElfFile& file,
                         std::span<const symbols::FunctionSymbol> functions);

// For a well-known function of a system library. It cannot see jumps from other functions.
FunctionFacts analyse_function(const symbols::ElfFile& file,
                               const symbols::FunctionSymbol& function);

// In the functions that have unwind tables, by address.
std::vector<SystemCall> find_system_calls(const symbols::ElfFile& file);

// An instruction that calls or jumps through an import slot, in a PLT stub or anywhere else.
struct SlotBranch {
  std::uint64_t address = 0;
  std::uint32_t slot = 0;  // An index into the slots that were searched for.
  std::uint64_t slot_address = 0;
};

std::vector<SlotBranch> find_slot_branches(const symbols::ElfFile& file,
                                           std::span<const symbols::ImportSlot> slots);

// Of such a branch that is no part of a PLT stub.
std::uint64_t slot_branch_size();

// The slot that the PLT stub at this address branches through.
std::optional<std::uint64_t> slot_of_stub(const symbols::ElfFile& file, std::uint64_t address);

// The call that returns to this address, if it is direct or goes through a slot. Code cannot be
// decoded backwards with certainty, so check the target. Only `target` and `through_slot` are set.
std::optional<Call> call_before(const symbols::ElfFile& file, std::uint64_t return_address);

// Whether the symbol names code that the compiler has moved out of a function.
bool is_cold_part(std::string_view symbol);

// What the loader gives the file's code: PROT_EXEC, and any check on branches.
int code_protection(const symbols::ElfFile& file);

int dwarf_stack_pointer();
int dwarf_program_counter();  // As libunwind numbers it.
// Stores those of a wait at their DWARF numbers.
void set_dwarf_registers(const protocol::Wait& wait, std::uint64_t* registers);

// Takes the registers at a function's entry, by DWARF number, back to its caller. Returns the
// return address.
std::uint64_t undo_call(std::uint64_t* registers, std::uint64_t top_of_stack);

// The EM_* value of the files that this build can trace.
std::uint16_t native_machine();

// Whether the CPU's cycle counter runs at one rate and in step on all CPUs.
bool cycle_counter_is_reliable();
std::uint64_t read_cycle_counter();

// Its name in the vDSO.
const char* vdso_clock_symbol();

}  // namespace mixtrace::planner
