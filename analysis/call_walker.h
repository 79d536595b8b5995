// Turns the events of one stream into calls, applies the filters, and hands each call to a visitor.
// Every analysis of calls is such a visitor, so this is the loop that sets the speed of all
// reports.
//
// A stream is stored in chunks, and several workers can walk its chunks at once. That is possible
// because each chunk lists the calls that are open at its start, and the filters judge a call by
// its callers alone. The difficulty is a call that begins in one worker's chunks and ends in
// another's:
//
//           worker 1's chunks      |   worker 2's chunks
//   main  [------------------------|----------------------------]
//   step     [--------]    [-------|------]    [--------]
//                          ^ left open by 1, *borrowed* by 2
//
// Neither worker has seen all the callees of that call, so neither knows its self time, and neither
// finishes it. Each notes what it has seen of such calls in a Fragment. Afterwards one more walker
// joins the fragments in order, and finishes those calls. So the visitors see every call finish
// exactly once, as they would in a single walk.
//
// Under -r, the calls that are open at the start of the range are entered at that time, and those
// open at its end are left at that time. No chunk before the range needs to be read.
//
// Samples are merged with the events by time. Each belongs to the last chunk of events that begins
// before it, or to the first chunk if none does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "analysis/call.h"
#include "analysis/range_end.h"
#include "analysis/sample_cursor.h"
#include "analysis/sampled_callers.h"
#include "analysis/scope.h"
#include "protocol/filter_machine.h"
#include "trace/events.h"
#include "trace/reader.h"
#include "trace/values.h"

namespace mixtrace::analysis {

struct Fragment {
  struct Ended {
    Call call;
    Nanos time;
    Ending ending;
  };

  std::size_t first_chunk = 0;
  std::optional<std::vector<trace::OpenCall>> borrowed;  // None if it starts after a gap.
  std::vector<Ended> ended;                              // Of the borrowed, innermost first.
  std::vector<Call> left_open;                           // Borrowed or not, outermost first.
  Nanos last_time = 0;
};

// Of a walk between two chunks. With it another walker can go on from there, and see the same.
struct WalkState {
  std::vector<Call> open;  // Outermost first.
  Nanos last_time = 0;
  bool after_damage = false;
  bool reached_range = false;
  std::vector<Nanos> time_before_range;
};

template <typename Visitor>
class CallWalker {
 public:
  CallWalker(const Scope& scope, StreamId stream, Visitor& visitor)
      : scope_(scope),
        stream_(stream),
        chunks_(scope.reader().chunks(stream)),
        visitor_(visitor),
        may_hide_(scope.hides_calls() || visitor.needs_cpu_time() || wants_sampled_callers()),
        stack_(kInitialCapacity, kRoot),
        top_(stack_.data()),
        reached_range_(chunks_.empty() || scope.range_begin() <= chunks_.front().first),
        sample_limit_(chunks_.empty() ? UINT64_MAX : 0) {
    if (scope.has_samples() && visitor.needs_samples()) samples_ = SampleCursor(scope, stream);
    if (wants_sampled_callers()) sampled_callers_ = SampledCallers(scope, stream);
    visitor_.begin(stream, *top_);
  }
  CallWalker(const CallWalker&) = delete;
  CallWalker& operator=(const CallWalker&) = delete;

  // Lets the walk start at this chunk. It must then end with detach().
  void start_at(std::size_t index) {
    fragment_.first_chunk = index;
    borrow_next_ = index > 0;
    if (index > 0) samples_.start_at(chunks_[index].first);
  }

  WalkState state() const {
    return {{open_calls().begin(), open_calls().end()},
            last_time_,
            after_damage_,
            reached_range_,
            time_before_range_};
  }

  // The visitor hears no enter() for the calls that are open.
  void restore(const WalkState& state) {
    stack_.resize(state.open.size() + kInitialCapacity);
    top_ = std::copy(state.open.begin(), state.open.end(), stack_.data() + 1) - 1;
    last_time_ = state.last_time;
    after_damage_ = state.after_damage;
    reached_range_ = state.reached_range;
    time_before_range_ = state.time_before_range;
  }

