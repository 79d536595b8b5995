// A plan is all that the runtime needs to hook one module: an arena of generated code and data to
// map near it, and the bytes to replace in its code. The recorder makes it; the runtime obeys.
//
// An arena holds, in order: the address of each Hook, which the runtime fills in; the sites; the
// stubs with their relocated instructions; the origins; and the entrances with their two lists.
//
// Every change to code names the bytes that it expects, and so also how to undo it.
//
// - Putting a patch in is safe while no other thread can be among its bytes. So it is done before
//   the module has run, or else while the recorder holds the other threads, and leads out any that
//   stand there; see recorder/process/held_threads.h.
// - Taking one out is safe beside running threads, as none stands inside a jump, if one store does
//   it. Stubs stay for as long as their module is loaded, so a thread that is in one goes on.
#pragma once

#include <cstdint>

namespace mixtrace::protocol {

// The routine of the runtime that a stub jumps to.
enum class Hook : std::uint8_t {
  kKeepAll,    // No filter: log the entry and the exit.
  kTimed,      // Only a time filter: read the clock at the exit, and forget a short call.
  kQuiet,      // The same where no time can hide between hooks, so a recent reading serves.
  kWrapper,    // A quiet function without loops, which takes its times from its callees.
  kSized,      // kTimed if the third argument is above kLargestUntimedSize; else no hook.
  kTripwire,   // Is called, and keeps all registers. The innermost call is no longer quiet.
  kGeneral,    // Everything else.
  kWaitBegin,  // These two stand on either side of a system call, which stays in its place.
  kWaitEnd,
  kUnrecorded,  // Go straight to the body, which is a stand-in.
  // These stand in for their function, and call it as they see fit.
  kSigaction,
  kSigaltstack,
  kUnwindBacktrace,  // The body of the next site is the same unwinder's _Unwind_GetIP.
  kCount,
};

inline constexpr std::uint32_t kLargestUntimedSize = 1024;

// Reading the clock is slow, so under a time filter a hook may reuse the thread's last reading. A
// reading gives the thread kFullCredit. Each hook subtracts a cost for the code since the previous
// hook: kLoudCost, less the innermost call's quietness. When the credit is used up, the hook reads
// the clock again. So a function with few instructions has a high quietness, and is cheap to pass.
inline constexpr int kFullCredit = 127;
inline constexpr int kLoudCost = 255;

// What the runtime must learn from a call, whether or not the call is recorded.
enum class Intercept : std::uint8_t {
  kNone,
  kModuleInit,  // The program's own __gmon_start__, which hides ours.
  kLoaderChange,
  kSaveContext,  // setjmp and getcontext.
  kLongjmp,
  kVfork,
  kSpawn,
  kClone,
  kThrow,   // Only where hooks may rest.
  kReturn,  // At an instruction by which a function with SiteInfo::kInterceptedReturns returns.
  kSetContext,
  kSwapContext,
  kLeadsToSwapContext,  // A library call to it, or a function that may end by jumping there.
};

struct SiteInfo {
  enum Flag : std::uint8_t {
    kEntryOnly = 1 << 0,          // The function must see its real return address.
    kSetjmp = 1 << 1,             // It returns at once, and again after a longjmp.
    kInterpreted = 1 << 2,        // A Python function, which has no place on the stack of its own.
    kLibrary = 1 << 3,            // Of Python.
    kBuiltin = 1 << 4,            // Likewise.
    kOnTrial = 1 << 5,            // In a frame: the call's length counts towards resting its hook.
    kChecked = 1 << 6,            // In a frame: a look has been through the stack outside it.
    kTrap = 1 << 7,               // In a label: an SDT probe, and `function` is its marker.
    kInterceptedReturns = kTrap,  // With kEntryOnly: Intercept::kReturn will tell of its end.
  };
  std::uint32_t function = 0;  // In the trace; 0 if calls are not recorded.
  Intercept intercept = Intercept::kNone;
  std::uint8_t flags = 0;
  // How many calls, one inside the other, run unhooked because this one stands for them too.
  std::uint8_t merged = 0;
  std::uint8_t quietness = 0;  // See kFullCredit.
};
static_assert(sizeof(SiteInfo) == 8);

struct Site {
  std::uint64_t body = 0;  // Calling this address runs the function unhooked.
  SiteInfo info;
};

// Where a relocated instruction came from. Sorted by arena_offset.
struct Origin {
  std::uint32_t arena_offset = 0;
  std::uint32_t module_offset = 0;  // From PlanHeader::begin.
};

// Applied in order, and only where the module holds `expected`.
struct Patch {
  std::uint64_t address = 0;
  std::uint8_t expected_size = 0;
  std::uint8_t replacement_size = 0;
  bool needs_previous = false;  // Skip it if the patch before it was skipped.
  std::uint8_t replacement[8] = {};
  std::uint8_t expected[21] = {};
};
static_assert(sizeof(Patch) == 40);

// Takes a hook out with one store, which is safe beside running threads.
struct RestPatch {
  std::uint64_t address = 0;
  std::uint8_t size = 0;  // 0 if the hook cannot rest.
  std::uint8_t expected[7] = {}, replacement[7] = {};
};

// A way into a hooked function or library call, by which a look at the stack knows such a call
// when it has no frame. Sorted by function.
struct Entrance {
  enum class Kind : std::uint8_t {
    kFunction,
    kColdPart,     // Of a function, which has jumped there.
    kLibraryCall,  // A PLT stub. For a branch through the slot in other code, its last byte.
    kPatchedCall,  // The last byte of a call that an entry's patch covers, and so has made
                   // illegible.
  };

