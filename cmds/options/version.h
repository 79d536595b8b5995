#pragma once

#include <string>

#include "utils/version.h"

namespace mixtrace::cmds {

// Tools read the words between the parentheses as features, so only those that exist are listed.
inline std::string version_text() {
  return "v" + std::string(version()) +
         " ( " MIXTRACE_ARCHITECTURE " dwarf python3 luajit tui perf sched dynamic " +
         (MIXTRACE_HAS_KERNEL ? "kernel )" : ")");
}

}  // namespace mixtrace::cmds
