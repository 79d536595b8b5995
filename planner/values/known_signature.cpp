#include "planner/values/known_signature.h"

#include <algorithm>

#include "planner/values/arrivals.h"
#include "planner/values/library_signatures.h"
#include "protocol/capture.h"

namespace mixtrace::planner {
namespace {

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
  if (spec.role == Role::kArgument) return integer_place(spec.number, size);
  if (spec.role == Role::kFloatArgument) return float_place(spec.number, size);
  const bool is_float = spec.format == ValueFormat::kFloat;
  const bool is_extended = is_float && size == kExtendedSize;
  const std::uint32_t stored = is_extended ? 2 * kWordSize : size;
  ValueType type{.size = stored, .parts = {{0, stored, is_float, is_extended}}};
  return result_place(type);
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
    spec.registers.emplace_back(register_name(number));
  }
  if (place.stack_word != 0) spec.stack_word = place.stack_word;
}

// It is passed nowhere, and C++ gives it a size all the same. As in uftrace, it shows as {} only if
// it has no member functions either.
void set_empty_class(ValueSpec& spec, const ValueType& type) {
  spec.size = 0;
  if (type.has_members) spec.fixed_bytes = std::string(1, '\0');
}

// The text of a string is out of reach without its address.
void set_unpassed(ValueSpec& spec, std::optional<std::uint64_t> constant) {
  spec.is_place_implied = true;
  if (constant && spec.is_string()) {
    if (*constant == 0) spec.fixed_bytes = "NULL";
  } else if (constant) {
    spec.fixed_bytes = trace::bytes_of(*constant);
    spec.fixed_bytes->resize(std::min(spec.size, protocol::kMostValueBytes));
  }
  if (spec.fixed_bytes) return;
  spec = {.role = spec.role,
          .number = spec.number,
          .format = ValueFormat::kOptimisedOut,
          .is_place_implied = true,
          .fixed_bytes = ""};
}

// A clone has its suffix here, whatever name it is shown by.
std::string_view symbol_at(ModuleFile& file, std::uint64_t address) {
  const std::optional<std::size_t> index = file.function_at(address);
  return index ? file.functions()[*index].name : std::string_view();
}

// Whether it is argN or fpargN, and leaves the place to the calling convention.
bool goes_by_number(const ValueSpec& spec) {
  return !spec.is_place_implied && !spec.stack_word && spec.registers.empty();
}

// Which of the words at `whole` the one at `part` is.
std::optional<std::uint32_t> word_of(const ValuePlace& part, const ValuePlace& whole,
                                     std::uint32_t size) {
  if (part.registers.empty()) {
    const std::uint32_t word = part.stack_word - whole.stack_word;
    const bool is_inside = whole.stack_word != 0 && part.stack_word >= whole.stack_word &&
                           word * kWordSize < (whole.by_reference ? kWordSize : size);
    return is_inside ? std::optional(word) : std::nullopt;
  }
  const auto found = std::ranges::find(whole.registers, part.registers.front());
  if (found == whole.registers.end()) return std::nullopt;
  return found - whole.registers.begin();
}

void follow_argument(ValueSpec& spec, const symbols::Signature& signature,
                     const std::vector<Arrival>& arrivals) {
  for (std::size_t index = 0; index < arrivals.size(); index++) {
    const auto& [usual, place, constant] = arrivals[index];
    const auto word = word_of(usual_place(spec), usual, signature.parameters[index].type.size);
    if (!word) continue;
    if (place == usual) return;
    if (!place || (!place->registers.empty() && *word >= place->registers.size()))
      return set_unpassed(spec, constant);
    if (place->registers.empty()) return set_place(spec, {.stack_word = place->stack_word + *word});
    ValuePlace moved{.registers = {place->registers.begin() + *word, place->registers.end()}};
    if (spec.format != ValueFormat::kStruct) moved.registers.resize(1);
    return set_place(spec, moved);
  }
}

}  // namespace

