#include "analysis/waits/waits.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "analysis/function_names.h"
#include "analysis/waits/activity.h"
#include "analysis/waits/gather.h"
#include "analysis/waits/selected_calls.h"
#include "analysis/waits/wait_states.h"

namespace mixtrace::analysis {
namespace {

using protocol::MpiShape;
using trace::FunctionId;
using trace::Nanos;
using Name = WaitReport::Name;

constexpr std::int32_t kOwnWork = -1;
constexpr std::size_t kMostPassedOn = 16;  // The largest causes of a wait stand for all of them.
constexpr std::size_t kBlock = 32;

// A function that a thread ran itself, or waited for another rank to run.
struct Cause {
  std::int32_t rank = kOwnWork;
  Name function = 0;

  friend auto operator<=>(const Cause&, const Cause&) = default;
};
using Profile = std::vector<std::pair<Cause, double>>;

// Leaves each cause once, in order.
void combine(Profile& profile) {
  std::sort(profile.begin(), profile.end());
  std::size_t kept = 0;
  for (const auto& entry : profile) {
    if (kept > 0 && profile[kept - 1].first == entry.first) {
      profile[kept - 1].second += entry.second;
    } else {
      profile[kept++] = entry;
    }
  }
  profile.resize(kept);
}

void scale_to(Profile& profile, double total) {
  double sum = 0;
  for (const auto& [cause, time] : profile) sum += time;
  for (auto& [cause, time] : profile) time *= total / sum;
}

// Its time is a row of slices: slice 2N is the stretch before call N, and 2N + 1 is that call.
struct Thread {
  static constexpr std::uint32_t kNoWait = ~std::uint32_t{0};

  std::int32_t rank = 0;
  trace::StreamId stream{};
  std::vector<const trace::mpi::Call*> calls;
  std::vector<bool> is_selected;     // For each call, as in SelectedCalls::has_call().
  std::vector<std::uint32_t> waits;  // For each call, its place among the wait states.
  Activity activity;
  std::size_t first_slice = 0;  // After start-up, which ends at about the same time everywhere.
  const WaitState* last_meeting = nullptr;
  std::map<std::pair<std::size_t, std::size_t>, Profile> blocks;  // By first slice and length.
};

struct Place {
  std::uint32_t thread = 0, call = 0;
};

class Analyser {
 public:
  Analyser(const Scope& scope, const MessageLog& messages, const SelectedCalls& selected)
      : scope_(scope),
        messages_(messages),
        selected_(selected),
        function_names_(scope.metadata(), scope.demangle()),
        states_(find_wait_states(messages)),
        causes_(states_.size()) {}

  WaitReport run() {
    list_threads();
    measure_threads(scope_.widened(), Unselected::kGoesToCaller);
    for (const Thread& thread : threads_) report_.sampling.merge(thread.activity.sampling());
    // Waits that end together must not take each other for their last meeting.
    for (std::size_t first = 0, end = 0; first < states_.size(); first = end) {
      while (end < states_.size() && states_[end].arrival == states_[first].arrival) blame(end++);
      for (std::size_t index = first; index < end; index++) note_meeting(states_[index]);
    }
    for (const auto& [key, time] : totals_) {
      const auto& [rank, function, caller, kind, cause] = key;
      if (time < 0.5) continue;
      report_.rows.push_back({rank, function, caller, kind, cause.rank, cause.function,
                              static_cast<Nanos>(std::round(time))});
    }
    if (scope_.has_range() || scope_.selects_by_callers()) {
      measure_threads(scope_, Unselected::kLeftOut);
    }
    follow_critical_path();
    const auto longer = [](const auto& a, const auto& b) { return a.time > b.time; };
    std::stable_sort(report_.rows.begin(), report_.rows.end(), longer);
    std::stable_sort(report_.path.begin(), report_.path.end(), longer);
    return std::move(report_);
  }

 private:
  Name intern(std::string_view text) {
    const auto [entry, is_new] = names_.try_emplace(std::string(text), report_.names.size());
    if (is_new) report_.names.emplace_back(text);
    return entry->second;
  }

