#include "analysis/messages/clock_sync.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/messages/clock_fit.h"
#include "analysis/messages/matching.h"
#include "utils/parallel.h"
#include "utils/scratch.h"

namespace mixtrace::trace::mpi {
namespace {

using protocol::MpiPattern;

// Something left one domain at `sent` and was in another at `arrived`, each on its own clock.
struct Passage {
  std::uint32_t from = 0, to = 0;
  Nanos sent = 0, arrived = 0;
};

struct Domain {
  const Rank* lowest = nullptr;
  Nanos begin = UINT64_MAX, end = 0;  // While its ranks were between MPI_Init and MPI_Finalize.
  std::map<std::uint32_t, ScratchVector<Passage>>
      links;  // By the other domain, in both directions.
  std::optional<ClockCorrection> clock;
  bool settled = false;
};

class Synchroniser {
 public:
  explicit Synchroniser(std::vector<Rank>& ranks) : ranks_(ranks) {
    for (const Rank& rank : ranks) {
      const auto found = std::find_if(domains_.rbegin(), domains_.rend(), [&](const Domain& each) {
        return share_clock(*each.lowest, rank);
      });
      domain_of_rank_.push_back(found == domains_.rend() ? domains_.size()
                                                         : domains_.rend() - found - 1);
      if (found == domains_.rend()) domains_.push_back({.lowest = &rank});
    }
  }

  void run() {
    if (domains_.size() < 2) return;
    read_logs();
    find_passages();
    if (!logs_.empty()) reference_ = domain_of_log_[0];
    fit_domains();
    restore_order();
    for (std::size_t index = 0; index < ranks_.size(); index++) {
      const Domain& domain = domains_[domain_of_rank_[index]];
      ranks_[index].clock = domain.clock ? *domain.clock : by_time_of_day(domain);
    }
  }

 private:
  void read_logs() {
    std::vector<std::vector<RankLog>> found(ranks_.size());
    parallel_for(ranks_.size(), usable_cpus(), [&](std::size_t index, unsigned /*worker*/) {
      if (ranks_[index].reader != nullptr) found[index] = read_rank_logs(*ranks_[index].reader);
    });
    for (std::size_t index = 0; index < ranks_.size(); index++) {
      for (RankLog& log : found[index]) {
        if (log.calls.empty() ||
            (!logs_.empty() && logs_.back().summary.rank >= log.summary.rank)) {
          continue;
        }
        Domain& domain = domains_[domain_of_rank_[index]];
        domain.begin = std::min(domain.begin, log.calls.front().end);
        domain.end = std::max(domain.end, log.calls.back().begin);
        domain_of_log_.push_back(domain_of_rank_[index]);
        logs_.push_back(std::move(log));
      }
    }
  }

  void add_passage(OperationRef from, OperationRef to) {
    const Call* arrival = completing_call(logs_, to);
    if (arrival == nullptr) return;
    add_passage({domain_of_log_[from.log], domain_of_log_[to.log], posting_call(logs_, from).begin,
                 arrival->end});
  }

  void add_passage(const Passage& passage) {
    if (passage.from == passage.to) return;
    domains_[passage.from].links[passage.to].push_back(passage);
    domains_[passage.to].links[passage.from].push_back(passage);
  }

  // Every pair of members is ordered; those with one domain, the hub, are enough.
  void add_all_to_all(const Collective& collective) {
    struct Extent {
      Nanos last_entry = 0, first_exit = UINT64_MAX;
    };
    std::map<std::uint32_t, Extent> extents;
    for (const OperationRef part : collective.parts) {
      Extent& extent = extents[domain_of_log_[part.log]];
      extent.last_entry = std::max(extent.last_entry, posting_call(logs_, part).begin);
      if (const Call* exit = completing_call(logs_, part)) {
        extent.first_exit = std::min(extent.first_exit, exit->end);
      }
    }
    const auto& [hub, at_hub] = *extents.begin();
    for (const auto& [domain, extent] : extents) {
      if (extent.first_exit != UINT64_MAX) {
        add_passage({hub, domain, at_hub.last_entry, extent.first_exit});
      }
      if (at_hub.first_exit != UINT64_MAX) {
        add_passage({domain, hub, extent.last_entry, at_hub.first_exit});
      }
    }
  }

  void find_passages() {
    const Matching matching = match(logs_);
    for (const Message& message : matching.messages) add_passage(message.send, message.receive);
    for (const Collective& collective : matching.collectives) {
      const MpiPattern pattern = collective.pattern;
      if (pattern == MpiPattern::kBarrier || pattern == MpiPattern::kAllToAll) {
        add_all_to_all(collective);
      } else if (const OperationRef* root = root_part(logs_, collective)) {
        for (const OperationRef part : collective.parts) {
          if (pattern == MpiPattern::kFromRoot) add_passage(*root, part);
          if (pattern == MpiPattern::kToRoot) add_passage(part, *root);
        }
      }
    }
  }

  std::optional<ClockCorrection> fit_to(std::uint32_t domain, std::uint32_t neighbour) const {
    const ClockCorrection& known = *domains_[neighbour].clock;
    ScratchVector<OffsetLimit> limits;
    for (const Passage& passage : domains_[domain].links.at(neighbour)) {
      const bool is_ours = passage.from == domain;
      const Nanos local = is_ours ? passage.sent : passage.arrived;
      const Nanos common = known.apply(is_ours ? passage.arrived : passage.sent);
      limits.push_back({local, static_cast<std::int64_t>(common - local), is_ours});
    }
    auto clock = fit_clock(std::move(limits), domains_[domain].begin, domains_[domain].end);
    if (clock) clock->error_bound = bound_of(*clock) + bound_of(known);
    return clock;
  }

