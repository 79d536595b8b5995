// The names are cut out of the full style.
#include "symbols/lambda_names.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "symbols/demangle_styles.h"
#include "symbols/stored_symbol.h"

namespace mixtrace::symbols {
namespace {

constexpr std::string_view kLambda = "{lambda";

// The classes of libstdc++ and libc++ that call a function object.
bool is_caller_of_objects(std::string_view symbol) {
  for (const std::string_view lead : {"_ZNSt17_Function_handlerI", "_ZNSt6thread11_State_implI",
                                      "_ZNSt3__110__function6__funcI"}) {
    if (symbol.starts_with(lead)) return true;
  }
  return false;
}

bool is_python_lambda(std::string_view symbol) {
  return symbol.ends_with("<lambda>") && symbol.find('\t') != std::string_view::npos;
}

bool is_operator_sign(std::string_view text, std::size_t at) {
  const std::size_t before = text.find_last_not_of("<=>-", at);
  return before != std::string_view::npos && text.substr(0, before + 1).ends_with("operator");
}

// For each letter, the brackets around it. A bracket is inside itself.
struct Nesting {
  std::size_t depth = 0;
  std::size_t angles = 0;  // Those that hold template arguments.
  char outermost = '\0';
};

std::vector<Nesting> nesting_of(std::string_view text) {
  std::vector<Nesting> all;
  std::string open;
  std::size_t angles = 0;
  const auto close = [&] {
    if (open.back() == '<') angles--;
    open.pop_back();
  };
  for (std::size_t at = 0; at < text.size(); at++) {
    const char letter = text[at];
    if (letter == '(' || letter == '{' || (letter == '<' && !is_operator_sign(text, at))) {
      open += letter;
      if (letter == '<') angles++;
    }
    all.push_back({open.size(), angles, open.empty() ? '\0' : open.front()});
    if (letter == ')' || letter == '}') {
      while (!open.empty() && open.back() == '<') close();  // It was a comparison.
      if (!open.empty()) close();
    } else if (letter == '>' && open.ends_with('<') && !is_operator_sign(text, at)) {
      close();
    }
  }
  return all;
}

// "{lambda(int)#1}" is "$_0(int)".
std::string numbered_from_zero(std::string_view lambda) {
  const std::size_t mark = lambda.rfind('#');
  if (mark == std::string_view::npos) return std::string(lambda);
  unsigned number = 1;
  std::from_chars(lambda.data() + mark + 1, lambda.data() + lambda.size(), number);
  return "$_" + std::to_string(number - 1) +
         std::string(lambda.substr(kLambda.size(), mark - kLambda.size()));
}

// The scopes in a full name, up to the last lambda among them.
std::optional<LambdaName> scopes_to_lambda(std::string_view text) {
  const std::vector<Nesting> nesting = nesting_of(text);
  std::optional<LambdaName> found;
  LambdaName name;
  std::size_t lambda_start = 0;
  for (std::size_t at = 0; at < text.size(); at++) {
    const std::string_view rest = text.substr(at);
    const auto [depth, angles, outermost] = nesting[at];
    if (angles > 0) {
      if (outermost == '<') name.instance += text[at];
    } else if (depth == 0 && text[at] == ' ' && !rest.starts_with(" const") &&
               !rest.starts_with(" &") && !name.text.ends_with("operator")) {
      name = {};  // That was the type of the result.
      found.reset();
    } else {
      if (depth == 1 && text[at] == '{') lambda_start = name.text.size();
      name.text += text[at];
    }
    if (depth == 1 && text[at] == '}' && name.text.substr(lambda_start).starts_with(kLambda)) {
      name.text.replace(lambda_start, std::string_view::npos,
                        numbered_from_zero(name.text.substr(lambda_start)));
      found = name;
    } else if (depth == 0 && rest.starts_with("$_")) {  // Clang's name for one of its own file.
      found = name;
      found->text += rest.substr(1, rest.find(':') - 1);
    }
  }
  return found;
}

// The first template argument that is a lambda.
std::optional<LambdaName> lambda_argument(std::string_view text) {
  const std::size_t at = std::min(text.find(kLambda), text.find("$_"));
  if (at == std::string_view::npos) return std::nullopt;
  const std::vector<Nesting> nesting = nesting_of(text);
  const std::size_t depth = nesting[at].depth - (text[at] == '{' ? 1 : 0);
  const auto is_divider = [&](std::size_t place) {
    return nesting[place].depth == depth &&
           std::string_view("<,>").find(text[place]) != std::string_view::npos;
  };
  std::size_t begin = at, end = at;
  while (begin > 0 && !is_divider(begin - 1)) begin--;
  while (end < text.size() && !is_divider(end)) end++;
  return scopes_to_lambda(text.substr(begin, end - begin));
}

}  // namespace

std::string python_symbol(std::string name, unsigned line) {
  if (!name.ends_with("<lambda>")) return name;
  return stored_symbol(name + ":" + std::to_string(line), {&name, 1});
}

bool may_have_lambda_name(std::string_view symbol) {
  if (is_python_lambda(symbol)) return true;
  return (symbol.starts_with("_ZZ") || is_caller_of_objects(symbol)) &&
         (symbol.find("Ul") != std::string_view::npos ||
          symbol.find("$_") != std::string_view::npos) &&
         symbol.find('\t') == std::string_view::npos &&
         symbol.find("._omp_") == std::string_view::npos;
}

std::optional<LambdaName> lambda_name(std::string_view symbol) {
  if (!may_have_lambda_name(symbol)) return std::nullopt;
  if (is_python_lambda(symbol)) return LambdaName{std::string(linker_symbol(symbol))};
  symbol = symbol.substr(0, symbol.find('.'));
  std::optional<std::string> simple = simple_cxx_name(symbol);
  const bool is_argument = is_caller_of_objects(symbol);
  const std::size_t lambda = simple && !is_argument ? simple->rfind("$_") : 0;
  if (!simple || lambda == std::string_view::npos) return std::nullopt;
  const std::size_t member = is_argument ? simple->rfind("::") : simple->find("::", lambda);
  const std::optional<std::string> full = full_cxx_name(symbol);
  if (!full || member == std::string_view::npos) return std::nullopt;
  std::optional<LambdaName> name = is_argument ? lambda_argument(*full) : scopes_to_lambda(*full);
  if (!name) return std::nullopt;
  if (is_argument) return LambdaName{simple->insert(member, "<" + name->text + ">")};
  name->text += simple->substr(member);
  return name;
}

}  // namespace mixtrace::symbols
