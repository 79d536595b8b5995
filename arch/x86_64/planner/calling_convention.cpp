// The System V ABI for x86-64, section 3.2.3.
#include "arch/calling_convention.h"

#include <algorithm>

#include "arch/x86_64/value_registers.h"

namespace mixtrace::planner {
namespace {

using machine::kIntegerArguments;
using machine::kVectorArguments;
using machine::kXmm0;
using symbols::ValueType;

constexpr std::uint32_t kWord = 8;
constexpr std::string_view kNames[] = {"rdi",  "rsi",  "rdx",  "rcx",  "r8",   "r9",
                                       "rax",  "",     "xmm0", "xmm1", "xmm2", "xmm3",
                                       "xmm4", "xmm5", "xmm6", "xmm7", "st0"};

enum class Class { kInteger, kVector };

bool is_x87(const ValueType& type) {
  return type.size == 2 * kWord && type.parts.size() == 1 && type.parts[0].is_extended;
}

// One for each register that the value needs. Nothing if it goes in memory.
std::optional<std::vector<Class>> classify(const ValueType& type) {
  if (type.parts.size() == 1 && type.parts[0].is_float && !type.parts[0].is_extended &&
      type.parts[0].size == type.size) {
    return std::vector{Class::kVector};
  }
  if (type.size > 2 * kWord) return std::nullopt;
  std::vector<Class> classes;
  for (std::uint32_t start = 0; start < type.size; start += kWord) {
    std::optional<Class> merged;
    for (const ValueType::Part& part : type.parts) {
      if (part.is_extended || part.offset % std::clamp(part.size, 1U, kWord) != 0) return {};
      if (part.offset >= start + kWord || part.offset + part.size <= start) continue;
      if (merged != Class::kInteger) merged = part.is_float ? Class::kVector : Class::kInteger;
    }
    if (merged) classes.push_back(*merged);
  }
  return classes;
}

class Allocator {
 public:
  ValuePlace next(const ValueType& type) {
    if (type.by_reference) {
      ValuePlace place = take(std::vector{Class::kInteger}, kWord, kWord);
      place.by_reference = true;
      return place;
    }
    return take(classify(type), type.size, type.alignment);
  }

 private:
  ValuePlace take(const std::optional<std::vector<Class>>& classes, std::uint32_t size,
                  std::uint32_t alignment) {
    ValuePlace place;
    const auto count = [&](Class kind) {
      return std::count(classes->begin(), classes->end(), kind);
    };
    if (classes && integers_ + count(Class::kInteger) <= kIntegerArguments &&
        vectors_ + count(Class::kVector) <= kVectorArguments) {
      for (const Class kind : *classes) {
        place.registers.push_back(kind == Class::kInteger ? integers_++ : kXmm0 + vectors_++);
      }
      return place;
    }
    const std::uint32_t step = std::max(alignment / kWord, 1U);
    words_ = (words_ + step - 1) / step * step;
    place.stack_word = 1 + words_;
    words_ += (size + kWord - 1) / kWord;
    return place;
  }

  std::uint8_t integers_ = 0, vectors_ = 0;
  std::uint32_t words_ = 0;
};

bool is_complex_x87(const ValueType& type) {
  return type.kind == ValueType::kComplex && type.size == 4 * kWord;
}

}  // namespace

std::vector<ValuePlace> parameter_places(const symbols::Signature& signature) {
  Allocator allocator;
  // The caller says where such a result is to go.
  if (signature.result && result_place(*signature.result).by_reference) {
    allocator.next({.by_reference = true});
  }
  std::vector<ValuePlace> places;
  places.reserve(signature.parameters.size());
  for (const symbols::Parameter& parameter : signature.parameters) {
    places.push_back(allocator.next(parameter.type));
  }
  return places;
}

ValuePlace result_place(const ValueType& type) {
  if (!type.by_reference && (is_x87(type) || is_complex_x87(type))) return {{machine::kSt0}};
  const std::optional<std::vector<Class>> classes = classify(type);
  if (type.by_reference || !classes) return {.registers = {machine::kRax}, .by_reference = true};
  ValuePlace place;
  std::uint8_t integer = machine::kRax, vector = kXmm0;
  for (const Class kind : *classes) {
    place.registers.push_back(kind == Class::kInteger ? integer : vector++);
    if (kind == Class::kInteger) integer = machine::kRdx;
  }
  return place;
}

ValuePlace integer_place(std::uint32_t number, std::uint32_t size) {
  const std::uint32_t last = number + (size > kWord ? 1 : 0);
  if (last > kIntegerArguments || size > 2 * kWord) {
    return {.stack_word = number > kIntegerArguments ? number - kIntegerArguments : 1};
  }
  ValuePlace place;
  for (; number <= last; number++) place.registers.push_back(number - 1);
  return place;
}

ValuePlace float_place(std::uint32_t number, std::uint32_t size) {
  if (size > kWord) return {.stack_word = 2 * number - 1};  // A long double is never in a register.
  if (number > kVectorArguments) return {.stack_word = number - kVectorArguments};
  return {{static_cast<std::uint8_t>(kXmm0 + number - 1)}};
}

std::optional<std::uint8_t> register_named(std::string_view name) {
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  if (name.empty() || found == std::end(kNames)) return std::nullopt;
  return found - kNames;
}

bool passes_arguments(std::uint8_t number) {
  return number != machine::kRax && number != machine::kSt0;
}

std::optional<std::uint8_t> register_of_dwarf(unsigned number, std::uint32_t /*value_size*/) {
  constexpr unsigned kIntegers[] = {5, 4, 1, 2, 8, 9};
  constexpr unsigned kFirstVector = 17;
  if (number - kFirstVector < kVectorArguments) return kXmm0 + number - kFirstVector;
  const auto* found = std::find(std::begin(kIntegers), std::end(kIntegers), number);
  if (found == std::end(kIntegers)) return std::nullopt;
  return found - kIntegers;
}

std::string_view register_name(std::uint8_t number) {
  return number < std::size(kNames) ? kNames[number] : "";
}

const char* argument_register_names() { return "rdi, rsi, rdx, rcx, r8, r9 and xmm0 to xmm7"; }

}  // namespace mixtrace::planner
