#include "analysis/waits/wait_states.h"
#include "utils/scratch.h"

#include <algorithm>

namespace mixtrace::analysis {
namespace {

using protocol::MpiPattern;
using trace::mpi::Call;
using trace::mpi::Collective;
using trace::mpi::OperationRef;

class Finder {
 public:
  explicit Finder(const MessageLog& messages) : messages_(messages), logs_(messages.logs) {
    places_.reserve(logs_.size());
    for (const RankLog& log : logs_) places_.emplace_back(log.calls.size());
  }

  std::vector<WaitState> run() {
    for (const auto& [send, receive] : messages_.matching.messages) {
      if (operation_at(logs_, send).is_clock_sync()) continue;
      consider(receive, send, WaitKind::kLateSender, true);
      consider(send, receive, WaitKind::kLateReceiver, false);
    }
    for (const auto& [send, peek] : messages_.matching.peeks) {
      consider(peek, send, WaitKind::kLateSender, true);
    }
    for (const Collective& collective : messages_.matching.collectives) consider(collective);
    std::stable_sort(states_.begin(), states_.end(),
                     [](const WaitState& a, const WaitState& b) { return a.arrival < b.arrival; });
    return std::move(states_);
  }

 private:
  // Unless it is `certain` to need the other, one that returned before the arrival did not wait.
  void consider(OperationRef waiter, OperationRef other, WaitKind kind, bool certain,
                const Collective* meeting = nullptr) {
    const Call* blocked = completing_call(logs_, waiter);
    const Call& arriving = posting_call(logs_, other);
    if (blocked == nullptr || messages_.clocks[waiter.log] != messages_.clocks[other.log] ||
        blocked->stream == arriving.stream || arriving.begin <= blocked->begin ||
        (!certain && arriving.begin > blocked->end)) {
      return;
    }
    const WaitState state{.waiter = {waiter.log, operation_at(logs_, waiter).completed},
                          .late = {other.log, operation_at(logs_, other).posted},
                          .arrival = arriving.begin,
                          .duration = std::min(arriving.begin, blocked->end) - blocked->begin,
                          .kind = kind,
                          .meeting = meeting};
    std::uint32_t& place = places_[waiter.log][state.waiter.call];
    if (place == 0) {
      states_.push_back(state);
      place = states_.size();
    } else if (states_[place - 1].arrival < state.arrival) {
      states_[place - 1] = state;
    }
  }

  void consider(const Collective& collective) {
    const ScratchVector<OperationRef>& parts = collective.parts;
    const OperationRef last = *std::max_element(parts.begin(), parts.end(), [&](auto a, auto b) {
      return posting_call(logs_, a).begin < posting_call(logs_, b).begin;
    });
    const OperationRef* root = root_part(logs_, collective);
    const bool certain = collective.pattern != MpiPattern::kLoose;
    const bool holds_all = std::all_of(parts.begin(), parts.end(), [&](OperationRef part) {
      const Call* call = completing_call(logs_, part);
      return call != nullptr && call == &posting_call(logs_, part) &&
             call->end >= posting_call(logs_, last).begin;
    });
    for (const OperationRef& part : parts) {
      // Beyond what is certain, a rank may be held by any other, as by its parent in a tree.
      const bool needs_all = collective.pattern != MpiPattern::kFromRoot &&
                             (collective.pattern != MpiPattern::kToRoot || &part == root);
      if (collective.pattern == MpiPattern::kFromRoot && root != nullptr && &part != root) {
        consider(part, *root, WaitKind::kCollective, true);
      }
      consider(part, last, WaitKind::kCollective, certain && needs_all,
               holds_all ? &collective : nullptr);
    }
  }

  const MessageLog& messages_;
  const std::vector<RankLog>& logs_;
  std::vector<WaitState> states_;
  std::vector<std::vector<std::uint32_t>> places_;  // In states_, from 1, by log and call.
};

}  // namespace

std::vector<WaitState> find_wait_states(const MessageLog& messages) {
  return Finder(messages).run();
}

}  // namespace mixtrace::analysis
