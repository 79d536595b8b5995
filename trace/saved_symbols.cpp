#include "trace/saved_symbols.h"

#include <algorithm>
#include <cerrno>
#include <map>

#include "trace/directory.h"
#include "trace/input_file.h"
#include "trace/text_fields.h"
#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::trace {
namespace {

// The OFFSET of "<FILE+0xOFFSET>".
std::optional<std::uint64_t> offset_in_name(std::string_view name) {
  const std::size_t plus = name.rfind("+0x");
  if (!name.starts_with('<') || !name.ends_with('>') || plus == std::string_view::npos) return {};
  return parse_number<std::uint64_t>(name.substr(plus + 3, name.size() - plus - 4), 16);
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
        offset_in_name(function.symbol)) {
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
  std::map<ModuleId, std::uint64_t> bases;
  for (const Function& function : metadata.functions) {
    if (const auto offset = offset_in_name(function.symbol)) {
      bases.emplace(function.module, function.address - *offset);
    }
  }
  std::map<ModuleId, uftrace::SymbolFiles> saved;
  for (Function& function : metadata.functions) {
    if (function.kind != FunctionKind::kNative || function.size == 0) continue;
    const std::uint64_t base = bases[function.module];
    const auto [files, is_new] = saved.try_emplace(function.module);
    if (is_new) files->second = of(metadata.modules[index_of(function.module)], base);
    const uftrace::Symbol* symbol = files->second.find(function.address - base);
    if (symbol == nullptr || !symbol->is_code) continue;
    if (offset_in_name(function.symbol)) function.symbol = symbol->function.symbol;
    if (function.file.empty() && function.symbol == symbol->function.symbol) {
      function.file = symbol->function.file;
      function.line = symbol->function.line;
    }
  }
}

}  // namespace mixtrace::trace
