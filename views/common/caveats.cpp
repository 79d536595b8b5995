#include "views/common/caveats.h"

#include <fmt/core.h>

#include <cmath>
#include <string>

#include "utils/log.h"
#include "utils/text.h"
#include "views/common/format.h"

namespace mixtrace::views {
namespace {

void warn_of_unmatched(const analysis::Scope& scope) {
  for (const filter::Unmatched& rule : scope.unmatched_rules()) {
    log::warn(fmt::format(
        "failed to set filter or trigger: {}; this {} has no effect, as {}", rule.item, rule.option,
        rule.option == "-L" ? "it matches no source file; the trace has them if recorded with "
                              "--srcline"
        : rule.module_missing
            ? "the trace has no such module; `mixtrace replay -f +module` shows their names"
            : "it matches no function in the trace; `mixtrace report` shows their names"));
  }
  for (const std::int32_t tid : scope.unmatched_tids()) {
    log::warn(fmt::format(
        "--tid {} matches no thread in the trace; `mixtrace info --task` lists them", tid));
  }
}

std::string note_on_samples(const analysis::Scope& scope, const analysis::SampleSummary& sampling) {
  const double percent = 100 * sampling.share();
  const double points = std::ceil(1000 * sampling.margin()) / 10;
  const trace::Nanos recorded = scope.metadata().start.time_filter;
  return fmt::format(
      "{} were sampled (-t): counts are partial, and {} of the time is an estimate from {}; "
      "shares are good to about {:.1f} points",
      recorded > 0 ? "calls shorter than " + duration_words(recorded) : "short calls",
      percent < 1 ? "under 1%" : fmt::format("{:.0f}%", percent),
      count_of(sampling.samples, "sample"), points);
}

}  // namespace

void Shown::add(const analysis::Statistics& statistics) {
  estimated += statistics.estimated;
  sampling.add(statistics);
}

std::vector<std::string> notes_on_view(const analysis::Scope& scope, const Shown& shown) {
  std::vector<std::string> notes;
  if (shown.estimated.exits > 0) {
    notes.push_back(fmt::format("the exit time is an estimate for {} shown",
                                count_of(shown.estimated.exits, "call")));
  }
  const trace::Nanos recorded = scope.metadata().start.time_filter;
  const bool is_own = scope.min_duration() > recorded;
  if (shown.sampling.samples > 0) {
    notes.push_back(note_on_samples(scope, shown.sampling));
  } else if (shown.sums && (is_own || recorded != 0)) {
    notes.push_back(
        fmt::format("calls shorter than {} were {} (-t): counts are partial, and self times "
                    "include those calls",
                    duration_words(is_own ? scope.min_duration() : recorded),
                    is_own ? "left out" : "not recorded"));
  }
  if (shown.sums && scope.min_cpu_time() > 0) {
    notes.push_back(fmt::format(
        "calls with less than {} on the CPU were left out (--cpu-time-filter): counts are partial, "
        "and self times include those calls and all time off the CPU",
        duration_words(scope.min_cpu_time())));
  }
  if (shown.system_times && !scope.has_samples()) {
    notes.emplace_back(
        "time in the kernel is known only from samples: record with -t, and read without -t and "
        "--no-samples");
  }
  if (shown.cpu_times || scope.min_cpu_time() > 0) {
    const auto& end = scope.metadata().end;
    const std::string why = end && !end->why_no_switches.empty() ? ": " + end->why_no_switches : "";
    if (!scope.has_switch_events()) {
      notes.push_back("the trace has no scheduler events, so all time counts as on the CPU" + why);
    } else if (!why.empty()) {
      notes.push_back(
          "some processes have no scheduler events, so all their time counts as on the CPU" + why);
    }
  }
  if (shown.estimated.starts > 0) {
    notes.push_back(fmt::format(
        "the start time is an estimate for {} shown, of functions too hot to stay hooked; "
        "record with --no-prune to measure it",
        count_of(shown.estimated.starts, "call")));
  }
  return notes;
}

void finish_view(const trace::Reader& reader, Output& out) {
  out.flush();
  if (out.closed()) return;
  for (const std::string& gap : reader.gaps()) log::warn(gap);
}

void finish_view(const analysis::Scope& scope, const Shown& shown, Output& out) {
  finish_view(scope.reader(), out);
  warn_of_unmatched(scope);  // It holds for whatever part was read.
  if (out.closed()) return;
  for (const std::string& note : notes_on_view(scope, shown)) log::note(note);
}

}  // namespace mixtrace::views
