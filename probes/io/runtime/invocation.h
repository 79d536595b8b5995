// One call of the program to a function of protocol::kIoCalls, as a probe sees it.
#pragma once

#include <cerrno>
#include <cstdint>
#include <utility>

#include "libmcount/bindings.h"
#include "libmcount/process.h"
#include "probes/io/calls.h"
#include "probes/io/wire.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::io {

using protocol::IoAmount;
using protocol::IoApi;
using protocol::IoCall;
using protocol::IoDirection;
using protocol::IoFunction;
using protocol::IoHelper;
using protocol::IoName;
using protocol::IoShape;
using Word = std::uint64_t;

template <typename T>
T* pointer(Word word) {
  return reinterpret_cast<T*>(word);
}

// Every argument and result of these functions fills one general register or stack slot.
template <int kCount, typename = std::make_index_sequence<kCount>>
struct Signature;
template <int kCount, std::size_t... kIndex>
struct Signature<kCount, std::index_sequence<kIndex...>> {
  template <std::size_t>
  using Argument = Word;
  using Pointer = Word (*)(Argument<kIndex>...);

  static Word call(Word address, [[maybe_unused]] const Word* arguments) {
    return reinterpret_cast<Pointer>(address)(arguments[kIndex]...);
  }
  // A function of this signature, which hands its arguments to `kHandler`.
  template <Word (*kHandler)(Word*)>
  static Word gather(Argument<kIndex>... words) {
    Word arguments[] = {words..., 0};
    return kHandler(arguments);
  }
};

struct Invocation {
  IoFunction function;
  Word* arguments;  // A probe may change them.
  Word address;
  Word (*call)(Word address, const Word* arguments);

  const IoCall& spec() const { return function.spec(); }
  Word& operator[](int place) const {
    return arguments[place + (function.is_async() ? IoFunction::kAsyncArgumentsInFront : 0)];
  }
  Word subject() const { return (*this)[spec().subject]; }
  Word run() const { return call(address, arguments); }
  bool moves_data() const {
    return spec().shape == IoShape::kRead || spec().shape == IoShape::kWrite;
  }
};

// `target` is the binding of the code to run.
template <std::uint16_t kNumber>
Invocation invocation_of(Word* arguments, protocol::Binding target) {
  constexpr IoFunction kFunction{kNumber};
  return {kFunction, arguments, static_cast<Word>(as_word(bound<void*>(target))),
          Signature<kFunction.arguments()>::call};
}

inline bool has_helper(IoHelper helper) {
  return bound<void*>(protocol::io_binding(helper)) != nullptr;
}

// Whether the MPI library has been planned for probe_mpi().
inline bool follows_mpi() { return has_helper(IoHelper::kMpiErrorString); }

// Each of these makes the call and returns its result.
Word probe_posix(const Invocation& call);
Word probe_mapping(const Invocation& call);
Word probe_stdio(const Invocation& call);
Word probe_mpi(const Invocation& call);
Word probe_hdf5(const Invocation& call);

template <typename Result, typename... Arguments>
Result call_helper(IoHelper helper, Arguments... arguments) {
  return bound<Result (*)(Arguments...)>(protocol::io_binding(helper))(arguments...);
}

// While one exists, the hooks of this thread record nothing, so that our own questions to a library
// do not pass for the program's calls. Only for functions that cannot call back or do I/O.
class Unrecorded {
 public:
  Unrecorded() : thread_(*mixtrace_thread), gate_(thread_.latch) {
    if (gate_ != kLatchShut) thread_.latch = kLatchShut;
    order_for_signals();
  }
  Unrecorded(const Unrecorded&) = delete;
  ~Unrecorded() {
    order_for_signals();
    if (gate_ != kLatchShut) thread_.latch = gate_;
  }

 private:
  Thread& thread_;
  const std::uint64_t gate_;
};

// __errno_location only adds an offset to the thread pointer.
inline int last_error() {
  const Unrecorded unrecorded;
  return errno;
}

}  // namespace mixtrace::runtime::io
#pragma GCC visibility pop