  // Reads a chunk and gets ready to walk() its events. Returns false if it is damaged, or
  // outside the time range.
  bool open_chunk(std::size_t index, trace::Chunk& chunk) {
    const bool borrow = std::exchange(borrow_next_, false);
    const Nanos next_limit = index + 1 < chunks_.size() ? chunks_[index + 1].first : UINT64_MAX;
    if (!reached_range_) {
      if (!reaches_range(index)) return false;
      reached_range_ = true;
      if (enter_range(index, chunk)) {
        sample_limit_ = next_limit;
        return true;
      }
    }
    take_samples_before(chunks_[index].first);
    sample_limit_ = next_limit;
    if (chunks_[index].first > scope_.range_end()) return false;
    if (!scope_.read_chunk(stream_, index, chunk)) {
      cut_off();
      note_gap(index, chunks_[index].event_count);
      after_damage_ = true;
      return false;
    }
    payloads_ = chunk.payloads;
    if (borrow && chunk.continues) {
      fragment_.borrowed = chunk.open_at_start;
      reopen(chunk.open_at_start, index, Origin::kBorrowed);
    } else if (!chunk.continues || chunk.open_at_start.size() != open_calls().size()) {
      cut_off();
      if (!after_damage_) note_gap(index, 0);
      reopen(chunk.open_at_start, index, Origin::kEarlier);
    }
    after_damage_ = false;
    position_ = first_position(index) + 1;  // After the calls that were reopened.
    last_time_ = std::max(chunks_[index].first, scope_.range_begin());
    return true;
  }

  void walk(std::span<const trace::Event> events) {
    if (scope_.has_range()) events = clip(events);
    if (events.empty()) return;
    last_time_ = events.back().time;
    if (!samples_.is_empty()) events = walk_to_last_sample(events);
    walk_events(events);
  }

  // Of an event in the chunk last opened, and valid until the next is. Empty if it has none.
  std::string_view payload_of(const trace::Event& event) const {
    return payloads_ ? payloads_->of(event) : std::string_view();
  }
  const std::shared_ptr<const trace::Payloads>& payloads() const { return payloads_; }

  // Outermost first.
  std::span<const Call> open_calls() const { return {stack_.data() + 1, top_ + 1}; }

  bool ends_in_exec() const {
    return scope_.ends_in_exec(stream_) &&
           (chunks_.empty() || chunks_.back().last <= scope_.range_end());
  }

  // Ends the calls that are still open after the stream's last chunk.
  void end_stream() {
    take_samples_before(sample_limit_);
    const bool replaced = ends_in_exec();
    const bool exec_is_open =
        replaced && std::any_of(open_calls().begin(), open_calls().end(), [&](const Call& call) {
          return is_exec(scope_.function(call.function));
        });
    if (!exec_is_open && last_seen() > scope_.range_end()) return leave_range();
    const Nanos end = exec_is_open ? last_time_ : std::max(last_time_, last_seen());
    while (top_ != stack_.data()) close(end, replaced ? Ending::kReplaced : Ending::kUnfinished);
  }

  // Ends a walk over a part of the stream.
  Fragment detach() {
    take_samples_before(sample_limit_);
    fragment_.left_open.assign(open_calls().begin(), open_calls().end());
    fragment_.last_time = last_time_;
    for (; top_ != stack_.data(); top_--) visitor_.leave(*top_);
    return std::move(fragment_);
  }

  // Goes on as if this walker had walked the fragment's chunks.
  void join(const Fragment& fragment) {
    if (!fragment.borrowed || fragment.borrowed->size() != open_calls().size()) {
      cut_off();
      if (fragment.borrowed) reopen(*fragment.borrowed, fragment.first_chunk, Origin::kEarlier);
    }
    for (const Fragment::Ended& ended : fragment.ended) {
      add_callees(*top_, ended.call);
      close(ended.time, ended.ending);
    }
    std::size_t level = 0;
    for (const Call& call : fragment.left_open) {
      if (call.origin != Origin::kBorrowed) {
        open(call.function, call.entered, call.origin, call.position, call.is_start_estimated);
      }
      add_callees(stack_[++level], call);
    }
    last_time_ = fragment.last_time;
  }

 private:
  static constexpr std::size_t kInitialCapacity = 32;

