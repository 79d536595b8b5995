#include "probes/io/runtime/records.h"

#include "libmcount/probe_kit/tracker.h"

namespace mixtrace::runtime::io {
namespace {

// So a trace does not grow with each small write. Under -t, its threshold alone decides.
constexpr std::uint64_t kShortCallsOnTimeline = 100;  // Of each tally.
constexpr std::uint64_t kMillisecondsBetweenSamples = 10;

// A program that reads a million files must not fill the ledger, or totals would be lost. Names
// are numbered as they appear, and a file takes several tallies.
IoName within_budget(IoName name) {
  constexpr std::uint32_t kTalliesPerName = 16;
  const bool has_room = name <= ledger::shape().tallies / kTalliesPerName &&
                        ledger::header()->tallies_taken < ledger::shape().tallies / 8 * 7;
  return has_room || name == 0 ? name : protocol::kIoOtherNames;
}

void log_interval(const Tracker& tracker, const protocol::IoKey& key, PathId path,
                  const Measurement& measured, std::uint64_t ordinal) {
  const Ticks ticks = measured.end - measured.begin;
  // Other filters set a threshold of one tick.
  const Ticks threshold = process.settings.min_duration;
  const bool has_threshold = threshold > 1;
  if (has_threshold
          ? ticks < threshold
          : ordinal > kShortCallsOnTimeline && ticks < ledger::shape().ticks_per_millisecond) {
    return;
  }
  const protocol::IoInterval interval{key, ticks, measured.bytes,
                                      !has_threshold && ordinal == kShortCallsOnTimeline};
  tracker.log(protocol::kIoIntervalRecord, measured.begin, path, &interval, sizeof interval);
}

void add_to_total(const Tracker& tracker, const protocol::IoKey& key, const Measurement& measured) {
  const auto api = static_cast<std::uint32_t>(key.function.spec().api);
  const auto direction = static_cast<std::uint32_t>(key.direction);
  Tally& total = Tracker::process_tally(protocol::kIoTotal, {}, {{api, direction}});
  const Ticks now = measured.end, changed_at = total.get(protocol::kIoChangedAt);
  const std::uint64_t bytes = total.add(protocol::kIoTotalBytes, measured.bytes);
  total.raise_to(protocol::kIoChangedAt, now);
  const Ticks pause = kMillisecondsBetweenSamples * ledger::shape().ticks_per_millisecond;
  if (changed_at != 0 && now < total.get(protocol::kIoSampledAt) + pause) return;
  total.raise_to(protocol::kIoSampledAt, now);
  const protocol::IoSample sample{api, direction, bytes, bytes - measured.bytes,
                                  changed_at != 0 && changed_at < now ? now - changed_at : 0};
  tracker.log(protocol::kIoSampleRecord, now, {}, &sample, sizeof sample);
}

}  // namespace

IoName make_name(const char* text, std::size_t size) {
  const ThreadAccess access(as_word(&size));
  return access && ledger::open() ? static_cast<IoName>(Tracker::text(text, size)) : 0;
}

IoName join_names(IoName parent, protocol::IoJoint joint, IoName rest) {
  if (parent == 0 || rest == 0) return rest;
  const protocol::IoJoinedName joined{.joint = joint, .parent = parent, .rest = rest};
  return make_name(reinterpret_cast<const char*>(&joined), sizeof joined);
}

IoName join_names(IoName parent, protocol::IoJoint joint, const char* rest) {
  const bool is_absolute = joint == protocol::IoJoint::kPath && rest[0] == '/';
  return join_names(is_absolute ? 0 : parent, joint, make_name(rest, string_length(rest)));
}

PathId current_path() {
  if (has_interrupted_hook()) return {};  // record() counts the loss.
  const Tracker tracker(call_site());
  return tracker ? tracker.path().id : PathId{};
}

void record(protocol::IoKey key, std::optional<PathId> path, const Measurement& measured) {
  const Tracker tracker(call_site());
  if (!tracker) return;
  const PathId id = path ? *path : tracker.path().id;
  key.file = within_budget(key.file);
  key.object = within_budget(key.object);
  Tally& tally = tracker.tally(protocol::kIoTally, id, __builtin_bit_cast(TallyKey, key));
  if (measured.starts_call) tally.add(protocol::kIoCallsMade, 1);
  if (measured.bytes != 0) tally.add(protocol::kIoBytes, measured.bytes);
  tally.add(protocol::kIoTicks, measured.end - measured.begin);
  log_interval(tracker, key, id, measured, tally.add(protocol::kIoRequests, 1));
  if (measured.bytes != 0 && key.direction != IoDirection::kMap &&
      !protocol::is_relay(key.function.spec().api)) {
    add_to_total(tracker, key, measured);
  }
}

}  // namespace mixtrace::runtime::io
