#include "planner/python_interpreter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "filter/item.h"
#include "planner/intercepts.h"
#include "protocol/python.h"
#include "utils/files.h"

namespace mixtrace::planner {
namespace {

using namespace protocol::python;

struct Needed {
  std::string_view name;
  Api function;
  int use;
};

constexpr Needed kNeeded[] = {
#define MIXTRACE_PYTHON_NEEDED(name, use, signature) {#name, Api::name, use},
    MIXTRACE_PYTHON_API(MIXTRACE_PYTHON_NEEDED)
#undef MIXTRACE_PYTHON_NEEDED
};

constexpr std::string_view kAuditFunction = "PySys_AddAuditHook";  // New in 3.8.
constexpr std::size_t kLongestFirstLine = 256;                     // As the kernel has it.

constexpr bool kInSymtabToo = true;  // A program need not export an interpreter that it holds.

// Before 3.12, PyUnstable_Code_GetExtra was _PyCode_GetExtra.
std::string old_name(std::string_view name) {
  constexpr std::string_view kPrefix = "PyUnstable_";
  if (!name.starts_with(kPrefix)) return {};
  return "_Py" + std::string(name.substr(kPrefix.size()));
}

bool exports_interpreter(const symbols::ElfFile& file) {
  return !file.find_exports("Py_GetVersion").empty();
}

// Few programs but CPython need both of these functions, so few are searched.
bool hides_interpreter(const symbols::ElfFile& file) {
  constexpr std::string_view kTelltale = "PYTHONHASHSEED must be";
  return file.imports("wcstok") && file.imports("nl_langinfo") &&
         ::memmem(file.content().data(), file.content().size(), kTelltale.data(),
                  kTelltale.size()) != nullptr;
}

bool bind_one(LoadedModule& module, std::string_view name, const Needed& needed) {
  // A stand-in that the runtime does not have is the function itself, without its hook.
  const bool may_be_hooked = (needed.use & kHot) != 0 && !module.functions.empty();
  return (may_be_hooked && add_stand_in(module, name, binding_of(needed.function), kInSymtabToo)) ||
         bind_function(module, name, binding_of(needed.function), kInSymtabToo);
}

// Returns the name of one that is missing, or nothing.
std::string_view bind_all(LoadedModule& module) {
  for (const Needed& needed : kNeeded) {
    if (needed.use == kStandIn311 || needed.use == kStandIn) continue;
    const std::string former = old_name(needed.name);
    if (!bind_one(module, needed.name, needed) &&
        (former.empty() || !bind_one(module, former, needed)) && (needed.use & kOptional) == 0) {
      return needed.name;
    }
  }
  bind_function(module, kAuditFunction, binding_of(Api::kUnseen), kInSymtabToo);
  return {};
}

void add_stand_ins(LoadedModule& module) {
  // The first of these two functions came with 3.11, and the second with 3.12.
  const bool is_3_11 = defines_function(module, "PyCode_GetCode", kInSymtabToo) &&
                       !defines_function(module, "PyUnstable_Code_GetExtra", kInSymtabToo);
  for (const Needed& needed : kNeeded) {
    if (needed.use == kStandIn || (needed.use == kStandIn311 && is_3_11))
      add_stand_in(module, needed.name, binding_of(needed.function), kInSymtabToo);
  }
}

void give_up(LoadedModule& module, std::string_view why) {
  add_probe_problem(module,
                    fmt::format("Python in {} is not traced: {}", module.ref.names[0], why));
}

}  // namespace

void bind_python(LoadedModule& module, const ModuleList& all) {
  const symbols::ElfFile& elf = module.file->elf();
  const bool is_exported = exports_interpreter(elf);
  if (!is_exported && !hides_interpreter(elf)) return;
  const auto first =
      std::find_if(all.begin(), all.end(), [](const auto& other) { return other->is_python; });
  if (first != all.end()) {
    // An extension may bring libpython along, though the executable's symbols take its place.
    if (is_exported && (*first)->ref.is_executable && exports_interpreter((*first)->file->elf()))
      return;
    return give_up(module, fmt::format("the process already has the interpreter in {}; run each "
                                       "in a process of its own",
                                       (*first)->ref.names[0]));
  }
  const std::size_t other_bindings = module.bindings.size();
  const std::string_view missing = bind_all(module);
  module.is_python = missing.empty();
  if (module.is_python) return add_stand_ins(module);
  module.bindings.resize(other_bindings);
  if (is_exported && missing == kAuditFunction)
    return give_up(module, "it is older than 3.8; use a version from 3.8 to 3.14");
  give_up(module, fmt::format("it has no symbol {}; use a version from 3.8 to 3.14, and link a "
                              "static one with -rdynamic",
                              missing));
}

bool is_python_command(const symbols::ElfFile& executable) {
  return file_name(executable.path()).starts_with("python") && uses_python(executable);
}

bool is_traceable_python_command(const symbols::ElfFile& executable) {
  // A command that has its interpreter in libpython calls this function, which is new in 3.8 too.
  return is_python_command(executable) &&
         (executable.imports("Py_BytesMain") || !executable.find_exports(kAuditFunction).empty());
}

filter::Config filters_for_interpreter(const filter::Config& filters) {
  filter::Config result = filters;
  result.patches.clear();
  for (const filter::PatchOption& option : filters.patches) {
    for (const filter::Item& item : filter::parse_items("-P", option.value)) {
      const bool is_plain = item.modules.empty() &&
                            (item.pattern == "." || item.pattern == ".*" || item.pattern == "*");
      if (!is_plain || option.kind != filter::PatchOption::kPatch)
        result.patches.push_back({option.kind, item.text});
    }
  }
  return result;
}

bool uses_python(const symbols::ElfFile& file) {
  const auto is_libpython = [](std::string_view name) { return name.starts_with("libpython"); };
  return std::any_of(file.needed().begin(), file.needed().end(), is_libpython) ||
         exports_interpreter(file) || hides_interpreter(file);
}

bool leads_to_python(const std::string& path) {
  std::string start(kLongestFirstLine, '\0');
  std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
  if (!start.starts_with("#!")) return false;
  // For a long path, pip writes "#!/bin/sh" and then an exec of the interpreter.
  const bool is_pip_launcher = start.starts_with("#!/bin/sh\n'''exec'");
  return is_pip_launcher || file_name(path).starts_with("python") ||
         start.substr(0, start.find('\n')).find("python") != std::string::npos;
}

}  // namespace mixtrace::planner
