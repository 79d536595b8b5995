// The part of ManglingCursor that steps over types and expressions.
#include <algorithm>

#include "symbols/mangling_cursor.h"

namespace mixtrace::symbols {
namespace {

// clang-format off
constexpr OperatorCode kOperators[] = {
    {"aN", "&=", "ee"}, {"aS", "=", "ee"}, {"aa", "&&", "ee"}, {"ad", "&", "e"}, {"an", "&", "ee"},
    {"at", "", "t"}, {"aw", " co_await", "e"}, {"az", "", "e"}, {"cc", "", "te"}, {"cl", "()", "E"},
    {"cm", ",", "ee"}, {"co", "~", "e"}, {"cp", "", "E"}, {"cv", "", "tc"}, {"dV", "/=", "ee"},
    {"dX", "", "eee"}, {"da", " delete[]", "e"}, {"dc", "", "te"}, {"de", "*", "e"},
    {"di", "", "ie"}, {"dl", " delete", "e"}, {"ds", "", "ee"}, {"dt", "", "ee"}, {"dv", "/", "ee"},
    {"dx", "", "ee"}, {"eO", "^=", "ee"}, {"eo", "^", "ee"}, {"eq", "==", "ee"}, {"fL", "", "oee"},
    {"fR", "", "oee"}, {"fl", "", "oe"}, {"fr", "", "oe"}, {"ge", ">=", "ee"}, {"gs", "", "e"},
    {"gt", ">", "ee"}, {"il", "", "E"}, {"ix", "[]", "ee"}, {"lS", "<<=", "ee"}, {"le", "<=", "ee"},
    {"ls", "<<", "ee"}, {"lt", "<", "ee"}, {"mI", "-=", "ee"}, {"mL", "*=", "ee"},
    {"mc", "", "tes"}, {"mi", "-", "ee"}, {"ml", "*", "ee"}, {"mm", "--", "_e"},
    {"na", " new[]", "n"}, {"ne", "!=", "ee"}, {"ng", "-", "e"}, {"nt", "!", "e"},
    {"nw", " new", "n"}, {"nx", "", "e"}, {"oR", "|=", "ee"}, {"oo", "||", "ee"}, {"or", "|", "ee"},
    {"pL", "+=", "ee"}, {"pl", "+", "ee"}, {"pm", "->*", "ee"}, {"pp", "++", "_e"},
    {"ps", "+", "e"}, {"pt", "->", "ee"}, {"qu", "?", "eee"}, {"rM", "%=", "ee"}, {"rQ", "", "pr"},
    {"rS", ">>=", "ee"}, {"rc", "", "te"}, {"rm", "%", "ee"}, {"rq", "", "r"}, {"rs", ">>", "ee"},
    {"sP", "", "A"}, {"sZ", "", "e"}, {"sc", "", "te"}, {"so", "", "tes"}, {"sp", "", "e"},
    {"ss", "<=>", "ee"}, {"st", "", "t"}, {"sz", "", "e"}, {"te", "", "e"}, {"ti", "", "t"},
    {"tl", "", "tE"}, {"tr", "", ""}, {"tw", "", "e"},
};
// clang-format on
static_assert(std::is_sorted(std::begin(kOperators), std::end(kOperators),
                             [](auto& a, auto& b) { return a.code < b.code; }));

}  // namespace

const OperatorCode* find_operator(std::string_view code) {
  const OperatorCode* found = std::partition_point(std::begin(kOperators), std::end(kOperators),
                                                   [&](auto& entry) { return entry.code < code; });
  return found != std::end(kOperators) && found->code == code ? found : nullptr;
}

void ManglingCursor::skip_parameters() {
  while (peek() != '\0' && peek() != 'E' && peek() != '.') {
    if (accept('Q')) {  // A requires clause.
      skip_expression();
    } else {
      skip_type();
    }
  }
}

// A thunk's adjustment of `this`: one number, or two if it is virtual.
void ManglingCursor::skip_call_offset() {
  const char kind = take();
  if (kind != 'h' && kind != 'v') fail();
  for (int count = kind == 'v' ? 2 : 1; count > 0; count--) {
    accept('n');
    read_digits();
    expect('_');
  }
}

void ManglingCursor::skip_type() {
  const Nesting nesting(*this);
  while (is_among(peek(), "KPROVrCG")) take();  // const, pointer, reference, ...
  const char letter = peek();
  if (letter >= 'a' && letter <= 'z' && !is_among(letter, "kpqu")) {  // Built in.
    take();
  } else if (accept('D')) {
    skip_extended_type();
  } else if (accept('F')) {
    skip_function_type();
  } else if (accept('A')) {  // An array.
    if (read_digits().empty() && peek() != '_') skip_expression();
    expect('_');
    skip_type();
  } else if (accept('M')) {  // A pointer to member.
    skip_type();
    skip_type();
  } else if (letter == 'T' && is_among(peek(1), "sue")) {  // struct, union or enum, spelled out.
    rest_.remove_prefix(2);
    read_name(nullptr);
  } else if (letter == 'T') {
    skip_template_parameter();
    skip_template_arguments();
  } else if (letter == 'u' ||
             (letter == 'U' && is_digit(peek(1)))) {  // A vendor's type or qualifier.
    take();
    read_identifier();
    skip_template_arguments();
    if (letter == 'U') skip_type();
  } else {
    read_name(nullptr);
  }
}

// After the D.
void ManglingCursor::skip_extended_type() {
  const char letter = take();
  switch (letter) {
    case 'p':  // A pack expansion.
    case 'o':  // noexcept, and other marks before a function type.
    case 'x':
      return skip_type();
    case 'O':
      skip_operand('E');
      return skip_type();
    case 'w':
      skip_parameters();
      expect('E');
      return skip_type();
    case 't':  // decltype
    case 'T':
      return skip_operand('E');
    case 'k':  // A constrained auto.
    case 'K':
      return read_name(nullptr);
    case 'F':  // _Float32, _Float32x, bfloat16
      read_digits();
      if (!is_among(take(), "_xb")) fail();
      return;
    case 'B':  // _BitInt
    case 'U':
    case 'v':  // A vector.
      if (read_digits().empty()) {
        accept('_');
        skip_expression();
      }
      expect('_');
      if (letter == 'v' && !accept('p')) skip_type();
      return;
    default:
      if (!is_among(letter, "acdefhinsu")) fail();
  }
}

// After the F.
void ManglingCursor::skip_function_type() {
  accept('Y');
  while (!accept("RE") && !accept("OE") && before('E')) skip_type();
}

void ManglingCursor::skip_template_arguments() {
  if (accept('I')) skip_operand('A');
}

void ManglingCursor::skip_template_argument() {
  const Nesting nesting(*this);
  if (accept('L')) {
    skip_literal();
  } else if (accept('X')) {
    skip_operand('E');
  } else if (accept('J') || accept('I')) {  // A pack.
    skip_operand('A');
  } else if (accept('Q')) {
    skip_expression();
  } else if (!skip_parameter_declaration()) {
    skip_type();
  }
}

void ManglingCursor::skip_template_parameter() {
  expect('T');
  if (accept('L')) {  // The level of nesting comes first.
    read_digits();
    expect('_');
  }
  read_digits();
  expect('_');
}

// As in []<class T, int N>. Returns whether there was one.
bool ManglingCursor::skip_parameter_declaration() {
  if (peek() != 'T' || !is_among(peek(1), "ykntp")) return false;
  const Nesting nesting(*this);
  take();
  const char kind = take();
  if (kind == 'k') read_name(nullptr);
  if (kind == 'n') skip_type();
  if (kind == 't') skip_operand('A');
  if (kind == 'p' && !skip_parameter_declaration()) fail();
  return true;
}

// After the L.
void ManglingCursor::skip_literal() {
  if (accept("_Z") || accept('Z')) {
    if (accept("TA")) {
      skip_template_argument();
    } else {
      read_encoding(nullptr);
    }
  } else {
    skip_type();
    while (is_digit(peek()) || is_among(peek(), "n_abcdef")) take();
  }
  expect('E');
}

void ManglingCursor::skip_expression() {
  const Nesting nesting(*this);
  if (accept('L')) return skip_literal();
  if (accept("sr")) return skip_scoped_name();
  if (accept("fpT")) return;  // this
  if (peek() == 'T') {
    skip_template_parameter();
    skip_template_arguments();
  } else if (peek() == 'f' && (peek(1) == 'p' || (peek(1) == 'L' && is_digit(peek(2))))) {
    while (before('_')) take();  // A function's parameter.
  } else if (accept('u')) {      // A vendor's own.
    read_identifier();
    skip_operand('A');
  } else if (const OperatorCode* found = find_operator(rest_.substr(0, 2))) {
    rest_.remove_prefix(2);
    for (const char kind : found->operands) skip_operand(kind);
  } else {
    skip_unresolved_name();
  }
}

void ManglingCursor::skip_operand(char kind) {
  switch (kind) {
    case 'e':
      return skip_expression();
    case 't':
      return skip_type();
    case 'o':
      return read_operator_name(nullptr);
    case 'i':
      read_identifier();
      return;
    case '_':
      accept('_');
      return;  // Marks a prefix ++ or --.
    case 'E':  // Expressions, up to an E.
      while (before('E')) skip_expression();
      return;
    case 'A':  // Template arguments, likewise.
      while (before('E')) skip_template_argument();
      return;
    case 'c':  // What a cast converts: one expression, or a list.
      return skip_operand(accept('_') ? 'E' : 'e');
    case 'n':  // The placement, type and initialiser of a new.
      while (before('_')) skip_expression();
      skip_type();
      if (accept("pi") || accept("il")) return skip_operand('E');
      return expect('E');
    case 's':  // The offset of a subobject.
      while (before('E')) take();
      return;
    case 'p':  // The parameters of a requires expression.
      while (before('_')) skip_type();
      return;
    default:  // Its requirements.
      while (before('E')) {
        skip_operand(take() == 'T' ? 't' : 'e');
        accept('N');
        if (accept('R')) read_name(nullptr);
      }
  }
}

// A name whose meaning depends on template arguments.
void ManglingCursor::skip_unresolved_name() {
  if (accept("dn")) return skip_type();  // A destructor.
  accept("on");
  read_unqualified_name(nullptr);
  skip_template_arguments();
}

// After the sr.
void ManglingCursor::skip_scoped_name() {
  dialect_mattered_ |= is_digit(peek());
  if (is_digit(peek()) && dialect_ == Dialect::kAbi) {
    read_nested_name(nullptr);
  } else {
    skip_type();
  }
  skip_unresolved_name();
}

}  // namespace mixtrace::symbols
