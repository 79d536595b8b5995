#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <random>

#include "analysis/messages/clock_sync.h"
#include "analysis/messages/test_support.h"

namespace mixtrace::trace::mpi {
namespace {

constexpr double kMicro = 1e3, kSecond = 1e9;
constexpr double kStart = 1000 * kSecond;

// What a host's clock shows at a true time.
using Clock = std::function<double(double)>;

Clock drifting(double offset, double ppm) {
  return [=](double time) { return time + offset + (time - kStart) * ppm / 1e6; };
}

// Ranks on hosts of their own, of which the first keeps true time.
class Cluster {
 public:
  explicit Cluster(std::vector<Clock> others) : clocks_(std::move(others)) {
    clocks_.insert(clocks_.begin(), drifting(0, 0));
    for (int rank = 0; rank < size(); rank++) {
      scripts_.emplace_back().init(local(rank, kStart), rank, size());
    }
  }

  int size() const { return static_cast<int>(clocks_.size()); }
  Nanos local(int rank, double time) const { return std::llround(clocks_[rank](time)); }

  // Latencies have a floor and a long tail.
  void message(int from, int to, double time, double floor = 2 * kMicro) {
    const double arrival = time + floor + std::exponential_distribution(1 / floor)(random_);
    scripts_[from].send(local(from, time), local(from, time), to);
    scripts_[to].receive(local(to, arrival), local(to, arrival), from);
    passages_.push_back({from, to, time, arrival});
    end_ = std::max(end_, arrival);
  }

  void chat(int a, int b, double begin, double end, int rounds, double there = 2 * kMicro,
            double back = 2 * kMicro) {
    const double step = (end - begin) / rounds;
    for (int round = 0; round < rounds; round++) {
      message(a, b, begin + round * step, there);
      message(b, a, begin + (round + 0.5) * step, back);
    }
  }

  void collective(const char* name, double time, std::uint64_t bytes, int root) {
    std::uniform_real_distribution jitter(kMicro, 20 * kMicro);
    for (int rank = 0; rank < size(); rank++) {
      scripts_[rank].collective(name, local(rank, time - jitter(random_)),
                                local(rank, time + jitter(random_)), bytes, root);
    }
    end_ = std::max(end_, time);
  }

  const std::vector<Rank>& align() {
    for (int number = 0; number < size(); number++) {
      Rank& rank = ranks_.emplace_back(Rank{.number = number, .reader = &scripts_[number]});
      rank.start.system.boot_id = std::to_string(number);
      rank.start.utc_offset = std::llround((kStart - clocks_[number](kStart)) / kSecond);
    }
    align_clocks(ranks_);
    return ranks_;
  }

  // Both promises, and that the bound is of some use.
  void expect_synchronised(double widest) {
    align();
    for (int rank = 1; rank < size(); rank++) {
      const auto bound = static_cast<double>(ranks_[rank].clock.error_bound.value_or(UINT64_MAX));
      double worst = 0;
      for (int step = 0; step <= 5000; step++) {
        const double time = kStart + (end_ - kStart) * step / 5000;
        worst = std::max(worst, std::abs(static_cast<double>(common(rank, time)) - time));
      }
      EXPECT_LE(worst, bound) << "rank " << rank;
      EXPECT_LE(bound, widest) << "rank " << rank;
    }
    EXPECT_EQ(std::count_if(passages_.begin(), passages_.end(),
                            [&](const Passage& each) {
                              return common(each.to, each.arrived) < common(each.from, each.sent);
                            }),
              0);
  }

 private:
  struct Passage {
    int from, to;
    double sent, arrived;
  };

  Nanos common(int rank, double time) const { return ranks_[rank].clock.apply(local(rank, time)); }

