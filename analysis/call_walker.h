// Turns the events of one stream into calls, filters them, and hands them to a visitor.
//
// Several workers can share a stream. Whether a call is shown depends only on its callers, which
// every chunk lists, so a worker may start at any chunk: it *borrows* the calls open there. It
// cannot know their self times, so it does not finish them, nor the calls that it leaves open. It
// notes what it saw of both in a Fragment. One more walker then joins the fragments in order and
// finishes those calls. Visitors see each call finish exactly once, as in a sequential walk.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "analysis/call.h"
#include "analysis/scope.h"
#include "protocol/filter_machine.h"
#include "trace/reader.h"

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

template <typename Visitor>
class CallWalker {
 public:
  CallWalker(const Scope& scope, StreamId stream, Visitor& visitor)
      : scope_(scope),
        stream_(stream),
        chunks_(scope.reader().chunks(stream)),
        visitor_(visitor),
        stack_(kInitialCapacity, kRoot),
        top_(stack_.data()) {
    visitor_.begin(stream, *top_);
  }
  CallWalker(const CallWalker&) = delete;
  CallWalker& operator=(const CallWalker&) = delete;

  // Lets the walk start at this chunk. It must then end with detach().
  void start_at(std::size_t index) {
    fragment_.first_chunk = index;
    borrow_next_ = index > 0;
  }

