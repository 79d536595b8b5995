#include "recorder/kernel/weaver.h"

#include <algorithm>
#include <utility>

namespace mixtrace::recorder {
namespace {

using trace::Event;
using trace::EventKind;
using trace::KernelEvent;
using trace::Nanos;

// Our times come from the cycle counter, and stray a little from the kernel's: mostly by less than
// a microsecond, but by more while the clock is being slewed.
constexpr Nanos kLargestSkew = 200'000;

}  // namespace

// The next event is a switch out, which seems to precede one of the thread's own.
Weaver::Verdict Weaver::judge_switch_out(Nanos own_event) const {
  const PendingEvent* const next = pending_.switch_after_front();
  const Nanos back = next != nullptr ? next->time : UINT64_MAX;
  if (back <= own_event) return Verdict::kTake;
  // The thread cannot have run in between, so its event belongs at the nearer end.
  const Nanos since = own_event - pending_.front().time, until = back - own_event;
  if (std::min(since, until) > kLargestSkew) return Verdict::kDrop;  // Records are lost.
  return since <= until ? Verdict::kPostpone : Verdict::kTake;
}

void Weaver::take_next(trace::StreamWriter* writer) {
  PendingEvent event = std::move(pending_.front());
  pending_.pop_front();
  is_replaced_ |= event.kind == KernelEvent::kExec && has_own_events_;
  if (is_replaced_ || exited_ || event.kind == KernelEvent::kExec) return;
  if (event.is_switch() && (!cpu_ || cpu_->cpu != event.cpu)) {
    cpu_ = {event.time, event.cpu};
    is_cpu_written_ = false;
  }
  if (event.kind == KernelEvent::kTaskNew) {
    birth_ = {event.time, index_of(event.function), EventKind::kMarker};
  } else {
    if (event.kind == KernelEvent::kTaskExit) exited_ = event.time;
    if (event.kind == KernelEvent::kTaskName && event.text)
      names_.emplace_back(event.time, *event.text);
    if (event.text) event.payload = trace::add_text(payloads_, *event.text);
    nesting_.add(event, episode_);
  }
  if (nesting_.is_empty()) write_episode(writer);
}

bool Weaver::is_stretch(const Event& event) const {
  return event.function() == settings_.sleep || event.function() == settings_.preemption;
}

void Weaver::write(std::span<const Event> events, trace::StreamWriter& writer) {
  if (birth_) writer.append({&*birth_, 1});
  birth_.reset();
  if (!std::exchange(is_cpu_written_, true)) writer.note_cpu(*cpu_);
  for (Event event : events) {
    if (is_stretch(event) && writer.open_calls().empty()) {  // See trace::IdleStretches.
      if (event.kind != EventKind::kEntry) event.value = index_of(settings_.switch_in);
      event.kind = EventKind::kMarker;
    }
    entry_count_ += event.kind == EventKind::kEntry ? 1 : 0;
    event.payload != 0 ? writer.append(event, payloads_.of(event)) : writer.append({&event, 1});
  }
}

void Weaver::write_polling(trace::StreamWriter& writer) {
  if (const std::vector<Event> events = polling_.take(); !events.empty()) write(events, writer);
}

bool Weaver::add_episode_to_polling(trace::StreamWriter& writer) {
  if (episode_.size() != 2 || !is_stretch(episode_[0]) || episode_[1].kind != EventKind::kExit ||
      !polling_.is_polling(episode_[0], episode_[1])) {
    return false;
  }
  if (!polling_.is_continued_by(episode_[0])) write_polling(writer);
  polling_.add(episode_[0], episode_[1]);
  return true;
}

void Weaver::write_episode(trace::StreamWriter* writer) {
  for (std::size_t index = 1; index < episode_.size(); index++) {
    const Event& before = episode_[index - 1];
    if (before.kind == EventKind::kEntry && before.function() == settings_.preemption)
      preempted_ += episode_[index].time - before.time;
  }
  const bool is_wanted =
      has_own_events_ || (!episode_.empty() && episode_.front().time >= settings_.start);
  if (writer != nullptr && is_wanted && !add_episode_to_polling(*writer)) {
    write_polling(*writer);
    write(episode_, *writer);
  }
  episode_.clear();
  if (payloads_.size() > 0) payloads_ = {};
}

std::size_t Weaver::write_before(std::span<const Event> events, trace::StreamWriter& writer) {
  const Nanos time = events.front().time;
  // A checkpoint may have begun an episode while this event was on its way to the ring.
  if (!episode_.empty() && time <= episode_.front().time) return 1;
  // A guessed time says nothing of where the thread was, so the episode stays in the call.
  const bool is_guess = events.front().kind == EventKind::kEstimatedExit;
  while (!pending_.empty() &&
         (pending_.front().time < time || (is_guess && !nesting_.is_empty()))) {
    const Verdict verdict =
        pending_.front().is_switch_out() && !is_guess ? judge_switch_out(time) : Verdict::kTake;
    if (verdict == Verdict::kPostpone) break;
    verdict == Verdict::kDrop ? pending_.pop_front() : take_next(&writer);
  }
  nesting_.close_all(time, episode_);
  write_episode(&writer);
  write_polling(writer);
  polling_.note_own_event();
  if (!std::exchange(has_own_events_, true)) write_episode(&writer);  // Its birth, and its CPU.

  if (pending_.empty()) return events.size();
  const Nanos next = pending_.front().time;
  return std::partition_point(events.begin() + 1, events.end(),
                              [&](const Event& event) { return event.time <= next; }) -
         events.begin();
}

void Weaver::write_until(Nanos time, trace::StreamWriter* writer) {
  while (!pending_.empty() && pending_.front().time < time) take_next(writer);
  if (writer != nullptr) write_polling(*writer);
}

Nanos Weaver::finish(Nanos end, trace::StreamWriter& writer) {
  write_until(UINT64_MAX, &writer);
  nesting_.close_all(exited_.value_or(end), episode_);
  write_episode(&writer);
  write_polling(writer);
  return std::min(end, exited_.value_or(end));
}

std::optional<trace::OpenCall> Weaver::off_cpu() const {
  const PendingEvent* const last = pending_.last_switch();
  if (last == nullptr) return nesting_.off_cpu();
  if (!last->is_switch_out()) return std::nullopt;
  return trace::OpenCall{last->function, last->time};
}

ThreadWeaver::ThreadWeaver(KernelWatch& watch, const trace::Stream& stream)
    : Weaver({.limits = watch.limits(),
              .sleep = watch.function_for(KernelEvent::kSleep),
              .preemption = watch.function_for(KernelEvent::kPreemption),
              .switch_in = watch.function_for(KernelEvent::kSwitchIn),
              .start = watch.traces_kernel() && !stream.forked ? stream.start : UINT64_MAX,
              .evens_out_below = watch.evens_out_below()}),
      watch_(watch),
      tid_(stream.tid) {
  watch_.claim(tid_);
  refill();
}

}  // namespace mixtrace::recorder
