#include "symbols/dwarf_scopes.h"

#include <dwarf.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "symbols/generated_symbols.h"
#include "symbols/stored_symbol.h"

namespace mixtrace::symbols {
namespace {

const char* text_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

// A definition may stand anywhere. Only its declaration is inside its class and namespace.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < kMaxScopeDepth; step++) {
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    if ((dwarf_attr(&die, DW_AT_abstract_origin, &attribute) == nullptr &&
         dwarf_attr(&die, DW_AT_specification, &attribute) == nullptr) ||
        dwarf_formref_die(&attribute, &next) == nullptr) {
      break;
    }
    die = next;
  }
  return die;
}

// "vector<int>" is "vector", and "operator< <int>" is "operator<".
std::string_view without_arguments(std::string_view name) {
  constexpr std::string_view kOperator = "operator";
  std::size_t from = 1;
  if (name.starts_with(kOperator)) {
    for (const std::string_view sign : {"<=>", "<<=", "<<", "<=", "<"}) {
      if (!name.substr(kOperator.size()).starts_with(sign)) continue;
      from = kOperator.size() + sign.size();
      break;
    }
  }
  name = name.substr(0, name.find('<', from));
  while (name.ends_with(' ')) name.remove_suffix(1);
  return name;
}

auto source_order(Dwarf_Die& die) {
  int line = 0, column = 0;
  dwarf_decl_line(&die, &line);
  dwarf_decl_column(&die, &column);
  return std::tuple(line, column, dwarf_dieoffset(&die));
}

}  // namespace

