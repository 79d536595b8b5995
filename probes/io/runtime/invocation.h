// One call of the program to a function of protocol::kIoCalls, as a probe sees it.
#pragma once

#include <cerrno>
#include <cstdint>

#include "libmcount/probe_kit/stand_ins.h"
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
  return {kFunction, arguments, address_of(target), Signature<kFunction.arguments()>::call};
}

inline bool has_helper(IoHelper helper) {
  return bound<void*>(protocol::io_binding(helper)) != nullptr;
}

// Each of these makes the call and returns its result.
Word observe_posix(const Invocation& call);
Word observe_mapping(const Invocation& call);
Word observe_stdio(const Invocation& call);
Word observe_mpi(const Invocation& call);
Word observe_hdf5(const Invocation& call);

template <typename Result, typename... Arguments>
Result call_helper(IoHelper helper, Arguments... arguments) {
  return bound<Result (*)(Arguments...)>(protocol::io_binding(helper))(arguments...);
}

// While one exists, the hooks of this thread record nothing, so that our own questions to a library
// do not pass for the program's calls. Only for functions that cannot call back or do I/O.
class Unrecorded {
 public:
  Unrecorded() : thread_(*mixtrace_thread), latch_(thread_.latch) {
    if (latch_ != kLatchShut) thread_.latch = kLatchShut;
    order_for_signals();
  }
  Unrecorded(const Unrecorded&) = delete;
  ~Unrecorded() {
    order_for_signals();
    if (latch_ != kLatchShut) thread_.latch = latch_;
  }

 private:
  Thread& thread_;
  const std::uint64_t latch_;
};

// __errno_location only adds an offset to the thread pointer.
inline int last_error() {
  const Unrecorded unrecorded;
  return errno;
}

}  // namespace mixtrace::runtime::io
#pragma GCC visibility pop
