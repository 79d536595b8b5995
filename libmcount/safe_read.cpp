#include "libmcount/safe_read.h"

#include <sys/uio.h>

#include <cerrno>

#include "libmcount/bindings.h"
#include "libmcount/process.h"
#include "libmcount/threads.h"
#include "runtime/values.h"

// Its first instruction is the load, which the handler of a fault skips.
extern "C" [[gnu::visibility("hidden")]] std::uint64_t mixtrace_load_word(std::uint64_t address);
asm(R"(
  .pushsection .text
  .p2align 4
  .globl mixtrace_load_word
  .hidden mixtrace_load_word
  .type mixtrace_load_word, %function
mixtrace_load_word:
  .cfi_startproc
)" MIXTRACE_LOAD_FIRST_ARGUMENT R"(
  ret
  .cfi_endproc
  .size mixtrace_load_word, . - mixtrace_load_word
  .popsection
)");

namespace mixtrace::runtime {
namespace {

constexpr std::uint64_t kPageSize = machine::kSmallestPageSize;
constexpr std::uint32_t kWord = sizeof(std::uint64_t);
constexpr std::uint64_t kFaultSignals = 1U << (SIGSEGV - 1) | 1U << (SIGBUS - 1);
constexpr std::uint64_t kSeenOnce = 1, kTrusted = 2;

// Counts what may have ended a thread's trust in its pages: a fault, or a mask that blocks one.
constinit thread_local volatile std::uint32_t fault_changes = 0;
// Some handler of the program's runs with faults blocked, and we are not told when.
constinit std::atomic<bool> has_unsafe_action{false};

std::uint64_t page_of(std::uint64_t address) { return address & ~(kPageSize - 1); }

std::uint32_t size_on_first_page(std::uint64_t address, std::uint32_t size) {
  const std::uint64_t room = kPageSize - address % kPageSize;
  return room < size ? room : size;
}

bool can_catch_faults() {
  using protocol::SystemBinding;
  const bool hears_of_masks = bound<void*>(binding(SystemBinding::kPthreadSigmask)) != nullptr ||
                              bound<void*>(binding(SystemBinding::kSigprocmask)) != nullptr;
  const auto is_ours = [](int signal) {
    std::uint64_t action[4] = {};  // The handler comes first.
    return system_call(SYS_rt_sigaction, signal, nullptr, action, kWord) == 0 &&
           is_runtime_code(action[0]);
  };
  std::uint64_t blocked = kFaultSignals;
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, kWord);
  return hears_of_masks && (blocked & kFaultSignals) == 0 && is_ours(SIGSEGV) && is_ours(SIGBUS);
}

// The number of bytes before the first NUL, or kWord.
std::uint32_t bytes_before_nul(std::uint64_t word) {
  const std::uint64_t nuls = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
  return nuls != 0 ? __builtin_ctzll(nuls) / 8 : kWord;
}

}  // namespace

// The kernel reads this set before it rejects the rest.
bool is_page_readable(std::uint64_t address) {
  constexpr int kNoSuchOperation = -1;
  const std::uint64_t page = page_of(address);
  return page != 0 &&
         system_call(SYS_rt_sigprocmask, kNoSuchOperation, page, nullptr, kWord) == -EINVAL;
}

std::uint32_t read_if_mapped(std::uint64_t address, void* to, std::uint32_t size) {
  const std::uint32_t first = size_on_first_page(address, size);
  if (!is_page_readable(address)) return 0;
  if (first < size && !is_page_readable(address + first)) size = first;
  __builtin_memcpy(to, reinterpret_cast<const void*>(address), size);
  return size;
}

// Asking first also serves where a sandbox refuses process_vm_readv.
std::uint32_t read_safely(const Thread& thread, std::uint64_t address, void* to,
                          std::uint32_t size) {
  if (!is_only_thread()) {
    const std::uint32_t first = size_on_first_page(address, size);
    const iovec local{to, size};
    const iovec remote[] = {{reinterpret_cast<void*>(address), first},
                            {reinterpret_cast<void*>(address + first), size - first}};
    const long count =
        system_call(SYS_process_vm_readv, thread.tid, &local, 1, remote, first < size ? 2 : 1, 0);
    if (count >= 0 || count == -EFAULT) return count < 0 ? 0 : count;
  }
  return read_if_mapped(address, to, size);
}

