#include "trace/value_spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "trace/text_fields.h"
#include "utils/scanning.h"

namespace mixtrace::trace {
namespace {

using Role = ValueSpec::Role;

constexpr std::size_t kMaxSpecs = 1024;  // More values than this fit in no record.

// One that is too large for any function is no mistake in the spec.
std::optional<std::uint32_t> parse_position(std::string_view digits) {
  if (digits.empty() || digits.find_first_not_of(kDecimalDigits) != digits.npos) return {};
  return parse_number<std::uint16_t>(digits).value_or(UINT16_MAX);
}

// These three return what is wrong, or null.
const char* parse_name(std::string_view name, ValueSpec& spec) {
  if (name == "retval") {
    spec.role = Role::kResult;
    return nullptr;
  }
  if (take_prefix(name, "fp")) spec.role = Role::kFloatArgument;
  spec.number = take_prefix(name, "arg") ? parse_position(name).value_or(0) : 0;
  return spec.number == 0 ? "write argN or fpargN, counting from 1, or retval" : nullptr;
}

const char* parse_format(std::string_view text, unsigned word_size, ValueSpec& spec) {
  char letter = spec.role == Role::kFloatArgument ? 'f' : 'd';
  if (!text.empty() && (letter != 'f' || kDecimalDigits.find(text[0]) == std::string_view::npos)) {
    letter = text[0];
    text.remove_prefix(1);
  }
  if (std::string_view("diuxoscfSpet").find(letter) == std::string_view::npos) {
    return "the format must be one of d, i, u, x, o, s, c, f, S, p, e:ENUM and tBYTES";
  }
  spec.format = static_cast<ValueFormat>(letter);
  if (letter == 'f' && spec.role == Role::kArgument) spec.role = Role::kFloatArgument;
  spec.size = letter == 'c' ? 1 : letter == 'f' ? sizeof(double) : word_size;
  if (letter == 't') {
    const std::string_view digits = take_all_of(text, kDecimalDigits);
    const auto bytes = parse_number<std::uint32_t>(digits.empty() ? "0" : digits);
    if (!bytes || (!text.empty() && !take_prefix(text, ":"))) return "write tBYTES or tBYTES:TYPE";
    spec.size = *bytes;
    spec.type_name = text;
  } else if (letter == 'e') {
    if (!take_prefix(text, ":") || text.empty()) return "name the enum, as in e:color";
    spec.type_name = text;
  } else if (!text.empty()) {
    const int bits = parse_number<int>(text).value_or(0);
    if (bits != 8 && bits != 16 && bits != 32 && bits != 64 && (bits != 80 || letter != 'f')) {
      return "the size must be 8, 16, 32 or 64 bits, or 80 for floating point";
    }
    spec.size = bits / 8;
  }
  return nullptr;
}

const char* parse_place(std::string_view text, ValueSpec& spec) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  text = lower;
  if (take_prefix(text, "stack")) {
    take_prefix(text, "+");
    spec.stack_word = parse_position(text);
    return spec.stack_word ? nullptr : "number the word on the stack, as in %stack+1";
  }
  while (!text.empty()) spec.registers.emplace_back(take_until(text, '+'));
  if (spec.registers.size() > 1 && spec.format != ValueFormat::kStruct) {
    return "only a struct can be in several registers";
  }
  return spec.registers.empty() ? "name a register or stack+N after the %" : nullptr;
}

bool names_place(const ValueSpec& spec) {
  return !spec.is_place_implied && (spec.stack_word || !spec.registers.empty());
}

bool same_place(const ValueSpec& a, const ValueSpec& b) {
  if (a.role == Role::kResult || b.role == Role::kResult)
    return a.role == b.role && a.number == b.number;
  if (names_place(a) || names_place(b)) {
    return a.stack_word == b.stack_word && a.registers == b.registers;
  }
  return a.role == b.role && a.number == b.number;
}

const Enum::Enumerator* find_enumerator(const Enum& type, std::int64_t value) {
  const auto found = std::partition_point(type.enumerators.begin(), type.enumerators.end(),
                                          [&](const auto& other) { return other.value > value; });
  return found != type.enumerators.end() && found->value == value ? &*found : nullptr;
}

}  // namespace

std::uint8_t ValueSpec::slot() const {
  if (role == Role::kResult || number >= protocol::kFloatSlots) return 0;
  return number + (role == Role::kFloatArgument ? protocol::kFloatSlots : 0);
}

bool is_spec(std::string_view word) {
  const bool numbered = take_prefix(word, "arg") || take_prefix(word, "fparg");
  return numbered ? !take_all_of(word, kDecimalDigits).empty() : word.starts_with("retval");
}

