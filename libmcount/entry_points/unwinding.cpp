// How the hook looks to an unwinder.
#include <dlfcn.h>
#include <unwind.h>

#include "libmcount/modules.h"
#include "libmcount/process.h"
#include "libmcount/threads.h"

namespace mixtrace::runtime {
namespace {

// A stripped program with the unwinder linked in names no _Unwind_Resume. The shared one goes on
// with the same exception just as well. The C library is safe to call here: we run as an ordinary
// callee of the unwinder, which may allocate too.
std::uint64_t load_shared_unwinder() {
  void* library = ::dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? reinterpret_cast<std::uint64_t>(::dlsym(library, "_Unwind_Resume"))
                            : 0;
}

struct BacktraceFilter {
  _Unwind_Trace_Fn callback;
  void* argument;
  std::uint64_t (*get_ip)(_Unwind_Context*);
};

_Unwind_Reason_Code skip_our_frames(_Unwind_Context* context, void* argument) {
  const auto& filter = *static_cast<const BacktraceFilter*>(argument);
  if (is_runtime_code(filter.get_ip(context))) return _URC_NO_REASON;
  return filter.callback(context, filter.argument);
}

}  // namespace

// The hook's frame has the same canonical frame address as its caller's, by which libgcc tells
// frames apart, so it must not simply be passed over. We "land" without setting an address: the
// normal exit path runs, logs the exit, and hands the exception back to _Unwind_Resume.
extern "C" _Unwind_Reason_Code mixtrace_personality(int /*version*/, _Unwind_Action actions,
                                                    std::uint64_t /*exception_class*/,
                                                    _Unwind_Exception* exception,
                                                    _Unwind_Context* context) {
  if ((actions & _UA_CLEANUP_PHASE) == 0) return _URC_CONTINUE_UNWIND;
  std::uint64_t resume =
      find_unwind_resume(reinterpret_cast<std::uint64_t>(__builtin_return_address(0)));
  if (resume == 0) resume = load_shared_unwinder();
  if (resume == 0) return _URC_CONTINUE_UNWIND;

  unwinding.resume = resume;
  // Every unwinder keeps the context in the frame of its entry point.
  unwinding.unwinder_low = reinterpret_cast<std::uint64_t>(__builtin_frame_address(0));
  unwinding.unwinder_high = reinterpret_cast<std::uint64_t>(context);
  order_for_signals();
  unwinding.exception = exception;
  order_for_signals();
  divert();
  return _URC_INSTALL_CONTEXT;
}

// Stands in for _Unwind_Backtrace, and so for backtrace(): the program sees its own frames only.
extern "C" _Unwind_Reason_Code mixtrace_unwind_backtrace(_Unwind_Trace_Fn callback, void* argument,
                                                         const protocol::Site* sites) {
  BacktraceFilter filter{callback, argument,
                         reinterpret_cast<decltype(BacktraceFilter::get_ip)>(sites[1].body)};
  return reinterpret_cast<decltype(&_Unwind_Backtrace)>(sites[0].body)(skip_our_frames, &filter);
}

}  // namespace mixtrace::runtime
