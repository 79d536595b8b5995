#include "analysis/sample_accounts.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace mixtrace::analysis {
namespace {

constexpr std::uint32_t kEmptyChain = 0;
constexpr std::uint32_t kOutsideCalls = UINT32_MAX;  // In place of a host's frame.

// Samples miss little CPU time. Where they cover less than half of it, they do not speak for all.
constexpr Nanos kMostEnlargement = 2;

std::uint32_t key_of(const Call& call) {
  return index_of(call.function) * 2 + (call.shown ? 1 : 0);
}
SampleAccounts::Frame frame_of(std::uint32_t key) { return {FunctionId{key / 2}, key % 2 == 1}; }

struct Ratio {
  Nanos numerator = 1, denominator = 1;

  Nanos of(Nanos time) const {
    return denominator == 0 ? 0 : static_cast<Nanos>(__uint128_t{time} * numerator / denominator);
  }
};

// The times of an account's samples.
struct Weight {
  Nanos all = 0;  // On the CPU.
  Nanos in_frames = 0;
  Nanos off_cpu = 0;
};

// Where such time was spent is known less well, so it gets only what CPU time leaves over.
Ratio scale_off_cpu(Nanos self, Weight weight) {
  return {std::min(weight.off_cpu, self - std::min(self, weight.all)), weight.off_cpu};
}

Ratio scale_for(const Scope& scope, Nanos self, Weight weight) {
  // Samples in the calls that were dropped have no frames, and their time is not in `self`.
  if (scope.drops_calls()) return {std::min(self, weight.in_frames), weight.in_frames};
  // Without scheduler events, the self time that samples do not cover may have been sleep.
  const Nanos most = scope.knows_cpu_times() ? weight.all * kMostEnlargement : weight.all;
  return {std::min(self, most), weight.all};
}

}  // namespace

template <typename Sums>
std::uint32_t SampleAccounts::Table<Sums>::number(std::uint32_t owner, std::uint32_t key) {
  std::uint32_t found = index.find(owner, key);
  if (found == PathTable::kNone) {
    found = items.size();
    index.add(owner, key, found);
    items.push_back({owner, key, {}});
  }
  return found;
}

void SampleAccounts::Claim::add(const Claim& more) {
  cpu += more.cpu;
  system += more.system;
  samples += more.samples;
  first = std::min(first, more.first);
}

SampleAccounts::SampleAccounts() { chains_.items.emplace_back(); }

std::uint32_t SampleAccounts::account_of(trace::SessionId session, std::uint32_t path,
                                         std::uint32_t host) {
  return accounts_.number(hosts_.number(path, host), index_of(session));
}

void SampleAccounts::add_call(trace::SessionId session, const Call& call, Nanos self) {
  const std::uint32_t account = account_of(session, call.tag, key_of(call));
  accounts_.items[account].sums += self;
}

void SampleAccounts::add_sample(trace::SessionId session, StreamId stream,
                                const SampledStack& stack) {
  const std::uint32_t account = account_of(
      session, stack.host.tag, stack.is_outside_calls ? kOutsideCalls : key_of(stack.host));
  std::uint32_t chain = kEmptyChain;
  for (const Call& frame : stack.frames) chain = chains_.number(chain, key_of(frame));
  const trace::Sample& sample = stack.sample;
  const std::uint32_t claim = claims_.number(account, chain);
  claims_.items[claim].sums.add(
      {sample.cpu, std::min(sample.system, sample.cpu), 1, {sample.time, stream}});
}

void SampleAccounts::merge(const SampleAccounts& other, std::span<const std::uint32_t> paths) {
  std::vector<std::uint32_t> accounts;
  for (const auto& account : other.accounts_.items) {
    const auto& host = other.hosts_.items[account.owner];
    accounts.push_back(account_of(trace::SessionId{account.key}, paths[host.owner], host.key));
    accounts_.items[accounts.back()].sums += account.sums;
  }
  std::vector<std::uint32_t> chains{kEmptyChain};
  for (const auto& chain : std::span(other.chains_.items).subspan(1)) {
    chains.push_back(chains_.number(chains[chain.owner], chain.key));
  }
  for (const auto& claim : other.claims_.items) {
    const std::uint32_t ours = claims_.number(accounts[claim.owner], chains[claim.key]);
    claims_.items[ours].sums.add(claim.sums);
  }
}

