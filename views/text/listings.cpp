#include "views/text/listings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "compat/read/symbol_files.h"
#include "symbols/function_table.h"
#include "symbols/stored_symbol.h"
#include "trace/job/directory.h"
#include "utils/error.h"
#include "utils/log.h"
#include "utils/text.h"
#include "views/common/caveats.h"

namespace mixtrace::views {
namespace {

struct Listed {
  std::string name;
  std::uint64_t size = 0;
  bool is_library_call = false;
};

struct SymbolList {
  std::map<std::uint64_t, Listed> by_offset;
  std::optional<std::uint64_t> origin;  // The address in the file that offsets count from.
};

void add_from_program(SymbolList& list, const trace::Module& program) {
  std::shared_ptr<const symbols::ElfFile> file;
  try {
    file = symbols::ElfFile::open(program.path);
  } catch (const Error&) {
    return;
  }
  if (file->build_id() != program.build_id || file->segments().empty()) return;
  const std::uint64_t origin = *(list.origin = file->segments().front().address);
  const bool has_names = !list.by_offset.empty();
  const symbols::FunctionTable table(file);
  const auto add = [&](const auto& symbol) {
    if (symbol.name.empty() || symbol.size == 0) return;
    // The older form of .sym has no sizes, and lets a symbol reach to the next.
    if (const auto known = list.by_offset.find(symbol.address - origin);
        known != list.by_offset.end()) {
      known->second.size = symbol.size;
    } else if (!has_names) {
      list.by_offset[symbol.address - origin] = {std::string(symbol.name), symbol.size};
    }
  };
  for (const symbols::FunctionSymbol& function : table.functions()) add(function);
  for (const symbols::VariableSymbol& variable : table.variables()) add(variable);
}

// Only our own tables know the library calls.
void add_from_trace(SymbolList& list, const trace::Metadata& metadata, const std::string& path) {
  constexpr std::uint64_t kStubSize = 16;
  std::map<std::string_view, std::uint64_t> offsets;
  for (const auto& [offset, symbol] : list.by_offset) offsets[symbol.name] = offset;
  std::vector<const trace::Function*> functions;
  for (const trace::Function& function : metadata.functions) {
    if (function.address == 0 || metadata.modules[trace::index_of(function.module)].path != path)
      continue;
    functions.push_back(&function);
    if (const auto known = offsets.find(symbols::linker_symbol(function.symbol));
        known != offsets.end() && !list.origin) {
      list.origin = function.address - known->second;
    }
  }
  for (const trace::Function* function : functions) {
    const bool is_call = function->kind == trace::FunctionKind::kLibraryCall;
    list.by_offset.insert({function->address - list.origin.value_or(0),
                           {function->symbol, is_call ? kStubSize : function->size, is_call}});
  }
}

}  // namespace

void list_symbols(const trace::Reader& reader, const std::string& directory,
                  symbols::DemangleStyle style, Output& out) {
  const trace::Metadata& metadata = reader.metadata();
  const trace::Module program{metadata.start.executable, metadata.start.build_id};
  SymbolList list;
  for (const trace::uftrace::Symbol& symbol :
       trace::uftrace::read_symbols(directory, program).symbols) {
    const trace::Function& named = symbol.function;
    list.by_offset[named.address] = {named.symbol, named.size,
                                     named.kind == trace::FunctionKind::kLibraryCall};
  }
  add_from_program(list, program);
  const bool is_whole = !list.by_offset.empty();
  if (trace::format_of(directory) != trace::Format::kUftrace)
    add_from_trace(list, metadata, program.path);

  for (const bool library_calls : {false, true}) {
    out.write(library_calls ? "\n\nDynamic symbols\n===============\n"
                            : "Normal symbols\n==============\n");
    std::size_t index = 0;
    for (const auto& [offset, symbol] : list.by_offset) {
      if (symbol.is_library_call == library_calls) {
        out.write(fmt::format("[{:2}] {:#x}: {} (size: {})\n", index,
                              offset + list.origin.value_or(0),
                              printable(symbols::demangle(symbol.name, style)), symbol.size));
      }
      index++;
    }
  }
  finish_view(reader, out);
  if (!is_whole)
    log::warn(program.path + " is missing or has changed, so only what was traced is listed");
}

void describe_system(const trace::SystemInfo& system, Output& out) {
  const auto line = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) out.write(fmt::format("{:<20}: {}\n", label, printable(value)));
  };
  line("cpu info", system.cpu);
  line("number of cpus", system.cpu_count);
  line("memory info", system.memory);
  line("kernel version", system.kernel);
  line("hostname", system.hostname);
  line("distro", system.distro);
  line("perf_event_paranoid", system.perf_event_paranoid);
  line("kptr_restrict", system.kptr_restrict);
}

}  // namespace mixtrace::views