  // Not kCalled, so that the test for a plain return also stops an exit that has no entry.
  static constexpr Call kRoot{.origin = Origin::kEarlier};

  // A visitor that sums up may have this function, which comes just before the enter() of a call
  // with SampledCallers. It returns the tag that is to stand for the call's caller.
  static constexpr bool kTakesSampledCallers =
      requires(Visitor & visitor, const Call& call, std::span<const Call> callers) {
    visitor.enter_sampled_callers(call, callers);
  };

  bool wants_sampled_callers() const {
    return scope_.has_samples() && (kTakesSampledCallers || visitor_.needs_samples());
  }

  static std::uint64_t first_position(std::size_t chunk) { return std::uint64_t{chunk} << 32; }

  static void add_callees(Call& call, const Call& part) {
    call.callee_time += part.callee_time;
    call.off_cpu += part.off_cpu;
    call.callee_kept |= part.callee_kept;
  }

  // Returns the events after the last sample that falls among them.
  std::span<const trace::Event> walk_to_last_sample(std::span<const trace::Event> events) {
    for (const trace::Sample* sample; (sample = samples_.peek(sample_limit_)) != nullptr;) {
      // A sample is inside a call that begins or ends at the same instant.
      const auto later = std::ranges::find_if(events, [&](const trace::Event& event) {
        return event.time > sample->time ||
               (event.time == sample->time && !trace::is_entry(event.kind));
      });
      if (later == events.end()) break;
      walk_events({events.begin(), later});
      events = {later, events.end()};
      take_sample(*sample);
    }
    return events;
  }

  void take_samples_before(Nanos limit) {
    while (const trace::Sample* sample = samples_.peek(limit)) take_sample(*sample);
  }

  // Its frames pass through the filters as calls that take no time.
  [[gnu::noinline]] void take_sample(const trace::Sample& sample) {
    const StackMatcher::Match match = matcher_.match(scope_, open_calls(), sample.stack);
    const bool is_tracing = scope_.is_tracing_before(sample.time + 1);
    Call* host = &stack_[match.calls];
    frames_.clear();
    frames_.reserve(match.frames.size());  // So that `caller` stays valid.
    const Call* caller = host;
    std::size_t kept = 0;
    for (const trace::StackNode& node : match.frames.first(is_tracing ? match.frames.size() : 0)) {
      Call frame{.entered = sample.time, .function = node.function};
      judge(frame, *caller, nullptr);
      if (frame.is_absent) continue;
      frame.shown &= frame.origin != Origin::kOutOfView;
      frame.callee_depth = caller->callee_depth + (frame.shown ? 1 : 0);
      caller = &frames_.emplace_back(frame);
      if (required_of<true>(frame, 0) == 0) kept = frames_.size();
    }
    frames_.resize(kept);
    // Only -C and the trigger time= can drop a call here, and neither drops a kept frame's caller.
    if (kept > 0) host->callee_kept = true;
    while (host->is_absent) host--;
    const SampledStack stack{.sample = sample,
                             .host = *host,
                             .is_outside_calls = host == stack_.data(),
                             .frames = frames_,
                             .is_shown = is_tracing && (kept > 0 ? frames_.back() : *host).shown};
    if (match.frames.empty() ||
        !scope_.filters()[index_of(match.frames.back().function)].is_event) {
      visitor_.sample(stack);
    } else if (kept > 0 && !stack.is_outside_calls) {
      visitor_.sampled_time_off_cpu(stack);
    }
    samples_.pop();
  }

  void walk_events(std::span<const trace::Event> events) {
    may_hide_ ? walk_events<true>(events) : walk_events<false>(events);
  }

