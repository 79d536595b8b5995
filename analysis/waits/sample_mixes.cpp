#include "analysis/waits/sample_mixes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "analysis/sample_accounts.h"

namespace mixtrace::analysis {
namespace {

using Calls = std::span<const trace::mpi::Call* const>;
using Share = Activity::Share;

constexpr std::uint32_t kSamplesForOwnMix = 32;
constexpr std::size_t kMostParts = 16;  // Each wait adds up all parts of the stretches before it.
constexpr std::size_t kNoShare = SIZE_MAX;

struct Pool {
  Nanos time = 0;                              // Of its shares.
  Nanos weight = 0;                            // Of its observations.
  std::map<FunctionId, Activity::Part> parts;  // With weights in place of fractions.
};

// An observation inside an MPI call has none.
std::size_t share_of(const Observation& seen, Calls calls, const std::vector<Share>& shares) {
  const auto next = std::ranges::partition_point(
      calls, [&](const trace::mpi::Call* call) { return call->begin <= seen.time; });
  if (next != calls.begin() && seen.time < next[-1]->end) return kNoShare;
  const std::pair key(static_cast<std::uint32_t>(next - calls.begin()), seen.host);
  const auto key_of = [](const Share& share) { return std::pair(share.stretch, share.function); };
  const auto share = std::ranges::lower_bound(shares, key, {}, key_of);
  return share != shares.end() && key_of(*share) == key ? share - shares.begin() : kNoShare;
}

// Returns the pools. Mix N is the pool N - 1.
std::vector<Pool> assign_mixes(const std::vector<std::uint32_t>& samples, Calls calls,
                               std::vector<Share>& shares) {
  const auto mpi_function = [&](std::size_t index) {
    return index < calls.size() ? int{calls[index]->function} : -1;
  };
  std::vector<Pool> pools;
  std::map<std::tuple<FunctionId, int, int, int>, std::uint32_t> common;
  for (std::size_t index = 0; index < shares.size(); index++) {
    Share& share = shares[index];
    share.mix = pools.size() + 1;
    if (samples[index] < kSamplesForOwnMix) {
      const auto length = static_cast<int>(2 * std::log2(share.time + 1));  // In half octaves.
      const std::tuple kind(share.function, mpi_function(std::size_t{share.stretch} - 1),
                            mpi_function(share.stretch), length);
      share.mix = common.try_emplace(kind, share.mix).first->second;
    }
    if (share.mix > pools.size()) pools.emplace_back();
    pools[share.mix - 1].time += share.time;
  }
  return pools;
}

}  // namespace

void mix_samples(const Scope& scope, std::span<const Observation> observations, Calls calls,
                 Activity& activity) {
  std::vector<std::size_t> places;
  std::vector<std::uint32_t> by_share(activity.shares.size());
  std::unordered_map<FunctionId, std::uint64_t> by_function;
  for (const Observation& seen : observations) {
    const std::size_t share = places.emplace_back(share_of(seen, calls, activity.shares));
    if (share == kNoShare || !seen.is_sample) continue;
    by_share[share]++;
    by_function[seen.function]++;
  }

  std::vector<Pool> pools = assign_mixes(by_share, calls, activity.shares);
  for (std::size_t index = 0; index < observations.size(); index++) {
    if (places[index] == kNoShare) continue;
    const Observation& seen = observations[index];
    Pool& pool = pools[activity.shares[places[index]].mix - 1];
    pool.weight += seen.weight;
    if (seen.function == FunctionId{} || by_function[seen.function] < kLeastSamples) continue;
    Activity::Part& part = pool.parts[seen.function];
    part.fraction += static_cast<double>(seen.weight);
    part.samples++;
  }

  for (std::uint32_t mix = 1; mix <= pools.size(); mix++) {
    const Pool& pool = pools[mix - 1];
    if (pool.weight == 0) continue;
    // Time that nothing has observed is spent pre-empted, unless sleeps can go unseen.
    const Nanos whole = scope.knows_cpu_times() ? pool.weight : std::max(pool.weight, pool.time);
    std::vector<Activity::Part> parts;
    parts.reserve(pool.parts.size());
    for (const auto& [function, part] : pool.parts) {
      parts.push_back({mix, function, part.fraction / static_cast<double>(whole), part.samples});
    }
    std::ranges::stable_sort(parts, std::greater(), &Activity::Part::fraction);
    parts.resize(std::min(parts.size(), kMostParts));
    activity.parts.insert(activity.parts.end(), parts.begin(), parts.end());
  }
}

}  // namespace mixtrace::analysis
