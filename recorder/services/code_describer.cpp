#include "recorder/services/code_describer.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "planner/files/known_functions.h"
#include "planner/files/plumbing.h"
#include "planner/python_interpreter.h"

namespace mixtrace::recorder {
namespace {

using protocol::CodeInfo;

const planner::Choice* choice_at(const planner::LoadedModule& module, std::uint64_t address) {
  const std::optional<std::size_t> index =
      module.functions.empty() ? std::nullopt : module.file->function_at(address);
  return index ? &module.functions[*index] : nullptr;
}

bool has_stand_in(const planner::LoadedModule& module, std::uint64_t address) {
  const planner::Choice* const choice = choice_at(module, address);
  return (choice != nullptr && choice->stand_in) ||
         std::ranges::any_of(module.intercepts, [&](const planner::InterceptSite& site) {
           return site.address == address && site.stand_in;
         });
}

bool is_interpreter(const planner::LoadedModule& module, std::string_view symbol) {
  return module.is_python &&
         (!module.ref.is_executable || planner::is_interpreter_function(symbol) ||
          planner::is_python_command(module.file->elf()));
}

// To trace a package's functions is to ask for them.
bool is_all_plumbing(const planner::LoadedModule& module) {
  const symbols::ElfFile& elf = module.file->elf();
  return planner::is_plumbing_library(elf.soname()) ||
         (module.functions.empty() && !module.ref.is_executable &&
          planner::is_python_package(elf.path()));
}

bool is_runtime(const planner::ModuleFile& file) {
  return planner::is_runtime_library(file.elf().soname(), file.elf().path());
}

std::uint16_t flags_of(const planner::LoadedModule& module, std::uint64_t address,
                       std::string_view symbol) {
  const std::string_view soname = module.file->elf().soname();
  std::uint16_t flags = has_stand_in(module, address) ? CodeInfo::kHasStandIn : 0;
  if (planner::is_allocator_library(soname)) flags |= CodeInfo::kAllocator;
  if (is_all_plumbing(module) || planner::is_language_wrapper(module.file->elf().path()))
    flags |= CodeInfo::kPlumbing;
  if (is_interpreter(module, symbol)) flags |= CodeInfo::kInterpreter | CodeInfo::kPlumbing;
  return flags;
}

}  // namespace

void CodeDescriber::describe_name(std::string_view symbol, CodeInfo& info) const {
  info.name_hash = std::hash<std::string>()(symbols::demangle(symbol, style_));
  if (planner::is_plumbing_function(symbols::demangle(symbol, symbols::DemangleStyle::kSimple)))
    info.flags |= CodeInfo::kPlumbing;
}

CodeDescription CodeDescriber::describe_function(const planner::ModuleList& all,
                                                 std::uint32_t function) {
  if (function >= catalog_.count()) return {};
  CodeInfo info{.name_hash = function,
                .function = function,
                .merged_callee = catalog_.merged_callee(function)};
  const Catalog::Place place = catalog_.place_of(function);
  if (place.file == nullptr) return {info};
  std::string symbol;
  if (!place.is_library_call) {
    const symbols::FunctionSymbol* const known = place.file->table().containing(place.address);
    symbol =
        known != nullptr ? place.file->name_of(*known) : place.file->name_of_address(place.address);
  } else if (const std::optional<std::size_t> slot = place.file->slot_at(place.address)) {
    symbol = place.file->slots()[*slot].name;
    info.flags = CodeInfo::kLibraryCall;
  }
  describe_name(symbol, info);
  for (const std::shared_ptr<planner::LoadedModule>& module : all) {
    if (module->file == nullptr) continue;
    if (place.is_library_call) {
      const auto exports = module->file->elf().find_exports(symbol);
      if (exports.empty()) continue;
      info.flags |= flags_of(*module, exports[0].address, symbol);
      break;
    }
    if (module->file == place.file) info.flags |= flags_of(*module, place.address, symbol);
  }
  if (info.merged_callee == 0 || is_runtime(*place.file)) return {info};
  return {info, place.file, place.address, catalog_.merged_call_address(function)};
}

CodeDescription CodeDescriber::describe_return(const planner::LoadedModule& module,
                                               std::uint64_t address) {
  planner::ModuleFile& file = *module.file;
  const std::uint64_t place = address - 1 - module.bias;
  CodeInfo info{.module = module.dynamic_address};
  // Reading the symbols of such a library would be time wasted.
  const bool needs_name = !module.functions.empty() || !is_all_plumbing(module);
  const symbols::FunctionSymbol* const function =
      needs_name ? file.table().containing(place) : nullptr;
  const std::string_view symbol = function != nullptr ? function->name : std::string_view();
  info.flags |= flags_of(module, function != nullptr ? function->address : place, symbol);

  const planner::Choice* const choice =
      function != nullptr ? choice_at(module, function->address) : nullptr;
  if (choice != nullptr &&
      (choice->fate == planner::Fate::kHooked || choice->fate == planner::Fate::kReported)) {
    info.flags |= CodeInfo::kTraced;
    info.function = choice->info.function;
    describe_name(file.name_of(*function), info);
  } else if (function == nullptr || info.has(CodeInfo::kPlumbing) ||
             planner::is_boilerplate(symbol) || function->address == file.elf().entry_point() ||
             (symbol.empty() && !module.ref.is_executable)) {
    info.flags |= CodeInfo::kHidden;
    info.function = catalog_.name_module(file);
    info.name_hash = std::hash<std::string>()(file.name_of_module());
  } else {
    const std::string name = file.name_of(*function);
    info.function = catalog_.name_function(file, function->address,
                                           static_cast<std::uint32_t>(function->size), name);
    describe_name(name, info);
  }
  // -finstrument-functions reports inlined calls too, so they have frames already.
  const bool is_reported = choice != nullptr && choice->fate == planner::Fate::kReported;
  if (info.has(CodeInfo::kHidden | CodeInfo::kInterpreter) || is_reported || is_runtime(file))
    return {info};
  return {info, &file, function->address, place};
}

std::uint32_t CodeDescriber::add_inlined_calls(planner::ModuleFile& file,
                                               std::span<const symbols::SourceFrame> frames) {
  std::uint32_t outer = 0;
  for (const symbols::SourceFrame& frame : frames) {
    if (frame.inlined == nullptr || planner::is_standard_library(*frame.inlined)) continue;
    const std::uint32_t function = catalog_.name_inlined(file, *frame.inlined);
    const auto [entry, is_new] =
        inlined_call_ids_.try_emplace({outer, function}, inlined_calls_.size());
    if (is_new) {
      inlined_calls_.push_back({.function = function, .inlined = outer});
      describe_name(frame.inlined->symbol, inlined_calls_.back());
    }
    outer = entry->second;
  }
  return outer;
}

CodeInfo CodeDescriber::describe_inlined_call(std::uint64_t call) const {
  return call < inlined_calls_.size() ? inlined_calls_[call] : CodeInfo{};
}

}  // namespace mixtrace::recorder
