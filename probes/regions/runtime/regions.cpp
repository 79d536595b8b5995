#include "probes/regions/runtime/regions.h"

#include "libmcount/filters.h"

namespace mixtrace::runtime {

namespace regions = protocol::regions;
using regions::kMostOpen;

// A thread's open regions. Only the thread fills a slot, but any may empty one, since a task or a
// fiber may end on another thread: whoever changes a ticket to 0 owns what it read before that.
struct OpenRegions {
  struct Region {
    Tally* tally;  // Null if it is not to be counted.
    regions::Site site;
    PathId path;
    Ticks begin;
    Ticks counted;  // By regions of the same name inside it.
    std::uint64_t step;
    Ticks outer_since;  // What the tally said of its open region before.
    std::uint64_t outer_step;
    int tid;
    bool is_step, is_nested;
  };

  // A ticket has a serial number above the name, so that later ones are greater.
  static constexpr int kNameBits = 24;
  static bool has_name(std::uint64_t ticket, TextId name) {
    return ticket != 0 && (ticket & ((1 << kNameBits) - 1)) == static_cast<std::uint32_t>(name);
  }

  std::uint64_t epoch, serial;
  std::atomic<std::uint32_t> used;  // The slots from here on are empty.
  std::atomic<std::uint64_t> tickets[kMostOpen];
  Region slots[kMostOpen];
};

namespace {

using Region = OpenRegions::Region;

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr std::uint32_t kNoSlot = kMostOpen;

constinit std::atomic<std::uint64_t> dated_epoch{0};

constexpr int kOwnTrack = static_cast<int>(protocol::kRegionsTrack);

OpenRegions* open_regions_of(Thread& thread) {
  void*& memory = thread.of_track[kOwnTrack];
  if (memory == nullptr) memory = map_private(sizeof(OpenRegions));
  auto* const open = static_cast<OpenRegions*>(memory);
  if (open != nullptr && open->epoch != thread.idle) {
    // What a forked child inherits is its parent's to count.
    for (std::uint32_t slot = 0; slot < open->used; slot++) open->slots[slot].tally = nullptr;
    open->epoch = thread.idle;
  }
  return open;
}

enum class Age : std::uint8_t { kLatest, kEarliest };

std::uint32_t find(const OpenRegions& open, TextId name, Age age) {
  std::uint32_t found = kNoSlot;
  std::uint64_t best = 0;
  const std::uint32_t used = open.used.load(std::memory_order_acquire);
  for (std::uint32_t slot = 0; slot < used; slot++) {
    const std::uint64_t ticket = open.tickets[slot].load(kRelaxed);
    if (!OpenRegions::has_name(ticket, name)) continue;
    if (found == kNoSlot || (ticket > best) == (age == Age::kLatest)) {
      found = slot;
      best = ticket;
    }
  }
  return found;
}

// Empties the slot of a region of that name, and returns it.
std::uint32_t take(OpenRegions& open, TextId name, Age age, Region& region) {
  for (;;) {
    const std::uint32_t slot = find(open, name, age);
    if (slot == kNoSlot) return slot;
    std::uint64_t ticket = open.tickets[slot].load(std::memory_order_acquire);
    region = open.slots[slot];
    if (OpenRegions::has_name(ticket, name) &&
        open.tickets[slot].compare_exchange_strong(ticket, 0))
      return slot;
  }
}

// Slots run out where an end is missing from a loop, which piles up regions of one name.
std::uint32_t forget_one(OpenRegions& open) {
  const auto is_staler = [&](std::uint32_t a, std::uint32_t b) {
    const Region &first = open.slots[a], &second = open.slots[b];
    return first.is_nested != second.is_nested ? first.is_nested : first.begin < second.begin;
  };
  std::uint32_t stalest = 0;
  for (std::uint32_t slot = 1; slot < kMostOpen; slot++) {
    if (is_staler(slot, stalest)) stalest = slot;
  }
  Tally* const tally = open.slots[stalest].tally;
  if (open.tickets[stalest].exchange(0) != 0 && tally != nullptr)
    tally->add(regions::kForgotten, 1);
  return stalest;
}

std::uint32_t empty_slot(OpenRegions& open) {
  std::uint32_t used = open.used.load(kRelaxed);
  while (used > 0 && open.tickets[used - 1].load(std::memory_order_acquire) == 0) used--;
  std::uint32_t slot = 0;
  while (slot < used && open.tickets[slot].load(std::memory_order_acquire) != 0) slot++;
  if (slot == kMostOpen) return forget_one(open);
  open.used.store(slot < used ? used : slot + 1, std::memory_order_release);
  return slot;
}

std::uint32_t take_from_other_thread(const Thread& thread, TextId name, Region& region) {
  for (const Thread* other = thread.next; other != &thread; other = other->next) {
    auto* const open = static_cast<OpenRegions*>(other->of_track[kOwnTrack]);
    if (open == nullptr) continue;
    const std::uint32_t slot = take(*open, name, Age::kEarliest, region);
    if (slot == kNoSlot) continue;
    if (open->epoch != thread.idle) region.tally = nullptr;
    return slot;
  }
  return kNoSlot;
}

void count_interval(const Region& region, Ticks duration) {
  Tally& tally = *region.tally;
  tally.add(regions::kTotal, duration > region.counted ? duration - region.counted : 0);
  tally.add(regions::kSum, duration);
  tally.raise_to(regions::kLongest, duration);
  tally.raise_to(regions::kShortest, ~duration);
  if (tally.get(regions::kOpenSince) == region.begin) {
    tally.counters[regions::kOpenSince].store(region.outer_since, kRelaxed);
    tally.counters[regions::kOpenStep].store(region.outer_step, kRelaxed);
  }
  tally.add(regions::kEnded, 1);
}

}  // namespace

Ticks shortest_logged_interval() {
  const std::uint64_t nanos = process.control->filters.load().min_duration;
  return static_cast<Ticks>(
      static_cast<unsigned __int128>(nanos) * process.settings.ticks_in_2_to_32_ns >> 32);
}

void date_tallies(const Tracker& tracker) {
  const std::uint64_t epoch = mixtrace_thread->idle;
  if (dated_epoch.load(kRelaxed) == epoch || dated_epoch.exchange(epoch) == epoch) return;
  const regions::Occurrence clock{.value = read_clock()};
  tracker.log(type_of(regions::kClock), clock.value, {}, &clock, sizeof clock,
              Tracker::Keeping::kForGood);
}

void log_occurrence(const Tracker& tracker, regions::Kind kind, Ticks time, PathId path,
                    const regions::Occurrence& occurrence) {
  tracker.log(type_of(kind), time, path, &occurrence, sizeof occurrence);
}

TextId begin_region(const Tracker& tracker, regions::Kind kind, regions::Site site,
                    std::uint64_t step) {
  Thread& thread = *mixtrace_thread;
  OpenRegions* const open = open_regions_of(thread);
  if (open == nullptr) return {};
  Region region{.site = site,
                .step = step,
                .tid = thread.tid,
                .is_step = kind == regions::kStep,
                .is_nested = find(*open, site.name, Age::kLatest) != kNoSlot};
  const std::uint32_t slot = empty_slot(*open);
  if (is_tracing()) {
    date_tallies(tracker);
    region.path = tracker.path().id;
    Tally& tally = *(region.tally = &tracker.tally(type_of(kind), region.path, site.key()));
    region.outer_since = tally.get(regions::kOpenSince);
    region.outer_step = tally.get(regions::kOpenStep);
    tally.add(regions::kEntered, 1);
    tally.counters[regions::kOpenStep].store(step, kRelaxed);
    // Last, so that our own work is not in it. No call inside it may seem to begin earlier.
    thread.last_time = region.begin = read_clock();
    tally.counters[regions::kOpenSince].store(region.begin, kRelaxed);
  }
  open->slots[slot] = region;
  open->tickets[slot].store(
      ++open->serial << OpenRegions::kNameBits | static_cast<std::uint32_t>(site.name),
      std::memory_order_release);
  return site.name;
}

void end_region(const Tracker& tracker, regions::Site site, Ticks now) {
  Thread& thread = *mixtrace_thread;
  OpenRegions* const open = open_regions_of(thread);
  Region region{};
  std::uint32_t slot = open != nullptr ? take(*open, site.name, Age::kLatest, region) : kNoSlot;
  const bool is_own = slot != kNoSlot && region.tid == thread.tid;
  if (slot == kNoSlot) slot = take_from_other_thread(thread, site.name, region);
  if (slot == kNoSlot) {
    tracker.tally(type_of(regions::kStrayEnd), tracker.path().id, site.key())
        .add(regions::kEntered, 1);
    return;
  }
  const Ticks duration = region.tally == nullptr ? region.counted
                         : now > region.begin    ? now - region.begin
                                                 : 0;
  if (is_own && region.is_nested) {
    const std::uint32_t outer = find(*open, site.name, Age::kLatest);
    if (outer != kNoSlot) open->slots[outer].counted += duration;
  }
  if (region.tally == nullptr) return;
  count_interval(region, duration);
  if (!region.is_step && duration < shortest_logged_interval()) return;
  log_occurrence(tracker, region.is_step ? regions::kStep : regions::kRegion, region.begin,
                 region.path, {region.site, region.tid, slot, duration, region.step});
}

void log_mark(const Tracker& tracker, regions::Site site) {
  if (!is_tracing()) return;
  const PathId path = tracker.path().id;
  tracker.tally(type_of(regions::kMark), path, site.key()).add(regions::kEntered, 1);
  Thread& thread = *mixtrace_thread;
  log_occurrence(tracker, regions::kMark, thread.last_time = read_clock(), path,
                 {site, thread.tid});
}

}  // namespace mixtrace::runtime