  static Nanos bound_of(const ClockCorrection& clock) { return clock.error_bound.value_or(0); }

  // Dijkstra's search, with the error as the distance.
  void fit_domains() {
    domains_[reference_].clock.emplace();
    std::set<std::pair<Nanos, std::uint32_t>> frontier{{0, reference_}};
    while (!frontier.empty()) {
      const std::uint32_t nearest = frontier.extract(frontier.begin()).value().second;
      if (std::exchange(domains_[nearest].settled, true)) continue;
      for (const auto& [other, passages] : domains_[nearest].links) {
        Domain& domain = domains_[other];
        if (domain.settled) continue;
        std::optional<ClockCorrection> clock = fit_to(other, nearest);
        if (!clock || (domain.clock && bound_of(*domain.clock) <= bound_of(*clock))) continue;
        frontier.emplace(bound_of(*clock), other);
        domain.clock = std::move(clock);
      }
    }
  }

  // By how much it seems to arrive before it was sent.
  std::int64_t earliness(const Passage& passage) const {
    const auto &from = domains_[passage.from].clock, &to = domains_[passage.to].clock;
    if (!from || !to) return 0;
    return static_cast<std::int64_t>(from->apply(passage.sent) - to->apply(passage.arrived));
  }

  // Moves the points that decide the two ends by the least that puts them in order. Repeated over
  // linear inequalities that have a solution, such projections converge to one.
  void project(const Passage& passage, std::int64_t early) {
    std::vector<std::pair<ClockCorrection::Point*, double>> weights;
    for (const auto& [domain, time, sign] : {std::tuple{passage.from, passage.sent, -1.0},
                                             std::tuple{passage.to, passage.arrived, 1.0}}) {
      std::vector<ClockCorrection::Point>& points = domains_[domain].clock->points;
      if (points.empty()) continue;
      const Nanos local = time;
      const auto after = std::partition_point(
          points.begin(), points.end(), [&](const auto& point) { return point.local <= local; });
      if (after == points.begin() || after == points.end()) {
        weights.emplace_back(after == points.end() ? &points.back() : &points.front(), sign);
        continue;
      }
      const double part = static_cast<double>(local - after[-1].local) /
                          static_cast<double>(after->local - after[-1].local);
      weights.emplace_back(&after[-1], sign * (1 - part));
      weights.emplace_back(&*after, sign * part);
    }
    double norm = 0;
    for (const auto& [point, weight] : weights) norm += weight * weight;
    // Going a little too far makes them arrive in a finite number of steps, despite rounding.
    const double distance = 1.25 * static_cast<double>(early) + 2;
    for (const auto& [point, weight] : weights) {
      point->offset = static_cast<std::int64_t>(static_cast<Nanos>(point->offset) +
                                                std::llround(distance * weight / norm));
    }
  }

  void restore_order() {
    constexpr int kRounds = 30, kSweeps = 100;
    std::vector<std::optional<ClockCorrection>> fitted;
    fitted.reserve(domains_.size());
    for (const Domain& domain : domains_) fitted.push_back(domain.clock);
    ScratchVector<Passage> troubled;
    for (int round = 0; round < kRounds && add_early_passages(troubled); round++) {
      bool moved = true;
      for (int sweep = 0; sweep < kSweeps && std::exchange(moved, false); sweep++) {
        for (const Passage& passage : troubled) {
          const std::int64_t early = earliness(passage);
          if (early > 0) project(passage, early);
          moved |= early > 0;
        }
        for (Domain& domain : domains_) {
          if (domain.clock) keep_monotonic(*domain.clock);
        }
      }
    }
    for (std::size_t index = 0; index < domains_.size(); index++) {
      if (domains_[index].clock && fitted[index])
        widen_bound(*domains_[index].clock, *fitted[index]);
    }
  }

  // A sample from each link. Returns whether there is any.
  bool add_early_passages(ScratchVector<Passage>& troubled) const {
    constexpr std::size_t kPerLink = 256;
    const std::size_t before = troubled.size();
    for (std::uint32_t index = 0; index < domains_.size(); index++) {
      for (const auto& [other, passages] : domains_[index].links) {
        ScratchVector<Passage> early;
        for (const Passage& passage : passages) {
          if (passage.from == index && earliness(passage) > 0) early.push_back(passage);
        }
        const std::size_t stride = early.size() / kPerLink + 1;
        for (std::size_t place = 0; place < early.size(); place += stride) {
          troubled.push_back(early[place]);
        }
      }
    }
    return troubled.size() > before;
  }

  static void widen_bound(ClockCorrection& clock, const ClockCorrection& fitted) {
    Nanos moved = 0;
    for (std::size_t index = 0; index < clock.points.size(); index++) {
      const auto [low, high] = std::minmax(clock.points[index].offset, fitted.points[index].offset);
      moved = std::max(moved, static_cast<Nanos>(high) - static_cast<Nanos>(low));
    }
    clock.error_bound = bound_of(fitted) + moved;
  }

  ClockCorrection by_time_of_day(const Domain& domain) const {
    const Nanos seconds = static_cast<Nanos>(domain.lowest->start.utc_offset) -
                          static_cast<Nanos>(domains_[reference_].lowest->start.utc_offset);
    return {.points = {{0, static_cast<std::int64_t>(seconds * 1'000'000'000)}},
            .error_bound = std::nullopt};
  }

  std::vector<Rank>& ranks_;
  std::vector<Domain> domains_;
  std::vector<RankLog> logs_;
  std::vector<std::uint32_t> domain_of_rank_, domain_of_log_;
  std::uint32_t reference_ = 0;
};

}  // namespace

void align_clocks(std::vector<Rank>& ranks) { Synchroniser(ranks).run(); }

}  // namespace mixtrace::trace::mpi
