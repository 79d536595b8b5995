// Turns samples into time that moves from kept calls to the frames inside them.
//
// A sample stands for the CPU time since the one before, and part of that may precede the kept call
// that hosts it. So no single sample can be trusted to fit. Instead each call path of each session
// has an account, with the exact self time of its calls and the samples that they hosted. At the
// end of the walk the samples say in which proportions that self time is shared out:
//
//   step: 90 ms of self time    samples: 60 ms in push, 30 ms in deposit, 10 ms in step itself
//   => push 54 ms, deposit 27 ms, and 9 ms stay with step
//
// Totals of kept calls never change, and no self time falls below zero.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "analysis/call.h"
#include "analysis/call_paths.h"
#include "analysis/function_names.h"
#include "analysis/path_table.h"
#include "analysis/scope.h"
#include "utils/team.h"

namespace mixtrace::analysis {

// A function with fewer says next to nothing, so its time stays in its caller.
inline constexpr std::uint64_t kLeastSamples = 5;

class SampleAccounts {
 public:
  struct Frame {
    FunctionId function{};
    bool shown = false;
  };

  // The samples with one stack in one account.
  struct Transfer {
    std::uint32_t path = 0;  // The tag of their host.
    bool is_host_shown = false;
    std::span<const Frame> frames;  // Outermost first. With none, the time stays with the host.
    Nanos time = 0, system = 0;
    std::uint64_t samples = 0;
    Moment first;
  };

  SampleAccounts();

  // The tag of a call, and of a sample's host, must be the number of its path.
  void add_call(trace::SessionId session, const Call& call, Nanos self);
  void add_sample(trace::SessionId session, StreamId stream, const SampledStack& stack);
  // `paths` has our number for each path of the other.
  void merge(const SampleAccounts& other, std::span<const std::uint32_t> paths);

  // Each member of the team must call it, with accounts that have whole sessions.
  void settle(const Scope& scope, FunctionNames& names, const Team& team,
              const std::function<void(const Transfer&)>& apply) const;

 private:
  // Items are numbered in order of arrival, and found by a pair of numbers.
  template <typename Sums>
  struct Table {
    struct Item {
      std::uint32_t owner = 0, key = 0;
      Sums sums;
    };
    std::uint32_t number(std::uint32_t owner, std::uint32_t key);

    PathTable index;
    std::vector<Item> items;
  };

  struct Nothing {};
  struct Claim {
    Nanos cpu = 0, system = 0;
    std::uint64_t samples = 0;
    Moment first;

    void add(const Claim& more);
  };

  std::uint32_t account_of(trace::SessionId session, std::uint32_t path, std::uint32_t host);
  std::vector<std::uint32_t> drop_rare_frames(const Scope& scope, FunctionNames& names,
                                              const Team& team) const;

  Table<Nothing> hosts_;   // By path and frame: hidden calls share the path of their caller.
  Table<Nanos> accounts_;  // By host and session. The self time of the calls.
  Table<Nothing> chains_;  // Lists of frames, by shorter chain and last frame. The first is empty.
  Table<Claim> claims_;    // By account and chain.
};

}  // namespace mixtrace::analysis
