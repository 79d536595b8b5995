// Makes the stand-ins of a probe from a table. (For a single one, see libmcount/bindings.h.)
//
// A probe may replace hundreds of functions, and the runtime is built without their headers. It can
// do without them because each argument and result that matters fills one general register or stack
// slot. So any such function is `Word f(Word, Word, ...)`, and only the number of arguments
// differs.
//
// A probe describes its functions with one class template:
//
//   template <std::size_t kPlace>
//   struct Locks {
//     static constexpr protocol::Binding kBinding = binding(kLockBindings, kPlace);
//     static constexpr int kArguments = kLockFunctions[kPlace].arguments;
//
//     static Word handle(Word* arguments) {
//       const Word result = call_bound<kArguments>(kBinding, arguments);
//       ...  // Report it; see tracker.h.
//       return result;
//     }
//   };
//   MIXTRACE_STAND_INS(Locks, std::size(kLockFunctions));
//
// A `handle` that asks for call_site() or its return address must be [[gnu::always_inline]], so
// that the answer is about the program's call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "libmcount/bindings.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

using Word = std::uint64_t;

template <typename T>
T* pointer(Word word) {
  return reinterpret_cast<T*>(word);
}

// Converts between kCount separate arguments and an array of them.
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

inline Word address_of(protocol::Binding binding) {
  return reinterpret_cast<Word>(bound<void*>(binding));
}

// Runs the library's own code.
template <int kCount>
Word call_bound(protocol::Binding binding, const Word* arguments) {
  return Signature<kCount>::call(address_of(binding), arguments);
}

// Laid out as a StandIn. It cannot be one, as a constant expression may not cast a function.
template <typename Description>
struct alignas(StandIn) TypedStandIn {
  using Of = Signature<Description::kArguments>;
  protocol::Binding binding = Description::kBinding;
  typename Of::Pointer function = Of::template gather<Description::handle>;
};

// Base classes lie one after the other, so this is an array whose elements differ in type.
template <template <std::size_t> typename Table, typename Places>
struct StandInArray;
template <template <std::size_t> typename Table, std::size_t... kPlace>
struct StandInArray<Table, std::index_sequence<kPlace...>> : TypedStandIn<Table<kPlace>>... {};

// At namespace scope.
#define MIXTRACE_STAND_INS(Table, count)                                        \
  [[gnu::used, gnu::section("mixtrace_stand_ins")]] alignas(                    \
      StandIn) constexpr StandInArray<Table, std::make_index_sequence<(count)>> \
      k##Table##Array;                                                          \
  static_assert(sizeof(k##Table##Array) == (count) * sizeof(StandIn))

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
