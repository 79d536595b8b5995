// The stand-in for the C library's syscall(), under --track=mem and --track=io.
//
// UCX and Open MPI must hear of every change of the address space. They write jumps of their own
// over mmap and its kin, and so over ours, and then make the real calls through syscall().
#include <sys/syscall.h>

#include "libmcount/probe_kit/tracker.h"
#include "probes/io/runtime/invocation.h"
#include "probes/io/wire.h"
#include "probes/memory/runtime/stand_ins.h"
#include "probes/memory/wire.h"

namespace mixtrace::runtime {
namespace {

using protocol::memory::Shape;

constexpr protocol::Binding kBinding = protocol::binding(protocol::SystemBinding::kSyscall);

struct Equivalent {
  Word number;
  io::IoFunction function;

  consteval Equivalent(Word system_call, const char* name)
      : number(system_call), function(protocol::find_io_function(name)) {}
};

// Each takes what the probe looks at in the same places as its function does.
constexpr Equivalent kEquivalents[] = {
#ifdef SYS_open
    {SYS_open, "open"},
    {SYS_creat, "creat"},
    {SYS_dup2, "dup2"},
#endif
#ifdef SYS_close_range
    {SYS_close_range, "close_range"},
#endif
    {SYS_openat, "openat"},
    {SYS_close, "close"},
    {SYS_dup3, "dup3"},
    {SYS_read, "read"},
    {SYS_write, "write"},
    {SYS_pread64, "pread"},
    {SYS_pwrite64, "pwrite"},
    {SYS_readv, "readv"},
    {SYS_writev, "writev"},
    {SYS_preadv, "preadv"},
    {SYS_pwritev, "pwritev"},
    {SYS_preadv2, "preadv2"},
    {SYS_pwritev2, "pwritev2"},
    {SYS_sendfile, "sendfile"},
    {SYS_copy_file_range, "copy_file_range"},
    {SYS_splice, "splice"},
    {SYS_lseek, "lseek"},
    {SYS_fsync, "fsync"},
    {SYS_fdatasync, "fdatasync"},
    {SYS_ftruncate, "ftruncate"},
    {SYS_mmap, "mmap"},
    {SYS_mremap, "mremap"},
    {SYS_munmap, "munmap"},
    {SYS_msync, "msync"},
};

io::IoFunction equivalent_of(Word number) {
  for (const Equivalent& each : kEquivalents) {
    if (each.number == number) return each.function;
  }
  return {};
}

auto real_syscall() { return bound<Word (*)(Word, ...)>(kBinding); }

Word run(Word number, const Word* arguments) {
  return real_syscall()(number, arguments[0], arguments[1], arguments[2], arguments[3],
                        arguments[4], arguments[5]);
}

Word run_as_io(Word number, Word* arguments) {
  if (!is_tracked(protocol::kIoTrack)) return run(number, arguments);
  return io::observe_posix({equivalent_of(number), arguments, number, run});
}

template <Word kNumber>
Word run_numbered(Word* arguments) {
  return run_as_io(kNumber, arguments);
}
template <Word kNumber>
constexpr memory::MappingFunction kRunMapping = Signature<6>::gather<run_numbered<kNumber>>;

[[gnu::noinline]] Word observe(Word number, Word a, Word b, Word c, Word d, Word e, Word f) {
  Word arguments[] = {a, b, c, d, e, f};
  if (!is_tracked(protocol::kMemoryTrack) || !equivalent_of(number).spec().changes_mappings())
    return run_as_io(number, arguments);
  const CallSite site = call_site();
  if (memory::is_nested(site)) return run(number, arguments);
  if (number == SYS_mmap)
    return memory::observe_mapping(Shape::kMmap, site, arguments, kRunMapping<SYS_mmap>);
  if (number == SYS_munmap)
    return memory::observe_mapping(Shape::kMunmap, site, arguments, kRunMapping<SYS_munmap>);
  return memory::observe_mapping(Shape::kMremap, site, arguments, kRunMapping<SYS_mremap>);
}

// Some system calls return twice, or on another stack. So the others are reached by a jump, which
// leaves no frame of ours.
Word on_syscall(Word number, Word a, Word b, Word c, Word d, Word e, Word f) {
  if (equivalent_of(number).number != 0) return observe(number, a, b, c, d, e, f);
  return real_syscall()(number, a, b, c, d, e, f);
}
MIXTRACE_STAND_IN(kBinding, on_syscall);

}  // namespace
}  // namespace mixtrace::runtime