std::optional<ValueSpec> parse_spec(std::string_view word, unsigned word_size,
                                    std::string* problem) {
  const bool has_place = word.find('%') != std::string_view::npos;
  std::string_view format = take_until(word, '%');
  ValueSpec spec;
  const char* wrong = parse_name(take_until(format, '/'), spec);
  if (wrong == nullptr) wrong = parse_format(format, word_size, spec);
  if (wrong == nullptr && has_place) wrong = parse_place(word, spec);
  if (wrong == nullptr) return spec;
  if (problem != nullptr) *problem = wrong;
  return std::nullopt;
}

SpecList parse_specs(std::string_view words, bool results, unsigned word_size) {
  SpecList specs;
  while (!words.empty() && specs.size() < kMaxSpecs) {
    const std::string_view word = take_until(words, ',');
    if (!is_spec(word)) continue;
    auto spec = parse_spec(word, word_size);
    if (!spec) return {};
    if ((spec->role == Role::kResult) == results) specs.push_back(std::move(*spec));
  }
  return specs;
}

std::string spec_text(const ValueSpec& spec) {
  const char letter = static_cast<char>(spec.format);
  std::string text = spec.role == Role::kResult ? "retval" : fmt::format("arg{}", spec.number);
  if (spec.role == Role::kFloatArgument) text.insert(0, "fp");
  if (letter == 't') {
    text += fmt::format("/t{}{}{}", spec.size, spec.type_name.empty() ? "" : ":", spec.type_name);
  } else if (letter == 'e') {
    text += "/e:" + spec.type_name;
  } else if (letter == 'f' && spec.role == Role::kFloatArgument) {
    text += fmt::format("/{}", spec.size * 8);
  } else if (letter == 'f' || (!spec.is_string() && spec.size != (letter == 'c' ? 1 : 8))) {
    text += fmt::format("/{}{}", letter, spec.size * 8);
  } else if (letter != 'd') {
    text += fmt::format("/{}", letter);
  }
  if (spec.stack_word) text += fmt::format("%stack+{}", *spec.stack_word);
  for (const std::string& name : spec.registers) {
    text += &name == spec.registers.data() ? '%' : '+';
    for (const char c : name) text += static_cast<char>(std::toupper(c));
  }
  return text;
}

void merge_specs(SpecList& list, const SpecList& more, bool from_exact_name) {
  for (ValueSpec spec : more) {
    spec.from_exact_name = from_exact_name;
    const auto same = std::find_if(list.begin(), list.end(),
                                   [&](const ValueSpec& other) { return same_place(spec, other); });
    if (same == list.end()) {
      if (list.size() < kMaxSpecs) list.push_back(std::move(spec));
    } else if (from_exact_name || !same->from_exact_name) {
      *same = std::move(spec);
    }
  }
}

void Enum::sort() {
  std::stable_sort(enumerators.begin(), enumerators.end(),
                   [](const Enumerator& a, const Enumerator& b) { return a.value > b.value; });
}

std::string Enum::definition() const {
  std::string list;
  for (auto next = enumerators.rbegin(); next != enumerators.rend(); ++next) {
    list += fmt::format("{}{}={}", list.empty() ? "" : ",", next->name, next->value);
  }
  return fmt::format("enum {} {{{}}}", name, list);
}

std::vector<Enum> parse_enums(std::string_view text) {
  std::vector<Enum> enums;
  while (!text.empty()) {
    std::string_view list = trimmed(take_until(text, '}'));
    take_all_of(list, "; \t\r\n");
    if (!take_prefix(list, "enum ")) continue;
    Enum& type = enums.emplace_back(Enum{std::string(trimmed(take_until(list, '{')))});
    for (std::uint64_t next = 0; !list.empty();) {
      std::string_view entry = take_until(list, ',');
      const std::string_view name = trimmed(take_until(entry, '='));
      if (name.empty()) continue;
      if (!entry.empty()) next = std::strtoull(std::string(entry).c_str(), nullptr, 0);
      type.enumerators.push_back({std::string(name), static_cast<std::int64_t>(next++)});
    }
    type.sort();
  }
  return enums;
}

std::string enum_label(const Enum* type, const Value& value) {
  // Most enums are an int, kept in the lower half of a word.
  const std::int64_t as_int = static_cast<std::int32_t>(value.as_unsigned());
  if (type == nullptr) return std::to_string(as_int);
  for (const std::int64_t number : {value.as_signed(), as_int}) {
    if (const Enum::Enumerator* exact = find_enumerator(*type, number)) return exact->name;
  }
  std::string label;
  std::int64_t rest = as_int;
  for (const Enum::Enumerator& part : type->enumerators) {
    if (rest == 0 || part.value < INT32_MIN) break;
    if (part.value > rest) continue;
    rest -= part.value;
    (label += label.empty() ? "" : "|") += part.name;
  }
  if (label.empty()) return std::to_string(as_int);
  return rest == 0 ? label : fmt::format("{}+{:#x}", label, rest);
}

}  // namespace mixtrace::trace
