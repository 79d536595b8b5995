// Tells a probe whether a call comes from the program, or serves another call that the probe has
// seen already: operator new calls malloc, and MPI_Sendrecv_replace calls MPI_Sendrecv.
//
// A thread-local flag would do if every call returned. But an exception or a longjmp may leave the
// call, and the runtime has no destructors that an unwinder would run. The flag would stay set, and
// the probe would be blind from then on. So the thread points at a guard on the stack instead:
//
//   higher addresses   main
//                      stand-in for operator new
//                        NestingGuard   <-- Nesting::innermost
//                      operator new
//   lower addresses    stand-in for malloc: the guard is above it and sealed, so it is nested
//
// A guard whose call has been left is found out by being below the stack pointer, or by having lost
// its seal to the frames that have used its place since.
#pragma once

#include <unwind.h>

#include <cstdint>

#include "libmcount/system.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

class NestingGuard;

// A probe has one for each thread.
struct Nesting {
  const NestingGuard* innermost = nullptr;

  // The guard of the call inside which the code at this stack pointer runs; else null.
  const NestingGuard* around(std::uint64_t stack_pointer) const;
  // An unwinder passes the innermost guard.
  _Unwind_Reason_Code unwind(_Unwind_Action actions);
};

class NestingGuard {
 public:
  // `outer` is what around() has said.
  NestingGuard(Nesting& nesting, const NestingGuard* outer) : nesting_(nesting), outer_(outer) {
    order_for_signals();
    nesting.innermost = this;
  }
  NestingGuard(const NestingGuard&) = delete;
  ~NestingGuard() {
    nesting_.innermost = outer_;
    seal_ = 0;
  }

 private:
  friend Nesting;
  static constexpr std::uint64_t kSeal = 0x6e657374696e6721;

  Nesting& nesting_;
  const NestingGuard* const outer_;
  volatile std::uint64_t seal_ = kSeal;
};

inline const NestingGuard* Nesting::around(std::uint64_t stack_pointer) const {
  const bool is_open = innermost != nullptr &&
                       reinterpret_cast<std::uint64_t>(innermost) >= stack_pointer &&
                       innermost->seal_ == NestingGuard::kSeal;
  return is_open ? innermost : nullptr;
}

inline _Unwind_Reason_Code Nesting::unwind(_Unwind_Action actions) {
  if ((actions & _UA_CLEANUP_PHASE) != 0)
    innermost = around(0) != nullptr ? innermost->outer_ : nullptr;
  return _URC_CONTINUE_UNWIND;
}

// Where exceptions are common, a probe need not wait to find a guard out. An unwinder calls the
// *personality routine* of each function that it passes. The first macro defines a Nesting with
// such a routine, at namespace scope. The second gives the routine to the function in which it
// stands, which must be [[gnu::noinline]] and hold a guard during every call that it makes.
#define MIXTRACE_NESTING(name)                                                                 \
  constinit thread_local Nesting name;                                                         \
  extern "C" [[gnu::used]] _Unwind_Reason_Code mixtrace_leave_##name(int /*version*/,          \
                                                                     _Unwind_Action actions) { \
    return (name).unwind(actions);                                                             \
  }                                                                                            \
  static_assert(true)
#define MIXTRACE_END_GUARD_IF_UNWOUND(name) \
  asm volatile(".cfi_personality 0x1b, mixtrace_leave_" #name)

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
