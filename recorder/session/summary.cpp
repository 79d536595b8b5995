#include "recorder/session/summary.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "planner/probe_plan.h"
#include "trace/input_file.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

std::uint64_t bytes_in(const std::string& directory) {
  std::uint64_t bytes = 0;
  for (const std::string& name :
       trace::list_directory(directory).value_or(std::vector<std::string>())) {
    struct stat status {};
    if (::stat(fmt::format("{}/{}", directory, name).c_str(), &status) == 0 &&
        S_ISREG(status.st_mode)) {
      bytes += status.st_size;
    }
  }
  return bytes;
}

const char* fate_of_calls(const Figures& figures) {
  if (figures.was_removed)
    return "recorded, but files of the trace were deleted or moved meanwhile";
  if (figures.stopped_early) return "made, but writing stopped early and the later ones are lost";
  return figures.dropped_oldest ? "recorded and the newest kept" : "kept";
}

}  // namespace

std::vector<std::string> list_losses(const Config& config, const Results& results) {
  constexpr std::uint64_t kTicksPerHarmlessBlindOne = 50;
  std::vector<std::string> losses;
  const auto add = [&](std::uint64_t count, std::string_view noun, const std::string& rest) {
    if (count > 0) losses.push_back(fmt::format("{} {}", count_of(count, noun), rest));
  };
  add(results.rings.too_deep, "call",
      fmt::format("nested deeper than {} went unrecorded; raise --max-stack", config.max_stack));
  add(results.rings.interrupted, "call",
      "went unrecorded, made by a signal handler that had interrupted the tracer's hook");
  add(results.rings.damaged_rings, "thread",
      "lost the rest of the trace, as the program overwrote the tracer's memory; check it with a "
      "memory checker");
  add(results.unrecorded_threads, "thread",
      "went unrecorded, having no way to reach the recorder; the usual causes are the limits of "
      "`ulimit -n` "
      "and `ulimit -v`, and a change of user or of network namespace");
  add(results.memory_sharers, "task",
      "went unrecorded, as each shared its parent's memory and thread-local storage; make it with "
      "pthread_create or fork");
  add(results.unplanned_loads, "load",
      "of libraries went untraced, as the program had no way to reach the recorder; raise `ulimit "
      "-n`");
  add(results.untracked_processes, "program",
      "reported nothing for --track, having no way to reach the recorder; raise `ulimit -n` and "
      "`ulimit -v`");
  add(results.threads_without_ticks, "thread",
      "had too few ticks or none for a time, so samples and slow calls of resting functions may be "
      "missing; the usual causes are the limit of `ulimit -n`, and a SIGURG that the program left "
      "blocked. --no-samples needs no ticks");
  if (results.rings.blind_ticks * kTicksPerHarmlessBlindOne > results.rings.ticks) {
    add(results.rings.blind_ticks, "tick",
        "could not follow the stack, so slow calls of resting functions may be missing there; the "
        "usual causes are code without unwind tables, calls nested deeper than --max-stack, and "
        "many thousands of slow calls at once. With --no-samples no function rests");
  }
  return losses;
}

std::string explain_emptiness(const Config& config, const Results& results) {
  if (results.rings.calls + results.rings.mpi_records + results.rings.track_records > 0) return {};
  if (config.tracks.any() && results.process_count > 0) return {};
  if (results.process_count == 0) {
    return "nothing was traced: no process loaded the tracer's runtime; `mixtrace doctor` with the "
           "same arguments says why";
  }
  if (results.hook_counts.chosen() + results.hook_counts.library_calls == 0) {
    return "nothing was traced: no function was selected; add -P. for the program's own, or -P "
           "'.@*' for its libraries too";
  }
  if (config.filters.min_duration_ns > 0)
    return "no call was kept, as none lasted as long as -t asks; try a shorter time";
  return "no call was kept, as none of the selected functions ran; widen -P or -F";
}

Figures figures_of(const Results& results, const trace::Writer& writer,
                   const std::string& directory) {
  const planner::HookCounts& hook_counts = results.hook_counts;
  // Writing to a file that has been deleted succeeds.
  const std::uint64_t present = bytes_in(directory);
  return {.hooked = hook_counts.hooked,
          .pruned = hook_counts.pruned,
          .skipped = hook_counts.skipped,
          .library_calls = hook_counts.library_calls,
          .calls = results.rings.calls,
          .bytes = std::min(writer.size(), present),
          .dropped_oldest = writer.dropped_oldest(),
          .stopped_early = !writer.failure().empty(),
          .was_removed = present < writer.size() && writer.failure().empty()};
}

std::vector<std::string> summarise(const Figures& figures, const std::string& directory,
                                   const Config& config) {
  const std::string where = directory == Config().directory ? "" : " -d " + shell_word(directory);
  std::map<protocol::Track, std::string_view> options;
  for (const planner::ProbePlan* probe : config.probes) {
    if (probe->track && config.tracks.has(*probe->track))
      options[*probe->track] = probe->report_option;
  }
  std::string topics;
  for (const auto& [track, option] : options)
    topics += fmt::format("{}{}", topics.empty() ? ", also with " : " or ", option);
  return {
      fmt::format("{} hooked, {} pruned, {} skipped, {} hooked; {} {}, {} in {}",
                  count_of(figures.hooked, "function"), with_commas(figures.pruned),
                  with_commas(figures.skipped), count_of(figures.library_calls, "library function"),
                  count_of(figures.calls, "call"), fate_of_calls(figures), byte_size(figures.bytes),
                  directory),
      figures.was_removed
          ? "record again, and leave the directory alone until the program ends"
          : fmt::format(
                "next, run `mixtrace report{}`{}, or graph or replay{}", where, topics,
                figures.skipped > 0 ? "; `mixtrace doctor` says what was skipped and why" : "")};
}

}  // namespace mixtrace::recorder
