#pragma once

#include <stdexcept>
#include <string>

namespace mixtrace {

// Bad input or a hostile environment. Our own mistakes are assertions instead.
class Error : public std::runtime_error {
 public:
  // Reads "WHAT: CAUSE; REMEDY". The remedy may be empty where there is none.
  Error(const std::string& what, const std::string& cause, const std::string& remedy = {})
      : std::runtime_error(what + ": " + cause + (remedy.empty() ? "" : "; " + remedy)) {}
};

// The text of an errno value.
std::string errno_text(int number);

}  // namespace mixtrace
