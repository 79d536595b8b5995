#include "recorder/record.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "compat/write/side_files.h"
#include "recorder/job/job_role.h"
#include "recorder/kernel/kernel_choice.h"
#include "recorder/kernel/kernel_watch.h"
#include "recorder/services/agent.h"
#include "recorder/session/overhead.h"
#include "recorder/session/saved_files.h"
#include "recorder/session/summary.h"
#include "recorder/session/supervisor.h"
#include "recorder/session/surroundings.h"
#include "recorder/system/limits.h"
#include "recorder/system/proc_files.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/log.h"

namespace mixtrace::recorder {
namespace {

constexpr trace::Nanos kSecond = 1'000'000'000;

void check_program(const Program& program) {
  for (const Hindrance& hindrance : program.hindrances) {
    const Error error("cannot trace " + program.path, hindrance.cause, hindrance.remedy);
    if (hindrance.is_fatal) throw Error(error);
    log::warn(error.what());
  }
}

trace::RecordingStart describe_start(const Config& config, const Program& program,
                                     const planner::ValueRules& values, const Clock& clock) {
  constexpr const char* kLanguageNames[] = {"regex", "glob", "simple"};
  constexpr const char* kStyles[] = {"simple", "full", "no"};
  const std::time_t now = std::time(nullptr);
  char date[32] = {};
  ::ctime_r(&now, date);
  return {.version = config.version,
          .date = std::string(date, std::string_view(date).find('\n')),
          .command_line = config.command_line,
          .executable = program.real_path,
          .build_id = program.file != nullptr ? program.file->elf().build_id() : "",
          .pattern_language = kLanguageNames[static_cast<int>(config.filters.language)],
          .demangle = kStyles[static_cast<int>(config.filters.demangle)],
          .utc_offset = now - static_cast<std::int64_t>(clock.now() / kSecond),
          .time_filter = config.filters.min_duration_ns,
          .estimated_returns = config.estimate_returns,
          .no_events = !config.kernel.default_events,
          .argument_specs = values.argument_items(),
          .return_specs = values.result_items(),
          .auto_arguments = config.values.automatic,
          .system = describe_system()};
}

trace::RecordingEnd describe_end(const Outcome& outcome, trace::Nanos elapsed) {
  const rusage& usage = outcome.usage;
  const auto nanos = [](timeval time) { return time.tv_sec * kSecond + time.tv_usec * 1000; };
  const auto count = [](long value) { return static_cast<std::uint64_t>(value); };
  return {.wait_status = outcome.wait_status,
          .elapsed = elapsed,
          .system_time = nanos(usage.ru_stime),
          .user_time = nanos(usage.ru_utime),
          .voluntary_switches = count(usage.ru_nvcsw),
          .involuntary_switches = count(usage.ru_nivcsw),
          .max_rss_kb = count(usage.ru_maxrss),
          .major_faults = count(usage.ru_majflt),
          .minor_faults = count(usage.ru_minflt),
          .blocks_read = count(usage.ru_inblock),
          .blocks_written = count(usage.ru_oublock)};
}

void print_times(const trace::RecordingEnd& end) {
  const auto line = [](const char* label, trace::Nanos time) {
    return fmt::format("{:>12}: {:6}.{:09} sec\n", label, time / kSecond, time % kSecond);
  };
  write_all(STDOUT_FILENO, line("elapsed time", end.elapsed) +
                               line("system time", end.system_time) +
                               line("user time", end.user_time));
}

// What the user should hear of. Losses go into the trace too.
RankNote note_results(const Config& config, const Results& results, const planner::Planner& planner,
                      Services& services, trace::Writer& writer) {
  RankNote note;
  note.warnings = services.final_problems();
  if (results.process_count > 0) {
    for (const std::string& warning : planner.unmatched_patterns())
      note.warnings.push_back(warning);
  }
  for (const std::string& loss : list_losses(config, results)) {
    writer.add_gap(loss);
    note.warnings.push_back(loss);
  }
  if (const std::string why = explain_emptiness(config, results);
      !why.empty() && writer.failure().empty())
    note.emptiness = why;
  return note;
}

int exit_status(const Outcome& outcome, const SignalRelay& relay) {
  const int status = outcome.wait_status.value_or(0);
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  return WTERMSIG(status) == SIGINT && relay.has_had_interrupt() ? kInterrupted
                                                                 : 128 + WTERMSIG(status);
}

// For a program that runs without us.
Outcome await_program(int pid, const SignalInbox& signals, SignalRelay& relay) {
  constexpr int kMillisWhileRelaying = 20;
  Outcome outcome{.wait_status = 0};
  while (::wait4(pid, &*outcome.wait_status, WNOHANG, &outcome.usage) == 0) {
    pollfd source{.fd = signals.fd(), .events = POLLIN};
    ::poll(&source, 1, relay.is_idle() ? -1 : kMillisWhileRelaying);
    for (signalfd_siginfo info{}; ::read(signals.fd(), &info, sizeof info) == sizeof info;) {
      relay.add(info);
    }
    relay.follow_stop();
    relay.pass_on_due();
  }
  return outcome;
}

// --nop. A runtime that has no recorder patches nothing, and its mcount is empty.
int run_unrecorded(const Config& config, const Program& program, const std::string& runtime,
                   const Clock& clock) {
  const SignalInbox signals;
  SignalRelay relay;
  const trace::Nanos started = clock.now();
  const int pid = launch(config, program, {.arguments = config.command, .is_traced = false},
                         runtime, "", signals);
  relay.program_started(pid);
  const Outcome outcome = await_program(pid, signals, relay);
  if (config.print_time) print_times(describe_end(outcome, clock.now() - started));
  return exit_status(outcome, relay);
}

// The program runs by now, so it is recorded even without an agent.
std::unique_ptr<Agent> start_agent(int pid, LiveFilters& filters) {
  try {
    return std::make_unique<Agent>(pid, std::bind_front(&LiveFilters::apply, &filters));
  } catch (const Error& error) {
    log::warn(error.what());
    return nullptr;
  }
}

}  // namespace

int record(const Config& config) {
  if (!config.saves_nothing) check_limits();
  Clock clock(config.clock, /*may_use_cycle_counter=*/!uses_tracefs(config));
  planner::Planner planner(config, surroundings_of(config, clock));
  planner::ModuleFiles files(config.values.symbol_directory);
  const Program program = examine_program(config, files);
  check_program(program);
  const std::string runtime = find_runtime(config);

  if (config.saves_nothing) return run_unrecorded(config, program, runtime, clock);
  if (config.agent) prepare_agent_directory();
  JobRole role(config, program);
  const SignalInbox signals;
  const Control control(planner.needs_function_table());
  Listener listener(control.mailroom());
  trace::RecordingStart start =
      role.with_rank(describe_start(config, program, planner.values(), clock));
  start.sample_timer = planner.ticks().timer();
  start.why_no_perf_timer = planner.ticks().why_no_perf;
  if (config.before_start) config.before_start(start);
  const std::string directory = role.prepare_directory();
  role.warn_of_tight_limits();
  if (config.on_directory) config.on_directory(role.directory());
  std::unique_ptr<trace::Writer> writer =
      trace::create_trace(directory, start, {.max_size = config.max_size});
  if (config.wrap_writer) writer = config.wrap_writer(std::move(writer));
  compat::save_time_filter(directory, start.time_filter);
  Registry registry(config, planner, files, *writer, control);
  Services services{registry};

  Invocation invocation = role.invocation();
  SignalRelay relay;
  const trace::Nanos started = clock.now();
  const int pid = launch(config, program, std::move(invocation), runtime, listener.name(), signals);
  relay.program_started(pid);
  role.program_started(pid);
  raise_own_limits();
  KernelWatch kernel(config, program.is_launcher ? 0 : pid, clock,
                     std::bind_front(&Registry::add_pseudo_function, &registry));
  ProcessTable processes(config, pid, clock, control, *writer, services, kernel);
  std::unique_ptr<Agent> agent = config.agent ? start_agent(pid, services.filters) : nullptr;
  const Outcome outcome =
      Supervisor(pid, std::string(file_name(program.path)),
                 {signals, relay, listener, control, *writer, registry, processes}, role.is_rank())
          .run();
  agent.reset();

  trace::RecordingEnd end = describe_end(outcome, clock.now() - started);
  end.finished_by_trigger = control.page().finished != 0;
  const planner::HookCounts hook_counts = registry.lock()->hook_counts;
  const Results results{.hook_counts = hook_counts,
                        .rings = processes.totals(),
                        .process_count = processes.count(),
                        .unrecorded_threads = control.page().unrecorded_threads,
                        .memory_sharers = control.page().memory_sharers,
                        .unplanned_loads = control.page().unplanned_loads,
                        .untracked_processes = control.page().untracked_processes,
                        .threads_without_ticks = control.page().threads_without_ticks};
  end.overhead = estimate_overhead(config, results.rings, clock, control.page(), registry);
  RankNote note = note_results(config, results, planner, services, *writer);
  kernel.finish(*writer, end, note.warnings);
  const bool had_failed = !writer->failure().empty();
  writer->finish(end);
  note.is_cut = !had_failed && !writer->failure().empty();
  if (note.is_cut) note.warnings.push_back(writer->failure());
  if (program.file != nullptr && !role.is_rank() && config.max_size == 0 &&
      writer->failure().empty()) {
    export_symbols(directory, *program.file, config.source_lines);
  }
  if (config.print_time) print_times(end);
  note.figures = figures_of(results, *writer, directory);
  const bool is_cut = role.conclude(std::move(note));
  give_to_sudo_user(directory);
  const int status = exit_status(outcome, relay);
  return status == 0 && is_cut ? 1 : status;
}

}  // namespace mixtrace::recorder
