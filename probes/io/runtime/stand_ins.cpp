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
  constexpr auto kProbe = kSpec.api == IoApi::kPosix   ? probe_posix
                          : kSpec.api == IoApi::kStdio ? probe_stdio
                          : kSpec.api == IoApi::kMpi   ? probe_mpi
                                                       : probe_hdf5;
  return kProbe(invocation_of<kNumber>(arguments, protocol::io_binding(kTarget)));
}

// Laid out as a StandIn.
template <std::size_t kPlace>
struct alignas(StandIn) Entry {
  using Of = Signature<kFunctions[kPlace].arguments()>;
  protocol::Binding binding = protocol::io_binding(kFunctions[kPlace]);
  typename Of::Pointer function = Of::template gather<dispatch<kFunctions[kPlace].number>>;
};

template <typename>
struct Entries;
template <std::size_t... kPlace>
struct Entries<std::index_sequence<kPlace...>> : Entry<kPlace>... {};

using Table = Entries<std::make_index_sequence<kCount>>;
static_assert(sizeof(Table) == kCount * sizeof(StandIn));
[[gnu::used, gnu::section("mixtrace_stand_ins")]] alignas(StandIn) constexpr Table kStandIns;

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
  const auto probe =
      has_stream ? (is_checked ? dispatch<kCheckedFprintf.number> : dispatch<kFprintf.number>)
                 : (is_checked ? dispatch<kCheckedPrintf.number> : dispatch<kPrintf.number>);
  return static_cast<int>(probe(arguments));
}

}  // namespace mixtrace::runtime::io
