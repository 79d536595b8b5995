#include "compat/write/uftrace_modules.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "compat/write/uftrace_encoding.h"
#include "symbols/stored_symbol.h"
#include "trace/events.h"
#include "trace/text_fields.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::compat {
namespace {

using trace::FunctionId;
using trace::FunctionKind;
using trace::index_of;

constexpr std::uint64_t kPageSize = 4096;
// Linux maps nothing here by itself: it is above a position-independent program's heap, and far
// below its libraries.
constexpr std::uint64_t kSpareStart = 0x6f00'0000'0000;
constexpr std::uint64_t kSpareSlot = 16;
constexpr const char* kSparePath = "/unmapped-functions";

std::string map_line(std::uint64_t start, std::uint64_t end, std::string_view path) {
  return fmt::format("{:x}-{:x} r-xp 00000000 00:00 0                          {}\n", start, end,
                     path);
}

std::string file_header(const trace::Module& module) {
  return fmt::format("# path name: {}\n", usable_path(module.path));
}

}  // namespace

UftraceModules::UftraceModules(const trace::Metadata& metadata)
    : metadata_(metadata),
      addresses_(metadata),
      spare_{.module = {kSparePath}},
      is_spare_(metadata.functions.size()) {
  std::vector<std::optional<std::uint64_t>> biases(metadata.modules.size());
  for (const trace::Session& session : metadata.sessions) {
    for (const trace::Mapping& mapping : session.mappings) {
      biases[index_of(mapping.module)] = mapping.bias;
    }
  }
  std::vector<std::vector<FunctionId>> by_module(metadata.modules.size());
  for (std::uint32_t index = 0; index < metadata.functions.size(); index++) {
    const trace::Function& candidate = metadata.functions[index];
    const std::uint32_t module = index_of(candidate.module);
    stand_in_.push_back(FunctionId{index});
    const bool is_machine_code =
        candidate.kind == FunctionKind::kNative || candidate.kind == FunctionKind::kLibraryCall;
    if (index > 0 && is_machine_code && candidate.address != 0 && biases[module]) {
      by_module[module].push_back(FunctionId{index});
    } else if (index > 0 && metadata.modules[module].path != trace::kEventModule) {
      place_in_spare(FunctionId{index});
    }
  }
  place_in_spare(FunctionId{0});
  for (std::size_t module = 0; module < by_module.size(); module++) {
    place(layouts_.emplace_back(Layout{metadata.modules[module]}), std::move(by_module[module]),
          biases[module] != 0U);
  }
  std::sort(spare_.symbols.begin(), spare_.symbols.end(),
            [](const Symbol& a, const Symbol& b) { return a.offset < b.offset; });
  spare_.size = spare_.symbols.back().offset + kPageSize;
}

void UftraceModules::place_in_spare(FunctionId id) {
  is_spare_[index_of(id)] = true;
  spare_.symbols.push_back({(index_of(id) + 1) * kSpareSlot, id});
}

void UftraceModules::place(Layout& layout, std::vector<FunctionId> functions, bool is_relocated) {
  std::stable_sort(functions.begin(), functions.end(), [&](FunctionId a, FunctionId b) {
    return function(a).address < function(b).address;
  });
  // A mapping cannot start at 0, where a program that is not position-independent counts from.
  if (!is_relocated && !functions.empty()) {
    layout.origin = (function(functions.front()).address - 1) / kPageSize * kPageSize;
  }
  for (const FunctionId id : functions) {
    const std::uint64_t offset = function(id).address - layout.origin;
    if (layout.symbols.empty() || layout.symbols.back().offset != offset) {
      layout.symbols.push_back({offset, id});
      layout.size = offset + std::max<std::uint64_t>(function(id).size, 1);
    } else if (function(layout.symbols.back().function).symbol == function(id).symbol) {
      stand_in_[index_of(id)] = layout.symbols.back().function;
    } else {
      place_in_spare(id);
    }
  }
  layout.size = (layout.size / kPageSize + 1) * kPageSize;
}

std::uint64_t UftraceModules::address_of(FunctionId id, trace::SessionId session,
                                         trace::Nanos time) {
  if (is_spare_[index_of(id)]) return kSpareStart + (index_of(id) + 1) * kSpareSlot;
  return addresses_.of(id, session, time);
}

bool UftraceModules::agree_on_specs(FunctionId id, bool is_result, const std::string& specs) {
  Specs& both = specs_[stand_in_[index_of(id)]];
  std::string& agreed = is_result ? both.result : both.arguments;
  if (agreed.empty()) agreed = specs;
  return agreed == specs;
}

void UftraceModules::name_address(trace::SessionId session, std::uint64_t address,
                                  std::string_view symbol) {
  Layout* layout = nullptr;
  std::uint64_t offset = UINT32_MAX;
  for (const trace::Mapping& mapping : metadata_.sessions[index_of(session)].mappings) {
    Layout& candidate = layouts_[index_of(mapping.module)];
    const std::uint64_t distance = address - mapping.bias - candidate.origin;
    if (distance >= offset) continue;
    offset = distance;
    layout = &candidate;
  }
  if (layout == nullptr || layout->pointees.contains(offset)) return;
  const auto next = std::partition_point(layout->symbols.begin(), layout->symbols.end(),
                                         [&](const Symbol& each) { return each.offset <= offset; });
  // In a trace of uftrace a function's address lies a little after its start.
  if (next != layout->symbols.end() && function(next->function).symbol == symbol &&
      (next == layout->symbols.begin() || next[-1].offset < offset)) {
    next->offset = offset;
  } else if (next == layout->symbols.begin() ||
             offset - next[-1].offset >= std::max(function(next[-1].function).size, 1U)) {
    layout->pointees[offset] = symbol;
    layout->size = std::max(layout->size, (offset / kPageSize + 1) * kPageSize);
  }
}

