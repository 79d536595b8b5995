// A stand-in for each function of protocol::kIoCalls.
#include <array>

#include "probes/io/runtime/formatted_output.h"
#include "probes/io/runtime/invocation.h"

namespace mixtrace::runtime::io {
namespace {

constexpr bool has_plain_stand_in(IoFunction function) {
  return function.exists() && function.spec().api != IoApi::kVol && !function.spec().is_variadic;
}

constexpr std::size_t kCount = [] {
  std::size_t count = 0;
  for (IoFunction each; each.number < protocol::kIoFunctionLimit; each.number++) {
    count += has_plain_stand_in(each) ? 1 : 0;
  }
  return count;
}();

constexpr auto kFunctions = [] {
  std::array<IoFunction, kCount> functions;
  std::size_t place = 0;
  for (IoFunction each; each.number < protocol::kIoFunctionLimit; each.number++) {
    if (has_plain_stand_in(each)) functions[place++] = each;
  }
  return functions;
}();

template <std::uint16_t kNumber>
Word dispatch(Word* arguments) {
  constexpr IoFunction kFunction{kNumber};
  constexpr IoCall kSpec = kFunction.spec();
  constexpr IoFunction kTarget = kSpec.is_variadic ? kFunction.with_list() : kFunction;
  constexpr auto kObserve = kSpec.api == IoApi::kPosix   ? observe_posix
                            : kSpec.api == IoApi::kStdio ? observe_stdio
                            : kSpec.api == IoApi::kMpi   ? observe_mpi
                                                         : observe_hdf5;
  return kObserve(invocation_of<kNumber>(arguments, protocol::io_binding(kTarget)));
}

template <std::size_t kPlace>
struct IoFunctions {
  static constexpr protocol::Binding kBinding = protocol::io_binding(kFunctions[kPlace]);
  static constexpr int kArguments = kFunctions[kPlace].arguments();

  static Word handle(Word* arguments) { return dispatch<kFunctions[kPlace].number>(arguments); }
};
MIXTRACE_STAND_INS(IoFunctions, kCount);

constexpr IoFunction kFprintf = protocol::find_io_function("fprintf");
constexpr IoFunction kPrintf = protocol::find_io_function("printf");
constexpr IoFunction kCheckedFprintf = protocol::find_io_function("__fprintf_chk");
constexpr IoFunction kCheckedPrintf = protocol::find_io_function("__printf_chk");
MIXTRACE_STAND_IN(protocol::io_binding(kFprintf), mixtrace_on_fprintf);
MIXTRACE_STAND_IN(protocol::io_binding(kPrintf), mixtrace_on_printf);
MIXTRACE_STAND_IN(protocol::io_binding(kCheckedFprintf), mixtrace_on_checked_fprintf);
MIXTRACE_STAND_IN(protocol::io_binding(kCheckedPrintf), mixtrace_on_checked_printf);

}  // namespace

extern "C" int mixtrace_print(bool has_stream, bool is_checked, std::uint64_t* arguments) {
  const auto observe =
      has_stream ? (is_checked ? dispatch<kCheckedFprintf.number> : dispatch<kFprintf.number>)
                 : (is_checked ? dispatch<kCheckedPrintf.number> : dispatch<kPrintf.number>);
  return static_cast<int>(observe(arguments));
}

}  // namespace mixtrace::runtime::io