std::optional<Specs> described_signature(ModuleFile& file, std::uint64_t address) {
  const std::optional<symbols::Signature> signature = file.lines().signature_of(address);
  if (!signature) return std::nullopt;
  const std::string_view symbol = symbol_at(file, address);
  const std::vector<Arrival> arrivals = arrivals_of(*signature, symbol);
  Specs specs;
  std::uint32_t integers = 0, floats = 0;
  for (std::size_t index = 0; index < arrivals.size(); index++) {
    const ValueType& type = signature->parameters[index].type;
    ValueSpec& spec = specs.arguments.emplace_back(spec_for(type));
    const bool is_float = spec.format == ValueFormat::kFloat;
    spec.role = is_float ? Role::kFloatArgument : Role::kArgument;
    spec.number = ++(is_float ? floats : integers);
    const std::optional<ValuePlace>& place = arrivals[index].place;
    if (place == ValuePlace{}) set_empty_class(spec, type);
    place ? set_place(spec, *place) : set_unpassed(spec, arrivals[index].constant);
  }
  // Such a function may have stopped returning a result that no caller uses.
  if (signature->result && !signature->is_irregular && symbol.find(".isra") == symbol.npos) {
    ValueSpec& spec = specs.result.emplace_back(spec_for(*signature->result));
    spec.role = Role::kResult;
    const ValuePlace place = result_place(*signature->result);
    if (place.registers.empty()) set_empty_class(spec, *signature->result);
    set_place(spec, place);
  }
  return specs;
}

void follow_arguments(trace::SpecList& specs, ModuleFile& file, std::uint64_t address) {
  if (address == 0 || std::ranges::none_of(specs, goes_by_number)) return;
  const std::optional<symbols::Signature> signature = file.lines().signature_of(address);
  const std::string_view symbol = symbol_at(file, address);
  const bool is_described = signature && !signature->parameters.empty();
  const auto arrivals = is_described ? arrivals_of(*signature, symbol) : std::vector<Arrival>();
  for (ValueSpec& spec : specs) {
    if (!goes_by_number(spec)) continue;
    if (is_described) follow_argument(spec, *signature, arrivals);
    if (!is_described && is_clone(symbol)) set_unpassed(spec, std::nullopt);
  }
}

void follow_condition(protocol::FunctionRule& rule, ModuleFile& file, std::uint64_t address) {
  using Rule = protocol::FunctionRule;
  if (!rule.has(Rule::kCondition)) return;
  trace::SpecList specs{{.number = rule.condition.argument, .size = kWordSize}};
  follow_arguments(specs, file, address);
  const ValueSpec& spec = specs.front();
  for (std::uint32_t number = 1; number <= rule.condition.argument; number++) {
    if (place_of(spec) != integer_place(number, kWordSize)) continue;
    rule.condition.argument = number;
    return;
  }
  const trace::Value constant{.bytes = spec.fixed_bytes ? *spec.fixed_bytes : std::string_view()};
  if (!constant.bytes.empty() && !rule.condition.holds_for(constant.as_unsigned()))
    rule.flags &= ~(Rule::kSelect | Rule::kExclude);
  rule.flags &= ~Rule::kCondition;
}

void zero_if_beyond_limit(ValueSpec& spec) {
  constexpr std::uint32_t kLastArgument = 108, kLastStackWord = 100;
  const bool is_beyond = goes_by_number(spec) ? spec.number > kLastArgument
                                              : spec.stack_word.value_or(0) > kLastStackWord;
  if (is_beyond && !spec.is_place_implied) set_unpassed(spec, 0);
}

Specs known_signature(ModuleFile& file, std::uint64_t address, std::string_view symbol) {
  if (address == 0) return library_signature(symbol);
  if (std::optional<Specs> specs = described_signature(file, address)) return *specs;
  const trace::uftrace::Symbol* saved = file.saved().find(address - file.begin());
  if (saved == nullptr || saved->signature.displayed_name.empty()) return library_signature(symbol);
  Specs specs{trace::parse_specs(saved->signature.arguments, false, kWordSize),
              trace::parse_specs(saved->signature.result, true, kWordSize)};
  for (ValueSpec& spec : specs.arguments) spec.is_place_implied = true;
  return specs;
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
  if (spec.fixed_bytes) return ValuePlace{};
  // As in uftrace, a user's spec cannot move the result.
  const bool has_place = spec.stack_word || !spec.registers.empty();
  if (!has_place || (spec.role == Role::kResult && !spec.is_place_implied))
    return usual_place(spec);
  ValuePlace place{.stack_word = spec.stack_word.value_or(0), .by_reference = spec.by_reference};
  for (const std::string& name : spec.registers) {
    const std::optional<std::uint8_t> number = register_named(name);
    if (!number) return std::nullopt;
    place.registers.push_back(*number);
  }
  return place;
}

}  // namespace mixtrace::planner
