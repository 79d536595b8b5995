#include "symbols/dwarf_types.h"

#include <dwarf.h>

#include <algorithm>
#include <string>

#include "symbols/dwarf_locations.h"
#include "symbols/dwarf_scopes.h"

namespace mixtrace::symbols {
namespace {

// Damaged or hostile DWARF may hold cycles, so each type gets only so many steps.
constexpr int kMaxDepth = 64;
constexpr int kMaxSteps = 4096;
constexpr std::uint32_t kLargestInRegisters = 64;
constexpr std::uint32_t kPointerSize = 8;

std::optional<Dwarf_Word> number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &value) != 0) return {};
  return value;
}

bool has(Dwarf_Die& die, unsigned name) { return dwarf_hasattr(&die, name) != 0; }

// Without template arguments. A lambda has none.
std::string_view name_of(Dwarf_Die& die) {
  const char* const text = dwarf_diename(&die);
  const std::string_view name = text != nullptr ? text : "";
  return name.substr(0, name.find('<'));
}

std::optional<Dwarf_Die> referred(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, name, &attribute), &target) == nullptr)
    return {};
  return target;
}

// Without typedefs and qualifiers. Nothing for void.
std::optional<Dwarf_Die> type_of(Dwarf_Die& die) {
  std::optional<Dwarf_Die> type = referred(die, DW_AT_type);
  if (!type || dwarf_peel_type(&*type, &*type) != 0) return std::nullopt;
  return has(*type, DW_AT_signature) ? referred(*type, DW_AT_signature) : type;
}

void for_each_child(Dwarf_Die& parent, const auto& visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  do {
    visit(child);
  } while (dwarf_siblingof(&child, &child) == 0);
}

std::uint32_t size_of(Dwarf_Die& type) {
  Dwarf_Word size = 0;
  if (dwarf_aggregate_size(&type, &size) != 0) return kPointerSize;
  return static_cast<std::uint32_t>(std::min<Dwarf_Word>(size, UINT32_MAX / 2));
}

bool is_plain_char(std::optional<Dwarf_Die> type) {
  return type && dwarf_tag(&*type) == DW_TAG_base_type && name_of(*type) == "char";
}

