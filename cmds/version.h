#pragma once

namespace mixtrace::cmds {

// Tools read the words between the parentheses as features, so only those that exist are listed.
inline const char* version_text() {
  return "v" MIXTRACE_VERSION " ( " MIXTRACE_ARCHITECTURE " dwarf python3 luajit tui dynamic )";
}

}  // namespace mixtrace::cmds
