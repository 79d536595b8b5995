// The specs of -A and -R. The recorder goes by them, and so must a reader of uftrace's format.
//
//   SPEC  = "arg" N ["/" FMT] ["%" WHERE] | "fparg" N ["/" BITS] ["%" WHERE] | "retval" ["/" FMT]
//   FMT   = (d|i|u|x|o|s|c|f|S|p) [BITS] | "e:" ENUM | "t" BYTES [":" TYPE]
//   WHERE = REGISTER ["+" REGISTER]... | "stack" ["+"] K
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/values.h"

namespace mixtrace::trace {

struct Enum;

struct ValueSpec {
  enum class Role : std::uint8_t { kArgument, kFloatArgument, kResult };

  Role role = Role::kArgument;
  std::uint32_t number = 0;  // From 1; 0 for the result.
  ValueFormat format = ValueFormat::kDefault;
  std::uint32_t size = 0;  // In bytes; means nothing for a string.
  std::string type_name;   // Of an enum or a struct.
  // Where the value is, if not where `number` says.
  std::vector<std::string> registers;  // In lower case, and not checked.
  std::optional<std::uint32_t> stack_word;

  // What only debug information can say.
  bool is_place_implied = false;  // It is still argN to a later spec.
  bool by_reference = false;      // The place holds the struct's address.
  std::shared_ptr<const Enum> enum_type;
  // The declared type, where that is narrower than `size`: the rest of a register is not defined.
  std::uint8_t declared_size = 0;
  bool declared_signed = false;
  // Of a value that the program does not pass, and that so is not read from it.
  std::optional<std::string> fixed_bytes;

  bool from_exact_name = false;

  bool is_string() const {
    return format == ValueFormat::kString || format == ValueFormat::kStdString;
  }
  // For Value::slot.
  std::uint8_t slot() const;
};

using SpecList = std::vector<ValueSpec>;

// Whether the word is meant as a spec, valid or not.
bool is_spec(std::string_view word);

// Nothing if it is invalid, and `problem` then says why.
std::optional<ValueSpec> parse_spec(std::string_view word, unsigned word_size,
                                    std::string* problem = nullptr);

// The arguments, or else the results, among "SPEC,SPEC,...". None if any is invalid.
SpecList parse_specs(std::string_view words, bool results, unsigned word_size);

// In the grammar above.
std::string spec_text(const ValueSpec& spec);

// A second spec for a place changes its format where it stands, but one from a regular expression
// or a glob never overrides one from an exact name.
void merge_specs(SpecList& list, const SpecList& more, bool from_exact_name);

struct Enum {
  struct Enumerator {
    std::string name;
    std::int64_t value = 0;
  };

  std::string name;
  std::vector<Enumerator> enumerators;  // Largest first.

  void sort();
  // "enum Kind {FLAT=0,ROUND=4}"
  std::string definition() const;
};

// "enum Kind { FLAT, ROUND = 4, }", any number of times and with or without ";" between.
std::vector<Enum> parse_enums(std::string_view text);

// The enumerator of that value, or those that add up to it, or else the number. `type` may be null.
std::string enum_label(const Enum* type, const Value& value);

}  // namespace mixtrace::trace