bool is_signed_base(Dwarf_Die& type) {
  const Dwarf_Word encoding = number_of(type, DW_AT_encoding).value_or(0);
  return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

// Whether the member function is a constructor that copies or moves.
bool copies(Dwarf_Die& method, Dwarf_Die& owner) {
  if (name_of(method) != name_of(owner)) return false;
  int count = 0;
  bool takes_own_type = false;
  for_each_child(method, [&](Dwarf_Die& child) {
    if (dwarf_tag(&child) == DW_TAG_template_type_parameter) count += 2;
    if (dwarf_tag(&child) != DW_TAG_formal_parameter || has(child, DW_AT_artificial)) return;
    count++;
    std::optional<Dwarf_Die> type = type_of(child);
    const int tag = type ? dwarf_tag(&*type) : 0;
    if (tag != DW_TAG_reference_type && tag != DW_TAG_rvalue_reference_type) return;
    type = type_of(*type);
    takes_own_type = type && type->addr == owner.addr;
  });
  return count == 1 && takes_own_type;
}

// Clang says so outright. GCC leaves it to be told from the members.
bool has_nontrivial_methods(Dwarf_Die& type) {
  if (const auto convention = number_of(type, DW_AT_calling_convention)) {
    return *convention == DW_CC_pass_by_reference;
  }
  // Only a class with virtual functions, or an instance of a template, is described elsewhere.
  bool nontrivial = has(type, DW_AT_declaration);
  int deleted = 0, copiers = 0;
  for_each_child(type, [&](Dwarf_Die& child) {
    nontrivial |= number_of(child, DW_AT_virtuality).value_or(0) != 0;
    if (dwarf_tag(&child) != DW_TAG_subprogram) return;
    const bool is_copier = copies(child, type);
    if (!is_copier && !name_of(child).starts_with('~')) return;
    copiers += is_copier ? 1 : 0;
    if (has(child, DW_AT_deleted)) {
      deleted += is_copier ? 1 : 0;
    } else if (!has(child, DW_AT_artificial) &&
               number_of(child, DW_AT_defaulted) != Dwarf_Word{DW_DEFAULTED_in_class}) {
      nontrivial = true;
    }
  });
  return nontrivial || (copiers > 0 && deleted == copiers);
}

// Finds the parts, the alignment and the triviality of a value.
class Flattener {
 public:
  explicit Flattener(ValueType& whole) : whole_(whole) {}

  void add(Dwarf_Die& type, std::uint32_t offset, int depth) {
    if (depth > kMaxDepth || steps_++ > kMaxSteps) return;
    raise_alignment(number_of(type, DW_AT_alignment).value_or(1));
    if (is_class(type)) return add_members(type, offset, depth);
    const std::uint32_t size = size_of(type);
    if (dwarf_tag(&type) == DW_TAG_array_type) {
      if (has(type, DW_AT_GNU_vector)) return add_part({offset, size, true});
      return add_elements(type, offset, size, depth);
    }
    const Dwarf_Word encoding = number_of(type, DW_AT_encoding).value_or(0);
    const bool is_extended = name_of(type).ends_with("long double");
    if (encoding == DW_ATE_complex_float) {
      add_part({offset, size / 2, true, size > 2 * kPointerSize});
      add_part({offset + size / 2, size / 2, true, size > 2 * kPointerSize});
    } else if (is_method_pointer(type)) {
      add_part({offset, kPointerSize});
      add_part({offset + kPointerSize, kPointerSize});
    } else {
      add_part({offset, size, encoding == DW_ATE_float, is_extended});
    }
  }

  static bool is_method_pointer(Dwarf_Die& type) {
    if (dwarf_tag(&type) != DW_TAG_ptr_to_member_type) return false;
    std::optional<Dwarf_Die> member = type_of(type);
    return member && dwarf_tag(&*member) == DW_TAG_subroutine_type;
  }

 private:
  void raise_alignment(Dwarf_Word alignment) {
    whole_.alignment = std::clamp<Dwarf_Word>(alignment, whole_.alignment, kLargestInRegisters);
  }

  void add_part(const ValueType::Part& part) {
    raise_alignment(part.size);
    if (whole_.size <= kLargestInRegisters) whole_.parts.push_back(part);
  }

  void add_elements(Dwarf_Die& array, std::uint32_t offset, std::uint32_t size, int depth) {
    std::optional<Dwarf_Die> element = type_of(array);
    if (!element) return;
    const std::uint32_t step = std::max(size_of(*element), 1U);
    for (std::uint32_t at = 0; at < std::min(size, kLargestInRegisters); at += step) {
      if (offset + at < whole_.size) add(*element, offset + at, depth + 1);
    }
  }

  void add_members(Dwarf_Die& type, std::uint32_t offset, int depth) {
    whole_.by_reference |= has_nontrivial_methods(type);
    for_each_child(type, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || has(child, DW_AT_declaration)) {
        return;
      }
      const auto at = static_cast<std::uint32_t>(
          offset + number_of(child, DW_AT_data_member_location)
                       .value_or(number_of(child, DW_AT_data_bit_offset).value_or(0) / 8));
      if (has(child, DW_AT_bit_size)) return add_part({at, 1});
      if (std::optional<Dwarf_Die> member = type_of(child)) add(*member, at, depth + 1);
    });
  }

  ValueType& whole_;
  int steps_ = 0;
};

void read_enum(Dwarf_Die& die, ValueType& type) {
  type.kind = ValueType::kEnum;
  std::optional<Dwarf_Die> base = type_of(die);
  type.is_signed = !base || is_signed_base(*base);
  // An enum needs a name to go by in uftrace's format.
  type.name = name_of(die);
  if (type.name.empty()) type.name = "_unnamed_" + std::to_string(dwarf_dieoffset(&die));
  for_each_child(die, [&](Dwarf_Die& child) {
    if (dwarf_tag(&child) != DW_TAG_enumerator) return;
    // Negative values have a signed form, which libdw extends.
    type.enumerators.emplace_back(name_of(child), number_of(child, DW_AT_const_value).value_or(0));
  });
}

// libstdc++'s starts with the address of its text, and libc++'s, of 24 bytes, does not.
bool is_std_string(Dwarf_Die& type) {
  const char* const name = dwarf_diename(&type);
  return name != nullptr && std::string_view(name).starts_with("basic_string<char,") &&
         size_of(type) != 3 * kPointerSize;
}

// Clang does not list the operator of a lambda, whose class has no name.
bool has_members(Dwarf_Die& type) {
  bool found = dwarf_tag(&type) == DW_TAG_class_type && name_of(type).empty();
  for_each_child(type, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    found |= tag == DW_TAG_subprogram || (tag == DW_TAG_member && !has(child, DW_AT_declaration));
  });
  return found;
}