  // The loop that sets the speed of every analysis. Most traces are read whole, so it is compiled
  // once more without the filters.
  template <bool kMayHide>
  [[gnu::noinline]] void walk_events(std::span<const trace::Event> events) {
    using enum trace::EventKind;
    // In locals, which the visitor's stores cannot touch, these stay in registers.
    Call* top = top_;
    std::uint64_t position = position_;
    const Nanos min_duration = scope_.min_duration();
    const trace::Event* const end = events.data() + events.size();
    for (const trace::Event* event = events.data(); event != end; event++, position++) {
      visitor_.at(*event);
      if (event->kind == kEntry && event + 1 != end && event[1].kind == kExit) {
        // Most calls are leaves, which need not go through the stack.
        Call leaf;
        begin_call<kMayHide>(leaf, *top, event->function(), event->time, Origin::kCalled, position,
                             event->is_start_estimated, event);
        event++;
        position++;
        visitor_.at(*event);
        end_call<kMayHide>(leaf, *top, {event->time, event->time - leaf.entered},
                           required_of<kMayHide>(leaf, min_duration));
      } else if (event->kind == kEntry) {
        top = push<kMayHide>(top, event->function(), event->time, Origin::kCalled, position,
                             event->is_start_estimated, event);
      } else if (event->kind == kExit && top->origin == Origin::kCalled) {
        end_call<kMayHide>(*top, top[-1], {event->time, event->time - top->entered},
                           required_of<kMayHide>(*top, min_duration));
        top--;
      } else [[unlikely]] {
        top_ = top;
        walk_rare(*event, position);
        top = top_;
      }
    }
    top_ = top;
    position_ = position;
  }

  template <bool kMayHide>
  [[gnu::always_inline]] Call* push(Call* caller, FunctionId function, Nanos time, Origin origin,
                                    std::uint64_t position, bool is_start_estimated,
                                    const trace::Event* entry) {
    if (caller == &stack_.back()) [[unlikely]] {
      caller = grow();
    }
    begin_call<kMayHide>(caller[1], *caller, function, time, origin, position, is_start_estimated,
                         entry);
    return caller + 1;
  }

  // Returns the new place of the last element.
  [[gnu::noinline]] Call* grow() {
    const std::size_t size = stack_.size();
    stack_.resize(size * 2);
    return &stack_[size - 1];
  }

  // Sets what the filters decide. `entry` is null for a call whose entry is not at hand.
  [[gnu::always_inline]] void judge(Call& call, const Call& caller,
                                    const trace::Event* entry) const {
    using protocol::Admission;
    using enum protocol::FunctionRule::Flag;
    const FunctionFilter& filter = scope_.filters()[index_of(call.function)];
    const protocol::FunctionRule& rule = filter.rule;
    protocol::FilterState& state = call.callee_state = caller.callee_state;
    if (filter.focus) state.refill_depth();
    if (filter.needs_caller && &caller == stack_.data()) state.excluded = true;
    const bool holds = !rule.has(kCondition) || entry == nullptr || meets(rule.condition, *entry);
    call.selected =
        !filter.is_absent && protocol::select_call(scope_.settings(), rule, holds, state);
    const bool tracing = !scope_.has_toggles() || rule.has(kTraceOn) ||
                         (!rule.has(kTraceOff) && scope_.is_tracing_before(call.entered + 1));
    const Admission admission = call.selected
                                    ? protocol::admit_call(scope_.settings(), rule, tracing, state)
                                    : Admission::kDropped;
    call.shown = admission >= Admission::kWhileOff;
    call.is_absent = admission == Admission::kTooSmall;
    call.callee_shown = false;
    if (admission == Admission::kWhileOff && call.origin == Origin::kCalled) {
      call.origin = Origin::kOutOfView;
    }
  }

  // An argument that was not recorded meets every condition.
  [[gnu::noinline]] bool meets(const protocol::Condition& condition,
                               const trace::Event& entry) const {
    const auto value = trace::integer_argument(payload_of(entry), condition.argument);
    return !value ||
           condition.holds_for(condition.is_signed ? value->as_signed() : value->as_unsigned());
  }

  template <bool kMayHide>
  [[gnu::always_inline]] void begin_call(Call& call, const Call& caller, FunctionId function,
                                         Nanos time, Origin origin, std::uint64_t position,
                                         bool is_start_estimated, const trace::Event* entry) {
    call.entered = time;
    call.callee_time = 0;
    call.position = position;
    call.function = function;
    call.origin = origin;
    call.shown = true;
    call.callee_kept = false;
    call.is_start_estimated = is_start_estimated;
    if constexpr (kMayHide) {
      call.off_cpu = 0;
      if (sampled_callers_.is_active() && enter_through_sampled_callers(call, caller, entry))
        return;
      judge(call, caller, entry);
    }
    call.callee_depth = caller.callee_depth + (call.shown ? 1 : 0);
    visitor_.enter(call, caller);
  }

