#include "recorder/kernel/kernel_watch.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>

#include "filter/rule_set.h"
#include "libtraceevent/tracefs.h"
#include "recorder/kernel/kernel_choice.h"
#include "recorder/kernel/perf_source.h"
#include "recorder/system/proc_files.h"
#include "trace/events.h"
#include "utils/error.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

using trace::KernelEvent;
using trace::Nanos;

// Of one thread, between two visits of a writer.
constexpr std::size_t kMostPendingEvents = 4'000'000;
constexpr std::uint64_t kMostSpilledBytes = std::uint64_t{1} << 30;
constexpr int kSweepMilliseconds = 3000;

std::uint64_t buffer_size_for(const KernelConfig& config) {
  if (config.buffer_size != 0) return config.buffer_size;
  return config.depth > 1 || !config.rules.empty() ? 8 << 20 : 0;
}

}  // namespace

class KernelWatch::Impl {
 public:
  Impl(const Config& config, const Clock& clock, Namer namer)
      : config_(config), clock_(clock), namer_(std::move(namer)) {}
  ~Impl() { stop_pump(); }

  void start(int pid) {
    const KernelChoice choice = choose_kernel_events(config_);
    why_no_switches_ = choice.why_no_switches;
    if (config_.kernel.depth == 0 && !config_.kernel.rules.empty()) {
      log::warn(config_.kernel.rules.front().value + " has no effect without -k or -K");
    }
    if (choice.task_events) start_perf(pid, choice.switches);
    if (uses_tracefs(config_)) start_tracefs(pid, choice.tracepoint_items);
    if (!perf_ && !instance_) return;
    stop_ = UniqueFd(::eventfd(0, EFD_CLOEXEC));
    pump_ = std::thread([this] { pump(); });
  }

  Nanos collect(Nanos age) {
    const Nanos asked = clock_.now();
    const std::lock_guard lock(mutex_);
    if (collected_ + age > asked) return collected_;
    collected_ = clock_.now();
    if (perf_) perf_->drain([this](const auto& record, std::uint32_t cpu) { add(record, cpu); });
    if (instance_) instance_->drain([this](const auto& record) { add(record); });
    return collected_;
  }

  std::string why_no_switches() const {
    if (!why_no_switches_.empty() || !perf_ || !met_other_namespace_) return why_no_switches_;
    return "some processes were in another PID namespace; run mixtrace inside it";
  }

  std::vector<filter::Unmatched> unmatched_rules() const {
    return rules_ && refusals_.empty() ? rules_->unmatched() : std::vector<filter::Unmatched>();
  }

  std::vector<std::string> stop_and_list_losses() {
    stop_pump();
    if (instance_) instance_->stop();
    collect(0);
    std::vector<std::string> losses;
    if (const std::uint64_t lost = perf_ ? perf_->lost() : 0; lost > 0) {
      losses.push_back(fmt::format(
          "perf lost at least {}, so some time off the CPU is missing; leave the recorder a core",
          count_of(lost, "scheduler event")));
    }
    if (const std::uint64_t lost = instance_ ? instance_->lost() : 0; lost > 0) {
      losses.push_back(fmt::format("tracefs lost {}; raise --kernel-buffer, or trace less",
                                   count_of(lost, "kernel event")));
    }
    if (overflowed_ > 0) {
      losses.push_back(
          fmt::format("the recorder had no room for {}, inside a call that -t or -C held back; "
                      "lower -t, or set TMPDIR to a directory on a disk with room",
                      count_of(overflowed_, "kernel event")));
    }
    return losses;
  }

 private:
  friend class KernelWatch;

  struct Queue {
    std::vector<PendingEvent> events;  // In time order only for each source and CPU.
    unsigned claims = 0;
  };
  struct Named {
    trace::FunctionId id{};
    protocol::FunctionRule rule;
  };

  void start_perf(int pid, bool with_switches) {
    try {
      perf_.emplace(pid, config_.clock, with_switches);
    } catch (const Error& error) {
      why_no_switches_ = error.what();
      if (!config_.values.events.empty()) log::warn("no scheduler events: " + why_no_switches_);
      return;
    }
    // Readers take the functions for switches as the sign that those were recorded.
    for (unsigned kind = with_switches ? 0 : KernelEvent::kTaskNew; kind < KernelEvent::kExec;
         kind++) {
      functions_[kind] = namer_(trace::kEventModule,
                                trace::scheduler_function(static_cast<KernelEvent::Kind>(kind)));
    }
  }