ValueType read_type(Dwarf_Die& die) {
  ValueType type{.size = Flattener::is_method_pointer(die) ? 2 * kPointerSize : size_of(die)};
  Flattener(type).add(die, 0, 0);
  const int tag = dwarf_tag(&die);
  const Dwarf_Word encoding = number_of(die, DW_AT_encoding).value_or(0);
  if (tag == DW_TAG_enumeration_type) {
    read_enum(die, type);
  } else if (tag == DW_TAG_base_type) {
    type.kind = encoding == DW_ATE_float           ? ValueType::kFloat
                : encoding == DW_ATE_complex_float ? ValueType::kComplex
                : is_plain_char(die)               ? ValueType::kChar
                                                   : ValueType::kInteger;
    type.is_signed = is_signed_base(die);
  } else if (is_class(die) || tag == DW_TAG_array_type || type.size > kPointerSize) {
    type.kind = is_std_string(die) ? ValueType::kStdString : ValueType::kAggregate;
    type.name = name_of(die);
    type.has_members = has_members(die);
  } else {
    const bool is_text = tag == DW_TAG_pointer_type && is_plain_char(type_of(die));
    type.kind = is_text ? ValueType::kString : ValueType::kPointer;
  }
  return type;
}

bool is_from_gcc(Dwarf_Die& function) {
  Dwarf_Die unit;
  Dwarf_Attribute attribute;
  if (dwarf_diecu(&function, &unit, nullptr, nullptr) == nullptr) return false;
  const char* const producer = dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute));
  return producer != nullptr && std::string_view(producer).starts_with("GNU ");
}

// A clone lists the parameters that it has lost after the others. Their declarations are in order.
std::vector<Dwarf_Die> parameters_of(Dwarf_Die& function) {
  std::vector<Dwarf_Die> parameters;
  const auto add = [&](Dwarf_Die& die) {
    if (dwarf_tag(&die) == DW_TAG_formal_parameter) parameters.push_back(die);
  };
  for_each_child(function, [&](Dwarf_Die& child) {
    if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack) for_each_child(child, add);
    add(child);
  });
  std::ranges::stable_sort(parameters, {}, [](Dwarf_Die die) {
    if (!has(die, DW_AT_abstract_origin)) return ~Dwarf_Off{0};
    for (int depth = 0; depth < kMaxDepth && has(die, DW_AT_abstract_origin); depth++)
      die = referred(die, DW_AT_abstract_origin).value_or(die);
    return dwarf_dieoffset(&die);
  });
  return parameters;
}

std::optional<ValueType> find_enum_below(Dwarf_Die& scope, std::string_view name, int depth) {
  std::optional<ValueType> found;
  for_each_child(scope, [&](Dwarf_Die& child) {
    if (found) return;
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef) {
      if (name_of(child) != name) return;
      std::optional<Dwarf_Die> type = tag == DW_TAG_typedef ? type_of(child) : child;
      if (type && dwarf_tag(&*type) == DW_TAG_enumeration_type && dwarf_haschildren(&*type) > 0) {
        found = read_type(*type);
      }
    } else if (depth < kMaxDepth) {
      found = find_enum_below(child, name, depth + 1);
    }
  });
  return found;
}

}  // namespace

Signature read_signature(Dwarf_Die& function, std::uint64_t entry) {
  Signature signature{
      .is_irregular = number_of(function, DW_AT_calling_convention) == Dwarf_Word{DW_CC_nocall},
      .is_from_gcc = is_from_gcc(function)};
  const bool passes_addresses = is_fortran(function);
  std::vector<Dwarf_Die> parameters = parameters_of(function);
  if (!signature.is_from_gcc) entry = start_of_locations(function, parameters, entry);
  for (Dwarf_Die& die : parameters) {
    std::optional<Dwarf_Die> type = type_of(die);
    const ValueType address{
        .kind = ValueType::kPointer, .size = kPointerSize, .parts = {{0, kPointerSize}}};
    // Fortran's VALUE shows only in the location.
    const bool is_address = !type || (passes_addresses && !has(die, DW_AT_artificial) &&
                                      !is_passed_by_value(die, entry));
    Parameter& parameter = signature.parameters.emplace_back();
    parameter.type = is_address ? address : read_type(*type);
    parameter.location = location_at_entry(die, entry, is_address || parameter.type.by_reference);
  }
  if (std::optional<Dwarf_Die> type = type_of(function)) signature.result = read_type(*type);
  return signature;
}

std::optional<ValueType> find_enum_in(Dwarf_Die& scope, std::string_view name) {
  return find_enum_below(scope, name, 0);
}

}  // namespace mixtrace::symbols