  Name name_of(FunctionId function) {
    const auto [entry, is_new] = traced_names_.try_emplace(function);
    if (is_new) {
      entry->second =
          intern(function == FunctionId{} ? "<untraced>" : function_names_.of(function));
    }
    return entry->second;
  }

  Name name_of(const trace::mpi::Call& call) {
    const auto [entry, is_new] = mpi_names_.try_emplace({call.function, call.form});
    if (is_new) {
      entry->second = intern(call.spec().shape == MpiShape::kClockSync
                                 ? "<clock-sync>"
                                 : trace::mpi::function_name({call.function, call.form}));
    }
    return entry->second;
  }

  Place place_of(CallRef ref) const { return places_[ref.log][ref.call]; }

  void list_threads() {
    for (const RankLog& log : messages_.logs) {
      std::map<trace::StreamId, std::uint32_t> numbers;
      std::vector<Place>& places = places_.emplace_back();
      for (const trace::mpi::Call& call : log.calls) {
        const auto [number, is_new] = numbers.try_emplace(call.stream, threads_.size());
        if (is_new) threads_.push_back({.rank = log.summary.rank, .stream = call.stream});
        Thread& thread = threads_[number->second];
        const MpiShape shape = call.spec().shape;
        if (thread.first_slice == 2 * thread.calls.size() &&
            (shape == MpiShape::kInit || shape == MpiShape::kClockSync)) {
          thread.first_slice += 2;
        }
        thread.is_selected.push_back(selected_.has_call(places_.size() - 1, places.size()));
        places.push_back({number->second, static_cast<std::uint32_t>(thread.calls.size())});
        thread.calls.push_back(&call);
        thread.waits.push_back(Thread::kNoWait);
      }
    }
    for (std::uint32_t index = 0; index < states_.size(); index++) {
      const Place place = place_of(states_[index].waiter);
      threads_[place.thread].waits[place.call] = index;
    }
  }

  void measure_threads(const Scope& scope, Unselected unselected) {
    std::vector<Activity> activities = compute_in_team(
        scope.team(), threads_.size(),
        [&](std::size_t index) {
          return measure_activity(scope, threads_[index].stream, threads_[index].calls, unselected);
        },
        [](Activity& activity, auto& visit) {
          visit(activity.shares);
          visit(activity.parts);
          visit(activity.callers);
        });
    for (std::size_t index = 0; index < threads_.size(); index++) {
      threads_[index].activity = std::move(activities[index]);
    }
  }

  // Function 0 has the time outside all shown calls.
  void add_stretch(const Thread& thread, std::size_t number, bool with_untraced, Profile& profile) {
    const std::vector<Activity::Share>& shares = thread.activity.shares;
    auto share = std::partition_point(shares.begin(), shares.end(),
                                      [&](const auto& each) { return each.stretch < number; });
    for (; share != shares.end() && share->stretch == number; ++share) {
      const auto time = static_cast<double>(share->time);
      double rest = time;
      for (const Activity::Part& part : thread.activity.parts_of(*share)) {
        rest -= time * part.fraction;
        if (part.function == kLeftOutFunction) continue;
        profile.emplace_back(Cause{kOwnWork, name_of(part.function)}, time * part.fraction);
      }
      if (rest >= 1 && (with_untraced || share->function != FunctionId{})) {
        profile.emplace_back(Cause{kOwnWork, name_of(share->function)}, rest);
      }
    }
  }

  // The part of a slice that is work, and lies in the selection.
  void add_selected_work(const Thread& thread, std::size_t slice, Profile& profile) {
    const std::size_t number = slice / 2;
    if (slice % 2 == 0)
      return add_stretch(thread, number, !scope_.settings().has_selection, profile);
    const trace::mpi::Call& call = *thread.calls[number];
    const std::uint32_t wait = thread.waits[number];
    const Nanos waited = wait != Thread::kNoWait ? states_[wait].duration : 0;
    const Nanos busy = scope_.clip(call.end) - scope_.clip(call.begin + waited);
    if (busy > 0 && thread.is_selected[number])
      profile.emplace_back(Cause{kOwnWork, name_of(call)}, busy);
  }

