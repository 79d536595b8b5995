#include "analysis/timeline.h"

#include <algorithm>
#include <list>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "analysis/call_walker.h"
#include "utils/error.h"
#include "utils/progress.h"

namespace mixtrace::analysis {
namespace {

constexpr std::size_t kEventsPerBatch = 128;

// An entry is held back until something inside the call, or its exit, proves to be kept. Only open
// calls can be waiting so, which bounds the memory that a time filter needs.
class StepWriter : public CallVisitor {
 public:
  StepWriter(std::vector<Step>& steps, const Scope& scope, bool lists_callers)
      : steps_(steps),
        scope_(scope),
        filters_by_time_(scope.min_duration() > 0 || scope.min_cpu_time() > 0 ||
                         scope.settings().has_callers),
        keeps_all_(!filters_by_time_ && !scope.hides_calls() && !scope.has_range()),
        lists_callers_(lists_callers) {}

  // The calls that have returned since the recording last had tracing on, innermost first.
  const std::vector<Call>& ended_unrecorded() const { return ended_unrecorded_; }

  void begin(StreamId stream, Call& /*root*/) { stream_ = stream; }

  void at(const trace::Event& event) { payload_id_ = event.payload; }

  // Held entries outlast their chunk, so they get copies of their values. No step may be in use.
  void leave_chunk() {
    if (payloads_ == nullptr && carried_.empty()) return;
    std::list<std::string> carried;
    for (Step& entry : held_) {
      if (!entry.payload.empty()) entry.payload = carried.emplace_back(entry.payload);
    }
    carried_.swap(carried);
    payloads_ = nullptr;
  }
  void enter_chunk(const trace::Payloads* payloads) { payloads_ = payloads; }

  [[gnu::always_inline]] void enter(Call& call, const Call& /*caller*/) {
    open_calls_++;
    if (call.origin != Origin::kUnrecorded) note_recorded(call);
    if (lists_callers_) callers_.push_back(call.function);
    if (!call.shown) return;
    const bool is_sure = keeps_all_ && call.origin == Origin::kCalled && held_.empty();
    fill((is_sure ? steps_ : held_).emplace_back(), call, call.entered, Step::kEntry);
  }

  [[gnu::always_inline]] void finish(const Call& call, const Outcome& outcome) {
    if (!held_.empty()) release_entries();
    Step& step = steps_.emplace_back();
    fill(step, call, outcome.time, Step::kExit);
    step.duration = outcome.duration;
    step.self = outcome.self;
    step.ending = outcome.ending;
    if (outcome.ending == Ending::kAbandoned) abandoned_ = step;
    if (outcome.ending == Ending::kUnrecorded) {
      ended_unrecorded_.push_back(call);
    } else if (!is_left_open(outcome.ending)) {
      note_recorded(call);
    }
  }

  void leave(const Call& call) {
    open_calls_--;
    if (lists_callers_) callers_.pop_back();
    if (!call.shown || held_.empty()) return;
    while (held_.back().kind == Step::kMarker) held_.pop_back();
    held_.pop_back();
  }

  void instant(const trace::Event& event, std::uint32_t depth) {
    Step step{.time = event.time, .payload = payload(), .depth = depth, .stream = stream_};
    step.recorded_depth = open_calls_;
    if (event.kind == trace::EventKind::kLost) {
      step.kind = Step::kLost;
      step.lost = event.value;
    } else {
      step.kind = event.kind == trace::EventKind::kMarker ? Step::kMarker : Step::kLanding;
      step.function = event.function();
    }
    if (step.kind == Step::kLanding) {
      // A landing goes with the calls that the jump left: a time filter keeps both or neither.
      const std::optional<Step> left = std::exchange(abandoned_, std::nullopt);
      const bool left_is_kept = left && left->depth == depth && held_.empty();
      if (left_is_kept) step.duration = left->duration;
      if (!left_is_kept && filters_by_time_) return;
    }
    if (step.kind == Step::kMarker && !held_.empty() &&
        trace::goes_with_call(scope_.function(step.function).address)) {
      return held_.push_back(step);
    }
    release_entries();
    steps_.push_back(step);
  }

 private:
  // The scheduler's events go on while tracing is off, so they are no sign that it is on again.
  void note_recorded(const Call& call) {
    if (!ended_unrecorded_.empty() && !scope_.filters()[index_of(call.function)].is_off_cpu)
      ended_unrecorded_.clear();
  }

  std::string_view payload() const {
    return payload_id_ == 0 || payloads_ == nullptr ? std::string_view()
                                                    : payloads_->at(payload_id_);
  }

  void fill(Step& step, const Call& call, Nanos time, Step::Kind kind) const {
    step.time = time;
    step.payload = payload();
    step.function = call.function;
    step.depth = call.depth();
    step.recorded_depth = open_calls_ - 1;
    step.stream = stream_;
    step.kind = kind;
    step.origin = call.origin;
    step.is_start_estimated = call.is_start_estimated;
  }