  // They pass through the filters as calls do. Returns false, having done nothing, if there are
  // none.
  [[gnu::noinline]] bool enter_through_sampled_callers(Call& call, const Call& caller,
                                                       const trace::Event* entry) {
    const std::span<const FunctionId> functions =
        sampled_callers_.of(call, &caller != stack_.data() ? &caller : nullptr);
    if (functions.empty()) return false;
    frames_.clear();
    Call nearest = caller;
    for (const FunctionId function : functions) {
      Call frame{.entered = call.entered, .function = function};
      judge(frame, nearest, nullptr);
      if (frame.is_absent) continue;
      nearest.callee_state = frame.callee_state;
      frames_.push_back(frame);
    }
    judge(call, nearest, entry);
    call.callee_depth = caller.callee_depth + (call.shown ? 1 : 0);
    if constexpr (kTakesSampledCallers)
      nearest.tag = visitor_.enter_sampled_callers(caller, frames_);
    visitor_.enter(call, nearest);
    return true;
  }

  // A call that is long enough is not its caller's self time, even if it is not shown.
  template <bool kMayHide>
  [[gnu::always_inline]] void end_call(const Call& call, Call& caller, Outcome outcome,
                                       Nanos required) {
    if constexpr (kMayHide) {
      const bool is_off_cpu = scope_.filters()[index_of(call.function)].is_off_cpu;
      outcome.off_cpu = is_off_cpu ? outcome.duration : std::min(call.off_cpu, outcome.duration);
      if (!call.is_absent) caller.off_cpu += outcome.off_cpu;
    }
    if (kMayHide && call.is_absent) {
      add_callees(caller, call);
    } else if (protocol::keep_finished_call(outcome.duration, required, call.callee_kept))
        [[likely]] {
      caller.callee_time += outcome.duration;
      caller.callee_kept = true;
      outcome.self = outcome.duration - call.callee_time;
      if (!kMayHide || (call.shown && is_in_view(call, outcome))) {
        if (kMayHide) caller.callee_shown = true;
        visitor_.finish(call, outcome);
      } else {
        visitor_.finish_hidden(call, outcome);
      }
    } else if (kMayHide && scope_.filters()[index_of(call.function)].is_never_self_time) {
      caller.callee_time += outcome.self = outcome.duration;
      visitor_.finish_short_sleep(call, outcome);
    } else if (kMayHide) {
      caller.callee_time += call.callee_time;  // Its short sleeps.
    }
    if (kMayHide) caller.callee_shown |= call.callee_shown;
    visitor_.leave(call);
  }

  // With tracing off at both its ends, a call stays only as the caller of one that is shown.
  [[gnu::always_inline]] bool is_in_view(const Call& call, Outcome& outcome) const {
    if (!scope_.has_toggles() || scope_.is_tracing_before(outcome.time)) return true;
    outcome = {.time = outcome.time, .ending = Ending::kOutOfView};
    return call.origin != Origin::kOutOfView || call.callee_shown;
  }

  template <bool kMayHide>
  [[gnu::always_inline]] Nanos required_of(const Call& call, Nanos min_duration) const {
    if (!kMayHide) return min_duration;
    const FunctionFilter& filter = scope_.filters()[index_of(call.function)];
    const Nanos required =
        std::max(protocol::required_duration(scope_.settings(), filter.rule, call.callee_state),
                 filter.min_duration);
    if (scope_.min_cpu_time() == 0 || filter.rule.has(protocol::FunctionRule::kTrace))
      return required;
    return filter.is_off_cpu ? protocol::kNeverLongEnough
                             : std::max(required, scope_.min_cpu_time() + call.off_cpu);
  }

