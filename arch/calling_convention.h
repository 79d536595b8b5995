// Where each architecture passes values, as a function sees them at its first instruction.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "symbols/signature.h"

namespace mixtrace::planner {

struct ValuePlace {
  std::vector<std::uint8_t> registers;  // Numbered as for protocol::ValueSource. None: the stack.
  std::uint32_t stack_word = 0;
  bool by_reference = false;

  friend bool operator==(const ValuePlace&, const ValuePlace&) = default;
};

// Of the parameters, in order.
std::vector<ValuePlace> parameter_places(const symbols::Signature& signature);
ValuePlace result_place(const symbols::ValueType& type);

// Of argN and fpargN, which count from 1, where the signature is not known.
ValuePlace integer_place(std::uint32_t number, std::uint32_t size);
ValuePlace float_place(std::uint32_t number, std::uint32_t size);

// Of those that pass arguments or results. Names are in lower case.
std::optional<std::uint8_t> register_named(std::string_view name);
std::optional<std::uint8_t> register_of_dwarf(unsigned number, std::uint32_t value_size);
std::string_view register_name(std::uint8_t number);
bool passes_arguments(std::uint8_t number);
// For a message.
const char* argument_register_names();

}  // namespace mixtrace::planner
