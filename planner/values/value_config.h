// The options that ask for values and events, as typed.
#pragma once

#include <string>
#include <vector>

namespace mixtrace::planner {

struct ValueConfig {
  std::vector<std::string> arguments;  // -A
  std::vector<std::string> results;    // -R
  bool automatic = false;              // -a
  std::vector<std::string> events;     // -E
  std::vector<std::string> watches;    // -W
  std::string symbol_directory;        // --with-syms
};

}  // namespace mixtrace::planner
