#include "recorder/python/program_code.h"

#include <algorithm>
#include <filesystem>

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

bool is_below(std::string_view path, std::string_view directory) {
  if (directory == "/") return path.starts_with('/');
  return !directory.empty() && path.starts_with(directory) &&
         path.substr(directory.size()).starts_with('/');
}

bool is_installed(std::string_view path, std::string_view standard_library) {
  return is_below(path, standard_library) || path.find("/site-packages/") != std::string::npos ||
         path.find("/dist-packages/") != std::string::npos;
}

}  // namespace

bool ProgramCode::contains(const CodeOrigin& code) const {
  if (is_main(code.module)) return true;
  if (!package.empty() && code.module.substr(0, code.module.find('.')) == package) return true;
  if (code.file.starts_with("<frozen ")) return false;
  // Code that was compiled from text belongs to the module in whose globals it runs.
  const std::string& path = code.file.starts_with('<') ? code.module_file : code.file;
  if (path.empty()) return !code.module.starts_with("namedtuple_");
  if (script_directory.empty()) return !is_installed(path, standard_library);
  // A virtual environment is often below the script, and a script may itself be installed.
  return is_below(without_links(path), script_directory) &&
         (!is_installed(path, standard_library) ||
          is_installed(script_directory + '/', standard_library));
}

std::string without_links(const std::string& path) {
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

std::string python_function_name(std::string_view module, std::string_view qualified_name) {
  if (is_main(module)) module = qualified_name == "<module>" ? "__main__" : "";
  return std::string(module) + (module.empty() ? "" : ".") + std::string(qualified_name);
}

bool is_bounded_builtin(std::string_view name) {
  return std::count(std::begin(kBoundedBuiltins), std::end(kBoundedBuiltins), name) != 0;
}

}  // namespace mixtrace::recorder
