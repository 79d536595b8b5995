#include "arch/system_calls.h"

#include <elf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

namespace mixtrace::planner {

bool can_wait(std::optional<long> number) {
  constexpr long kClone3 = 435;
  constexpr long kOthers[] = {
#ifdef SYS_vfork
      SYS_vfork,
      SYS_fork,
      SYS_arch_prctl,
#endif
      SYS_clone,
      kClone3,
      SYS_execve,
      SYS_execveat,
      SYS_exit,
      SYS_exit_group,
      SYS_rt_sigreturn,
      SYS_set_tid_address,
      SYS_set_robust_list,
      SYS_rt_sigprocmask,
      SYS_rt_sigaction,
      SYS_sigaltstack,
      SYS_getpid,
      SYS_getppid,
      SYS_gettid,
      SYS_getuid,
      SYS_geteuid,
      SYS_getgid,
      SYS_getegid,
      SYS_clock_gettime,
      SYS_gettimeofday};
  return !number || std::ranges::count(kOthers, *number) == 0;
}

// Most files have none, and the bytes seldom occur by chance. So only the functions that have those
// bytes are decoded.
std::vector<SystemCall> find_system_calls(const symbols::ElfFile& file) {
  std::vector<SystemCall> found;
  std::optional<symbols::UnwindTable> table;
  const std::span<const std::uint8_t> wanted = system_call_bytes();
  for (const symbols::Segment& segment : file.segments()) {
    if ((segment.flags & PF_X) == 0) continue;
    const std::span<const std::uint8_t> code = file.bytes_from(segment.address);
    for (std::uint64_t offset = 0; offset < code.size();) {
      const auto* const match = static_cast<const std::uint8_t*>(
          ::memmem(&code[offset], code.size() - offset, wanted.data(), wanted.size()));
      if (match == nullptr) break;
      if (!table) table.emplace(file);
      offset = match - code.data();
      const auto* const function = table->entry_holding(segment.address + offset);
      if (function != nullptr) add_system_calls(file, *table, *function, found);
      offset = function != nullptr ? function->end - segment.address : offset + 1;
    }
  }
  return found;
}

}  // namespace mixtrace::planner
