#include "recorder/values/known_signature.h"

#include "recorder/values/library_signatures.h"

namespace mixtrace::recorder {
namespace {

using planner::ValuePlace;
using symbols::ValueType;
using trace::ValueFormat;
using trace::ValueSpec;
using Role = ValueSpec::Role;

constexpr std::uint32_t kWordSize = sizeof(void*);
constexpr std::uint32_t kExtendedSize = 10;

std::shared_ptr<const trace::Enum> make_enum(const ValueType& type, const std::string& name) {
  auto result = std::make_shared<trace::Enum>(trace::Enum{name});
  for (const auto& [label, value] : type.enumerators) result->enumerators.push_back({label, value});
  result->sort();
  return result;
}

ValueSpec spec_for(const ValueType& type) {
  ValueSpec spec{.size = kWordSize};
  const bool is_wide = type.size > kWordSize;
  switch (type.kind) {
    case ValueType::kEnum:
      spec.format = ValueFormat::kEnum;
      spec.type_name = type.name;
      spec.enum_type = make_enum(type, type.name);
      [[fallthrough]];
    case ValueType::kInteger:
      if (type.size < kWordSize) spec.declared_size = type.size;
      spec.declared_signed = type.is_signed;
      if (!is_wide) return spec;
      break;
    case ValueType::kChar:
      return {.format = ValueFormat::kChar, .size = 1};
    case ValueType::kFloat:
      if (is_wide && (type.parts.empty() || !type.parts[0].is_extended)) break;
      return {.format = ValueFormat::kFloat, .size = is_wide ? kExtendedSize : type.size};
    case ValueType::kPointer:
      return {.format = ValueFormat::kPointer, .size = kWordSize};
    case ValueType::kString:
      return {.format = ValueFormat::kString, .size = kWordSize};
    case ValueType::kStdString:
      return {.format = ValueFormat::kStdString, .size = kWordSize};
    default:
      break;
  }
  // Numbers that have no format are kept whole, as their bytes.
  return {.format = ValueFormat::kStruct, .size = type.size, .type_name = type.name};
}

// What the spec's number and size alone say.
ValuePlace usual_place(const ValueSpec& spec) {
  const std::uint32_t size = spec.is_string() ? kWordSize : spec.size;
  if (spec.role == Role::kArgument) return planner::integer_place(spec.number, size);
  if (spec.role == Role::kFloatArgument) return planner::float_place(spec.number, size);
  const bool is_float = spec.format == ValueFormat::kFloat;
  const bool is_extended = is_float && size == kExtendedSize;
  const std::uint32_t stored = is_extended ? 2 * kWordSize : size;
  ValueType type{.size = stored, .parts = {{0, stored, is_float, is_extended}}};
  return planner::result_place(type);
}

void set_place(ValueSpec& spec, const ValuePlace& place) {
  spec.by_reference = place.by_reference && !spec.is_string();
  spec.is_place_implied = true;
  if (spec.role != Role::kResult && spec.format != ValueFormat::kStruct &&
      place.registers == usual_place(spec).registers &&
      place.stack_word == usual_place(spec).stack_word) {
    return;
  }
  for (const std::uint8_t number : place.registers) {
    spec.registers.emplace_back(planner::register_name(number));
  }
  if (place.stack_word != 0) spec.stack_word = place.stack_word;
}

// As in foo.isra.0 and foo.constprop.1, whose callers pass only what the compiler saw a use for.
bool is_clone(std::string_view symbol) {
  return symbol.find(".isra") != symbol.npos || symbol.find(".constprop") != symbol.npos ||
         symbol.find(".part") != symbol.npos;
}

}  // namespace

std::optional<Specs> described_signature(ModuleFile& file, std::uint64_t address,
                                         std::string_view symbol) {
  const std::optional<symbols::Signature> signature = file.lines().signature_of(address);
  if (!signature) return std::nullopt;
  const bool is_irregular = signature->is_irregular || is_clone(symbol);
  std::vector<ValuePlace> places = planner::parameter_places(*signature);
  Specs specs;
  std::uint32_t integers = 0, floats = 0;
  for (std::size_t index = 0; index < places.size(); index++) {
    const symbols::Parameter& parameter = signature->parameters[index];
    ValueSpec spec = spec_for(parameter.type);
    const bool is_float = spec.format == ValueFormat::kFloat;
    spec.role = is_float ? Role::kFloatArgument : Role::kArgument;
    spec.number = ++(is_float ? floats : integers);
    if (is_irregular) {
      const auto number = planner::register_of_dwarf(parameter.entry_register.value_or(~0U));
      if (!number) continue;
      places[index].registers = {*number};
      places[index].stack_word = 0;
    }
    // An empty class is passed nowhere, and C++ gives it a size all the same.
    if (places[index].registers.empty() && places[index].stack_word == 0) spec.size = 0;
    set_place(spec, places[index]);
    specs.arguments.push_back(std::move(spec));
  }
  // Such a function may have stopped returning a result that no caller uses.
  if (signature->result && !signature->is_irregular && symbol.find(".isra") == symbol.npos) {
    ValueSpec& spec = specs.result.emplace_back(spec_for(*signature->result));
    spec.role = Role::kResult;
    const ValuePlace place = planner::result_place(*signature->result);
    if (place.registers.empty()) spec.size = 0;
    set_place(spec, place);
  }
  return specs;
}

Specs known_signature(ModuleFile& file, std::uint64_t address, std::string_view symbol) {
  if (address == 0) return library_signature(symbol);
  if (std::optional<Specs> specs = described_signature(file, address, symbol)) return *specs;
  const trace::uftrace::Symbol* saved = file.saved().find(address - file.begin());
  if (saved == nullptr || saved->signature.displayed_name.empty()) return library_signature(symbol);
  return {trace::parse_specs(saved->signature.arguments, false, kWordSize),
          trace::parse_specs(saved->signature.result, true, kWordSize)};
}

std::shared_ptr<const trace::Enum> find_enum(ModuleFile& file, const std::string& name) {
  if (const trace::Enum* known = library_enum(name)) return std::make_shared<trace::Enum>(*known);
  const std::size_t scope = name.rfind("::");
  if (const auto type =
          file.lines().find_enum(scope == name.npos ? name : name.substr(scope + 2))) {
    return make_enum(*type, name);
  }
  for (const trace::Enum& saved : file.saved().enums) {
    if (saved.name == name) return std::make_shared<trace::Enum>(saved);
  }
  return nullptr;
}

std::optional<ValuePlace> place_of(const ValueSpec& spec) {
  // As in uftrace, a user's spec cannot move the result.
  const bool has_place = spec.stack_word || !spec.registers.empty();
  if (!has_place || (spec.role == Role::kResult && !spec.is_place_implied))
    return usual_place(spec);
  ValuePlace place{.stack_word = spec.stack_word.value_or(0), .by_reference = spec.by_reference};
  for (const std::string& name : spec.registers) {
    const std::optional<std::uint8_t> number = planner::register_named(name);
    if (!number) return std::nullopt;
    place.registers.push_back(*number);
  }
  return place;
}

}  // namespace mixtrace::recorder