  std::uint32_t function = 0;
  std::uint32_t offset = 0;       // From PlanHeader::begin, as are the next two.
  std::uint32_t slot_offset = 0;  // Of a library call.
  std::uint32_t first_tail = 0;   // In the list of TailCall.
  std::uint16_t tail_count = 0;
  Kind kind = Kind::kFunction;
  bool is_address_taken = false;
  RestPatch rest;
};

// A function that ends by jumping to another leaves no trace on the stack. Such a call can only be
// inferred, from the call that its caller made and from these.
struct TailCall {
  std::uint32_t offset : 31 = 0;  // Of an entrance,
  std::uint32_t is_slot : 1 = 0;  // or of an import slot whose branch has no hook.
};

// Pages to make writable while patching.
struct CodeRange {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint64_t protection = 0;  // To put back.
};

// Names an address that a function built with -finstrument-functions reports, or a trap.
struct Label {
  std::uint64_t address = 0;
  SiteInfo info;
};

// A *binding* is an address in the program that the recorder has looked up for the runtime, such as
// that of the real malloc. Bindings are numbered in families, so that their owners need not agree.
enum class Binding : std::uint32_t {};
// Each probe's wire.h takes one of the numbers after these, and below kBindingFamilyLimit.
enum class BindingFamily : std::uint32_t { kSystem, kPython, kWatch };
inline constexpr std::uint32_t kBindingFamilyLimit = 12, kBindingsPerFamily = 512;
inline constexpr std::uint32_t kBindingCount = kBindingFamilyLimit * kBindingsPerFamily;

constexpr Binding binding(BindingFamily family, std::uint32_t index) {
  return Binding{static_cast<std::uint32_t>(family) * kBindingsPerFamily + index};
}

enum class SystemBinding : std::uint8_t {
  kExecve,
  kExecveat,
  kFexecve,
  kPthreadCreate,
  kPthreadSigmask,
  kCallTlsDestructors,
  kMlockall,
  kSigprocmask,  // Only in a C library where it does not call the one before.
  kSyscall,
  kPrctl,
  kPthreadSetName,
  kPthreadGetCpuClock,
};

constexpr Binding binding(SystemBinding which) {
  return binding(BindingFamily::kSystem, static_cast<std::uint32_t>(which));
}

struct BoundAddress {
  std::uint64_t address = 0;  // With a stand-in, the one that runs the function unhooked.
  Binding binding{};
  // If not 0, where in the arena the runtime puts the address of this binding's stand-in.
  std::uint32_t stand_in_offset = 0;
};

inline constexpr std::uint32_t kNoMorePlans = ~std::uint32_t{0};

struct PlanHeader {
  std::uint32_t module = kNoMorePlans;  // Its place in the request.
  std::uint32_t arena_size = 0;         // If it is 0, the header is all of the plan.
  std::uint64_t begin = 0, end = 0;     // The module's extent.
  std::uint64_t reach = 0;              // No arena byte may be further from any of the module.
  // If not 0, more can be hooked with an arena that is this near to all up to `code_end`.
  std::uint64_t short_reach = 0, code_end = 0;
  std::uint64_t unwind_resume = 0;         // The module's own _Unwind_Resume, if any.
  std::uint64_t unwinder_entries[4] = {};  // The other functions that start its unwinder.
  std::uint64_t unwind_index = 0;          // Its .eh_frame_hdr, if any.
  std::uint64_t code_protection = 0;
};

// Follows once the arena has an address. Then come the arena and the four arrays.
struct PlanBody {
  std::uint32_t arena_used = 0;
  std::uint32_t range_count = 0, patch_count = 0, label_count = 0, binding_count = 0;
  std::uint32_t origins_offset = 0, origin_count = 0;
  // After the entrances come their numbers in the order of their offsets, and then the tail calls.
  std::uint32_t entrances_offset = 0, entrance_count = 0;
  std::uint64_t sigaction_body = 0;  // If the plan has the stand-in for sigaction.
  // If not 0, the runtime then sends a byte, and gets one once the other threads are held. That is
  // 0 if they cannot be, and no patch is made.
  std::uint64_t needs_held_threads = 0;
};

}  // namespace mixtrace::protocol
