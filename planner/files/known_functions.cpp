#include "planner/files/known_functions.h"
#include "protocol/launchers.h"

#include <algorithm>
#include <initializer_list>
#include <string>

namespace mixtrace::planner {
namespace {

using Names = std::initializer_list<std::string_view>;
using protocol::Hook;
using protocol::Intercept;
using protocol::SiteInfo;

bool is_one_of(std::string_view name, Names names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool starts_with_one_of(std::string_view name, Names prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// fmod and the Bessel functions are missing on purpose: their loops depend on the arguments.
bool is_bounded_math(std::string_view name) {
  return is_one_of(
      name,
      {"acos",     "acosh",  "asin",      "asinh",     "atan",  "atan2", "atanh", "cbrt",   "ceil",
       "copysign", "cos",    "cosh",      "erf",       "erfc",  "exp",   "exp10", "exp2",   "expm1",
       "fabs",     "fdim",   "floor",     "fma",       "fmax",  "fmin",  "frexp", "hypot",  "ilogb",
       "ldexp",    "llrint", "llround",   "log",       "log10", "log1p", "log2",  "logb",   "lrint",
       "lround",   "modf",   "nearbyint", "nextafter", "pow",   "rint",  "round", "scalbn", "sin",
       "sincos",   "sinh",   "sqrt",      "tan",       "tanh",  "trunc"});
}

}  // namespace

bool is_profiling_call(std::string_view name) {
  return is_one_of(name, {"mcount", "_mcount", "__fentry__"});
}

bool is_boilerplate(std::string_view name) {
  return is_one_of(name,
                   {"_start", "_init", "_fini", "frame_dummy", "register_tm_clones",
                    "deregister_tm_clones", "__do_global_dtors_aux", "__libc_csu_init",
                    "__libc_csu_fini", "_dl_relocate_static_pie", "__gmon_start__",
                    "__stack_chk_fail_local", "atexit", "call_weak_fn", "init_have_lse_atomics"}) ||
         starts_with_one_of(name, {"__x86_indirect_", "__x86_return_thunk", "__llvm_retpoline_",
                                   "__xray_", "__aarch64_"}) ||
         is_profiling_call(name);
}

bool is_unwinder_internal(std::string_view name) {
  return starts_with_one_of(name, {"_Unwind_", "uw_"});
}

bool is_hidden_library_call(std::string_view name) {
  return is_one_of(name, {"__cxa_throw", "__cxa_rethrow", "__cxa_begin_catch", "__cxa_end_catch",
                          "__libc_start_main", "__cxa_finalize", "_mcleanup", "__gmon_start__",
                          "__tls_get_addr", "__gxx_personality_v0"}) ||
         starts_with_one_of(name, {"__cyg_profile_func_", "_ITM_", "__asan_", "__lsan_", "__msan_",
                                   "__tsan_", "__ubsan_", "__sanitizer_"}) ||
         is_profiling_call(name) || is_unwinder_internal(name);
}

std::uint8_t caller_flags(std::string_view name) {
  if (is_one_of(name, {"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"})) {
    return SiteInfo::kEntryOnly | SiteInfo::kSetjmp;
  }
  // A saved context may be resumed any number of times, and the loader searches by its caller.
  const bool entry_only =
      is_one_of(name, {"vfork", "__vfork", "getcontext", "setcontext", "swapcontext", "dlopen",
                       "dlmopen", "dlsym", "dlvsym", "unw_backtrace", "__unw_getcontext",
                       "unw_getcontext", "jump_fcontext", "ontop_fcontext", "__morestack"}) ||
      (name.starts_with("_U") && name.ends_with("_getcontext"));
  return entry_only ? SiteInfo::kEntryOnly : 0;
}

std::span<const std::string_view> functions_with_plain_returns() {
  static constexpr std::string_view kNames[] = {"dlopen", "dlmopen", "dlsym",       "dlvsym",
                                                "setjmp", "_setjmp", "__sigsetjmp", "getcontext"};
  return kNames;
}

bool ends_program(std::string_view name) {
  return is_one_of(name, {"abort", "__assert_fail", "__stack_chk_fail", "__chk_fail"});
}

std::optional<std::uint32_t> bounded_library_cost(std::string_view name) {
  constexpr std::uint32_t kMathCost = 300, kTrivialCost = 20;
  const bool has_precision_suffix = name.ends_with('f') || name.ends_with('l');
  if (is_bounded_math(name) ||
      (has_precision_suffix && is_bounded_math(name.substr(0, name.size() - 1)))) {
    return kMathCost;
  }
  if (ends_program(name) ||
      is_one_of(name, {"abs", "labs", "llabs", "__errno_location", "__ctype_b_loc",
                       "__ctype_tolower_loc", "__ctype_toupper_loc", "isalnum", "isalpha",
                       "isdigit", "islower", "isspace", "isupper", "isxdigit", "tolower", "toupper",
                       "pthread_self", "pthread_getspecific"})) {
    return kTrivialCost;
  }
  return std::nullopt;
}

bool has_size_as_third_argument(std::string_view name) {
  return is_one_of(name, {"memcpy", "memmove", "mempcpy", "memset", "memcmp", "bcmp", "memchr",
                          "strncmp", "strncpy", "__memcpy_chk", "__memmove_chk", "__memset_chk"});
}

std::span<const SystemIntercept> system_intercepts() {
  static constexpr SystemIntercept kIntercepts[] = {
      {"__sigsetjmp", Intercept::kSaveContext},  // The other forms of setjmp jump to it.
      {"getcontext", Intercept::kSaveContext},
      {"longjmp", Intercept::kLongjmp},
      {"_longjmp", Intercept::kLongjmp},
      {"siglongjmp", Intercept::kLongjmp},
      {"__longjmp_chk", Intercept::kLongjmp},
      {"vfork", Intercept::kVfork},
      {"posix_spawn", Intercept::kSpawn},
      {"posix_spawnp", Intercept::kSpawn},
      {"pidfd_spawn", Intercept::kSpawn},
      {"pidfd_spawnp", Intercept::kSpawn},
      {"clone", Intercept::kClone},
      {"setcontext", Intercept::kSetContext},
      {"swapcontext", Intercept::kSwapContext},
      // Their hook only uncovers the real caller after a tail call.
      {"dlopen"},
      {"dlmopen"},
      {"dlsym"},
      {"dlvsym"},
      {"sigaction", Intercept::kNone, Hook::kSigaction},
      {"sigaltstack", Intercept::kNone, Hook::kSigaltstack},
  };
  return kIntercepts;
}

bool is_c_library(std::string_view soname) {
  return starts_with_one_of(soname, {"libc.so.", "libm.so.", "libdl.so."});
}

bool is_thread_library(std::string_view soname) {
  return starts_with_one_of(soname, {"libc.so.", "libpthread.so."});
}

bool is_mpi_launcher(std::string_view program_name) {
  return protocol::is_launcher_name(std::string(program_name).c_str());
}

}  // namespace mixtrace::planner
