#include "views/script/recording_script.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "analysis/function_names.h"
#include "filter/rule_set.h"
#include "trace/events.h"
#include "utils/files.h"
#include "utils/log.h"

namespace mixtrace::views {
namespace {

using trace::Event;
using trace::EventKind;
using trace::Nanos;
using trace::OpenCall;

// Threads are drained one after another. Waiting a little lets their calls be sorted by time.
constexpr std::chrono::milliseconds kGatheringTime{250};
constexpr std::size_t kMostWaitingCalls = 65536;

struct Notice {
  Callback callback = Callback::kEntry;
  trace::FunctionId id{};
  const trace::Function* function = nullptr;
  CallContext context;
  std::string payload;
};

}  // namespace

// The script's thread, and the calls that wait for it. A full queue holds up the recorder, and in
// the end the program: no call is lost.
class RecordingScript::Feed {
 public:
  Feed(const ScriptConfig& config, symbols::DemangleStyle style)
      : thread_([this, &config, style] { run(config, style); }) {}
  ~Feed() { finish(); }

  void await_loading() { loaded_.get_future().get(); }

  void begin() {
    advance(Phase::kRunning);
    begun_.get_future().wait();
  }

  void add(std::vector<Notice>& notices) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock,
                  [&] { return waiting_.size() < kMostWaitingCalls || phase_ == Phase::kOver; });
    if (phase_ != Phase::kOver)
      std::move(notices.begin(), notices.end(), std::back_inserter(waiting_));
    notices.clear();
    if (waiting_.size() >= kMostWaitingCalls) changed_.notify_all();
  }

  void finish() {
    advance(Phase::kOver);
    if (thread_.joinable()) thread_.join();
  }

  int exit_status() const { return exit_status_; }

 private:
  enum class Phase { kLoading, kRunning, kOver };

  void advance(Phase phase) {
    const std::lock_guard lock(mutex_);
    phase_ = phase;
    changed_.notify_all();
  }

  void run(const ScriptConfig& config, symbols::DemangleStyle style) {
    ::unshare(CLONE_FS);  // A script's chdir must not move the recorder.
    std::optional<Script> script;
    try {
      script.emplace(config, style);
    } catch (...) {
      return loaded_.set_exception(std::current_exception());
    }
    loaded_.set_value();
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return phase_ != Phase::kLoading; });
      if (phase_ == Phase::kOver) return;
    }
    script->begin();
    script->flush_output();
    begun_.set_value();
    while (deliver(*script)) script->flush_output();
    exit_status_ = script->end();
  }

  // Returns whether more may come.
  bool deliver(Script& script) {
    std::vector<Notice> notices;
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kGatheringTime, [&] {
      return phase_ == Phase::kOver || waiting_.size() >= kMostWaitingCalls;
    });
    notices.swap(waiting_);
    const bool goes_on = phase_ != Phase::kOver;
    changed_.notify_all();
    lock.unlock();

    const auto by_time = [](const Notice& a, const Notice& b) {
      return a.context.timestamp < b.context.timestamp;
    };
    if (!std::is_sorted(notices.begin(), notices.end(), by_time)) {
      std::stable_sort(notices.begin(), notices.end(), by_time);
    }
    for (Notice& notice : notices) {
      script.call(notice.callback, notice.id, *notice.function, notice.context, notice.payload);
    }
    return goes_on;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::kLoading;
  std::vector<Notice> waiting_;
  std::promise<void> loaded_, begun_;
  int exit_status_ = 0;
  std::thread thread_;  // Last, as it uses all the rest.
};

namespace {

// What has been written so far. Functions never move.
struct ScriptTables {
  explicit ScriptTables(const filter::Config& filters) : rules(filters) {}

  struct Function {
    trace::Function described;
    std::optional<protocol::FunctionRule> rule;
  };

  const protocol::FunctionRule& rule_of(Function& function, const trace::Session& session) {
    if (function.rule) return *function.rule;
    const trace::Function& described = function.described;
    const std::string& path = module_paths[described.module];
    return function.rule.emplace(
        rules.match({{std::string(file_name(path))}, path == session.executable},
                    {described.symbol, described.kind == trace::FunctionKind::kLibraryCall}));
  }

  std::mutex mutex;
  const filter::RuleSet rules;
  std::map<trace::ModuleId, std::string> module_paths;
  std::map<trace::SessionId, trace::Session> sessions;
  std::deque<Function> functions{{{.symbol = "<unknown>"}}};
};

class WatchedStream final : public trace::StreamWriter {
 public:
  WatchedStream(std::unique_ptr<StreamWriter> inner, trace::Stream stream, Nanos min_duration,
                ScriptTables& tables, RecordingScript::Feed& feed)
      : inner_(std::move(inner)),
        stream_(std::move(stream)),
        min_duration_(min_duration),
        tables_(tables),
        feed_(feed) {}

