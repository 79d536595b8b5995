#include "recorder/services/program_code.h"

#include <algorithm>

namespace mixtrace::recorder {
namespace {

constexpr std::string_view kBoundedBuiltins[] = {
    "builtins.callable", "builtins.chr", "builtins.isinstance", "builtins.len",  "builtins.ord",
    "math.acos",         "math.asin",    "math.atan",           "math.atan2",    "math.ceil",
    "math.copysign",     "math.cos",     "math.cosh",           "math.degrees",  "math.erf",
    "math.exp",          "math.fabs",    "math.floor",          "math.isfinite", "math.isinf",
    "math.isnan",        "math.log",     "math.log10",          "math.log2",     "math.pow",
    "math.radians",      "math.sin",     "math.sinh",           "math.sqrt",     "math.tan",
    "math.tanh",         "math.trunc"};

// The second is the main module in a process that multiprocessing has spawned.
bool is_main(std::string_view module) { return module == "__main__" || module == "__mp_main__"; }

}  // namespace

bool ProgramCode::contains(const CodeOrigin& code, InstalledCode& installed) const {
  if (is_main(code.module)) return true;
  if (!package.empty() && code.module.substr(0, code.module.find('.')) == package) return true;
  if (code.file.starts_with("<frozen ")) return false;
  // Code that was compiled from text belongs to the module in whose globals it runs.
  const std::string& path = code.file.starts_with('<') ? code.module_file : code.file;
  if (path.empty()) return !code.module.starts_with("namedtuple_");
  if (!installed.contains(path, standard_library)) return true;
  // A script that is itself installed has its helpers beside it.
  return is_below(without_links(path), script_directory) &&
         installed.contains(script_directory + '/', standard_library);
}

std::string python_function_name(std::string_view module, std::string_view qualified_name) {
  if (is_main(module)) module = qualified_name == "<module>" ? "__main__" : "";
  // These two get their public names only when the program imports importlib.
  if (module == "_frozen_importlib") module = "importlib._bootstrap";
  if (module == "_frozen_importlib_external") module = "importlib._bootstrap_external";
  return std::string(module) + (module.empty() ? "" : ".") + std::string(qualified_name);
}

bool is_importer(std::string_view name) {
  return name == "builtins.__import__" ||
         (name.starts_with("importlib.") && !name.ends_with("<module>"));
}

bool is_bounded_builtin(std::string_view name) {
  return std::count(std::begin(kBoundedBuiltins), std::end(kBoundedBuiltins), name) != 0;
}

}  // namespace mixtrace::recorder