  void start_tracefs(int pid, const std::vector<std::string>& items) {
    const auto attempt = [this](const auto& step) {
      try {
        step();
        return true;
      } catch (const Error& error) {
        log::warn(refusals_.emplace_back(error.what()));
        return false;
      }
    };
    std::vector<std::string> tracepoints;
    bool is_useful = false;
    const auto prepare = [&] {
      instance_.emplace(pid, config_.clock, buffer_size_for(config_.kernel), is_running);
      if (items.empty()) return;
      tracepoints =
          matching_tracepoints(items, kernel::list_tracepoints(), config_.filters.language);
    };
    if (!attempt(prepare)) return instance_.reset();
    for (const std::string& name : tracepoints) {
      is_useful |= attempt([&] { instance_->enable_tracepoint(name); });
    }
    if (config_.kernel.depth > 0) is_useful |= attempt([&] { enable_functions(); });
    if (!is_useful || !attempt([&] { instance_->start(); })) instance_.reset();
  }

  void enable_functions() {
    const KernelConfig& wanted = config_.kernel;
    rules_.emplace(filter::Config{.rules = wanted.rules, .language = config_.filters.language});
    limits_ = {.max_depth = wanted.depth,
               .min_duration = config_.filters.min_duration_ns,
               .has_selection = rules_->uses(protocol::FunctionRule::kSelect),
               .has_callers = rules_->uses(protocol::FunctionRule::kCaller)};
    instance_->enable_functions(/*nested=*/wanted.depth > 1 || !rules_->empty());
  }

  void push(std::int32_t tid, PendingEvent event) {
    std::vector<PendingEvent>& events = queues_[tid].events;
    if (events.size() < kMostPendingEvents) return events.push_back(std::move(event));
    overflowed_++;
  }

  void add(const kernel::PerfRecord& record, std::uint32_t cpu) {
    const std::optional<KernelEvent::Kind> kind = trace::kind_of(record);
    if (!kind) return;
    PendingEvent event{{.time = record.time,
                        .function = functions_[*kind],
                        .cpu = static_cast<std::uint16_t>(cpu),
                        .kind = *kind}};
    if (*kind == KernelEvent::kTaskName) event.text = std::make_unique<std::string>(record.name);
    push(record.tid, std::move(event));
  }

  void add(const kernel::TraceRecord& record) {
    const bool is_tracepoint = record.kind == kernel::TraceRecord::kTracepoint;
    const bool is_too_deep = static_cast<std::uint32_t>(record.depth) >= limits_.max_depth;
    if (!is_tracepoint && is_too_deep && config_.kernel.rules.empty()) return;
    const Named& named = name(record);
    PendingEvent event{trace::event_of(record, named.id)};
    if (is_tracepoint)
      event.text = std::make_unique<std::string>(instance_->decoder().fields_text());
    event.rule = &named.rule;
    push(record.tid, std::move(event));
  }

  // No function's address is as small as a tracepoint's id.
  const Named& name(const kernel::TraceRecord& record) {
    const auto [entry, is_new] = named_.try_emplace(record.value);
    if (!is_new) return entry->second;
    const std::string symbol = instance_->decoder().name_of(record);
    const bool is_function = record.kind != kernel::TraceRecord::kTracepoint;
    if (is_function && rules_) entry->second.rule = rules_->match({.is_kernel = true}, {symbol});
    entry->second.id = namer_(is_function ? trace::kKernelModule : trace::kEventModule,
                              {.symbol = symbol, .address = record.value});
    return entry->second;
  }

  // A thread may switch often and call nothing, so the writers' visits are not enough.
  void pump() {
    std::vector<pollfd> sources{{.fd = stop_.get(), .events = POLLIN}};
    for (const std::vector<int>& some :
         {perf_ ? perf_->descriptors() : std::vector<int>(),
          instance_ ? instance_->descriptors() : std::vector<int>()}) {
      for (const int fd : some) sources.push_back({.fd = fd, .events = POLLIN});
    }
    for (Nanos swept = clock_.now();;) {
      ::poll(sources.data(), sources.size(), kSweepMilliseconds);
      if (stopping_) return;
      for (pollfd& source : sources) {
        if ((source.revents & (POLLHUP | POLLERR)) != 0) source.fd = -1;  // All its tasks are gone.
      }
      const Nanos now = collect(0);
      if (now - swept >= Nanos{kSweepMilliseconds} * 1'000'000) sweep(std::exchange(swept, now));
    }
  }