  void add_work(const Thread& thread, std::size_t slice, Profile& profile) {
    const std::size_t number = slice / 2;
    if (slice % 2 == 0) return add_stretch(thread, number, /*with_untraced=*/true, profile);
    const trace::mpi::Call& call = *thread.calls[number];
    const std::uint32_t wait = thread.waits[number];
    const Nanos busy =
        call.end - call.begin - (wait != Thread::kNoWait ? states_[wait].duration : 0);
    if (busy > 0) profile.emplace_back(Cause{kOwnWork, name_of(call)}, busy);
  }

  // Long ranges are made of remembered blocks, so that rare partners of a busy rank cost little.
  void add_slices(Thread& thread, std::size_t begin, std::size_t end, Profile& profile,
                  std::size_t longest = SIZE_MAX) {
    while (begin < end) {
      std::size_t length = 1;
      while (length * kBlock <= std::min(end - begin, longest) && begin % (length * kBlock) == 0) {
        length *= kBlock;
      }
      if (length > 1) {
        const auto [block, is_new] = thread.blocks.try_emplace({begin, length});
        if (is_new) {
          add_slices(thread, begin, begin + length, block->second, length / kBlock);
          combine(block->second);
          block->second.shrink_to_fit();
        }
        profile.insert(profile.end(), block->second.begin(), block->second.end());
      } else {
        add_work(thread, begin, profile);
        if (begin % 2 == 1 && thread.waits[begin / 2] != Thread::kNoWait) {
          const Profile& causes = causes_[thread.waits[begin / 2]];
          profile.insert(profile.end(), causes.begin(), causes.end());
        }
      }
      begin += length;
    }
  }

  // From the meeting at `since` to the beginning of the call at `place`.
  void add_interval(Place place, Nanos since, Profile& profile) {
    Thread& thread = threads_[place.thread];
    const auto next = std::partition_point(thread.calls.begin(), thread.calls.begin() + place.call,
                                           [&](const auto* call) { return call->begin <= since; });
    const std::size_t first =
        std::max<std::size_t>(2 * (next - thread.calls.begin()), thread.first_slice);
    // The call in which they met: its wait came before the meeting, and the rest after it.
    if (first > thread.first_slice) add_work(thread, first - 1, profile);
    add_slices(thread, first, 2 * place.call + 1, profile);
  }

  Nanos last_meeting(std::uint32_t a, std::uint32_t b) const {
    Nanos time = all_met_;
    if (const auto found = pairs_met_.find(std::minmax(a, b)); found != pairs_met_.end()) {
      time = std::max(time, found->second);
    }
    const WaitState* meeting = threads_[a].last_meeting;
    return meeting != nullptr && meeting == threads_[b].last_meeting
               ? std::max(time, meeting->arrival)
               : time;
  }

  void note_meeting(const WaitState& state) {
    const std::uint32_t waiter = place_of(state.waiter).thread, late = place_of(state.late).thread;
    if (state.meeting == nullptr) {
      pairs_met_[std::minmax(waiter, late)] = state.arrival;
      return;
    }
    const WaitState* known = threads_[late].last_meeting;
    if (known != nullptr && known->meeting == state.meeting) return;
    for (const trace::mpi::OperationRef part : state.meeting->parts) {
      const CallRef call{part.log, operation_at(messages_.logs, part).posted};
      threads_[place_of(call).thread].last_meeting = &state;
    }
    if (state.meeting->parts.size() == threads_.size()) all_met_ = state.arrival;
  }

