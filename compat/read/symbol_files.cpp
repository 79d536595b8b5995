#include "compat/read/symbol_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "compat/read/recording_info.h"
#include "trace/input_file.h"
#include "trace/limits.h"
#include "trace/text_fields.h"
#include "utils/files.h"

namespace mixtrace::trace::uftrace {
namespace {

// A module whose file name another has taken gets a suffix.
std::string file_stem(const std::string& directory, const Module& module) {
  const std::string plain = fmt::format("{}/{}", directory, file_name(module.path));
  std::uint16_t sum = 0;
  for (const char c : module.path) sum += c;
  const std::string suffixed = module.build_id.empty()
                                   ? fmt::format("{}-{:04x}", plain, sum)
                                   : fmt::format("{}-{:.4}", plain, module.build_id);
  return InputFile(suffixed + ".sym") ? suffixed : plain;
}

// "ADDRESS SIZE TYPE NAME", or in the older form "ADDRESS TYPE NAME", which ends at the next line.
std::vector<Symbol> parse_symbols(std::string_view text) {
  std::vector<Symbol> symbols;
  bool last_is_open = false;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    const auto address = parse_number<std::uint64_t>(take_until(line, ' '), 16);
    if (!address) continue;
    if (last_is_open) {
      Function& last = symbols.back().function;
      if (*address == last.address) continue;
      if (*address > last.address) last.size = static_cast<std::uint32_t>(*address - last.address);
    }
    std::string_view type = take_until(line, ' ');
    std::optional<std::uint32_t> size;
    if (type.size() > 1) {
      size = parse_number<std::uint32_t>(type, 16);
      type = take_until(line, ' ');
    }
    const bool is_code = type == "T" || type == "t" || type == "w" || type == "P";
    const bool is_data = type == "D" || type == "d" || type == "v" || type == "u";
    last_is_open = (is_code || is_data) && !size;
    if (!is_code && !is_data) continue;
    symbols.push_back({{.symbol = std::string(line.substr(0, kMaxTextSize)),
                        .kind = type == "P" ? FunctionKind::kLibraryCall : FunctionKind::kNative,
                        .address = *address,
                        .size = size.value_or(0)},
                       {},
                       is_code});
  }
  std::stable_sort(symbols.begin(), symbols.end(), [](const Symbol& a, const Symbol& b) {
    return a.function.address < b.function.address;
  });
  return symbols;
}

void add_debug_info(std::string_view text, SymbolFiles& files) {
  std::vector<Symbol>& symbols = files.symbols;
  Symbol* current = nullptr;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n').substr(0, kMaxTextSize);
    if (take_prefix(line, "E: ")) {
      for (Enum& type : parse_enums(line)) files.enums.push_back(std::move(type));
    } else if (take_prefix(line, "F: ")) {
      const auto address = parse_number<std::uint64_t>(take_until(line, ' '), 16);
      const auto found = std::partition_point(symbols.begin(), symbols.end(), [&](const Symbol& s) {
        return s.function.address < address;
      });
      current = found != symbols.end() && found->function.address == address ? &*found : nullptr;
      if (current != nullptr) current->signature.displayed_name = line;
    } else if (current == nullptr) {
      continue;
    } else if (take_prefix(line, "L: ")) {
      current->function.line = parse_number<std::uint32_t>(take_until(line, ' ')).value_or(0);
      current->function.file = line;
    } else if (take_prefix(line, "A: @")) {
      current->signature.arguments = line;
    } else if (take_prefix(line, "R: @")) {
      current->signature.result = line;
    }
  }
}

std::string_view build_id_in(std::string_view text) {
  while (text.starts_with('#')) {
    std::string_view line = take_until(text, '\n');
    if (take_prefix(line, "# build-id: ")) return line;
  }
  return {};
}

}  // namespace

const Symbol* SymbolFiles::find(std::uint64_t offset) const {
  const auto next = std::partition_point(symbols.begin(), symbols.end(), [&](const Symbol& s) {
    return s.function.address <= offset;
  });
  if (next == symbols.begin()) return nullptr;
  return offset - next[-1].function.address < next[-1].function.size ? &next[-1] : nullptr;
}

SymbolFiles read_symbols(const std::string& directory, const Module& module) {
  const std::string stem = file_stem(directory, module);
  const std::string text = read_prefix(stem + ".sym", kMaxTextFileSize);
  SymbolFiles files{.symbols = parse_symbols(text), .build_id = std::string(build_id_in(text))};
  add_debug_info(read_prefix(stem + ".dbg", kMaxTextFileSize), files);
  return files;
}

}  // namespace mixtrace::trace::uftrace
