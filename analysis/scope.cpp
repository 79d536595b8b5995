#include "analysis/scope.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "utils/files.h"
#include "utils/parallel.h"

namespace mixtrace::analysis {
namespace {

constexpr std::size_t kFunctionsPerBatch = 2048;

symbols::DemangleStyle recorded_style(const trace::RecordingStart& start) {
  if (start.demangle == "full") return symbols::DemangleStyle::kFull;
  if (start.demangle == "no") return symbols::DemangleStyle::kNone;
  return symbols::DemangleStyle::kSimple;
}

std::vector<filter::ModuleRef> module_refs(const trace::Metadata& metadata) {
  std::set<std::string_view> executables;
  for (const trace::Session& session : metadata.sessions) executables.insert(session.executable);
  std::vector<filter::ModuleRef> refs;
  refs.reserve(metadata.modules.size());
  for (const trace::Module& module : metadata.modules) {
    refs.push_back({.names = {std::string(file_name(module.path))},
                    .is_executable = executables.contains(module.path)});
  }
  return refs;
}

}  // namespace

Scope::Scope(const trace::Reader& reader, const Selection& selection,
             const std::optional<std::string>& focus)
    : reader_(reader),
      metadata_(reader.metadata()),
      demangle_(selection.demangle.value_or(recorded_style(metadata_.start))),
      settings_{.max_depth = std::min(selection.max_depth, protocol::kLargestMaxDepth)},
      min_duration_(selection.min_duration),
      hides_calls_(!selection.rules.empty() || !selection.library_calls ||
                   settings_.max_depth < protocol::kLargestMaxDepth),
      has_focus_(focus.has_value()),
      filters_(metadata_.functions.size()),
      ends_in_exec_(metadata_.streams.size()) {
  match_functions(selection, focus);
  select_tasks(selection.tids);
}

void Scope::match_functions(const Selection& selection, const std::optional<std::string>& focus) {
  const filter::RuleSet rules(
      {.rules = selection.rules, .language = selection.language, .demangle = demangle_});
  if (rules.empty() && !focus && selection.library_calls) return;

  const std::vector<filter::ModuleRef> modules = module_refs(metadata_);
  const auto match = [&](std::size_t index) {
    const trace::Function& function = metadata_.functions[index];
    const bool is_library_call = function.kind == trace::FunctionKind::kLibraryCall;
    FunctionFilter& filter = filters_[index];
    filter.hidden = !selection.library_calls &&
                    (is_library_call || function.kind == trace::FunctionKind::kPythonLibrary);
    filter.focus = focus && symbols::demangle(function.symbol, demangle_) == *focus;
    // Patterns are about the program's functions: `-F ^l` does not mean linux:schedule.
    if (rules.empty() || index == 0 || function.symbol.starts_with("linux:")) return;
    filter.rule = rules.match(modules[trace::index_of(function.module)],
                              {.symbol = function.symbol, .is_library_call = is_library_call});
  };
  const std::size_t count = filters_.size();
  parallel_for((count + kFunctionsPerBatch - 1) / kFunctionsPerBatch, usable_cpus(),
               [&](std::size_t batch, unsigned /*worker*/) {
                 const std::size_t end = std::min(count, (batch + 1) * kFunctionsPerBatch);
                 for (std::size_t i = batch * kFunctionsPerBatch; i < end; i++) match(i);
               });
  settings_.has_selection = rules.has_selection();
  unmatched_rules_ = rules.unmatched();
}

void Scope::select_tasks(const std::vector<std::int32_t>& tids) {
  const std::set<std::int32_t> wanted(tids.begin(), tids.end());
  std::set<std::int32_t> missing = wanted;
  for (Task& task : list_tasks(metadata_)) {
    if (!wanted.empty() && !wanted.contains(task.tid)) continue;
    missing.erase(task.tid);
    for (const trace::StreamId stream : task.streams) {
      streams_.push_back(stream);
      ends_in_exec_[trace::index_of(stream)] = stream != task.streams.back();
      for (const trace::ChunkInfo& chunk : reader_.chunks(stream)) {
        event_count_ += chunk.event_count;
      }
    }
    tasks_.push_back(std::move(task));
  }
  unmatched_tids_.assign(missing.begin(), missing.end());
}

}  // namespace mixtrace::analysis
