// Reads memory of the program through an address that may be wrong.
#pragma once

#include <csignal>

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Costs a system call.
bool is_page_readable(std::uint64_t address);

// Never faults. Returns how many bytes there were from the start. `size` is at most a page.
std::uint32_t read_safely(const Thread& thread, std::uint64_t address, void* to,
                          std::uint32_t size);

// Several times quicker, but faults if another thread unmaps the page at that very moment. So it is
// for an address that is nearly always valid.
std::uint32_t read_if_mapped(std::uint64_t address, void* to, std::uint32_t size);

// Saves read_safely()'s system call on pages that a thread reads again and again. Such a page may
// have been unmapped since, so that is done only while the runtime would catch the fault.
// Zeroed memory is a valid state.
class ReadablePages {
 public:
  // Copies a C string, without its NUL, as far as it is readable and at most `limit` bytes. May
  // write a word more. Returns the size, or -1 if there is nothing readable at the address.
  int read_string(const Thread& thread, std::uint64_t address, char* to, std::uint32_t limit);
  bool read_word(const Thread& thread, std::uint64_t address, std::uint64_t& word);
  void forget();

 private:
  static constexpr std::size_t kSlots = 256;

  int read_string_safely(const Thread& thread, std::uint64_t address, char* to,
                         std::uint32_t limit);
  std::uint64_t& slot_for(std::uint64_t address);
  bool trusts(std::uint64_t address);
  void note_readable(std::uint64_t address);

  std::uint64_t slots_[kSlots];  // The address of a page, plus how far it is trusted.
  std::uint32_t fault_changes_;  // The thread's count of them when the slots were cleared.
  bool cannot_catch_;
};

// For the handler of faults. Returns whether it was one of a ReadablePages, which then goes on.
bool recover_from_read(const siginfo_t& info, ucontext_t& context);

// The kernel kills a thread that faults while the signal is blocked or ignored. So these must hear
// of each mask that the calling thread is about to block, and of each new action.
void note_blocked_signals(std::uint64_t mask);
void note_signal_action(int number, const struct sigaction& action);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
