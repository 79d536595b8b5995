#include "recorder/summary.h"

#include <fmt/core.h>

#include "utils/text.h"

namespace mixtrace::recorder {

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
  if (results.tally.selected() + results.tally.library_calls == 0) {
    return "nothing was traced: no function was selected; add -P. for the program's own, or -P "
           "'.@*' for its libraries too";
  }
  if (config.filters.min_duration_ns > 0)
    return "no call was kept, as none lasted as long as -t asks; try a shorter time";
  return "no call was kept, as none of the selected functions ran; widen -P or -F";
}

Figures figures_of(const Results& results, const trace::Writer& writer) {
  const Tally& tally = results.tally;
  return {tally.hooked,        tally.pruned,  tally.skipped,          tally.library_calls,
          results.rings.calls, writer.size(), writer.dropped_oldest()};
}

std::vector<std::string> summarise(const Figures& figures, const std::string& directory,
                                   protocol::TrackSet tracks) {
  using protocol::Track;
  const std::string where = directory == Config().directory ? "" : " -d " + shell_word(directory);
  std::string topics;
  for (const auto& [track, option] :
       {std::pair(Track::kMemory, "--mem"), std::pair(Track::kIo, "--io"),
        std::pair(Track::kAsync, "--async")}) {
    if (tracks.has(track))
      topics += fmt::format("{}{}", topics.empty() ? ", also with " : " or ", option);
  }
  return {
      fmt::format("{} hooked, {} pruned, {} skipped, {} hooked; {} {}, {} in {}",
                  count_of(figures.hooked, "function"), with_commas(figures.pruned),
                  with_commas(figures.skipped), count_of(figures.library_calls, "library function"),
                  count_of(figures.calls, "call"),
                  figures.dropped_oldest ? "recorded and the newest kept" : "kept",
                  byte_size(figures.bytes), directory),
      fmt::format("next, run `mixtrace report{}`{}, or graph or replay{}", where, topics,
                  figures.skipped > 0 ? "; `mixtrace doctor` says what was skipped and why" : "")};
}

}  // namespace mixtrace::recorder
