#include "probes/regions/runtime/counters.h"

#include "libmcount/filters.h"
#include "protocol/double_bits.h"

namespace mixtrace::runtime {

namespace regions = protocol::regions;

void update_counter(const Tracker& tracker, regions::Site site, std::uint64_t bits, bool adds) {
  Tally& tally =
      Tracker::process_tally(type_of(regions::kCounter), {}, regions::Site{site.name}.key());
  // The value changes while tracing is off too, or later sums would be wrong.
  std::uint64_t before = tally.get(regions::kValue), value = 0;
  do {
    value = adds ? protocol::add_double_bits(before, bits) : bits;
  } while (!tally.counters[regions::kValue].compare_exchange_weak(before, value));
  if (!is_tracing()) return;

  date_tallies(tracker);
  if (tally.add(regions::kUpdates, 1) == 1) {
    tally.counters[regions::kFile] = static_cast<std::uint32_t>(site.file);
    tally.counters[regions::kLine] = site.line;
  }
  if (!protocol::is_nan_bits(value)) {
    tally.raise_to(regions::kGreatest, protocol::ordered_bits(value));
    tally.raise_to(regions::kLeast, ~protocol::ordered_bits(value));
  }

  const Ticks now = read_clock(), shortest = shortest_logged_interval();
  const Ticks updated = tally.counters[regions::kUpdatedAt].exchange(now);
  const Ticks sampled = tally.get(regions::kSampledAt);
  if (shortest != 0 && sampled != 0 && now < sampled + shortest) return;
  tally.counters[regions::kSampledAt] = now;
  const auto log = [&](Ticks time, std::uint64_t sample) {
    log_occurrence(tracker, regions::kCounter, time, {},
                   {.site = site, .tid = mixtrace_thread->tid, .value = sample});
  };
  if (shortest != 0 && updated > sampled && now >= updated + shortest) log(updated, before);
  log(now, value);
}

}  // namespace mixtrace::runtime