  void release_entries() {
    for (const Step& entry : held_) {
      if (lists_callers_) list_callers(entry);
      steps_.push_back(entry);
    }
    held_.clear();
  }

  void list_callers(const Step& entry) {
    const protocol::FunctionRule& rule = scope_.filters()[index_of(entry.function)].rule;
    if (entry.kind != Step::kEntry || !rule.has(protocol::FunctionRule::kBacktrace) ||
        entry.origin != Origin::kCalled)
      return;
    for (std::uint32_t level = 0; level < entry.recorded_depth; level++) {
      steps_.push_back({.time = entry.time,
                        .function = callers_[level],
                        .recorded_depth = level,
                        .stream = stream_,
                        .kind = Step::kCaller});
    }
  }

  std::vector<Step>& steps_;
  const Scope& scope_;
  const bool filters_by_time_;
  const bool keeps_all_;  // Then the entry of an ordinary call need not wait.
  const bool lists_callers_;
  std::vector<FunctionId> callers_;
  std::vector<Call> ended_unrecorded_;
  std::vector<Step> held_;
  std::optional<Step> abandoned_;
  StreamId stream_{};
  std::uint32_t open_calls_ = 0;
  const trace::Payloads* payloads_ = nullptr;
  std::uint32_t payload_id_ = 0;
  std::list<std::string> carried_;
};

// The most streams that are ever between their first event and their last.
std::size_t most_overlapping_streams(const Scope& scope, std::span<const StreamId> streams) {
  std::vector<std::pair<Nanos, bool>> edges;  // True for an end, which sorts after a start.
  for (const StreamId stream : streams) {
    const std::vector<trace::ChunkInfo>& chunks = scope.reader().chunks(stream);
    if (chunks.empty()) continue;
    edges.emplace_back(chunks.front().first, false);
    edges.emplace_back(std::max(chunks.front().first, chunks.back().last), true);
  }
  std::sort(edges.begin(), edges.end());
  std::size_t open = 0;
  std::size_t most = 1;
  for (const auto& [time, is_end] : edges) most = std::max(most, is_end ? --open : ++open);
  return most;
}

}  // namespace

// The steps of one stream.
class Timeline::Cursor {
 public:
  Cursor(Timeline& timeline, StreamId stream)
      : timeline_(timeline),
        stream_(stream),
        chunks_(timeline.scope_.reader().chunks(stream)),
        writer_(steps_, timeline.scope_, timeline.lists_callers_),
        walker_(timeline.scope_, stream, writer_) {}

  // The steps that are ready. Empty only at the end of the stream.
  std::span<const Step> peek() {
    if (taken_ == steps_.size()) {
      steps_.clear();
      taken_ = 0;
      while (steps_.empty() && !ended_) advance();
    }
    return std::span(steps_).subspan(taken_);
  }

  void take(std::size_t count) { taken_ += count; }

 private:
  void advance() {
    if (walked_ < slice_.size()) {
      const std::size_t count = std::min(kEventsPerBatch, slice_.size() - walked_);
      walker_.walk(std::span(slice_).subspan(walked_, count));
      writer_.at({});
      walked_ += count;
    } else if (slice_end_ < chunk_size_) {
      read_next_slice();
    } else if (next_chunk_ < chunks_.size()) {
      open_next_chunk();
    } else {
      end_stream();
    }
  }

  void open_next_chunk() {
    const std::size_t index = next_chunk_++;
    slice_end_ = 0;
    chunk_size_ = 0;
    writer_.leave_chunk();
    if (walker_.open_chunk(index, timeline_.decoded_)) {
      writer_.enter_chunk(walker_.payloads().get());
      chunk_size_ = timeline_.decoded_.events.size();
      copy_slice();
    }
    if (timeline_.progress_ != nullptr) timeline_.progress_->advance(chunks_[index].event_count);
  }

  void read_next_slice() {
    trace::Chunk& decoded = timeline_.decoded_;
    if (timeline_.scope_.read_chunk(stream_, next_chunk_ - 1, decoded) &&
        decoded.events.size() == chunk_size_) {
      copy_slice();
    } else {
      throw Error("cannot go on reading the trace", "it has changed since it was opened",
                  "run the command again");
    }
  }

  void copy_slice() {
    const auto begin = timeline_.decoded_.events.begin() + slice_end_;
    const std::size_t count = std::min(timeline_.slice_size_, chunk_size_ - slice_end_);
    slice_.assign(begin, begin + count);
    slice_end_ += count;
    walked_ = 0;
  }