// For each chain, what is left of it without the rare functions at its end. One that leads to a
// frequent function stays, since that must keep its true callers. So does one that the user named.
std::vector<std::uint32_t> SampleAccounts::drop_rare_frames(const Scope& scope,
                                                            FunctionNames& names,
                                                            const Team& team) const {
  struct Count {
    FunctionId function{};
    std::uint64_t samples = 0;
    std::uint32_t last_chain = kEmptyChain;  // A recursion counts once.
  };
  std::vector<std::uint64_t> by_chain(chains_.items.size());
  for (const auto& claim : claims_.items) by_chain[claim.key] += claim.sums.samples;
  std::unordered_map<NameId, Count> ours;
  for (std::uint32_t chain = 1; chain < by_chain.size(); chain++) {
    if (by_chain[chain] == 0) continue;
    for (std::uint32_t link = chain; link != kEmptyChain; link = chains_.items[link].owner) {
      const FunctionId function = frame_of(chains_.items[link].key).function;
      Count& count = ours.try_emplace(names.id_of(function), Count{function}).first->second;
      if (std::exchange(count.last_chain, chain) != chain) count.samples += by_chain[chain];
    }
  }
  std::vector<Count> counts;
  counts.reserve(ours.size());
  for (const auto& [name, count] : ours) counts.push_back(count);
  std::unordered_map<NameId, std::uint64_t> samples;
  for (const Count& count : team.concatenate(counts)) {
    samples[names.id_of(count.function)] += count.samples;
  }

  std::vector<std::uint32_t> rest{kEmptyChain};
  for (const auto& chain : std::span(chains_.items).subspan(1)) {
    const FunctionId function = frame_of(chain.key).function;
    const FunctionFilter& filter = scope.filters()[index_of(function)];
    const bool stays = filter.is_event || samples[names.id_of(function)] >= kLeastSamples ||
                       filter.focus || filter.rule.is_named();
    rest.push_back(stays ? static_cast<std::uint32_t>(rest.size()) : rest[chain.owner]);
  }
  return rest;
}

void SampleAccounts::settle(const Scope& scope, FunctionNames& names, const Team& team,
                            const std::function<void(const Transfer&)>& apply) const {
  const std::vector<std::uint32_t> rest = drop_rare_frames(scope, names, team);
  std::vector<Weight> weights(accounts_.items.size());
  const auto is_off_cpu = [&](std::uint32_t chain) {
    return scope.filters()[index_of(frame_of(chains_.items[chain].key).function)].is_event;
  };
  for (const auto& [account, chain, claim] : claims_.items) {
    Weight& weight = weights[account];
    (is_off_cpu(chain) ? weight.off_cpu : weight.all) += claim.cpu;
    if (chain != kEmptyChain && !is_off_cpu(chain)) weight.in_frames += claim.cpu;
  }
  std::vector<Frame> frames;
  for (const auto& [account, chain, claim] : claims_.items) {
    const auto& host = hosts_.items[accounts_.items[account].owner];
    const bool has_host = host.key != kOutsideCalls;
    const Nanos self = accounts_.items[account].sums;
    Ratio scale = has_host ? scale_for(scope, self, weights[account]) : Ratio{};
    if (is_off_cpu(chain)) scale = scale_off_cpu(self, weights[account]);
    if (scale.of(claim.cpu) == 0) continue;
    frames.clear();
    for (std::uint32_t link = rest[chain]; link != kEmptyChain; link = chains_.items[link].owner) {
      frames.push_back(frame_of(chains_.items[link].key));
    }
    std::reverse(frames.begin(), frames.end());
    apply({.path = host.owner,
           .is_host_shown = has_host && frame_of(host.key).shown,
           .frames = frames,
           .time = scale.of(claim.cpu),
           .system = scale.of(claim.system),
           .samples = is_off_cpu(chain) ? 0 : claim.samples,
           .first = claim.first});
  }
}

}  // namespace mixtrace::analysis
