// Turns the runtime's timestamps into nanoseconds of the recording clock.
//
// A hook reads the CPU's cycle counter where that is reliable, as it is cheaper than clock_gettime.
// The counter's rate is not known exactly, and the kernel slews its clocks, so one fixed factor
// would drift. The conversion is therefore a chain of straight *pieces*, each at most about a
// second long. A piece starts where the last one ended, and aims at where the clock is expected to
// be at its own end, which corrects the error so far without a step. A piece never changes once it
// is made, so all threads agree, and time never runs backwards.
#pragma once

#include <cstdint>
#include <ctime>
#include <mutex>
#include <vector>

#include "protocol/ring.h"
#include "trace/model.h"

namespace mixtrace::recorder {

trace::Nanos read_clock(clockid_t clock);

class Clock {
 public:
  struct Piece {
    protocol::Ticks begin = 0, length = 0;
    trace::Nanos base = 0;
    std::uint64_t slope = 0;  // Nanoseconds in 2^32 ticks.

    bool contains(protocol::Ticks ticks) const { return ticks - begin < length; }
    trace::Nanos convert(protocol::Ticks ticks) const {
      return base + static_cast<std::uint64_t>(
                        static_cast<unsigned __int128>(ticks - begin) * slope >> 32);
    }
  };

  // Unless `may_use_cycle_counter`, ticks are nanoseconds.
  explicit Clock(clockid_t clock, bool may_use_cycle_counter = true);

  bool uses_cycle_counter() const { return uses_cycle_counter_; }
  trace::Nanos now() const { return read_clock(clock_); }
  protocol::Ticks duration_in_ticks(trace::Nanos duration) const;

  // Ticks from before the recording or from the future get a piece that does not contain them.
  Piece piece_for(protocol::Ticks ticks);

 private:
  struct Sample {
    protocol::Ticks ticks;
    trace::Nanos nanos;
  };
  Sample sample() const;
  Sample later_sample() const;
  void extend();

  const clockid_t clock_;
  const bool uses_cycle_counter_;
  const Sample first_;
  std::mutex mutex_;
  Sample latest_;
  std::vector<Piece> pieces_;
};

}  // namespace mixtrace::recorder
