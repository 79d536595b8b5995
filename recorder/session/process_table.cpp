#include "recorder/session/process_table.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "planner/files/known_functions.h"
#include "recorder/services/name_service.h"
#include "recorder/session/crash_report.h"
#include "recorder/system/limits.h"
#include "recorder/system/proc_files.h"
#include "utils/files.h"
#include "utils/log.h"

namespace mixtrace::recorder {
namespace {

// About two milliseconds of the fastest calls, which covers the writers' waking up.
constexpr std::uint64_t kDefaultRingBytes = 2 << 20;
constexpr std::uint64_t kSmallestRingBytes = 4096, kLargestRingBytes = std::uint64_t{1} << 30;
// A forked child introduces itself at its first event, which may come after its parent's end.
constexpr trace::Nanos kTimeToKeepModules = 60'000'000'000;

protocol::RingShape ring_shape(const Config& config) {
  std::uint64_t bytes = config.buffer_size != 0 ? config.buffer_size : kDefaultRingBytes;
  // The limit on the size of files holds for shared memory too.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0)
    bytes = std::min<std::uint64_t>(bytes, limit.rlim_cur / 2);
  const std::uint64_t pages =
      (std::clamp(bytes, kSmallestRingBytes, kLargestRingBytes) + 4095) / 4096;
  return {.max_stack = config.max_stack,
          .capacity = static_cast<std::uint32_t>(pages * 4096 / sizeof(protocol::Record))};
}

// All processes have the same vDSO.
std::uint64_t vdso_clock_offset() {
  void* vdso = ::dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* function = vdso != nullptr ? ::dlsym(vdso, planner::vdso_clock_symbol()) : nullptr;
  return function != nullptr
             ? reinterpret_cast<std::uint64_t>(function) - ::getauxval(AT_SYSINFO_EHDR)
             : 0;
}

}  // namespace

ProcessTable::ProcessTable(const Config& config, int program_pid, Clock& clock,
                           const Control& control, trace::Writer& writer, Services& services,
                           KernelWatch& kernel)
    : config_(config),
      program_pid_(program_pid),
      clock_(clock),
      control_(control),
      writer_(writer),
      services_(services),
      kernel_(kernel),
      settings_(make_settings()),
      notices_(::epoll_create1(EPOLL_CLOEXEC)),
      timers_(services.registry.planner().ticks(), control),
      pool_(control, config.writer_threads, config.writer_priority) {}

protocol::Settings ProcessTable::make_settings() const {
  const protocol::Ticks least_held = services_.registry.planner().holds_entries() ? 1 : 0;
  protocol::Settings settings{
      .has_function_table = control_.has_function_table() ? 1U : 0U,
      .ring = ring_shape(config_),
      .min_duration =
          std::max(least_held, clock_.duration_in_ticks(config_.filters.min_duration_ns)),
      .ticks_in_2_to_32_ns = least_held != 0 ? clock_.duration_in_ticks(1ULL << 32) : 0,
      .clock = config_.clock,
      .use_cycle_counter = clock_.uses_cycle_counter() ? 1U : 0U,
      .vdso_clock_offset = clock_.uses_cycle_counter() ? 0 : vdso_clock_offset()};
  settings.tracks = config_.tracks;
  settings.ticks = services_.registry.planner().ticks().settings;
  for (const auto& [number, action] : config_.signal_actions) {
    settings.signal_actions[number] = action;
  }
  return settings;
}

void ProcessTable::serve(const Connection& connection) {
  const auto request = connection.receive<protocol::Request>();
  if (request.version != protocol::kProtocolVersion) {
    return log::warn(
        "a process has loaded the libmcount of another mixtrace, and is not traced; "
        "check --libmcount-path and LD_PRELOAD");
  }
  if (connection.is_letter() && !protocol::goes_by_mail(request.type)) return;
  ProcessPtr process;
  if (const std::lock_guard lock(mutex_); request.process - 1 < processes_.size()) {
    process = processes_[request.process - 1];
  }
  if (request.type == protocol::RequestType::kHello) return serve_hello(connection, process);
  if (!process) return;
  switch (request.type) {
    case protocol::RequestType::kNewRing:
      return serve_ring(connection, *process);
    case protocol::RequestType::kModules:
      return services_.plans.serve(connection, process->image, clock_.now());
    case protocol::RequestType::kNameAddress:
      return serve_name(services_.registry, connection, process->image);
    case protocol::RequestType::kPython:
      return services_.serve_python(connection, process->image);
    case protocol::RequestType::kNewLedger:
      pool_.add(process->owner.ledger);
      return process->owner.ledger->serve(connection);
    case protocol::RequestType::kCode:
      return services_.code.serve(connection, process->image);
    case protocol::RequestType::kTimer:
      return serve_timer(connection, *process);
    case protocol::RequestType::kRest:
      timers_.hurry();
      return connection.send(char{});
    case protocol::RequestType::kCrash:
      return serve_crash(connection, *process);
    default:
      return;
  }
}

// `parent` is set for a forked child. Otherwise the process has just run exec.
void ProcessTable::serve_hello(const Connection& connection, const ProcessPtr& parent) {
  const auto hello = connection.receive<protocol::Hello>();
  const int pid = connection.pid();
  close(pid);
  const std::string executable = executable_of(pid);
  // A launcher's ranks have recorders of their own, so its other children are ssh and the like.
  if (!parent && (planner::is_mpi_launcher(file_name(executable)) ||
                  (pid != program_pid_ &&
                   planner::is_mpi_launcher(file_name(executable_of(parent_of(pid))))))) {
    return connection.send(protocol::Settings{}, control_.fd());
  }

  auto process = std::make_shared<Process>();
  process->pid = pid;
  process->image = parent ? parent->image.copy()
                          : Image{.session = writer_.add_session({.name = random_name(),
                                                                  .pid = hello.pid,
                                                                  .start = clock_.now(),
                                                                  .executable = executable}),
                                  .runtime_begin = hello.runtime_begin,
                                  .runtime_end = hello.runtime_end};
  process->pidfd = unless_scarce(UniqueFd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))));
  protocol::Settings settings = settings_;
  {
    const std::lock_guard lock(mutex_);
    process->owner = {
        .process = {.session = process->image.session,
                    .pid = hello.pid,
                    .parent_pid = known_pids_.contains(hello.parent_pid) ? hello.parent_pid : 0,
                    .name = std::string(hello.name, ::strnlen(hello.name, sizeof hello.name))},
        .visible_pid = pid == hello.pid ? pid : 0,
        .executable = executable,
        .is_program = pid == program_pid_,
        .time_filter = config_.filters.min_duration_ns,
        .kernel = kernel_.for_process(/*shares_thread_ids=*/pid == hello.pid),
        .samples = &samples_,
        .image = &process->image,
        .wants_long_stretches =
            settings_.ticks.takes_samples ? nullptr : &services_.hiding_places.any(),
        .on_long_stretch = [this](trace::FunctionId function, trace::FunctionId callee) {
          services_.hiding_places.note_slow_call(function, callee);
        }};
    // Where filters drop calls, it is not known from outside which those are.
    if (settings_.ticks.may_rest && services_.registry.planner().has_fast_hook({})) {
      process->owner.find_hooked_calls = [this, pid,
                                          &image = process->image](const protocol::Wait& wait) {
        return control_.page().rested_hooks != 0 ? find_hooked_calls(pid, image.copy(), wait)
                                                 : std::vector<trace::FunctionId>();
      };
    }
    process->owner.on_attachment = [&values = services_.registry.values()](const RingBytes& from,
                                                                           trace::Nanos time,
                                                                           std::string& buffer) {
      if (from.type == protocol::kCapturedAttachment)
        return values.payload_of(from.bytes, from.thread.session, time, buffer);
      return from.type == protocol::kPayloadAttachment ? from.bytes : std::string_view();
    };
    process->owner.ledger = std::make_shared<LedgerReader>(
        trace::TrackOwner{.number = static_cast<std::uint32_t>(processes_.size()),
                          .pid = hello.pid,
                          .tracks = config_.tracks,
                          .start = clock_.now()},
        writer_, clock_, services_.registry.catalog());
    known_pids_.insert(hello.pid);
    crashed_pids_.erase(pid);
    processes_.push_back(process);
    live_[pid] = process;
    process->number = settings.process = static_cast<std::uint32_t>(processes_.size());
    epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.u32 = settings.process}};
    if (process->pidfd) ::epoll_ctl(notices_.get(), EPOLL_CTL_ADD, process->pidfd.get(), &event);
  }
  connection.send(settings, control_.fd());
}