  // Reads a chunk and gets ready to walk() its events. Returns false if it is damaged.
  bool open_chunk(std::size_t index, trace::Chunk& chunk) {
    const bool borrow = std::exchange(borrow_next_, false);
    if (!scope_.reader().read_chunk(stream_, index, chunk)) {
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
    last_time_ = chunks_[index].first;
    return true;
  }

  void walk(std::span<const trace::Event> events) {
    if (events.empty()) return;
    scope_.hides_calls() ? walk_events<true>(events) : walk_events<false>(events);
    last_time_ = events.back().time;
  }

  // Of an event in the chunk last opened, and valid until the next is. Empty if it has none.
  std::string_view payload_of(const trace::Event& event) const {
    return payloads_ ? payloads_->of(event) : std::string_view();
  }
  const std::shared_ptr<const trace::Payloads>& payloads() const { return payloads_; }

  // Outermost first.
  std::span<const Call> open_calls() const { return {stack_.data() + 1, top_ + 1}; }

  // Ends the calls that are still open after the stream's last chunk.
  void end_stream() {
    const bool replaced = scope_.ends_in_exec(stream_);
    const bool exec_is_open =
        replaced && std::any_of(open_calls().begin(), open_calls().end(), [&](const Call& call) {
          return is_exec(scope_.function(call.function));
        });
    const Nanos end = exec_is_open ? last_time_ : std::max(last_time_, scope_.stream(stream_).end);
    while (top_ != stack_.data()) close(end, replaced ? Ending::kReplaced : Ending::kUnfinished);
  }

  // Ends a walk over a part of the stream.
  Fragment detach() {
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
        top_ = push(top_, call.function, call.entered, call.origin, call.position);
      }
      add_callees(stack_[++level], call);
    }
    last_time_ = fragment.last_time;
  }

 private:
  static constexpr std::size_t kInitialCapacity = 32;

  // Not kCalled, so that the test for a plain return also stops an exit that has no entry.
  static constexpr Call kRoot{.origin = Origin::kEarlier};

  static std::uint64_t first_position(std::size_t chunk) { return std::uint64_t{chunk} << 32; }

  static void add_callees(Call& call, const Call& part) {
    call.callee_time += part.callee_time;
    call.callee_kept |= part.callee_kept;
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
        begin_call<kMayHide>(leaf, *top, event->function(), event->time, Origin::kCalled, position);
        event++;
        position++;
        visitor_.at(*event);
        end_call<kMayHide>(leaf, *top, {event->time, event->time - leaf.entered}, min_duration);
      } else if (event->kind == kEntry) {
        top = push<kMayHide>(top, event->function(), event->time, Origin::kCalled, position);
      } else if (event->kind == kExit && top->origin == Origin::kCalled) {
        end_call<kMayHide>(*top, top[-1], {event->time, event->time - top->entered}, min_duration);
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

  template <bool kMayHide = true>
  [[gnu::always_inline]] Call* push(Call* caller, FunctionId function, Nanos time, Origin origin,
                                    std::uint64_t position) {
    if (caller == &stack_.back()) [[unlikely]] {
      caller = grow();
    }
    begin_call<kMayHide>(caller[1], *caller, function, time, origin, position);
    return caller + 1;
  }

  // Returns the new place of the last element.
  [[gnu::noinline]] Call* grow() {
    const std::size_t size = stack_.size();
    stack_.resize(size * 2);
    return &stack_[size - 1];
  }

  [[gnu::always_inline]] bool passes_filters(FunctionId function,
                                             protocol::FilterState& state) const {
    if (!scope_.hides_calls()) return true;
    const FunctionFilter& filter = scope_.filters()[index_of(function)];
    if (filter.focus) state.depth_used = 0;
    if (!protocol::enter_call(scope_.settings(), filter.rule, state)) return false;
    if (filter.hidden) state.depth_used--;
    return !filter.hidden;
  }

  template <bool kMayHide>
  [[gnu::always_inline]] void begin_call(Call& call, const Call& caller, FunctionId function,
                                         Nanos time, Origin origin, std::uint64_t position) {
    bool shown = true;
    if constexpr (kMayHide) {
      protocol::FilterState state = caller.callee_state;
      shown = passes_filters(function, state);
      call.callee_state = state;
    }
    call.entered = time;
    call.callee_time = 0;
    call.position = position;
    call.function = function;
    call.callee_depth = caller.callee_depth + (shown ? 1 : 0);
    call.origin = origin;
    call.shown = shown;
    call.callee_kept = false;
    visitor_.enter(call, caller);
  }

  // A call that is long enough is not its caller's self time, even if it is not shown.
  template <bool kMayHide = true>
  [[gnu::always_inline]] void end_call(const Call& call, Call& caller, Outcome outcome,
                                       Nanos min_duration) {
    if (protocol::keep_finished_call(outcome.duration, min_duration, call.callee_kept)) [[likely]] {
      caller.callee_time += outcome.duration;
      caller.callee_kept = true;
      outcome.self = outcome.duration - call.callee_time;
      if (!kMayHide || call.shown) visitor_.finish(call, outcome);
    }
    visitor_.leave(call);
  }

  // Ends the innermost call, of any origin.
  [[gnu::noinline]] void close(Nanos time, Ending ending) {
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
    const bool seen_whole = (call->origin == Origin::kCalled || call->origin == Origin::kResumed) &&
                            (ending == Ending::kReturned || ending == Ending::kEstimated ||
                             ending == Ending::kAbandoned);
    end_call(*call, *top_, {.time = time, .duration = duration, .ending = ending},
             seen_whole ? scope_.min_duration() : 0);
  }

  [[gnu::noinline]] void walk_rare(const trace::Event& event, std::uint64_t position) {
    using enum trace::EventKind;
    if (trace::is_entry(event.kind)) {
      const Origin inherited = scope_.stream(stream_).forked ? Origin::kForked : Origin::kEarlier;
      top_ = push(top_, event.function(), event.time,
                  event.kind == kResumedEntry ? Origin::kResumed : inherited, position);
    } else if (trace::is_exit(event.kind)) {
      if (top_ == stack_.data()) return;
      close(event.time, event.kind == kExit            ? Ending::kReturned
                        : event.kind == kEstimatedExit ? Ending::kEstimated
                                                       : Ending::kAbandoned);
    } else if (is_shown(event)) {
      // Markers and losses survive a time filter, with their callers.
      if (event.kind != kLanding) top_->callee_kept = true;
      visitor_.instant(event, top_->callee_depth);
    }
  }

  bool is_shown(const trace::Event& instant) const {
    if (instant.kind == trace::EventKind::kLost) return true;
    protocol::FilterState state = top_->callee_state;
    return passes_filters(instant.function(), state);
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
      top_ = push(top_, call.function, chunks_[chunk].first, origin, first_position(chunk));
    }
  }

  const Scope& scope_;
  const StreamId stream_;
  const std::vector<trace::ChunkInfo>& chunks_;
  Visitor& visitor_;

  std::vector<Call> stack_;  // kRoot, the open calls up to top_, and spare room.
  Call* top_;
  std::uint64_t position_ = 0;
  Nanos last_time_ = 0;
  bool after_damage_ = false;
  bool borrow_next_ = false;
  Fragment fragment_;
  std::shared_ptr<const trace::Payloads> payloads_;
};

}  // namespace mixtrace::analysis