inline std::uint64_t& ReadablePages::slot_for(std::uint64_t address) {
  return slots_[address / kPageSize % kSlots];
}

inline bool ReadablePages::trusts(std::uint64_t address) {
  return slot_for(address) == page_of(address) + kTrusted && fault_changes_ == fault_changes &&
         !has_unsafe_action.load(std::memory_order_relaxed);
}

// A page that is read only once is not worth the system calls of can_catch_faults().
void ReadablePages::note_readable(std::uint64_t address) {
  if (fault_changes_ != fault_changes) forget();
  if (cannot_catch_ || has_unsafe_action.load(std::memory_order_relaxed)) return;
  std::uint64_t& slot = slot_for(address);
  if (page_of(slot) != page_of(address)) {
    slot = page_of(address) + kSeenOnce;
  } else if (slot == page_of(address) + kSeenOnce) {
    cannot_catch_ = !can_catch_faults();
    if (!cannot_catch_) slot = page_of(address) + kTrusted;
  }
}

void ReadablePages::forget() {
  for (volatile std::uint64_t& slot : slots_) slot = 0;
  fault_changes_ = fault_changes;
  cannot_catch_ = false;
}

int ReadablePages::read_string(const Thread& thread, std::uint64_t address, char* to,
                               std::uint32_t limit) {
  // Words that are aligned lie on one page. The bytes before the start are shifted out.
  for (std::uint32_t size = 0; trusts(address + size);) {
    const std::uint32_t skipped = (address + size) % kWord;
    const std::uint64_t word = mixtrace_load_word(address + size - skipped) >> 8 * skipped;
    if (fault_changes_ != fault_changes) break;
    __builtin_memcpy(to + size, &word, sizeof word);
    const std::uint32_t letters = bytes_before_nul(word);
    size += letters;
    if (size >= limit) return static_cast<int>(limit);
    if (letters < kWord - skipped) return static_cast<int>(size);
  }
  return read_string_safely(thread, address, to, limit);
}

[[gnu::noinline]] int ReadablePages::read_string_safely(const Thread& thread, std::uint64_t address,
                                                        char* to, std::uint32_t limit) {
  const std::uint32_t readable = read_safely(thread, address, to, limit);
  if (readable == 0) return -1;
  std::uint32_t size = 0;
  while (size < readable && to[size] != '\0') size++;
  note_readable(address);
  if (size < readable && page_of(address + size) != page_of(address)) note_readable(address + size);
  return static_cast<int>(size);
}

bool ReadablePages::read_word(const Thread& thread, std::uint64_t address, std::uint64_t& word) {
  if (address % kWord == 0 && trusts(address)) {
    word = mixtrace_load_word(address);
    if (fault_changes_ == fault_changes) return true;
  }
  if (read_safely(thread, address, &word, kWord) != kWord) return false;
  note_readable(address);
  return true;
}

bool recover_from_read(const siginfo_t& info, ucontext_t& context) {
  // Whichever handler of the program's comes next may run with faults blocked.
  fault_changes = fault_changes + 1;
  const auto load = reinterpret_cast<std::uint64_t>(mixtrace_load_word);
  if ((info.si_signo != SIGSEGV && info.si_signo != SIGBUS) || info.si_code <= 0 ||
      machine::program_counter(context) != load) {
    return false;
  }
  machine::set_program_counter(context, load + machine::kLoadSize);
  return true;
}

void note_blocked_signals(std::uint64_t mask) {
  if ((mask & kFaultSignals) != 0) fault_changes = fault_changes + 1;
}

void note_signal_action(int number, const struct sigaction& action) {
  const bool is_fault = number == SIGSEGV || number == SIGBUS;
  if (is_fault ? action.sa_handler == SIG_IGN : (action.sa_mask.__val[0] & kFaultSignals) != 0)
    has_unsafe_action = true;
}

}  // namespace mixtrace::runtime
