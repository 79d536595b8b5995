// Shares the signal of the ticks with the program, which must see none of them.
//
// The signal is never really blocked, since threads often block all signals. The program is shown
// the mask and the action that it has set, and gets its own signals of that number.
#pragma once

#include <csignal>

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

using SigactionFunction = int (*)(int, const struct sigaction*, struct sigaction*);

// `real` is the C library's function, unhooked.
void install_tick_handler(SigactionFunction real);

// Stands in for sigaction on the tick's own signal.
int change_tick_action(SigactionFunction real, const struct sigaction* wanted,
                       struct sigaction* previous);

// For the action on any other signal: lets ticks reach its handler, and shows `previous` as it was
// set. Call the first before the real sigaction, and the second if that has succeeded.
void let_ticks_into_handler(struct sigaction& action);
void note_handler_mask(int number, const struct sigaction* wanted, struct sigaction* previous);

// Call before the program has a signal stack of its own. That may be too small for a tick, or be
// freed while it is still set. From then on a tick runs on the stack that it interrupts.
void keep_ticks_off_signal_stacks();

// Lets ticks in again, if a handler that held them off has left by a jump or an exception.
void notice_abandoned_handler();

// What one thread believes of the signal whose bit in the real mask stands for the tick's.
enum class TwinMask : std::uint8_t { kAsTick, kBlocked, kOpen };
TwinMask own_twin_mask();

// Unblocks the signal in a thread that has just started, and remembers how it was.
void open_to_ticks(TwinMask inherited);
// The same, where the real mask is known to be as the program has set it.
void adopt_real_mask();

// While it lives, the real mask is the one that the program has set: the next program inherits it.
class MaskForExec {
 public:
  MaskForExec();
  MaskForExec(const MaskForExec&) = delete;
  ~MaskForExec();

 private:
  std::uint64_t real_mask_ = 0;
  bool has_changed_ = false;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
