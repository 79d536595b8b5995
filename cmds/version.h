#pragma once

#include <string>

#include "utils/version.h"

namespace mixtrace::cmds {

// Tools read the words between the parentheses as features, so only those that exist are listed.
inline std::string version_text() {
  return "v" + std::string(version()) +
         " ( " MIXTRACE_ARCHITECTURE " dwarf python3 luajit tui dynamic )";
}

}  // namespace mixtrace::cmds