  void sweep(Nanos before) {
    const std::lock_guard lock(mutex_);
    for (auto entry = queues_.begin(); entry != queues_.end();) {
      Queue& queue = entry->second;
      if (queue.claims == 0) {
        std::erase_if(queue.events, [&](const PendingEvent& event) { return event.time < before; });
      }
      entry = queue.claims == 0 && queue.events.empty() ? queues_.erase(entry) : std::next(entry);
    }
  }

  void stop_pump() {
    if (!pump_.joinable()) return;
    stopping_ = true;
    ::eventfd_write(stop_.get(), 1);
    pump_.join();
  }

  const Config& config_;
  const Clock& clock_;
  const Namer namer_;
  std::string why_no_switches_;
  std::vector<std::string> refusals_;  // By tracefs.
  std::array<trace::FunctionId, KernelEvent::kExec + 1> functions_{};
  std::optional<filter::RuleSet> rules_;
  protocol::FilterSettings limits_;
  std::atomic<bool> met_other_namespace_{false}, stopping_{false};
  std::atomic<std::uint64_t> overflowed_{0};

  std::mutex mutex_;  // Taken after a ring's, and before the namer's.
  std::optional<kernel::PerfSource> perf_;
  std::optional<kernel::TraceInstance> instance_;
  Nanos collected_ = 0;
  std::unordered_map<std::int32_t, Queue> queues_;
  std::unordered_map<std::uint64_t, Named> named_;

  UniqueFd stop_;
  std::thread pump_;
};

KernelWatch::KernelWatch(const Config& config, int pid, const Clock& clock, Namer namer)
    : impl_(std::make_unique<Impl>(config, clock, std::move(namer))) {
  if (pid != 0) impl_->start(pid);
}

KernelWatch::~KernelWatch() = default;

KernelWatch* KernelWatch::for_process(bool shares_thread_ids) {
  if (!shares_thread_ids) impl_->met_other_namespace_ = true;
  return shares_thread_ids && impl_->pump_.joinable() ? this : nullptr;
}

Nanos KernelWatch::collect(Nanos age) { return impl_->collect(age); }

void KernelWatch::claim(std::int32_t tid) {
  const std::lock_guard lock(impl_->mutex_);
  impl_->queues_[tid].claims++;
}

void KernelWatch::release(std::int32_t tid, std::uint64_t lost) {
  impl_->overflowed_ += lost;
  const std::lock_guard lock(impl_->mutex_);
  impl_->queues_[tid].claims--;
}

void KernelWatch::take(std::int32_t tid, std::deque<PendingEvent>& events) {
  std::vector<PendingEvent> fresh;
  {
    const std::lock_guard lock(impl_->mutex_);
    fresh.swap(impl_->queues_[tid].events);
  }
  if (fresh.empty()) return;
  // A thread that moved while the CPUs were read has events that come before some already taken.
  const auto by_time = [](const PendingEvent& a, const PendingEvent& b) { return a.time < b.time; };
  const auto settled =
      std::upper_bound(events.begin(), events.end(),
                       *std::min_element(fresh.begin(), fresh.end(), by_time), by_time) -
      events.begin();
  std::move(fresh.begin(), fresh.end(), std::back_inserter(events));
  std::stable_sort(events.begin() + settled, events.end(), by_time);
}

const protocol::FilterSettings& KernelWatch::limits() const { return impl_->limits_; }

std::uint64_t KernelWatch::most_spilled_bytes() const {
  const std::uint64_t max_size = impl_->config_.max_size;
  return max_size != 0 ? std::min(max_size, kMostSpilledBytes) : kMostSpilledBytes;
}

bool KernelWatch::traces_kernel() const { return impl_->instance_.has_value(); }

Nanos KernelWatch::evens_out_below() const {
  const Config& config = impl_->config_;
  return traces_kernel() || !config.values.events.empty() ? 0 : config.filters.min_duration_ns;
}

trace::FunctionId KernelWatch::function_for(KernelEvent::Kind kind) const {
  return impl_->functions_[kind];
}

void KernelWatch::finish(trace::Writer& writer, trace::RecordingEnd& end,
                         std::vector<std::string>& warnings) {
  for (std::string& loss : impl_->stop_and_list_losses()) {
    writer.add_gap(loss);
    warnings.push_back(std::move(loss));
  }
  for (const std::string& refusal : impl_->refusals_) writer.add_gap(refusal);
  for (const filter::Unmatched& rule : impl_->unmatched_rules()) {
    warnings.push_back(
        fmt::format("{} {} matched no kernel function that ran; check the name in /proc/kallsyms",
                    rule.option, rule.item));
  }
  end.why_no_switches = impl_->why_no_switches();
  impl_->instance_.reset();
}

}  // namespace mixtrace::recorder
