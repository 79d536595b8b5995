#include "compat/write/side_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "symbols/demangle.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"
#include "utils/unique_fd.h"
#include "utils/written_file.h"

namespace mixtrace::compat {
namespace {

std::string symbol_lines(const SymbolSource& file) {
  std::map<std::uint64_t, std::string> lines;
  const auto add = [&](const auto& symbol, char type) {
    if (symbol.name.empty() || symbol.size == 0) return;
    lines[symbol.address] = fmt::format("{:016x} {:08x} {} {}\n", symbol.address - file.begin,
                                        symbol.size, type, printable(symbol.name));
  };
  for (const symbols::VariableSymbol& variable : file.table.variables()) add(variable, 'D');
  for (const symbols::FunctionSymbol& function : file.table.functions()) add(function, 'T');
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

std::string debug_lines(const SymbolSource& file, symbols::SourceLines& lines,
                        const SignatureFinder& signature_at) {
  std::set<std::string> enums;
  std::string text;
  for (const symbols::FunctionSymbol& function : file.table.functions()) {
    const std::optional<symbols::SourceLine> source = lines.of_function(function.address);
    if (!source) continue;
    text +=
        fmt::format("F: {:x} {}\nL: {} {}\n", function.address - file.begin,
                    printable(symbols::demangle(function.name, symbols::DemangleStyle::kSimple)),
                    source->line, printable(source->file));
    if (const auto specs = signature_at(function.address)) {
      text += spec_line('A', specs->first, enums);
      text += spec_line('R', specs->second, enums);
    }
  }
  for (auto line = enums.rbegin(); line != enums.rend(); ++line) text.insert(0, *line);
  return text;
}

void save_lines(const std::string& directory, const symbols::ElfFile& elf, const char* suffix,
                const std::string& lines) {
  if (lines.empty()) return;
  const std::string path = fmt::format("{}/{}{}", directory, file_name(elf.path()), suffix);
  const UniqueFd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  std::string header = "# path name: " + printable(elf.path()) + '\n';
  if (!elf.build_id().empty()) header += "# build-id: " + elf.build_id() + '\n';
  if (fd && !(write_all(fd.get(), header + lines) && is_fully_written(fd.get()))) {
    log::warn(
        fmt::format("cannot write {}: {}; only --with-syms needs it", path, errno_text(errno)));
    ::unlink(path.c_str());
  }
}

}  // namespace

void save_time_filter(const std::string& directory, std::uint64_t min_duration_ns) {
  if (min_duration_ns == 0) return;
  // uftrace takes at most three digits before the point.
  constexpr const char* kUnits[] = {"ns", "us", "ms", "s"};
  std::size_t unit = 0;
  std::uint64_t factor = 1;
  for (; unit + 1 < std::size(kUnits) && min_duration_ns / factor >= 1000; unit++) factor *= 1000;
  std::string number = fmt::format("{}.{:0{}}", min_duration_ns / factor, min_duration_ns % factor,
                                   std::max<std::size_t>(3 * unit, 1));
  number.erase(number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.pop_back();
  // The trace itself has the value too, so a failure loses nothing.
  const UniqueFd fd(
      ::open((directory + "/default.opts").c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (fd) write_all(fd.get(), fmt::format("-t {}{}\n", number, kUnits[unit]));
}

void save_symbols(const std::string& directory, const SymbolSource& file) {
  save_lines(directory, file.elf, ".sym", symbol_lines(file));
}

void save_debug_information(const std::string& directory, const SymbolSource& file,
                            symbols::SourceLines& lines, const SignatureFinder& signature_at) {
  save_lines(directory, file.elf, ".dbg", debug_lines(file, lines, signature_at));
}

}  // namespace mixtrace::compat
