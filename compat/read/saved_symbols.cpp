#include "compat/read/saved_symbols.h"

#include <algorithm>
#include <cerrno>
#include <map>
#include <vector>

#include "trace/input_file.h"
#include "trace/job/directory.h"
#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::trace {
namespace {

// As in "<FILE+0xADDRESS>".
bool is_made_up(std::string_view name) {
  return name.starts_with('<') && name.ends_with('>') && name.find("+0x") != name.npos;
}

// Saved addresses count from the start of their module, which a trace does not have. It is the one
// of those that linkers use at which most functions line up.
std::uint64_t find_base(const uftrace::SymbolFiles& saved,
                        const std::vector<Function*>& functions) {
  const auto hits = [&](std::uint64_t base) {
    return std::count_if(functions.begin(), functions.end(), [&](const Function* function) {
      const uftrace::Symbol* symbol = saved.find(function->address - base);
      return symbol != nullptr && symbol->function.address == function->address - base;
    });
  };
  return std::max<std::uint64_t>(
      {0, 0x200000, 0x400000}, [&](std::uint64_t a, std::uint64_t b) { return hits(a) < hits(b); });
}

bool is_same_build(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() || a == b;
}

}  // namespace

SavedSymbols::SavedSymbols(std::string directory) : directory_(std::move(directory)) {
  if (!list_directory(directory_)) {
    throw Error("cannot use --with-syms " + directory_, errno_text(errno),
                "name an earlier trace, or a directory with .sym files");
  }
  if (format_of(directory_) == Format::kNative) trace_ = open_trace(directory_)->take_metadata();
}

uftrace::SymbolFiles SavedSymbols::of(const Module& module, std::uint64_t base) const {
  uftrace::SymbolFiles files = uftrace::read_symbols(directory_, module);
  if (!files.symbols.empty() && is_same_build(files.build_id, module.build_id)) return files;
  return trace_ ? from_trace(module, base) : uftrace::SymbolFiles();
}

uftrace::SymbolFiles SavedSymbols::from_trace(const Module& module, std::uint64_t base) const {
  std::vector<bool> is_wanted;
  for (const Module& saved : trace_->modules) {
    is_wanted.push_back(saved.build_id.empty() || module.build_id.empty()
                            ? file_name(saved.path) == file_name(module.path)
                            : saved.build_id == module.build_id);
  }
  uftrace::SymbolFiles files;
  for (const Function& function : trace_->functions) {
    if (!is_wanted[index_of(function.module)] || function.size == 0 ||
        is_made_up(function.symbol)) {
      continue;
    }
    files.symbols.push_back({function});
    if (function.address >= base) files.symbols.back().function.address -= base;
  }
  std::sort(files.symbols.begin(), files.symbols.end(),
            [](const auto& a, const auto& b) { return a.function.address < b.function.address; });
  return files;
}

void SavedSymbols::apply_to(Metadata& metadata) const {
  std::map<ModuleId, std::vector<Function*>> by_module;
  for (Function& function : metadata.functions) {
    if (function.kind != FunctionKind::kNative || function.size == 0) continue;
    by_module[function.module].push_back(&function);
  }
  for (const auto& [module, functions] : by_module) {
    const uftrace::SymbolFiles saved = of(metadata.modules[index_of(module)], 0);
    const std::uint64_t base = find_base(saved, functions);
    for (Function* function : functions) {
      const uftrace::Symbol* symbol = saved.find(function->address - base);
      if (symbol == nullptr || !symbol->is_code) continue;
      if (is_made_up(function->symbol)) function->symbol = symbol->function.symbol;
      if (function->file.empty() && function->symbol == symbol->function.symbol) {
        function->file = symbol->function.file;
        function->line = symbol->function.line;
      }
    }
  }
}

}  // namespace mixtrace::trace
