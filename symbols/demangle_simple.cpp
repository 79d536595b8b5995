// The simple style of C++ names. libiberty has no such style, and building its tree of a long
// template symbol takes several times longer than stepping over the arguments.
#include "symbols/demangle_styles.h"
#include "symbols/mangling_cursor.h"

namespace mixtrace::symbols {
namespace {

// Symbols that the compiler makes for a class or a variable.
struct SpecialName {
  std::string_view code, prefix;
  bool of_type;
};

constexpr SpecialName kSpecialNames[] = {
    {"TV", "__vtable__", true},
    {"TT", "__VTT__", true},
    {"TC", "__construction_vtable__", true},
    {"TI", "__typeinfo__", true},
    {"TS", "__typeinfo_name__", true},
    {"GV", "__guard_variable__", false},
    {"GR", "__ref_temp__", false},
    {"TW", "TLS_wrap::", false},
    {"TH", "TLS_init::", false},
};

// For a type with no name of its own, such as `char const*`.
std::optional<std::string> spelled_type(std::string_view type) {
  constexpr std::string_view kLead = "typeinfo for ";
  const std::optional<std::string> text = full_cxx_name("_ZTI" + std::string(type));
  if (!text || !text->starts_with(kLead)) return std::nullopt;
  return text->substr(kLead.size());
}

std::optional<std::string> read_special_name(ManglingCursor& cursor, const SpecialName& special) {
  std::optional<std::string> name = "";
  if (special.of_type &&
      std::string_view("NSZ123456789").find(cursor.peek()) == std::string_view::npos) {
    name = spelled_type(cursor.rest());
  } else {
    cursor.read_name(&*name);
  }
  if (name) name->insert(0, special.prefix);
  return name;
}

// Thunks and transactional clones take the name of the function that they stand for.
void skip_wrapper(ManglingCursor& cursor) {
  if (cursor.accept("Tc")) {
    cursor.skip_call_offset();
    cursor.skip_call_offset();
  } else if (cursor.accept('T')) {
    cursor.skip_call_offset();
  }
  if (!cursor.accept("GTt") && !cursor.accept("GTn")) cursor.accept("GA");
}

std::optional<std::string> read_symbol(ManglingCursor& cursor) {
  for (const SpecialName& special : kSpecialNames) {
    if (cursor.accept(special.code)) return read_special_name(cursor, special);
  }
  if (cursor.accept("GIW")) return "__module_init__" + std::string(cursor.read_identifier());
  skip_wrapper(cursor);
  std::string name;
  name.reserve(64);
  cursor.read_name(&name);
  // The parameters add nothing to the name. They are read only to confirm a guess.
  if (cursor.dialect_mattered()) {
    cursor.skip_parameters();
    if (cursor.peek() != '\0') cursor.expect('.');
  }
  return name;
}

}  // namespace

std::optional<std::string> simple_cxx_name(std::string_view symbol) {
  for (const auto dialect : {ManglingCursor::Dialect::kAbi, ManglingCursor::Dialect::kGcc}) {
    ManglingCursor cursor(symbol.substr(2), dialect);
    std::optional<std::string> name = read_symbol(cursor);
    if (!cursor.failed()) return name;
    if (!cursor.dialect_mattered()) break;
  }
  return std::nullopt;
}

}  // namespace mixtrace::symbols