  std::vector<Clock> clocks_;
  std::deque<testing::Script> scripts_;
  std::vector<Passage> passages_;
  std::vector<Rank> ranks_;
  std::mt19937 random_{7};
  double end_ = kStart;
};

TEST(ClockSync, FindsOffsetAndDriftThoughTheTwoDirectionsDiffer) {
  for (const double ppm : {0.0, 3.0, -80.0, 400.0}) {
    Cluster cluster({drifting(-7.25 * kSecond, ppm)});
    cluster.chat(0, 1, kStart, kStart + 200 * kSecond, 1000, 2 * kMicro, 9 * kMicro);
    cluster.expect_synchronised(40 * kMicro);
  }
}

TEST(ClockSync, FollowsAClockWhoseRateChanges) {
  for (const double ppm : {0.2, 2.0, 50.0}) {
    const Clock slewed = [=](double time) {
      return time + 3 * kSecond + std::abs(time - kStart - 13 * kSecond) * ppm / 1e6;
    };
    const Clock wandering = [=](double time) {
      return time + 5 * ppm * kMicro * std::sin((time - kStart) / (5 * kSecond));
    };
    Cluster cluster({slewed, wandering});
    cluster.chat(0, 1, kStart, kStart + 50 * kSecond, 2000);
    cluster.chat(0, 2, kStart, kStart + 50 * kSecond, 2000);
    cluster.expect_synchronised(40 * kMicro);
  }
}

TEST(ClockSync, RoundsAtTheStartAndTheEndCoverTheSilenceBetween) {
  Cluster cluster({drifting(90 * kSecond, 25)});
  cluster.chat(0, 1, kStart, kStart + 1000 * kMicro, 16);
  cluster.chat(0, 1, kStart + 3600 * kSecond, kStart + 3600 * kSecond + 1000 * kMicro, 16);
  cluster.expect_synchronised(20 * kMicro);
}

TEST(ClockSync, TheBoundGrowsWhereTrafficGoesOneWayOnly) {
  Cluster cluster({drifting(kSecond, -300)});
  cluster.chat(0, 1, kStart, kStart + 1000 * kMicro, 16);
  cluster.message(0, 1, kStart + 10 * kSecond, 50'000 * kMicro);
  cluster.expect_synchronised(25'000 * kMicro);
}

// Each link is slow one way, so the errors add up round the ring, and its last link disagrees.
TEST(ClockSync, NoMessageArrivesEarlyOnALinkThatSetNoClock) {
  Cluster cluster({drifting(5e9, 10), drifting(-3e9, -20), drifting(1e9, 30), drifting(2e9, 0)});
  for (int rank = 0; rank < 4; rank++) {
    cluster.chat(rank, rank + 1, kStart, kStart + 100 * kSecond, 300, kMicro, 20 * kMicro);
  }
  for (int round = 0; round < 300; round++) {
    cluster.message(0, 4, kStart + round * kSecond / 3, kMicro);
    cluster.message(1, 3, kStart + round * kSecond / 3, kMicro);
  }
  cluster.expect_synchronised(300 * kMicro);
}

TEST(ClockSync, CollectivesAloneAreEnough) {
  for (const bool rooted : {false, true}) {
    Cluster cluster({drifting(4 * kSecond, 15), drifting(-9 * kSecond, -15)});
    for (int round = 1; round <= 100; round++) {
      const char* name = !rooted ? "Allreduce" : round % 2 == 0 ? "Bcast" : "Reduce";
      cluster.collective(name, kStart + round * kSecond / 10, 8, rooted ? 0 : protocol::kMpiNoPeer);
    }
    cluster.expect_synchronised(50 * kMicro);
  }
}

TEST(ClockSync, OneWayTrafficAndEmptyCollectivesLeaveAHostUnsynchronised) {
  Cluster cluster({drifting(500.2 * kSecond, 0)});
  cluster.message(0, 1, kStart + kSecond);
  cluster.collective("Allreduce", kStart + 2 * kSecond, 0, protocol::kMpiNoPeer);

  const std::vector<Rank>& ranks = cluster.align();

  EXPECT_EQ(ranks[0].clock.error_bound, 0U);
  EXPECT_EQ(ranks[1].clock.error_bound, std::nullopt);
  EXPECT_EQ(ranks[1].clock.apply(cluster.local(1, kStart)), kStart + 0.2 * kSecond);
}

}  // namespace
}  // namespace mixtrace::trace::mpi
