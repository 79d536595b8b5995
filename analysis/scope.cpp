#include "analysis/scope.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "analysis/toggles.h"
#include "filter/pattern.h"
#include "trace/events.h"
#include "trace/kernel_events.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/parallel.h"

namespace mixtrace::analysis {
namespace {

using protocol::FunctionRule;

constexpr std::size_t kFunctionsPerBatch = 2048;

symbols::DemangleStyle recorded_style(const trace::RecordingStart& start) {
  if (start.demangle == "full") return symbols::DemangleStyle::kFull;
  if (start.demangle == "no") return symbols::DemangleStyle::kNone;
  return symbols::DemangleStyle::kSimple;
}

bool repeats_time_filter(const Selection& selection, const trace::Metadata& metadata) {
  return selection.min_duration_is_saved && selection.min_duration == metadata.start.time_filter;
}

// The recording's own -t has acted already, and would now hide what triggers have kept. Only the
// scheduler events have yet to meet it: see choose_kernel_side().
trace::Nanos min_duration_for(const Selection& selection, const trace::Metadata& metadata) {
  return repeats_time_filter(selection, metadata) ? 0 : selection.min_duration;
}

std::vector<filter::ModuleRef> module_refs(const trace::Metadata& metadata) {
  std::set<std::string_view> executables;
  for (const trace::Session& session : metadata.sessions) executables.insert(session.executable);
  std::vector<filter::ModuleRef> refs;
  refs.reserve(metadata.modules.size());
  for (const trace::Module& module : metadata.modules) {
    refs.push_back({.names = {std::string(file_name(module.path))},
                    .is_executable = executables.contains(module.path),
                    .is_kernel = module.path == trace::kKernelModule});
  }
  return refs;
}

}  // namespace

bool was_sampled(const trace::Metadata& metadata) {
  return metadata.start.sample_timer != trace::SampleTimer::kNone ||
         metadata.samples.stacks.size() > 1;
}

Scope::Scope(const trace::Reader& reader, const Selection& selection,
             const std::optional<std::string>& focus, const Team& team)
    : reader_(reader),
      team_(team),
      metadata_(reader.metadata()),
      demangle_(selection.demangle.value_or(recorded_style(metadata_.start))),
      events_outside_calls_(selection.events_outside_calls),
      has_focus_(focus.has_value()),
      filters_(metadata_.functions.size()),
      ends_in_exec_(metadata_.streams.size()) {
  const filter::RuleSet rules({.rules = selection.rules,
                               .language = selection.language,
                               .demangle = demangle_,
                               .max_depth = selection.max_depth,
                               .min_duration_ns = min_duration_for(selection, metadata_),
                               .min_size = selection.min_size,
                               .phase = selection.phase});
  hides_calls_ = !rules.empty() || !selection.library_calls || selection.min_size > 0 ||
                 selection.max_depth < protocol::kLargestMaxDepth || !selection.starts_tracing;
  has_conditions_ = rules.uses(FunctionRule::kCondition);
  has_backtraces_ = rules.uses(FunctionRule::kBacktrace);
  split_parts_ = SplitParts(metadata_);
  choose_events(selection);
  if (hides_calls_ || focus) match_functions(rules, selection, focus);
  choose_kernel_side(selection);
  settings_ = rules.settings();
  has_samples_ = was_sampled(metadata_) && selection.samples && settings_.min_duration == 0 &&
                 min_cpu_time_ == 0;
  drops_calls_ = settings_.has_callers || rules.uses(FunctionRule::kTime);
  unmatched_rules_ = rules.unmatched();
  select_tasks(selection.tids);
  has_exclusions_ = std::ranges::any_of(filters_, [](const FunctionFilter& filter) {
    return filter.rule.has(FunctionRule::kExclude);
  });
  if (rules.uses(FunctionRule::kTraceOn | FunctionRule::kTraceOff)) {
    toggles_ = find_toggles(*this, selection.starts_tracing);
  }
  starts_tracing_ = selection.starts_tracing;
  place_range(selection);  // Only now, as a toggle before the range acts in it.
}

Scope Scope::widened() const {
  Scope wide = *this;
  wide.settings_.has_selection = false;
  wide.has_range_ = false;
  wide.range_begin_ = 0;
  wide.range_end_ = UINT64_MAX;
  wide.starts_tracing_ = true;
  wide.toggles_.clear();
  return wide;
}

bool Scope::read_chunk(trace::StreamId stream, std::size_t index, trace::Chunk& chunk) const {
  if (!reader_.read_chunk(stream, index, chunk)) return false;
  split_parts_.join(chunk);
  return true;
}

void Scope::choose_events(const Selection& selection) {
  const bool scheduler_events =
      selection.events && selection.scheduler_events &&
      std::none_of(selection.rules.begin(), selection.rules.end(), [](const auto& rule) {
        return rule.kind == filter::RuleOption::kCaller ||
               rule.kind == filter::RuleOption::kLocation;
      });
  for (std::size_t index = 1; index < filters_.size(); index++) {
    const trace::Function& function = metadata_.functions[index];
    const bool is_off_cpu = function.symbol.starts_with("linux:schedule");
    FunctionFilter& filter = filters_[index];
    filter.is_event = function.symbol.starts_with("linux:") ||
                      metadata_.modules[index_of(function.module)].path == trace::kEventModule;
    filter.is_preemption = is_off_cpu && function.symbol.ends_with("(pre-empted)");
    filter.is_absent = (filter.is_event && !selection.events) ||
                       (is_off_cpu && !scheduler_events) ||
                       (filter.is_preemption && !selection.preemptions);
    hides_calls_ |= is_off_cpu && filter.is_absent;
  }
}

void Scope::choose_kernel_side(const Selection& selection) {
  min_cpu_time_ = selection.min_cpu_time;
  hides_calls_ |= min_cpu_time_ > 0 || selection.kernel_only;
  events_outside_calls_ |= selection.kernel_only;
  // `record -t` keeps even the shortest stretch off the CPU, for the sake of CPU times.
  const bool shows_all = metadata_.oddities.shows_short_stretches_off_cpu ||
                         selection.phase == filter::Phase::kRawDump;
  const trace::Nanos recorded = shows_all ? 0 : metadata_.start.time_filter;
  const trace::Nanos least =
      repeats_time_filter(selection, metadata_) ? selection.min_duration : recorded;
  for (std::size_t index = 1; index < filters_.size(); index++) {
    const trace::Function& function = metadata_.functions[index];
    FunctionFilter& filter = filters_[index];
    const bool is_kernel =
        metadata_.modules[index_of(function.module)].path == trace::kKernelModule;
    filter.is_off_cpu = function.kind == trace::FunctionKind::kOffCpu;
    has_switch_events_ |= filter.is_off_cpu;
    if (is_kernel || filter.is_off_cpu) filter.min_duration = least;
    filter.is_never_self_time = filter.is_off_cpu && recorded > 0 && min_cpu_time_ == 0;
    filter.needs_caller = is_kernel && !selection.kernel_outside_calls && !selection.kernel_only;
    hides_calls_ |= filter.needs_caller || filter.min_duration > 0;
    if (!selection.kernel_only || is_kernel) continue;
    if (filter.is_event) {
      filter.is_absent |= !trace::is_tracepoint(function);
    } else {
      filter.rule.flags |= FunctionRule::kHide;
    }
  }
}

void Scope::place_range(const Selection& selection) {
  if (!selection.range) return;
  const auto place = [&](TimeBound bound) {
    return bound.time + (bound.is_elapsed ? reader_.time_zero() : 0);
  };
  has_range_ = true;
  if (selection.range->from) range_begin_ = place(*selection.range->from);
  if (selection.range->to) range_end_ = place(*selection.range->to);
  if (range_end_ < range_begin_) {
    throw Error("cannot use -r", "it ends before it starts",
                "a time with a unit counts from the start of the trace, and one without is a "
                "timestamp; `replay -f time,elapsed` shows both");
  }
}

void Scope::match_functions(const filter::RuleSet& rules, const Selection& selection,
                            const std::optional<std::string>& focus) {
  const std::vector<filter::ModuleRef> modules = module_refs(metadata_);
  const auto match = [&](std::size_t index) {
    const trace::Function& function = metadata_.functions[index];
    const bool is_library_call = function.kind == trace::FunctionKind::kLibraryCall;
    FunctionFilter& filter = filters_[index];
    filter.focus = focus && filter::DisplayedName(function.symbol, demangle_).is(*focus);
    // Patterns are about the program's functions: `-F ^l` does not mean linux:schedule.
    if (index == 0 || filter.is_event) return;
    filter.rule = rules.match(modules[trace::index_of(function.module)],
                              {function.symbol, is_library_call, function.size, function.file});
    if (!selection.library_calls &&
        (is_library_call || function.kind == trace::FunctionKind::kPythonLibrary)) {
      filter.rule.flags |= FunctionRule::kHide;
    }
  };
  const std::size_t count = filters_.size();
  parallel_for((count + kFunctionsPerBatch - 1) / kFunctionsPerBatch, usable_cpus(),
               [&](std::size_t batch, unsigned /*worker*/) {
                 const std::size_t end = std::min(count, (batch + 1) * kFunctionsPerBatch);
                 for (std::size_t i = batch * kFunctionsPerBatch; i < end; i++) match(i);
               });
  if (focus) narrow_focus(*focus);
}

// A Fortran procedure's own name may be that of several, whose calls must not be added up.
void Scope::narrow_focus(const std::string& focus) {
  std::map<std::string, std::vector<FunctionFilter*>> by_name;
  for (std::size_t index = 0; index < filters_.size(); index++) {
    if (!filters_[index].focus) continue;
    by_name[symbols::demangle(metadata_.functions[index].symbol, demangle_)].push_back(
        &filters_[index]);
  }
  if (by_name.size() < 2) return;
  if (by_name.erase(focus) == 0) {
    throw Error("cannot tell which function '" + focus + "' is",
                "both " + by_name.begin()->first + " and " + by_name.rbegin()->first + " fit",
                "give the whole name");
  }
  for (const auto& [name, others] : by_name) {
    for (FunctionFilter* const filter : others) filter->focus = false;
  }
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