void ProcessTable::serve_ring(const Connection& connection, Process& process) {
  std::shared_ptr<RingReader> last;
  if (connection.receive<protocol::RingPlace>() == protocol::RingPlace::kAfterLast) {
    const std::lock_guard lock(mutex_);
    if (process.rings.empty() || !process.rings.back()->memory().has_room_for_next()) return;
    last = process.rings.back();
  } else if (connection.is_letter()) {
    return;
  }
  auto ring = std::make_shared<RingReader>(settings_.ring, process.owner, writer_, clock_,
                                           services_.registry.catalog(),
                                           SharedMemory::Series{last ? &last->memory() : nullptr});
  {
    const std::lock_guard lock(mutex_);
    if (process.closed) return;
    process.rings.push_back(ring);
    pool_.add(ring);
  }
  connection.send(char{}, ring->memory().fd());
  ring->memory().close_fd();
}

// In another pid namespace its thread ids mean nothing to us, so it makes timers of its own.
void ProcessTable::serve_timer(const Connection& connection, const Process& process) {
  const auto request = connection.receive<protocol::TimerRequest>();
  connection.send(process.owner.visible_pid != 0 ? timers_.serve(process.pid, request)
                                                 : protocol::TimerReply{});
}

void ProcessTable::serve_crash(const Connection& connection, Process& process) {
  const auto crash = connection.receive<protocol::Crash>();
  // Of threads that crash together the first is reported. The others wait, or they would cut it
  // short.
  const std::lock_guard one_at_a_time(process.crash_mutex);
  if (!has_reported_crash(process.pid)) {
    const std::string text = describe_crash(crash,
                                            {.pid = process.pid,
                                             .own_pid = process.owner.process.pid,
                                             .name = process.owner.process.name,
                                             .image = process.image,
                                             .stacks = stacks(process.pid)},
                                            services_.registry);
    writer_.add_crash_report(text);
    log::warn(text);
    const std::lock_guard lock(mutex_);
    crashed_pids_.insert(process.pid);
  }
  connection.send(char{});
}