  // Ends the innermost call, of any origin. `outside` is its time after the end of the range.
  [[gnu::noinline]] void close(Nanos time, Ending ending, Nanos outside = 0) {
    if (!time_before_range_.empty() && open_calls().size() == time_before_range_.size()) {
      outside += time_before_range_.back();
      time_before_range_.pop_back();
    }
    Call* call = top_--;
    if (call->origin == Origin::kBorrowed) {
      fragment_.ended.push_back({*call, time, ending});
      visitor_.leave(*call);
      return;
    }
    // A child that returns from fork, or goes straight on to exec, spends no time of its own in the
    // parent's calls.
    const bool passes_through =
        call->origin == Origin::kForked &&
        (ending == Ending::kReplaced || is_fork(scope_.function(call->function)));
    const Nanos duration = passes_through ? call->callee_time : time - call->entered;
    // A time filter cannot judge a call of which only a part was seen.
    const bool seen_whole = (is_new_call(call->origin) || call->origin == Origin::kResumed) &&
                            ending != Ending::kUnfinished && ending != Ending::kReplaced &&
                            ending != Ending::kCutOff;
    const Outcome outcome{.time = time, .duration = duration, .ending = ending};
    const Nanos unjudged = call->origin == Origin::kUnrecorded ? protocol::kNeverLongEnough : 0;
    Nanos required = !seen_whole ? unjudged
                     : may_hide_ ? required_of<true>(*call, 0)
                                 : scope_.min_duration();
    // -t asks how long the whole call took. Its time on the CPU is known only inside the range.
    if (required != protocol::kNeverLongEnough && scope_.min_cpu_time() == 0) {
      required -= std::min(required, outside);
    }
    may_hide_ ? end_call<true>(*call, *top_, outcome, required)
              : end_call<false>(*call, *top_, outcome, required);
  }

  [[gnu::noinline]] void walk_rare(const trace::Event& event, std::uint64_t position) {
    using enum trace::EventKind;
    if (trace::is_entry(event.kind)) {
      const Origin inherited = scope_.stream(stream_).forked ? Origin::kForked : Origin::kEarlier;
      open(event.function(), event.time,
           event.kind == kResumedEntry      ? Origin::kResumed
           : event.kind == kUnrecordedEntry ? Origin::kUnrecorded
                                            : inherited,
           position, event.is_start_estimated);
    } else if (trace::is_exit(event.kind)) {
      if (top_ == stack_.data()) return;
      close(event.time, event.kind == kExit             ? Ending::kReturned
                        : event.kind == kEstimatedExit  ? Ending::kEstimated
                        : event.kind == kUnrecordedExit ? Ending::kUnrecorded
                                                        : Ending::kAbandoned);
    } else if (is_shown(event)) {
      // Losses and most markers survive a time filter, with their callers.
      const bool survives = event.kind == kLost ||
                            (event.kind == kMarker &&
                             !trace::goes_with_call(scope_.function(event.function()).address));
      if (survives) top_->callee_kept = true;
      top_->callee_shown = true;
      visitor_.instant(event, top_->callee_depth);
    }
  }

  bool is_shown(const trace::Event& instant) const {
    if (instant.kind == trace::EventKind::kLost) return true;
    if (!scope_.is_tracing_before(instant.time + 1)) return false;
    if (instant.kind == trace::EventKind::kLanding) {
      Call call{.entered = instant.time, .function = instant.function()};
      judge(call, *top_, nullptr);
      return call.shown;
    }
    return !scope_.filters()[instant.value].is_absent &&
           (top_ != stack_.data() || scope_.events_outside_calls()) &&
           protocol::admits_event(scope_.settings(), top_->callee_state);
  }

  [[gnu::noinline]] void open(FunctionId function, Nanos time, Origin origin,
                              std::uint64_t position, bool is_start_estimated = false) {
    top_ = may_hide_
               ? push<true>(top_, function, time, origin, position, is_start_estimated, nullptr)
               : push<false>(top_, function, time, origin, position, is_start_estimated, nullptr);
  }

  // Where the calls end that never return.
  Nanos last_seen() const {
    const trace::Stream& stream = scope_.stream(stream_);
    return std::max({stream.end, scope_.metadata().oddities.end_of_open_calls(stream_),
                     chunks_.empty() ? 0 : chunks_.back().last});
  }

  // The last chunk stands for the time after it, in which a thread may hang.
  bool reaches_range(std::size_t index) const {
    return (index + 1 == chunks_.size() ? last_seen() : chunks_[index].last) >=
           scope_.range_begin();
  }

