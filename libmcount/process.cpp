#include "libmcount/process.h"

#include <elf.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <ctime>

#include "libmcount/channel.h"
#include "libmcount/threads.h"

extern "C" {
constinit MixtraceForkPage mixtrace_fork_page{};
// From the linker.
[[gnu::visibility("hidden")]] extern const char __ehdr_start[], __etext[];
int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(), void* module);
}

namespace mixtrace::runtime {

constinit Process process;

namespace {

constexpr std::size_t kAllocationBlock = std::size_t{1} << 20;
constinit char* unallocated = nullptr;
constinit std::size_t unallocated_size = 0;

// Returns a new mapping of the control page, of `size` bytes; or null.
void* introduce(int parent_pid, protocol::Settings& settings, std::size_t& size) {
  protocol::Hello hello{.pid = current_pid(),
                        .parent_pid = parent_pid,
                        .runtime_begin = reinterpret_cast<std::uint64_t>(__ehdr_start),
                        .runtime_end = reinterpret_cast<std::uint64_t>(__etext)};
  if (hello.parent_pid == 0) hello.parent_pid = static_cast<int>(system_call(SYS_getppid));
  system_call(SYS_prctl, PR_GET_NAME, hello.name);
  Channel channel(protocol::RequestType::kHello, process.settings.process);
  channel.send(hello);
  return channel.receive_mapping(&settings, sizeof settings, size);
}

// Without a recorder, `process.settings.process` stays 0 and the program runs untraced.
void say_hello() {
  protocol::Settings settings;
  std::size_t size = 0;
  void* control = introduce(process.pid, settings, size);
  process.pid = current_pid();
  if (control == nullptr) {
    if (process.control != nullptr) process.control->unrecorded_threads++;
    process.settings.process = 0;
    return;
  }
  if (process.control != nullptr) {
    unmap(control, size);  // A child has the page already.
  } else {
    process.control = static_cast<protocol::ControlPage*>(control);
    find_mailroom(control, size);
    if (settings.has_function_table != 0) {
      process.functions = reinterpret_cast<const protocol::FunctionTable*>(
          static_cast<char*>(control) + protocol::kFunctionTableOffset);
    }
  }
  process.settings = settings;
}

void begin_epoch() {
  mixtrace_fork_page.epoch =
      (process.epochs_used++ % kLastEpoch + 1) | (process.is_paused ? kPaused : 0);
}

void wipe_fork_page() {
  __builtin_memset(static_cast<void*>(&mixtrace_fork_page), 0, sizeof(ForkPage));
}

// Where a handler wipes the page, a child runs some of the C library before that. If this code is
// hooked, the child must not log it in the ring that it still shares with its parent.
void before_fork() { lend_thread(Loan::kEndOfFork, 0); }

void after_fork_in_parent() {
  if (loan.until == Loan::kEndOfFork) loan = {};
}

bool takes_advice_on_fork_page(int advice) {
  return system_call(SYS_madvise, &mixtrace_fork_page, sizeof mixtrace_fork_page, advice) == 0;
}

// Linux can from 4.14 on.
bool have_kernel_wipe_fork_page() {
  return takes_advice_on_fork_page(MADV_WIPEONFORK) && !is_emulated();
}

// A child has no timer, and with its hooks resting it might never ask for one.
void attach_forked_thread() { const ThreadAccess attached(0); }

}  // namespace

bool start_process(const char* socket) {
  if (socket != nullptr && set_socket_name(socket)) say_hello();
  begin_epoch();
  return process.settings.process != 0;
}

void prepare_for_forks() {
  if (!have_kernel_wipe_fork_page()) {
    // Nothing is hooked yet, and the first handlers need no malloc.
    __register_atfork(before_fork, after_fork_in_parent, wipe_fork_page, nullptr);
  }
  if (process.settings.ticks.takes_samples)
    __register_atfork(nullptr, nullptr, attach_forked_thread, nullptr);
}

void* allocate(std::size_t size) {
  size = (size + 63) & ~std::size_t{63};
  const Locked locked(mixtrace_fork_page.memory_lock);
  if (size > unallocated_size) {
    const std::size_t block_size = size > kAllocationBlock ? size : kAllocationBlock;
    void* block = map_private(block_size);
    if (block == nullptr) return nullptr;
    // Another thread may fork between any two of these stores.
    unallocated_size = 0;
    order_for_signals();
    unallocated = static_cast<char*>(block);
    order_for_signals();
    unallocated_size = block_size;
  }
  unallocated_size -= size;
  return unallocated + unallocated_size;
}

bool ensure_process() {
  if (mixtrace_fork_page.epoch == 0) {
    const Locked locked(mixtrace_fork_page.process_lock);
    if (mixtrace_fork_page.epoch == 0 && process.epochs_used > 0) {
      forget_parent_threads();
      if (process.settings.process != 0) say_hello();
      begin_epoch();
    }
  }
  return process.settings.process != 0;
}

std::uint32_t introduce_vfork_child() {
  protocol::Settings settings;
  std::size_t size = 0;
  void* control = introduce(process.pid, settings, size);
  if (control == nullptr) return 0;
  unmap(control, size);
  return settings.process;
}

bool recorder_lives() { return (process.control->life[0] & FUTEX_OWNER_DIED) == 0; }

bool recorder_listens() { return recorder_lives() && process.control->stopped == 0; }

// It accepts any advice, and follows none.
bool is_emulated() {
  constexpr int kNoSuchAdvice = -1;
  return takes_advice_on_fork_page(kNoSuchAdvice);
}

Ticks read_system_clock() {
  timespec time{};
  if (process.vdso != 0 && process.settings.vdso_clock_offset != 0 && !counter_may_fault()) {
    // The vDSO is kernel code, which uses no vector register.
    reinterpret_cast<int (*)(clockid_t, timespec*)>(
        process.vdso + process.settings.vdso_clock_offset)(process.settings.clock, &time);
  } else {
    system_call(SYS_clock_gettime, process.settings.clock, &time);
  }
  return static_cast<Ticks>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

std::uint64_t runtime_base() { return reinterpret_cast<std::uint64_t>(__ehdr_start); }

bool is_runtime_code(std::uint64_t address) {
  return address >= reinterpret_cast<std::uint64_t>(__ehdr_start) &&
         address < reinterpret_cast<std::uint64_t>(__etext);
}

}  // namespace mixtrace::runtime

// A shared AddressSanitizer runtime refuses to start unless it is the first library.
MIXTRACE_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }
