#include "symbols/dwarf_locations.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace mixtrace::symbols {
namespace {

using Expression = std::span<const Dwarf_Op>;

// Empty if there is none. For a value that a register held at the entry, that register's.
Expression expression_at(Dwarf_Die& parameter, std::uint64_t entry) {
  Dwarf_Attribute attribute, inner;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_attr(&parameter, DW_AT_location, &attribute) == nullptr ||
      dwarf_getlocation_addr(&attribute, entry, &operations, &count, 1) != 1) {
    return {};
  }
  const bool is_entry_value = count == 2 && (operations[0].atom == DW_OP_entry_value ||
                                             operations[0].atom == DW_OP_GNU_entry_value);
  if (is_entry_value && (dwarf_getlocation_attr(&attribute, operations, &inner) != 0 ||
                         dwarf_getlocation(&inner, &operations, &count) != 0)) {
    return {};
  }
  return {operations, count};
}

std::optional<std::uint64_t> register_in(const Dwarf_Op& operation) {
  if (operation.atom == DW_OP_regx) return operation.number;
  if (operation.atom < DW_OP_reg0 || operation.atom > DW_OP_reg31) return std::nullopt;
  return operation.atom - DW_OP_reg0;
}

bool is_register_plus_offset(const Dwarf_Op& operation) {
  return operation.atom >= DW_OP_breg0 && operation.atom <= DW_OP_breg31;
}

// Whether it depends on anything that a caller can have passed.
bool reads_machine(const Dwarf_Op& operation) {
  constexpr unsigned kOthers[] = {DW_OP_fbreg,       DW_OP_bregx,           DW_OP_regval_type,
                                  DW_OP_entry_value, DW_OP_GNU_regval_type, DW_OP_GNU_entry_value};
  return register_in(operation) || is_register_plus_offset(operation) ||
         std::ranges::count(kOthers, operation.atom) != 0;
}

std::optional<std::uint64_t> constant_in(Expression expression) {
  if (expression.size() != 2 || expression[1].atom != DW_OP_stack_value) return std::nullopt;
  const Dwarf_Op& first = expression[0];
  if (first.atom >= DW_OP_lit0 && first.atom <= DW_OP_lit31) return first.atom - DW_OP_lit0;
  if (first.atom >= DW_OP_const1u && first.atom <= DW_OP_consts) return first.number;
  return std::nullopt;
}

// Negative values have a signed form, which libdw extends.
std::optional<std::uint64_t> constant_of(Dwarf_Die& parameter) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&parameter, DW_AT_const_value, &attribute) == nullptr) return std::nullopt;
  Dwarf_Word value = 0;
  if (dwarf_formudata(&attribute, &value) == 0) return value;
  Dwarf_Block block;
  if (dwarf_formblock(&attribute, &block) != 0 || block.length > sizeof value) return std::nullopt;
  std::memcpy(&value, block.data, block.length);
  return value;
}

}  // namespace

std::uint64_t start_of_locations(Dwarf_Die& function, std::span<Dwarf_Die> parameters,
                                 std::uint64_t entry) {
  Dwarf_Addr first = ~Dwarf_Addr{0};
  for (Dwarf_Die& parameter : parameters) {
    Dwarf_Attribute attribute;
    Dwarf_Addr base = 0, start = 0, end = 0;
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_attr(&parameter, DW_AT_location, &attribute) != nullptr &&
        dwarf_getlocations(&attribute, 0, &base, &start, &end, &operations, &count) > 0 &&
        start >= entry) {
      first = std::min(first, start);
    }
  }
  if (first == entry || first == ~Dwarf_Addr{0}) return entry;
  // A list that starts after the prologue is of a value that the function has made itself.
  Dwarf_Addr* bodies = nullptr;
  const bool is_in_prologue = dwarf_entry_breakpoints(&function, &bodies) > 0 && first <= *bodies;
  std::free(bodies);
  return is_in_prologue ? first : entry;
}

EntryLocation location_at_entry(Dwarf_Die& parameter, std::uint64_t entry, bool of_address) {
  const Expression expression = expression_at(parameter, entry);
  if (std::ranges::none_of(expression, reads_machine)) {
    const auto constant = expression.empty() ? constant_of(parameter) : constant_in(expression);
    if (constant && !of_address) return {EntryLocation::kConstant, *constant};
    return {EntryLocation::kNowhere};
  }
  const Dwarf_Op& first = expression[0];
  if (const std::optional<std::uint64_t> number = register_in(first)) {
    // An object that lives in a register has no address.
    return of_address ? EntryLocation{EntryLocation::kNowhere}
                      : EntryLocation{EntryLocation::kRegister, *number};
  }
  if (of_address && expression.size() == 1 && is_register_plus_offset(first) && first.number == 0)
    return {EntryLocation::kRegister, std::uint64_t{first.atom} - DW_OP_breg0};
  return {};
}

bool is_passed_by_value(Dwarf_Die& parameter, std::uint64_t entry) {
  const Expression expression = expression_at(parameter, entry);
  return constant_of(parameter) || (expression.size() == 1 && (register_in(expression[0]) ||
                                                               expression[0].atom == DW_OP_fbreg));
}

}  // namespace mixtrace::symbols