  // Enters the calls that are open at the start of the range, and gets ready to walk() the chunk.
  // Returns false if that start lies in a missing part of the trace.
  bool enter_range(std::size_t index, trace::Chunk& chunk) {
    using enum trace::EventKind;
    const Nanos begin = scope_.range_begin();
    if (!scope_.read_chunk(stream_, index, chunk) ||
        (!chunk.continues && begin < chunks_[index].first)) {
      return false;
    }
    std::vector<trace::OpenCall> calls = chunk.open_at_start;
    for (const trace::Event& event : chunk.events) {
      if (event.time >= begin) break;
      if (trace::is_entry(event.kind)) calls.push_back({event.function(), event.time, event.kind});
      if (trace::is_exit(event.kind) && !calls.empty()) calls.pop_back();
    }
    // A call of exec that has succeeded ends with the stream's last event.
    if (chunks_[index].last < begin && scope_.ends_in_exec(stream_) &&
        std::ranges::any_of(calls,
                            [&](auto& call) { return is_exec(scope_.function(call.function)); })) {
      calls.clear();
    }
    for (const trace::OpenCall& call : calls) {
      const bool is_parents = call.kind == kInheritedEntry && scope_.stream(stream_).forked;
      open(call.function, begin,
           is_parents                      ? Origin::kForked
           : call.kind == kUnrecordedEntry ? Origin::kUnrecorded
                                           : Origin::kOutOfView,
           first_position(index));
      time_before_range_.push_back(begin - std::min(begin, call.entered));
    }
    payloads_ = chunk.payloads;
    position_ = first_position(index) + 1;
    last_time_ = begin;
    return true;
  }

  // Ends the calls that are open at the end of the range.
  void leave_range() {
    // No time filter needs to know of more time than this.
    Nanos enough = 0;
    for (const Call& call : open_calls()) {
      const Nanos required = may_hide_ ? required_of<true>(call, 0) : scope_.min_duration();
      if (required != protocol::kNeverLongEnough) enough = std::max(enough, required);
    }
    for (const Nanos after : time_after_range(scope_, stream_, open_calls().size(), enough)) {
      close(scope_.range_end(), Ending::kPastRange, after);
    }
  }

  // The part within the time range.
  std::span<const trace::Event> clip(std::span<const trace::Event> events) {
    const auto first =
        std::ranges::lower_bound(events, scope_.range_begin(), {}, &trace::Event::time);
    position_ += first - events.begin();
    return {first, std::ranges::upper_bound(first, events.end(), scope_.range_end(), {},
                                            &trace::Event::time)};
  }

  void cut_off() {
    while (top_ != stack_.data()) close(last_time_, Ending::kCutOff);
  }

  // `lost` is 0 if the number of events is not known.
  void note_gap(std::size_t chunk, std::uint64_t lost) {
    const auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(lost, UINT32_MAX));
    visitor_.instant({chunks_[chunk].first, count, trace::EventKind::kLost}, 0);
  }

  // The calls count from the start of the chunk: what they did before it is not theirs to show.
  void reopen(const std::vector<trace::OpenCall>& calls, std::size_t chunk, Origin origin) {
    for (const trace::OpenCall& call : calls) {
      open(call.function, chunks_[chunk].first, origin, first_position(chunk));
    }
  }

  const Scope& scope_;
  const StreamId stream_;
  const std::vector<trace::ChunkInfo>& chunks_;
  Visitor& visitor_;
  const bool may_hide_;  // Only such a walk counts time off the CPU.

  std::vector<Call> stack_;  // kRoot, the open calls up to top_, and spare room.
  Call* top_;
  std::uint64_t position_ = 0;
  Nanos last_time_ = 0;
  bool after_damage_ = false;
  bool borrow_next_ = false;
  bool reached_range_;
  // Of the outermost open calls, which were entered before the range: how long before.
  std::vector<Nanos> time_before_range_;
  Fragment fragment_;
  std::shared_ptr<const trace::Payloads> payloads_;

  SampleCursor samples_;
  Nanos sample_limit_;  // Those from here on go with a chunk that is not open yet.
  StackMatcher matcher_;
  SampledCallers sampled_callers_;
  std::vector<Call> frames_;
};

}  // namespace mixtrace::analysis