  void append(std::span<const Event> events) override { take(events, {}); }
  void append(const Event& event, std::string_view payload) override { take({&event, 1}, payload); }

  void checkpoint(Nanos now, std::span<const OpenCall> pending) override {
    std::vector<OpenCall> unwritten;
    for (std::size_t level = 0; level < open_.size(); level++) {
      if (level >= written_) unwritten.push_back(open_[level]);
    }
    unwritten.insert(unwritten.end(), pending.begin(), pending.end());
    inner_->checkpoint(now, unwritten);
  }

  void close(Nanos end, std::span<const OpenCall> pending) override {
    for (const OpenCall& call : pending) {
      append({.time = call.entered,
              .value = trace::index_of(call.function),
              .kind = call.kind,
              .is_start_estimated = call.is_start_estimated},
             {});
    }
    release_held();
    inner_->close(end, {});
  }

  void append_mpi(Nanos time, const protocol::MpiRecord& record) override {
    inner_->append_mpi(time, record);
  }
  void append_sample(const trace::Sample& sample) override { inner_->append_sample(sample); }
  void note_cpu(const trace::CpuChange& change) override { inner_->note_cpu(change); }
  std::span<const OpenCall> open_calls() const override { return open_; }
  std::uint64_t call_count() const override { return inner_->call_count(); }

 private:
  struct Frame {
    std::size_t held_before = 0;
    Nanos threshold = 0;  // -t, or what a time= has put in its place.
    Nanos required = 0;
  };

  void take(std::span<const Event> events, std::string_view payload) {
    {
      const std::lock_guard lock(tables_.mutex);
      const trace::Session& session = tables_.sessions[stream_.session];
      for (Event event : events) {
        event.time = last_time_ = std::max(last_time_, event.time);
        if (trace::is_entry(event.kind)) {
          enter(event, payload, session);
        } else if (trace::is_exit(event.kind)) {
          leave(event, payload, session);
        } else {
          pass_instant(event, payload, session);
        }
      }
    }
    feed_.add(notices_);
  }

  ScriptTables::Function& function_of(trace::FunctionId id) {
    return tables_
        .functions[trace::index_of(id) < tables_.functions.size() ? trace::index_of(id) : 0];
  }

  void notify(Callback callback, const OpenCall& call, Nanos time, std::string_view payload,
              const trace::Session& session) {
    const trace::Function& function = function_of(call.function).described;
    if (function.kind == trace::FunctionKind::kOffCpu) return;
    notices_.push_back({callback,
                        call.function,
                        &function,
                        {.tid = stream_.tid,
                         .depth = static_cast<std::uint32_t>(open_.size()),
                         .timestamp = time,
                         .address = analysis::process_address(session, function, time),
                         .duration = time - call.entered,
                         .is_start_estimated = call.is_start_estimated},
                        std::string(payload)});
  }

  void enter(const Event& event, std::string_view payload, const trace::Session& session) {
    const OpenCall call{event.function(), event.time, event.kind, event.is_start_estimated != 0};
    const bool was_seen = event.kind == EventKind::kEntry || event.kind == EventKind::kResumedEntry;
    if (was_seen) notify(Callback::kEntry, call, event.time, payload, session);
    Frame frame{held_.size(), frames_.empty() ? min_duration_ : frames_.back().threshold};
    if (min_duration_ > 0 && was_seen) {
      const protocol::FunctionRule& rule = tables_.rule_of(function_of(call.function), session);
      if (rule.has(protocol::FunctionRule::kTime)) frame.threshold = rule.min_duration;
      frame.required = protocol::required_duration(
          {.min_duration = frame.threshold, .has_callers = tables_.rules.settings().has_callers},
          rule, {});
    }
    open_.push_back(call);
    frames_.push_back(frame);
    held_.emplace_back(event, payload);
    if (frame.required == 0) release_held();
  }

  void leave(const Event& event, std::string_view payload, const trace::Session& session) {
    if (open_.empty()) return;
    const OpenCall call = open_.back();
    const Frame frame = frames_.back();
    if (protocol::keep_finished_call(event.time - call.entered, frame.required,
                                     written_ == open_.size())) {
      held_.emplace_back(event, payload);
      release_held();
      written_--;
    } else {
      held_.resize(frame.held_before);
    }
    open_.pop_back();
    frames_.pop_back();
    if (event.kind == EventKind::kExit || event.kind == EventKind::kEstimatedExit)
      notify(Callback::kExit, call, event.time, payload, session);
  }

  // A landing or a reading of counters shares the fate of its call. Other events keep theirs.
  void pass_instant(const Event& event, std::string_view payload, const trace::Session& session) {
    const std::uint64_t id = function_of(event.function()).described.address;
    const bool is_reading = event.kind == EventKind::kMarker &&
                            id >= trace::kCounterSets[0].read_id && id < trace::kWatchCpuEvent;
    if (event.kind == EventKind::kLanding) {
      notify(Callback::kExit, {event.function(), event.time}, event.time, payload, session);
    }
    const bool may_wait = !held_.empty() && (is_reading || event.kind == EventKind::kLanding);
    held_.emplace_back(event, payload);
    if (!may_wait) release_held();
  }

