// Tells the Python code of the program from that of its libraries, and names functions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "recorder/services/installed_code.h"

namespace mixtrace::recorder {

// Where a code object comes from. Paths are absolute; code that has no file has a
// name in angle brackets.
struct CodeOrigin {
  std::string file;
  std::string module;       // __name__ in its globals.
  std::string module_file;  // __file__ there, for code without a file.
};

// The program is all code that is not installed, and the installed script or package that is run.
struct ProgramCode {
  std::string standard_library;
  std::string script_directory;  // `python DIRECTORY/SCRIPT`
  std::string package;           // `python -m PACKAGE.MODULE`
  bool is_embedded = false;

  bool contains(const CodeOrigin& code, InstalledCode& installed) const;
  friend bool operator==(const ProgramCode&, const ProgramCode&) = default;
};

// "HookCounts.add" in the script, "posixpath.basename" elsewhere.
std::string python_function_name(std::string_view module, std::string_view qualified_name);

// Whether a function of this name imports a module on behalf of its caller.
bool is_importer(std::string_view name);

// Whether a built-in, such as "math.sin", takes well under a microsecond whatever it is given,
// leaving aside Python code that it calls.
bool is_bounded_builtin(std::string_view name);
inline constexpr std::uint64_t kLongestBoundedBuiltin = 10'000;  // In ns, with a wide margin.

}  // namespace mixtrace::recorder
