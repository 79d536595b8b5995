// Steps over the parts of a C++ symbol that a simple name leaves out: types, template arguments and
// expressions. The grammar is that of the Itanium C++ ABI, chapter 5.1.
//
// It builds no tree, follows no back-reference and never backtracks, so its time is linear in the
// symbol's length. After a failure the input is empty, which ends every loop.
#pragma once

#include <string>
#include <string_view>

namespace mixtrace::symbols {

struct OperatorCode {
  std::string_view code;
  std::string_view spelling;  // After "operator"; empty if it occurs only in expressions.
  std::string_view operands;  // See ManglingCursor::skip_operand.
};

const OperatorCode* find_operator(std::string_view code);

class ManglingCursor {
 public:
  // "A::x" in an expression is sr1AE1x in the ABI but sr1A1x to GCC, and only a trial tells which.
  enum class Dialect { kAbi, kGcc };

  ManglingCursor(std::string_view text, Dialect dialect) : rest_(text), dialect_(dialect) {}

  bool failed() const { return failed_; }
  bool dialect_mattered() const { return dialect_mattered_; }
  std::string_view rest() const { return rest_; }

  // Both append the name's parts to `out`, joined by "::", unless it is null.
  void read_name(std::string* out);
  void read_encoding(std::string* out);  // A name and its parameters.

  void skip_parameters();
  void skip_type();
  void skip_template_argument();
  void skip_call_offset();
  std::string_view read_digits();
  std::string_view read_identifier();

  bool accept(char letter) {
    if (peek() != letter) return false;
    rest_.remove_prefix(1);
    return true;
  }
  bool accept(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  void expect(char letter) {
    if (!accept(letter)) fail();
  }
  char peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }

 private:
  // Counts a level of recursion while it lives.
  class Nesting {
   public:
    explicit Nesting(ManglingCursor& cursor) : depth_(cursor.depth_) {
      if (++depth_ > kMaxDepth) cursor.fail();
    }
    ~Nesting() { depth_--; }

   private:
    static constexpr int kMaxDepth = 4096;  // A template in a template takes up to three.
    int& depth_;
  };

  static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
  static bool is_among(char letter, std::string_view set) {
    for (const char member : set) {
      if (member == letter) return true;
    }
    return false;
  }

  void fail() {
    failed_ = true;
    rest_ = {};
  }
  char take() {
    const char letter = peek();
    if (letter == '\0') {
      fail();
    } else {
      rest_.remove_prefix(1);
    }
    return letter;
  }
  // Whether a list goes on. If not, its terminator is consumed.
  bool before(char terminator) { return !accept(terminator) && !failed_; }

  // mangled_names.cpp
  void read_nested_name(std::string* out);
  void read_local_name(std::string* out);
  void read_unqualified_name(std::string* out);
  void read_operator_name(std::string* out);
  void read_unnamed_type(std::string* out);
  void read_substitution(std::string* out);
  void add_scope(std::string* out, std::string_view name);
  void skip_discriminator();

  // mangled_types.cpp
  void skip_extended_type();
  void skip_function_type();
  void skip_template_arguments();
  void skip_template_parameter();
  bool skip_parameter_declaration();
  void skip_literal();
  void skip_expression();
  void skip_operand(char kind);
  void skip_unresolved_name();
  void skip_scoped_name();

  std::string_view rest_;
  Dialect dialect_;
  bool failed_ = false;
  bool dialect_mattered_ = false;
  int depth_ = 0;
  std::string class_name_;  // The last scope written, after which a constructor is named.
};

}  // namespace mixtrace::symbols
