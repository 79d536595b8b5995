#include "planner/values/arrivals.h"

#include <algorithm>

namespace mixtrace::planner {
namespace {

using symbols::EntryLocation;
using symbols::Parameter;
using symbols::ValueType;
using Layout = std::vector<ValuePlace>;  // Of all parameters.

bool is_scalar(const ValueType& type) {
  return type.kind != ValueType::kAggregate && type.kind != ValueType::kStdString &&
         type.kind != ValueType::kComplex && type.size <= sizeof(std::uint64_t);
}

bool is_passed(const Parameter& parameter) { return parameter.location.is_passed(); }

// The optimiser may pass what it points to, or its members, in its place.
bool may_be_split(const Parameter& parameter) {
  const ValueType::Kind kind = parameter.type.kind;
  return parameter.location.kind == EntryLocation::kNowhere &&
         (kind == ValueType::kPointer || kind == ValueType::kString || !is_scalar(parameter.type));
}

std::optional<ValuePlace> stated_place(const Parameter& parameter) {
  if (parameter.location.kind != EntryLocation::kRegister ||
      !(is_scalar(parameter.type) || parameter.type.by_reference)) {
    return std::nullopt;
  }
  const auto number =
      register_of_dwarf(static_cast<unsigned>(parameter.location.value), parameter.type.size);
  if (!number) return std::nullopt;
  return ValuePlace{.registers = {*number}, .by_reference = parameter.type.by_reference};
}

Layout layout_without_dropped(const symbols::Signature& signature) {
  symbols::Signature reduced = signature;
  std::erase_if(reduced.parameters, [](const Parameter& each) { return !is_passed(each); });
  const Layout places = parameter_places(reduced);
  Layout layout;
  auto next = places.begin();
  for (const Parameter& parameter : signature.parameters)
    layout.push_back(is_passed(parameter) ? *next++ : ValuePlace{});
  return layout;
}

// Those that agree with every place that DWARF states.
std::vector<Layout> possible_layouts(const symbols::Signature& signature, std::string_view symbol) {
  std::vector<Layout> layouts;
  if (!is_clone(symbol) && !signature.is_irregular) layouts.push_back(parameter_places(signature));
  if (symbol.find(".isra") == symbol.npos ||
      std::ranges::none_of(signature.parameters, may_be_split)) {
    layouts.push_back(layout_without_dropped(signature));
  }
  std::erase_if(layouts, [&](const Layout& layout) {
    for (std::size_t index = 0; index < layout.size(); index++) {
      const std::optional<ValuePlace> stated = stated_place(signature.parameters[index]);
      if (stated && stated != layout[index]) return true;
    }
    return false;
  });
  return layouts;
}

}  // namespace

bool is_clone(std::string_view symbol) {
  constexpr std::string_view kSuffixes[] = {".isra",    ".constprop", ".part",
                                            ".argprom", ".argelim",   ".specialized"};
  return std::ranges::any_of(kSuffixes,
                             [&](auto each) { return symbol.find(each) != symbol.npos; });
}

std::vector<Arrival> arrivals_of(const symbols::Signature& signature, std::string_view symbol) {
  std::vector<Arrival> arrivals;
  for (const ValuePlace& usual : parameter_places(signature))
    arrivals.push_back({.usual = usual, .place = usual});
  if (!is_clone(symbol) && !signature.is_irregular &&
      (signature.is_from_gcc || std::ranges::all_of(signature.parameters, is_passed))) {
    return arrivals;
  }
  const std::vector<Layout> layouts = possible_layouts(signature, symbol);
  for (std::size_t index = 0; index < arrivals.size(); index++) {
    const Parameter& parameter = signature.parameters[index];
    Arrival& arrival = arrivals[index];
    if (arrival.usual == ValuePlace{}) continue;  // An empty class, which is never passed.
    if (parameter.location.kind == EntryLocation::kConstant && is_scalar(parameter.type))
      arrival.constant = parameter.location.value;
    arrival.place = stated_place(parameter);
    if (!arrival.place && is_passed(parameter) && !layouts.empty() &&
        layouts.front()[index] == layouts.back()[index]) {
      arrival.place = layouts.front()[index];
    }
  }
  return arrivals;
}

}  // namespace mixtrace::planner