  void end_stream() {
    std::vector<Call> open(walker_.open_calls().begin(), walker_.open_calls().end());
    open.insert(open.end(), writer_.ended_unrecorded().rbegin(), writer_.ended_unrecorded().rend());
    if (!open.empty() && !walker_.ends_in_exec()) {
      timeline_.final_stacks_.push_back({stream_, std::move(open)});
    }
    walker_.end_stream();
    slice_ = std::vector<trace::Event>();
    ended_ = true;
  }

  Timeline& timeline_;
  const StreamId stream_;
  const std::vector<trace::ChunkInfo>& chunks_;
  std::vector<Step> steps_;
  std::size_t taken_ = 0;
  StepWriter writer_;
  CallWalker<StepWriter> walker_;

  std::size_t next_chunk_ = 0;
  std::size_t chunk_size_ = 0;  // In events, of the chunk before next_chunk_.
  std::size_t slice_end_ = 0;   // Within that chunk.
  std::vector<trace::Event> slice_;
  std::size_t walked_ = 0;  // Within the slice.
  bool ended_ = false;
};

Timeline::Timeline(const Scope& scope, Progress* progress, std::size_t event_budget)
    : Timeline(scope, scope.streams(), progress, event_budget) {
  external_ = scope.metadata().external_events;
  if (!scope.streams().empty()) latest_.stream = scope.streams().front();
}

Timeline::Timeline(const Scope& scope, std::span<const StreamId> streams, Progress* progress,
                   std::size_t event_budget)
    : scope_(scope),
      progress_(progress),
      slice_size_(
          std::max<std::size_t>(event_budget / most_overlapping_streams(scope, streams), 1)) {
  for (const StreamId stream : streams) {
    const std::vector<trace::ChunkInfo>& chunks = scope.reader().chunks(stream);
    if (chunks.empty()) continue;
    const trace::Stream& task = scope.stream(stream);
    heap_.push_back({chunks.front().first, {task.rank, task.tid, stream}, stream, nullptr});
  }
  std::make_heap(heap_.begin(), heap_.end(), is_later);
}

Timeline::~Timeline() = default;

bool Timeline::is_later(const Waiting& a, const Waiting& b) {
  return std::tie(a.time, a.order) > std::tie(b.time, b.order);
}

// Makes a step of the next external event, if that is to be shown. It goes to the task of the step
// before it, and like other events it needs a call around it.
bool Timeline::take_external_event() {
  const trace::ExternalEvent& event = external_.front();
  external_ = external_.subspan(1);
  external_step_ = {.time = event.time,
                    .payload = event.payload,
                    .function = event.marker,
                    .stream = latest_.stream,
                    .kind = Step::kMarker};
  return !scope_.streams().empty() && !scope_.filters()[index_of(event.marker)].is_absent &&
         event.time >= scope_.range_begin() && event.time <= scope_.range_end() &&
         scope_.is_tracing_before(event.time) && latest_.open < scope_.settings().max_depth &&
         (latest_.open > 0 || scope_.events_outside_calls());
}

std::span<const Step> Timeline::next() {
  if (external_.empty() && unsent_.empty()) return next_recorded();
  if (unsent_.empty()) unsent_ = next_recorded();
  while (!external_.empty() && (unsent_.empty() || external_.front().time < unsent_.front().time)) {
    if (take_external_event()) return {&external_step_, 1};
  }
  const auto end = std::find_if(unsent_.begin(), unsent_.end(), [&](const Step& step) {
    return !external_.empty() && step.time > external_.front().time;
  });
  const std::span<const Step> steps(unsent_.begin(), end);
  unsent_ = unsent_.subspan(steps.size());
  if (!steps.empty()) {
    const Step& last = steps.back();
    latest_ = {last.stream, last.depth + (last.kind == Step::kEntry ? 1 : 0)};
  }
  return steps;
}

std::span<const Step> Timeline::next_recorded() {
  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), is_later);
    Waiting& earliest = heap_.back();
    if (!earliest.cursor) earliest.cursor = std::make_unique<Cursor>(*this, earliest.stream);
    const std::span<const Step> steps = earliest.cursor->peek();
    if (steps.empty()) {
      heap_.pop_back();
      continue;
    }

    std::size_t count = steps.size();
    if (heap_.size() > 1) {
      const Waiting& rival = heap_.front();
      const bool wins_ties = earliest.order < rival.order;
      const auto precedes_rival = [&](const Step& step) {
        return step.time < rival.time || (step.time == rival.time && wins_ties);
      };
      count = std::find_if_not(steps.begin(), steps.end(), precedes_rival) - steps.begin();
    }
    earliest.cursor->take(count);
    earliest.time = steps[std::min(count, steps.size() - 1)].time;
    std::push_heap(heap_.begin(), heap_.end(), is_later);
    if (count > 0) return steps.first(count);
  }
  return {};
}

}  // namespace mixtrace::analysis