bool is_class(Dwarf_Die& die) {
  const int tag = dwarf_tag(&die);
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

bool is_fortran(Dwarf_Die die) {
  constexpr int kFortran18 = 0x2d;
  Dwarf_Die declaration = declaration_of(die), unit;
  if (dwarf_diecu(&declaration, &unit, nullptr, nullptr) == nullptr) return false;
  const int language = dwarf_srclang(&unit);
  return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
         language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
         language == DW_LANG_Fortran08 || language == kFortran18;
}

void InlinedCalls::collect(Dwarf_Die& scope, std::vector<Range>& ranges, int depth) {
  Dwarf_Die die;
  if (depth > kMaxScopeDepth || dwarf_child(&scope, &die) != 0) return;
  do {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_inlined_subroutine) {
      for_each_range(die, [&](auto start, auto end) { ranges.push_back({start, end, die}); });
    } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
               tag == DW_TAG_catch_block) {
      collect(die, ranges, depth + 1);
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

std::vector<Dwarf_Die> InlinedCalls::at(Dwarf_Die function, std::uint64_t address) {
  std::vector<Dwarf_Die> found;
  for (Dwarf_Die scope = function; found.size() < kMaxScopeDepth; found.push_back(scope)) {
    const auto [entry, is_new] = calls_.try_emplace(scope.addr);
    std::vector<Range>& ranges = entry->second;
    if (is_new) {
      collect(scope, ranges, 0);
      std::ranges::sort(ranges, {}, &Range::start);
    }
    const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::start);
    if (after == ranges.begin() || address >= after[-1].end) break;
    scope = after[-1].call;
  }
  return found;
}

const std::vector<Dwarf_Die>& FunctionNames::children_of(Dwarf_Die scope) {
  const auto [entry, is_new] = children_.try_emplace(scope.addr);
  if (Dwarf_Die die; is_new && dwarf_child(&scope, &die) == 0) {
    do {
      entry->second.push_back(die);
    } while (dwarf_siblingof(&die, &die) == 0);
  }
  return entry->second;
}

// Outermost first, without the unit. An entry's descendants lie between it and its next sibling.
std::vector<Dwarf_Die> FunctionNames::scopes_around(Dwarf_Die die) {
  std::vector<Dwarf_Die> scopes;
  Dwarf_Die scope;
  if (dwarf_diecu(&die, &scope, nullptr, nullptr) == nullptr) return {};
  while (scopes.size() < kMaxScopeDepth) {
    const std::vector<Dwarf_Die>& children = children_of(scope);
    const auto after = std::ranges::upper_bound(children, die.addr, {}, &Dwarf_Die::addr);
    if (after == children.begin()) break;
    scope = after[-1];
    if (scope.addr == die.addr) return scopes;
    scopes.push_back(scope);
  }
  return {};
}

// A lambda is a class without a name, and its symbol counts those before it in its function.
std::size_t FunctionNames::lambdas_before(Dwarf_Die lambda, Dwarf_Die scope, int depth) {
  std::size_t count = 0;
  for (Dwarf_Die child : children_of(scope)) {
    const char* const name =
        dwarf_tag(&child) == DW_TAG_subprogram ? dwarf_diename(&child) : nullptr;
    const bool is_block =
        dwarf_tag(&child) == DW_TAG_lexical_block || (name != nullptr && parse_region(name));
    if (is_block && depth < kMaxScopeDepth) {
      count += lambdas_before(lambda, child, depth + 1);
    } else if (is_class(child) && dwarf_diename(&child) == nullptr &&
               source_order(child) < source_order(lambda)) {
      count++;
    }
  }
  return count;
}

// Outside functions, a lambda's symbol has the name of the variable that holds it.
std::string FunctionNames::name_of_lambda(Dwarf_Die lambda, Dwarf_Die scope) {
  for (Dwarf_Die child : children_of(scope)) {
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (dwarf_tag(&child) == DW_TAG_variable && dwarf_diename(&child) != nullptr &&
        dwarf_formref_die(dwarf_attr(&child, DW_AT_type, &attribute), &type) != nullptr &&
        dwarf_peel_type(&type, &type) == 0 && type.addr == lambda.addr) {
      return std::string(dwarf_diename(&child)) + "::$_0";
    }
  }
  return "$_" + std::to_string(lambdas_before(lambda, scope, 0));
}

std::string FunctionNames::of_procedure(Dwarf_Die procedure) {
  std::vector<Dwarf_Die> scopes = scopes_around(declaration_of(procedure));
  scopes.push_back(procedure);
  std::string name;
  for (Dwarf_Die& scope : scopes) {
    const char* const own = text_of(scope, DW_AT_name);
    const int tag = dwarf_tag(&scope);
    if (own == nullptr || (tag != DW_TAG_module && tag != DW_TAG_subprogram) || parse_region(own))
      continue;
    // Only its symbol tells in which module a submodule's procedure was declared.
    const char* const symbol =
        tag == DW_TAG_subprogram ? text_of(scope, DW_AT_linkage_name) : nullptr;
    SourceName known =
        source_names(symbol != nullptr ? symbol : "", DemangleStyle::kSimple).front();
    if (known.is_fortran) {
      name = std::move(known.text);
    } else {
      name.append(name.empty() ? "" : "::")
          .append(without_clone_suffixes(without_master_prefix(own)));
    }
  }
  return name.empty() ? name : fortran_symbol(name);
}

std::string FunctionNames::of(Dwarf_Die function, int depth) {
  const char* const own_name = text_of(function, DW_AT_name);
  if (own_name != nullptr && parse_region(own_name)) return own_name;
  if (is_fortran(function)) return of_procedure(function);
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    if (const char* const mangled = text_of(function, attribute)) return mangled;
  }
  if (own_name == nullptr) return {};
  Dwarf_Die declaration = declaration_of(function);
  std::string name;
  std::optional<Dwarf_Die> outer_function;
  bool is_member = false;
  Dwarf_Die parent;
  if (dwarf_diecu(&declaration, &parent, nullptr, nullptr) == nullptr) return own_name;
  for (Dwarf_Die scope : scopes_around(declaration)) {
    const Dwarf_Die outer_scope = std::exchange(parent, scope);
    const int tag = dwarf_tag(&scope);
    const char* const scope_name = dwarf_diename(&scope);
    if (tag == DW_TAG_subprogram) {
      // A lambda in an OpenMP region is one of the owner's.
      if (scope_name == nullptr || !parse_region(scope_name)) outer_function = scope;
    } else if (tag == DW_TAG_namespace) {
      name += std::string(scope_name != nullptr ? scope_name : "_GLOBAL__N_1") + "::";
    } else if (is_class(scope)) {
      is_member = true;
      if (outer_function && depth < kMaxScopeDepth)
        name = demangle(of(*outer_function, depth + 1), DemangleStyle::kSimple) + "::";
      if (scope_name != nullptr) {
        name += without_arguments(scope_name);
      } else if (outer_function) {
        name += "$_" + std::to_string(lambdas_before(scope, *outer_function, 0));
      } else {
        name += name_of_lambda(scope, outer_scope);
      }
      name += "::";
      outer_function.reset();
    }
  }
  // Other files can call it, and yet its name is not mangled: it is extern "C".
  const std::string_view plain = without_arguments(own_name);
  if (!is_member && plain == own_name && dwarf_hasattr(&declaration, DW_AT_external) != 0)
    return own_name;
  return name + std::string(plain);
}

}  // namespace mixtrace::symbols