// A process that has run exec waits for this. So while another is being planned, the work is left
// to the next process that ends.
void ProcessTable::forget_old_modules(trace::Nanos now) {
  const Registry::Locked state(services_.registry, std::try_to_lock);
  if (!state) return;
  const std::lock_guard lock(mutex_);
  for (;
       !recently_closed_.empty() && recently_closed_.front()->closed_at + kTimeToKeepModules < now;
       recently_closed_.pop_front()) {
    recently_closed_.front()->image.forget_modules();
  }
}

void ProcessTable::close(const ProcessPtr& process) {
  const trace::Nanos now = clock_.now();
  std::vector<std::shared_ptr<RingReader>> rings;
  {
    const std::lock_guard lock(mutex_);
    if (process->closed) return;
    process->closed = true;
    process->closed_at = now;
    process->pidfd = UniqueFd();
    rings.swap(process->rings);
    live_.erase(process->pid);
    recently_closed_.push_back(process);
  }
  timers_.stop_process(process->pid);
  control_.mailroom().forget_process(process->number);
  forget_old_modules(now);
  RingTotals totals;
  for (const std::shared_ptr<RingReader>& ring : rings) totals += ring->close(now);
  pool_.remove(rings);
  process->owner.ledger->close();
  pool_.remove(process->owner.ledger);
  const std::lock_guard lock(mutex_);
  totals_ += totals;
}

void ProcessTable::close(int pid) {
  ProcessPtr process;
  if (const std::lock_guard lock(mutex_); live_.contains(pid)) process = live_[pid];
  if (process) close(process);
}

// The program itself is left to whoever waits for it, and may want its stacks first.
void ProcessTable::close_ended(bool poll_all) {
  std::vector<ProcessPtr> ended;
  {
    const std::lock_guard lock(mutex_);
    for (epoll_event event{}; ::epoll_wait(notices_.get(), &event, 1, 0) == 1;) {
      ended.push_back(processes_[event.data.u32 - 1]);
    }
    for (const auto& [pid, process] : live_) {
      if (poll_all && !process->pidfd && !is_running(pid)) ended.push_back(process);
    }
  }
  for (const ProcessPtr& process : ended) {
    if (process->pid != program_pid_) close(process);
  }
}

void ProcessTable::close_all() {
  for (const int pid : live_pids()) close(pid);
  samples_.finish();
}

std::vector<int> ProcessTable::live_pids() {
  const std::lock_guard lock(mutex_);
  std::vector<int> pids;
  pids.reserve(live_.size());
  for (const auto& [pid, process] : live_) pids.push_back(pid);
  return pids;
}

std::vector<ThreadStack> ProcessTable::stacks(int pid) {
  std::vector<std::shared_ptr<RingReader>> rings;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [live_pid, process] : live_) {
      if (pid == 0 || pid == live_pid)
        rings.insert(rings.end(), process->rings.begin(), process->rings.end());
    }
  }
  std::vector<ThreadStack> result;
  for (const std::shared_ptr<RingReader>& ring : rings) {
    if (std::optional<ThreadStack> stack = ring->stack()) result.push_back(std::move(*stack));
  }
  return result;
}

bool ProcessTable::has_reported_crash(int pid) {
  const std::lock_guard lock(mutex_);
  return crashed_pids_.contains(pid);
}

std::size_t ProcessTable::count() {
  const std::lock_guard lock(mutex_);
  return processes_.size();
}

RingTotals ProcessTable::totals() {
  const std::lock_guard lock(mutex_);
  return totals_;
}

}  // namespace mixtrace::recorder