  void release_held() {
    for (const auto& [event, payload] : held_) {
      payload.empty() ? inner_->append({&event, 1}) : inner_->append(event, payload);
    }
    held_.clear();
    written_ = open_.size();
  }

  const std::unique_ptr<StreamWriter> inner_;
  const trace::Stream stream_;
  const Nanos min_duration_;
  ScriptTables& tables_;
  RecordingScript::Feed& feed_;
  std::vector<OpenCall> open_;
  std::vector<Frame> frames_;  // One for each open call.
  std::size_t written_ = 0;    // So many of the open calls have reached `inner_`.
  std::vector<std::pair<Event, std::string>> held_;
  std::vector<Notice> notices_;
  Nanos last_time_ = 0;
};

class WatchedWriter final : public trace::Writer {
 public:
  WatchedWriter(std::unique_ptr<Writer> inner, const filter::Config& filters,
                RecordingScript::Feed& feed)
      : inner_(std::move(inner)),
        min_duration_(filters.min_duration_ns),
        tables_(filters),
        feed_(feed) {}
  // The script's thread reads our functions.
  ~WatchedWriter() override { feed_.finish(); }

  trace::ModuleId add_module(const trace::Module& module) override {
    const std::lock_guard lock(tables_.mutex);
    const trace::ModuleId id = inner_->add_module(module);
    tables_.module_paths[id] = module.path;
    return id;
  }

  trace::FunctionId add_functions(std::span<const trace::Function> functions) override {
    const std::lock_guard lock(tables_.mutex);
    const trace::FunctionId first = inner_->add_functions(functions);
    if (trace::index_of(first) < tables_.functions.size()) return first;  // Writing has stopped.
    tables_.functions.resize(trace::index_of(first));
    for (const trace::Function& function : functions) tables_.functions.push_back({function});
    return first;
  }

  trace::SessionId add_session(const trace::Session& session) override {
    const std::lock_guard lock(tables_.mutex);
    const trace::SessionId id = inner_->add_session(session);
    tables_.sessions[id] = session;
    return id;
  }

  void add_mappings(trace::SessionId session, std::span<const trace::Mapping> mappings) override {
    const std::lock_guard lock(tables_.mutex);
    inner_->add_mappings(session, mappings);
    std::vector<trace::Mapping>& known = tables_.sessions[session].mappings;
    known.insert(known.end(), mappings.begin(), mappings.end());
  }

  std::unique_ptr<trace::StreamWriter> add_stream(const trace::Stream& stream) override {
    return std::make_unique<WatchedStream>(inner_->add_stream(stream), stream, min_duration_,
                                           tables_, feed_);
  }

  void finish(const trace::RecordingEnd& end) override {
    inner_->finish(end);
    feed_.finish();
  }

  void add_renaming(const trace::Renaming& renaming) override { inner_->add_renaming(renaming); }
  void add_enum_definition(const std::string& text) override { inner_->add_enum_definition(text); }
  trace::StackId add_stack(const trace::StackNode& node) override {
    return inner_->add_stack(node);
  }
  trace::SourceFileId add_source_file(const trace::SourceFile& file) override {
    return inner_->add_source_file(file);
  }
  trace::LineId add_line(const trace::SampledLine& line) override { return inner_->add_line(line); }
  void add_track_update(const trace::TrackUpdate& update) override {
    inner_->add_track_update(update);
  }
  void add_gap(const std::string& text) override { inner_->add_gap(text); }
  void add_crash_report(const std::string& text) override { inner_->add_crash_report(text); }
  std::string failure() const override { return inner_->failure(); }
  std::uint64_t size() const override { return inner_->size(); }
  bool dropped_oldest() const override { return inner_->dropped_oldest(); }

 private:
  const std::unique_ptr<Writer> inner_;
  const Nanos min_duration_;
  ScriptTables tables_;
  RecordingScript::Feed& feed_;
};

}  // namespace

RecordingScript::RecordingScript(ScriptConfig config, filter::Config filters)
    : config_(std::move(config)), filters_(std::move(filters)) {}

RecordingScript::~RecordingScript() = default;

void RecordingScript::load() {
  feed_ = std::make_unique<Feed>(config_, filters_.demangle);
  feed_->await_loading();
}

std::unique_ptr<trace::Writer> RecordingScript::watch(std::unique_ptr<trace::Writer> writer) {
  feed_->begin();
  return std::make_unique<WatchedWriter>(std::move(writer), filters_, *feed_);
}

int RecordingScript::exit_status() const { return feed_ ? feed_->exit_status() : 0; }

}  // namespace mixtrace::views
