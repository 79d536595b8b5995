// The part of ManglingCursor that reads names.
#include <charconv>

#include "symbols/mangling_cursor.h"

namespace mixtrace::symbols {
namespace {

void add_part(std::string* out, std::string_view part, std::string_view suffix = {}) {
  if (out == nullptr) return;
  if (!out->empty()) *out += "::";
  *out += part;
  *out += suffix;
}

}  // namespace

std::string_view ManglingCursor::read_digits() {
  std::size_t count = 0;
  while (is_digit(peek(count))) count++;
  const std::string_view digits = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return digits;
}

std::string_view ManglingCursor::read_identifier() {
  std::size_t length = 0;
  while (is_digit(peek()) && length <= rest_.size()) length = length * 10 + (take() - '0');
  if (length == 0 || length > rest_.size()) fail();
  const std::string_view identifier = rest_.substr(0, length);
  rest_.remove_prefix(identifier.size());
  return identifier;
}

void ManglingCursor::add_scope(std::string* out, std::string_view name) {
  // Each constructor repeats this name, so its length bounds how much longer a result can get.
  constexpr std::size_t kMaxResult = 1 << 20;
  if (out == nullptr) return;
  if (out->size() > kMaxResult) return fail();
  add_part(out, name);
  class_name_ = name;
}

void ManglingCursor::read_encoding(std::string* out) {
  read_name(out);
  skip_parameters();
}

void ManglingCursor::read_name(std::string* out) {
  const Nesting nesting(*this);
  if (accept('N')) return read_nested_name(out);
  if (accept('Z')) return read_local_name(out);
  if (accept("St")) {
    add_part(out, "std");
    read_unqualified_name(out);
  } else if (accept('S')) {
    read_substitution(out);
  } else {
    read_unqualified_name(out);
  }
  skip_template_arguments();
}

void ManglingCursor::read_nested_name(std::string* out) {
  while (is_among(peek(), "rVKROH")) take();  // The qualifiers of `this`.
  while (before('E')) {
    if (accept('S')) {
      read_substitution(out);
    } else if (peek() == 'I') {
      skip_template_arguments();
    } else if (peek() == 'T') {
      skip_template_parameter();
    } else if (peek() == 'D' && is_among(peek(1), "tT")) {
      skip_type();
    } else if (!accept('M')) {  // M follows the variable in whose initialiser a lambda is.
      read_unqualified_name(out);
    }
  }
}

void ManglingCursor::read_local_name(std::string* out) {
  read_encoding(out);
  expect('E');
  if (peek() == 's' && find_operator(rest_.substr(0, 2)) == nullptr) {
    take();  // A string literal.
  } else {
    if (peek() == 'd' && (peek(1) == '_' || is_digit(peek(1)))) {  // In a default argument.
      take();
      read_digits();
      expect('_');
    }
    read_name(out);
  }
  skip_discriminator();
}

// Tells apart local entities of one name: _0 to _9, then __10_.
void ManglingCursor::skip_discriminator() {
  if (peek() == '_' && is_digit(peek(1))) {
    rest_.remove_prefix(2);
  } else if (is_digit(peek(2)) && accept("__")) {
    read_digits();
    expect('_');
  }
}

void ManglingCursor::read_unqualified_name(std::string* out) {
  while (accept('W')) {  // The module that it belongs to.
    accept('P');
    read_identifier();
  }
  accept('F');  // A constrained friend.
  const bool is_static = accept('L');
  if (is_digit(peek())) {
    add_scope(out, read_identifier());
    if (is_static) skip_discriminator();
  } else if (accept('C')) {
    const bool inherited = accept('I');
    if (!is_digit(take())) fail();
    if (inherited) skip_type();
    add_scope(out, class_name_);
  } else if (accept("DC")) {  // A structured binding.
    while (before('E')) add_part(out, read_identifier());
  } else if (accept('D')) {
    if (!is_digit(take())) fail();
    if (out != nullptr) add_scope(out, "~" + class_name_);
  } else if (accept('U')) {
    read_unnamed_type(out);
  } else {
    read_operator_name(out);
  }
  while (accept('B')) add_part(out, read_identifier());  // ABI tags.
}

void ManglingCursor::read_unnamed_type(std::string* out) {
  const bool is_lambda = accept('l');
  if (is_lambda) {
    while (skip_parameter_declaration()) {
    }
    if (accept('Q')) skip_expression();
    skip_parameters();
    expect('E');
  } else if (!accept('t') && !accept('b')) {
    fail();
  }
  // The first has no number, and the second has 0.
  const std::string_view digits = read_digits();
  expect('_');
  if (!is_lambda || out == nullptr) return;
  unsigned number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  add_scope(out, "$_" + std::to_string(digits.empty() ? 0 : number + 1UL));
}

void ManglingCursor::read_operator_name(std::string* out) {
  if (accept("cv")) {
    add_part(out, "operator(cast)");
    skip_type();
  } else if (accept("li")) {
    add_part(out, "operator\"\"");
    read_identifier();
  } else if (peek() == 'v' && is_digit(peek(1))) {  // A vendor's own.
    rest_.remove_prefix(2);
    add_part(out, "operator ", read_identifier());
  } else if (const OperatorCode* found = find_operator(rest_.substr(0, 2));
             found != nullptr && !found->spelling.empty()) {
    rest_.remove_prefix(2);
    add_part(out, "operator", found->spelling);
  } else {
    fail();
  }
}

// After the S: an abbreviation, or a reference to an earlier part. A function's own scopes come
// first in its symbol, so they are never references.
void ManglingCursor::read_substitution(std::string* out) {
  constexpr std::string_view kLetters = "absiod";
  constexpr std::string_view kClasses[] = {"allocator",     "basic_string",  "basic_string<>",
                                           "basic_istream", "basic_ostream", "basic_iostream"};
  if (accept('t')) return add_part(out, "std");
  if (peek() >= 'a') {
    const std::size_t index = kLetters.find(take());
    if (index == std::string_view::npos) return fail();
    add_part(out, "std");
    add_scope(out, kClasses[index]);
  } else {
    while (is_digit(peek()) || (peek() >= 'A' && peek() <= 'Z')) take();
    expect('_');
  }
  while (accept('B')) add_part(out, read_identifier());
}

}  // namespace mixtrace::symbols