  void blame(std::size_t index) {
    const WaitState& state = states_[index];
    const Place waiter = place_of(state.waiter), late = place_of(state.late);
    const Nanos since = last_meeting(waiter.thread, late.thread);
    Profile& excess = scratch_;
    excess.clear();
    add_interval(waiter, since, excess);
    for (auto& [cause, time] : excess) time = -time;
    add_interval(late, since, excess);
    combine(excess);
    std::erase_if(excess, [](const auto& entry) { return entry.second < 1; });
    // It did no more of anything, so it must have set out later.
    if (excess.empty()) excess.emplace_back(Cause{kOwnWork, intern("<start-up>")}, 1);
    for (auto& [cause, time] : excess) {
      if (cause.rank == kOwnWork) cause.rank = threads_[late.thread].rank;
    }
    scale_to(excess, static_cast<double>(state.duration));

    const Thread& thread = threads_[waiter.thread];
    const Name function = name_of(*thread.calls[waiter.call]);
    const Name caller = name_of(thread.activity.callers[waiter.call]);
    if (state.duration == 0) return;
    const Nanos begin = thread.calls[waiter.call]->begin;
    const Nanos inside = scope_.clip(begin + state.duration) - scope_.clip(begin);
    if (inside > 0 && thread.is_selected[waiter.call]) {
      const double part = static_cast<double>(inside) / static_cast<double>(state.duration);
      for (const auto& [cause, time] : excess) {
        totals_[{thread.rank, function, caller, state.kind, cause}] += time * part;
      }
    }
    if (excess.size() > kMostPassedOn) {
      std::stable_sort(excess.begin(), excess.end(),
                       [](const auto& a, const auto& b) { return a.second > b.second; });
      excess.resize(kMostPassedOn);
      scale_to(excess, static_cast<double>(state.duration));
    }
    causes_[index] = excess;
  }

  // Backwards from the thread that ends last, changing to the late one at each wait.
  void follow_critical_path() {
    if (threads_.empty()) return;
    const auto ends_earlier = [&](const Thread& a, const Thread& b) {
      return scope_.stream(a.stream).end < scope_.stream(b.stream).end;
    };
    std::size_t current =
        std::max_element(threads_.begin(), threads_.end(), ends_earlier) - threads_.begin();
    // Slices from here on are behind us. They only fall, so even wrong clocks cannot make a loop.
    std::vector<std::size_t> ends;
    ends.reserve(threads_.size());
    for (const Thread& thread : threads_) ends.push_back(2 * thread.calls.size() + 1);
    const std::set<trace::StreamId> has_stream(scope_.streams().begin(), scope_.streams().end());
    std::map<Cause, double> totals;
    while (ends[current] > 0) {
      const Thread& thread = threads_[current];
      const std::size_t slice = --ends[current];
      scratch_.clear();
      if (has_stream.contains(thread.stream)) add_selected_work(thread, slice, scratch_);
      for (const auto& [cause, time] : scratch_) totals[{thread.rank, cause.function}] += time;
      if (slice % 2 == 0 || thread.waits[slice / 2] == Thread::kNoWait) continue;
      const Place late = place_of(states_[thread.waits[slice / 2]].late);
      current = late.thread;
      ends[current] = std::min<std::size_t>(ends[current], 2 * late.call + 1);
    }
    for (const auto& [cause, time] : totals) {
      report_.path.push_back({cause.rank, cause.function, static_cast<Nanos>(time)});
    }
  }

  const Scope& scope_;
  const MessageLog& messages_;
  const SelectedCalls& selected_;
  FunctionNames function_names_;
  std::unordered_map<std::string, Name> names_;
  std::unordered_map<FunctionId, Name> traced_names_;
  std::map<std::pair<std::uint8_t, protocol::MpiForm>, Name> mpi_names_;

  const std::vector<WaitState> states_;
  std::vector<Profile> causes_;  // Of each wait state that blame() has had.
  std::vector<Thread> threads_;
  std::vector<std::vector<Place>> places_;  // By log and call.
  std::map<std::pair<std::uint32_t, std::uint32_t>, Nanos> pairs_met_;
  Nanos all_met_ = 0;
  Profile scratch_;

  std::map<std::tuple<std::int32_t, Name, Name, WaitKind, Cause>, double> totals_;
  WaitReport report_;
};

}  // namespace

WaitReport report_waits(const Scope& scope, const MessageLog& messages,
                        const SelectedCalls& selected) {
  return Analyser(scope, messages, selected).run();
}

}  // namespace mixtrace::analysis
