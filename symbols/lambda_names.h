// Longer names for lambdas whose simple names are alike.
//
// A lambda's number is not enough. Clang and newer GCCs count the lambdas of each signature apart,
// and each overload counts its own. And where a lambda is inlined into the std::function or
// std::thread that calls it, it occurs only in template arguments, which the simple style omits.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mixtrace::symbols {

struct LambdaName {
  std::string text;  // As in solve(int)::$_0(double)::operator().
  // The template arguments of what is around it. In two instances, one lambda may have two texts.
  std::string instance;
};

// The stored symbol of a Python function. That of a lambda has its line, which is its longer name.
std::string python_symbol(std::string name, unsigned line);

// A quick test. If it fails, there is no lambda_name().
bool may_have_lambda_name(std::string_view symbol);
std::optional<LambdaName> lambda_name(std::string_view symbol);

}  // namespace mixtrace::symbols