std::string UftraceModules::map_text(const trace::Session& session) const {
  std::string program;
  std::string libraries;
  for (const trace::Mapping& mapping : session.mappings) {
    const Layout& layout = layouts_[index_of(mapping.module)];
    const bool is_program = layout.module.path == session.executable;
    if (mapping.loaded_late || (layout.is_empty() && !is_program)) continue;
    const std::uint64_t start = std::max(mapping.bias + layout.origin, kPageSize);
    (is_program ? program : libraries) +=
        map_line(start, start + layout.size, usable_path(layout.module.path));
  }
  // uftrace tells the kernel's addresses by where the stack is.
  return program + map_line(kSpareStart, kSpareStart + spare_.size, kSparePath) + libraries +
         map_line(0x7fff'fffd'e000, 0x7fff'ffff'f000, "[stack]");
}

std::string UftraceModules::late_libraries(const trace::Session& session, std::int32_t pid) const {
  std::string lines;
  for (const trace::Mapping& mapping : session.mappings) {
    const Layout& layout = layouts_[index_of(mapping.module)];
    if (!mapping.loaded_late || layout.is_empty()) continue;
    lines +=
        fmt::format("DLOP timestamp={} tid={} sid={} base={:x} libname=\"{}\"\n",
                    trace::seconds_text(std::max(mapping.since, session.start)), pid, session.name,
                    mapping.bias + layout.origin, usable_path(layout.module.path));
  }
  return lines;
}

// In the older form, without sizes, which is the one that all versions read.
std::string UftraceModules::symbol_text(const Layout& layout) const {
  struct Line {
    char type;
    std::string_view name;
    std::uint64_t size;
  };
  std::map<std::uint64_t, Line> lines;
  for (const Symbol& symbol : layout.symbols) {
    const trace::Function& named = function(symbol.function);
    const bool is_library_call =
        named.kind == FunctionKind::kLibraryCall || named.kind == FunctionKind::kPythonLibrary;
    lines[symbol.offset] = {is_library_call ? 'P' : 'T', symbols::linker_symbol(named.symbol),
                            &layout == &spare_ ? kSpareSlot : std::max(named.size, 1U)};
  }
  for (const auto& [offset, name] : layout.pointees) lines.insert({offset, {'d', name, 1}});

  std::string text = file_header(layout.module);
  for (auto line = lines.begin(); line != lines.end();) {
    const auto& [offset, symbol] = *line++;
    text += fmt::format("{:016x} {} {}\n", offset, symbol.type, printable(symbol.name));
    if (line == lines.end() || offset + symbol.size < line->first) {
      text += fmt::format("{:016x} ? __sym_end\n", offset + symbol.size);
    }
  }
  return text;
}

// Empty if there is nothing to say.
std::string UftraceModules::debug_text(const Layout& layout) const {
  std::string text;
  bool has_enums = false;
  for (const Symbol& symbol : layout.symbols) {
    const trace::Function& named = function(symbol.function);
    const auto specs = specs_.find(symbol.function);
    if (named.file.empty() && specs == specs_.end()) continue;
    text +=
        fmt::format("F: {:x} {}\n", symbol.offset,
                    printable(symbols::demangle(named.symbol, symbols::DemangleStyle::kSimple)));
    if (!named.file.empty()) text += fmt::format("L: {} {}\n", named.line, printable(named.file));
    if (specs == specs_.end()) continue;
    const auto& [arguments, result] = specs->second;
    if (!arguments.empty()) text += "A: @" + arguments + '\n';
    if (!result.empty()) text += "R: @" + result + '\n';
    has_enums |= (arguments + result).find("/e:") != std::string::npos;
  }
  if (text.empty()) return text;
  std::string head = file_header(layout.module);
  for (const std::string& definition : metadata_.enum_definitions) {
    if (has_enums) head += "E: " + printable(definition) + '\n';
  }
  return head + text;
}

void UftraceModules::write_files(const AddFile& add_file) const {
  for (const trace::Session& session : metadata_.sessions) {
    add_file("sid-" + session.name + ".map", map_text(session));
  }
  std::set<std::string> stems;
  const auto write = [&](const Layout& layout) {
    if (layout.is_empty()) return;
    const std::string path = usable_path(layout.module.path);
    std::string stem(file_name(path));
    if (!stems.insert(stem).second) {
      std::uint16_t sum = 0;
      for (const char letter : path) sum += letter;
      stem += fmt::format("-{:04x}", sum);
    }
    add_file(stem + ".sym", symbol_text(layout));
    if (const std::string text = debug_text(layout); !text.empty()) add_file(stem + ".dbg", text);
  };
  for (const Layout& layout : layouts_) write(layout);
  write(spare_);
}

}  // namespace mixtrace::compat
