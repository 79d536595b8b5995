// What DWARF says of a function's parameters and result: enough to show them, and for a calling
// convention to tell where they are.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mixtrace::symbols {

struct ValueType {
  enum Kind : std::uint8_t {
    kInteger,
    kChar,
    kFloat,
    kPointer,  // References too.
    kString,   // A pointer to char.
    kStdString,
    kEnum,
    kComplex,
    kAggregate,
  };
  // A scalar or a vector inside the value.
  struct Part {
    std::uint32_t offset = 0, size = 0;
    bool is_float = false;
    bool is_extended = false;  // long double
  };

  Kind kind = kInteger;
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  bool is_signed = false;
  bool by_reference = false;  // C++ must copy or destroy it with code, so calls pass its address.
  bool has_members = false;   // Of a class: data or functions, not counting those of its bases.
  std::string name;           // Of an enum or an aggregate, without scope or template arguments.
  std::vector<Part> parts;    // Complete only in a value small enough for registers.
  std::vector<std::pair<std::string, std::int64_t>> enumerators;
};

// What DWARF says of a parameter at the function's first instruction.
struct EntryLocation {
  enum Kind : std::uint8_t {
    kSomewhere,  // It is passed, but this says no more. Unoptimised code says so of all.
    kRegister,   // `value` is the DWARF number of the register, or of the first of several.
    kConstant,   // `value` has its bits.
    kNowhere,
  };
  Kind kind = kSomewhere;
  std::uint64_t value = 0;

  bool is_passed() const { return kind == kSomewhere || kind == kRegister; }
};

struct Parameter {
  ValueType type;
  EntryLocation location;
};

struct Signature {
  std::vector<Parameter> parameters;  // In the order of the source.
  std::optional<ValueType> result;
  bool is_irregular = false;  // The compiler says that it has changed how the function is called.
  bool is_from_gcc = false;   // Which does that only to clones, with names of their own.
};

}  // namespace mixtrace::symbols
