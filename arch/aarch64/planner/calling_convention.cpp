// The Procedure Call Standard for the Arm 64-bit Architecture (AAPCS64).
#include "arch/calling_convention.h"

#include <algorithm>

#include "arch/aarch64/value_registers.h"

namespace mixtrace::planner {
namespace {

using machine::kArgumentRegisters;
using symbols::ValueType;

constexpr std::uint32_t kWord = 8;
constexpr std::uint32_t kMostMembers = 4;
constexpr std::string_view kNames[] = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "",
                                       "",   "",   "",   "",   "",   "",   "s0", "s1", "s2", "s3",
                                       "s4", "s5", "s6", "s7", "d0", "d1", "d2", "d3", "d4", "d5",
                                       "d6", "d7", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7"};

std::uint8_t first_vector_register(std::uint32_t size) {
  if (size > kWord) return machine::kQ0;
  return size == kWord ? machine::kD0 : machine::kS0;
}

// The size of each member, if the value is up to four floats or vectors of one size. Else 0.
std::uint32_t homogeneous_size(const ValueType& type) {
  if (type.by_reference || type.parts.empty()) return 0;
  const std::uint32_t size = type.parts[0].size;
  if (size == 0 || size > 2 * kWord || type.size > kMostMembers * size) return 0;
  std::uint32_t filled = 0;  // The members of a union overlap.
  for (const ValueType::Part& part : type.parts) {
    if (!part.is_float || part.size != size || part.offset > filled) return 0;
    filled = std::max(filled, part.offset + size);
  }
  return filled == type.size ? size : 0;
}

class Allocator {
 public:
  ValuePlace next(const ValueType& type) {
    if (const std::uint32_t member = homogeneous_size(type); member != 0)
      return take(vectors_, first_vector_register(member), type.size / member, type);
    if (type.by_reference || type.size > 2 * kWord) {
      ValuePlace place = take(integers_, 0, 1, {.size = kWord});
      place.by_reference = true;
      return place;
    }
    if (type.alignment > kWord) integers_ += integers_ % 2;
    const ValuePlace place = take(integers_, 0, (type.size + kWord - 1) / kWord, type);
    return type.parts.empty() && type.size <= 1 ? ValuePlace{} : place;  // An empty class.
  }

 private:
  // After a value that does not fit, no later one gets a register of its kind.
  ValuePlace take(std::uint32_t& used, std::uint8_t first, std::uint32_t count,
                  const ValueType& type) {
    ValuePlace place;
    if (used + count <= kArgumentRegisters) {
      while (count-- > 0) place.registers.push_back(first + used++);
      return place;
    }
    used = kArgumentRegisters;
    if (type.alignment > kWord) words_ += words_ % 2;
    place.stack_word = 1 + words_;
    words_ += (type.size + kWord - 1) / kWord;
    return place;
  }

  std::uint32_t integers_ = 0, vectors_ = 0, words_ = 0;
};

}  // namespace

std::vector<ValuePlace> parameter_places(const symbols::Signature& signature) {
  std::vector<ValuePlace> places(signature.parameters.size());
  Allocator allocator;
  for (std::size_t index = 0; index < places.size(); index++)
    places[index] = allocator.next(signature.parameters[index].type);
  return places;
}

// Where it would be as the only argument.
ValuePlace result_place(const ValueType& type) {
  ValuePlace place = Allocator().next(type);
  if (place.by_reference) place.registers = {machine::kX8};
  return place;
}

ValuePlace integer_place(std::uint32_t number, std::uint32_t size) {
  const bool by_reference = size > 2 * kWord;
  const bool is_pair = size > kWord && !by_reference;
  ValuePlace place{.by_reference = by_reference};
  if (number + (is_pair ? 1 : 0) > kArgumentRegisters) {
    place.stack_word = std::max<std::uint32_t>(number, kArgumentRegisters + 1) - kArgumentRegisters;
    return place;
  }
  place.registers.push_back(number - 1);
  if (is_pair) place.registers.push_back(number);
  return place;
}

ValuePlace float_place(std::uint32_t number, std::uint32_t size) {
  if (number <= kArgumentRegisters)
    return {{static_cast<std::uint8_t>(first_vector_register(size) + number - 1)}};
  return {.stack_word = 1 + (number - kArgumentRegisters - 1) * (size > kWord ? 2 : 1)};
}

// wN is the low half of xN, and vN all of qN.
std::optional<std::uint8_t> register_named(std::string_view name) {
  std::string usual(name);
  if (name.starts_with('w')) usual[0] = 'x';
  if (name.starts_with('v')) usual[0] = 'q';
  for (std::size_t number = 0; !name.empty() && number < std::size(kNames); number++) {
    if (kNames[number] == usual) return number;
  }
  return std::nullopt;
}

bool passes_arguments(std::uint8_t /*number*/) { return true; }

std::optional<std::uint8_t> register_of_dwarf(unsigned number, std::uint32_t value_size) {
  constexpr unsigned kFirstVector = 64;
  if (number < kArgumentRegisters) return number;
  if (number - kFirstVector < kArgumentRegisters)
    return first_vector_register(value_size) + number - kFirstVector;
  return std::nullopt;
}

std::string_view register_name(std::uint8_t number) {
  return number < std::size(kNames) ? kNames[number] : "";
}

const char* argument_register_names() { return "x0 to x8, s0 to s7, d0 to d7 and q0 to q7"; }

}  // namespace mixtrace::planner
