#include "recorder/session/symbol_export.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <set>

#include "planner/values/known_signature.h"
#include "symbols/demangle.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"
#include "utils/unique_fd.h"
#include "utils/written_file.h"

namespace mixtrace::recorder {
namespace {

constexpr std::size_t kMostFunctions = 1000;

std::string symbol_lines(planner::ModuleFile& file) {
  std::map<std::uint64_t, std::string> lines;
  const auto add = [&](const auto& symbol, char type) {
    if (symbol.name.empty() || symbol.size == 0) return;
    lines[symbol.address] = fmt::format("{:016x} {:08x} {} {}\n", symbol.address - file.begin(),
                                        symbol.size, type, printable(symbol.name));
  };
  for (const symbols::VariableSymbol& variable : file.table().variables()) add(variable, 'D');
  for (const symbols::FunctionSymbol& function : file.functions()) add(function, 'T');
  std::string text;
  for (const auto& [address, line] : lines) text += line;
  return text;
}

std::string spec_line(char letter, trace::SpecList specs, std::set<std::string>& enums) {
  std::string list;
  for (trace::ValueSpec& spec : specs) {
    // No spec can say that a value is not passed.
    if (spec.fixed_bytes && spec.format != trace::ValueFormat::kStruct) continue;
    if (spec.role == trace::ValueSpec::Role::kResult) spec.registers.clear();
    if (spec.enum_type) enums.insert("E: " + printable(spec.enum_type->definition()) + '\n');
    list += (list.empty() ? "" : ",") + trace::spec_text(spec);
  }
  return list.empty() ? list : fmt::format("{}: @{}\n", letter, printable(list));
}

std::string debug_lines(planner::ModuleFile& file) {
  std::set<std::string> enums;
  std::string text;
  for (const symbols::FunctionSymbol& function : file.functions()) {
    const std::optional<symbols::SourceLine> source = file.lines().of_function(function.address);
    if (!source) continue;
    text +=
        fmt::format("F: {:x} {}\nL: {} {}\n", function.address - file.begin(),
                    printable(symbols::demangle(function.name, symbols::DemangleStyle::kSimple)),
                    source->line, printable(source->file));
    if (const std::optional<planner::Specs> specs =
            planner::described_signature(file, function.address)) {
      text += spec_line('A', specs->arguments, enums);
      text += spec_line('R', specs->result, enums);
    }
  }
  for (auto line = enums.rbegin(); line != enums.rend(); ++line) text.insert(0, *line);
  return text;
}

}  // namespace

void export_symbols(const std::string& directory, planner::ModuleFile& file,
                    bool with_debug_information) {
  const symbols::Section* const table = file.elf().find_section(".symtab");
  // The size of the section spares a large program the reading of it.
  if (table == nullptr || table->size > 256 * kMostFunctions ||
      file.functions().size() > kMostFunctions) {
    return;
  }
  const auto write = [&](const char* suffix, const std::string& lines) {
    if (lines.empty()) return;
    const std::string path =
        fmt::format("{}/{}{}", directory, file_name(file.elf().path()), suffix);
    const UniqueFd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    std::string header = "# path name: " + printable(file.elf().path()) + '\n';
    if (!file.elf().build_id().empty()) header += "# build-id: " + file.elf().build_id() + '\n';
    if (fd && !(write_all(fd.get(), header + lines) && is_fully_written(fd.get()))) {
      log::warn(
          fmt::format("cannot write {}: {}; only --with-syms needs it", path, errno_text(errno)));
      ::unlink(path.c_str());
    }
  };
  write(".sym", symbol_lines(file));
  if (with_debug_information) write(".dbg", debug_lines(file));
}

}  // namespace mixtrace::recorder
