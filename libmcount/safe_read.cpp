#include "libmcount/safe_read.h"

#include <sys/uio.h>

#include <cerrno>

#include "libmcount/threads.h"

namespace mixtrace::runtime {
namespace {

constexpr std::uint64_t kPageSize = machine::kSmallestPageSize;

}  // namespace

// The kernel reads this set before it rejects the rest.
bool is_page_readable(std::uint64_t address) {
  constexpr int kNoSuchOperation = -1;
  constexpr std::size_t kSetSize = 8;
  const std::uint64_t page = address & ~(kPageSize - 1);
  return page != 0 &&
         system_call(SYS_rt_sigprocmask, kNoSuchOperation, page, nullptr, kSetSize) == -EINVAL;
}

// Asking first is several times quicker than having the kernel copy, but another thread could unmap
// the page in between. It also serves where a sandbox refuses process_vm_readv.
std::uint32_t read_safely(const Thread& thread, std::uint64_t address, void* to,
                          std::uint32_t size) {
  const std::uint64_t room = kPageSize - address % kPageSize;
  const std::uint32_t first = room < size ? room : size;
  if (!is_only_thread()) {
    const iovec local{to, size};
    const iovec remote[] = {{reinterpret_cast<void*>(address), first},
                            {reinterpret_cast<void*>(address + first), size - first}};
    const long count =
        system_call(SYS_process_vm_readv, thread.tid, &local, 1, remote, first < size ? 2 : 1, 0);
    if (count >= 0 || count == -EFAULT) return count < 0 ? 0 : count;
  }
  if (!is_page_readable(address)) return 0;
  if (first < size && !is_page_readable(address + first)) size = first;
  __builtin_memcpy(to, reinterpret_cast<const void*>(address), size);
  return size;
}

}  // namespace mixtrace::runtime
