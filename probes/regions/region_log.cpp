#include "probes/regions/region_log.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "analysis/tracks.h"
#include "probes/regions/range_sums.h"
#include "probes/regions/wire.h"
#include "protocol/double_bits.h"
#include "utils/sorted_spool.h"

namespace mixtrace::analysis {
namespace {

namespace regions = protocol::regions;
using trace::Nanos;
using trace::TrackTally;

// 0 means that no value was a number.
double from_ordered(std::uint64_t stored, std::uint64_t ordered) {
  return stored == 0 ? std::nan("") : std::bit_cast<double>(protocol::from_ordered_bits(ordered));
}

// An Annotation while it is being sorted.
struct Entry {
  Nanos begin = 0, end = 0;
  std::uint64_t order = 0;  // In which they were stored.
  std::uint64_t value = 0;  // As in regions::Occurrence, like the next three.
  regions::Site site;
  std::int32_t tid = 0;
  std::uint32_t row = 0;
  trace::StreamId stream{};
  trace::PathId path{};
  AnnotationKind kind{};
  bool is_unfinished = false;
};

struct BeginsEarlier {
  bool operator()(const Entry& a, const Entry& b) const {
    return std::tie(a.begin, a.order) < std::tie(b.begin, b.order);
  }
};

struct BeginsEarlierOrOutside {
  bool operator()(const Entry& a, const Entry& b) const {
    return std::tie(a.begin, b.end, a.order) < std::tie(b.begin, a.end, b.order);
  }
};

class ProcessReader final : public Annotations {
 public:
  ProcessReader(const Scope& scope, const trace::TrackedProcess& process,
                const TrackedThreads& threads, RegionLog& log)
      : scope_(scope),
        process_(process),
        threads_(threads),
        selected_paths_(select_paths(scope, process)),
        log_(log) {}

  void read_sums() {
    survey_records();
    const std::size_t first_site = log_.sites.size(), first_counter = log_.counters.size();
    for (const TrackTally& tally : process_.tallies) {
      if (tally.type.kind == regions::kCounter) read_counter(tally);
      if (tally.type.kind < regions::kCounter && selects(tally.path)) read_site(tally);
    }
    log_.lacks_records |= process_.lacks_records;
    if (scope_.has_range()) restrict_to_range(scope_, *this, first_site, first_counter, log_);
  }

  bool has_steps() const override { return has_steps_; }

  void for_each(const std::function<void(const Annotation&)>& visit) override {
    if (!std::exchange(has_sorted_records_, true)) sort_records();
    entries_.for_each([&](const Entry& entry) {
      visit({.kind = entry.kind,
             .name = process_.text(entry.site.name),
             .file = process_.text(entry.site.file),
             .line = entry.site.line,
             .stream = entry.stream,
             .begin = entry.begin,
             .end = entry.end,
             .is_unfinished = entry.is_unfinished,
             .path = entry.path,
             .step = entry.kind == regions::kStep ? static_cast<std::int64_t>(entry.value) : 0,
             .value = entry.kind == regions::kCounter ? std::bit_cast<double>(entry.value) : 0});
    });
  }

 private:
  bool selects(trace::PathId path) const { return selected_paths_[trace::index_of(path)]; }

  // Nothing if the thread is not selected.
  std::optional<trace::StreamId> stream_of(std::int32_t tid) const {
    return threads_.selects(tid) ? threads_.stream_of(tid) : std::nullopt;
  }

  // For an annotation that has no record, and is known from a tally.
  void add_unrecorded(Entry entry) {
    const std::optional<trace::StreamId> stream = stream_of(entry.tid);
    if (!stream) return;
    entry.stream = *stream;
    entry.end = std::max(entry.begin, entry.end);
    entry.order = entry_count_++;
    has_steps_ |= entry.kind == regions::kStep;
    entries_.add(entry);
  }

  void survey_records() {
    process_.for_each_record([&](const trace::TrackRecord& record) {
      const auto fields = record.as<regions::Occurrence>();
      const std::uint8_t kind = record.type.kind;
      entry_count_++;
      has_steps_ |= kind == regions::kStep;
      if (kind == regions::kClock && (!known_time_ || record.time >= known_time_->first))
        known_time_ = {record.time, fields.value};
      if (kind == regions::kCounter && stream_of(fields.tid)) {
        Nanos& latest = latest_values_[process_.text(fields.site.name)];
        latest = std::max(latest, record.time);
      }
    });
  }

  void sort_records() {
    SortedSpool<Entry, BeginsEarlier> intervals;
    std::uint64_t order = 0;
    process_.for_each_record([&](const trace::TrackRecord& record) {
      const auto fields = record.as<regions::Occurrence>();
      const auto kind = static_cast<AnnotationKind>(record.type.kind);
      if (kind != regions::kCounter && (kind > regions::kMark || !selects(record.path))) return;
      const std::optional<trace::StreamId> stream = stream_of(fields.tid);
      if (!stream) return;
      const Entry entry{
          .begin = record.time,
          .end = std::max(record.time, record.time + process_.duration(fields.duration)),
          .order = order++,
          .value = fields.value,
          .site = fields.site,
          .tid = fields.tid,
          .row = fields.row,
          .stream = *stream,
          .path = record.path,
          .kind = kind};
      kind <= regions::kStep ? intervals.add(entry) : entries_.add(entry);
    });
    // Durations and instants are converted apart, so neighbours may seem to overlap a little.
    std::map<std::pair<std::int32_t, std::uint32_t>, Entry> last_in_row;
    intervals.for_each([&](const Entry& entry) {
      const auto [last, is_first] = last_in_row.try_emplace({entry.tid, entry.row}, entry);
      if (is_first) return;
      last->second.end = std::min(last->second.end, entry.begin);
      entries_.add(std::exchange(last->second, entry));
    });
    for (const auto& [row, entry] : last_in_row) entries_.add(entry);
  }

  Nanos time_of(std::uint64_t ticks) const {
    if (!known_time_) return process_.end;
    const auto [time, known_ticks] = *known_time_;
    return std::min(time + process_.duration(ticks - std::min(ticks, known_ticks)), process_.end);
  }

  void read_site(const TrackTally& tally) {
    const auto& counters = tally.counters;
    const regions::Site site = regions::Site::of(tally.key);
    const bool is_interval = tally.type.kind <= regions::kStep;
    RegionSums sums{.count = counters[is_interval ? regions::kEnded : regions::kEntered],
                    .total = process_.duration(counters[regions::kTotal]),
                    .sum = process_.duration(counters[regions::kSum]),
                    .max = process_.duration(counters[regions::kLongest]),
                    .forgotten = counters[regions::kForgotten]};
    if (counters[regions::kShortest] != 0)
      sums.min = process_.duration(~counters[regions::kShortest]);
    sums.unfinished =
        counters[regions::kEntered] - std::min(counters[regions::kEntered], sums.count);
    if (sums.unfinished > 0 && counters[regions::kOpenSince] != 0) {
      const Nanos begin = time_of(counters[regions::kOpenSince]);
      sums.unfinished_time = process_.end - begin;
      add_unrecorded({.begin = begin,
                      .end = process_.end,
                      .value = counters[regions::kOpenStep],
                      .site = site,
                      .tid = tally.tid,
                      .path = tally.path,
                      .kind = static_cast<AnnotationKind>(tally.type.kind),
                      .is_unfinished = true});
    }
    log_.sites.push_back({static_cast<AnnotationKind>(tally.type.kind),
                          std::string(process_.text(site.name)),
                          std::string(process_.text(site.file)), site.line, process_.rank,
                          process_.functions(tally.path), sums, tally.path});
  }

  void read_counter(const TrackTally& tally) {
    const auto& counters = tally.counters;
    if (counters[regions::kUpdates] == 0) return;  // It changed only while tracing was off.
    const regions::Site site{regions::Site::of(tally.key).name,
                             static_cast<trace::TextId>(counters[regions::kFile]),
                             static_cast<std::uint32_t>(counters[regions::kLine])};
    const auto last = std::bit_cast<double>(counters[regions::kValue]);
    log_.counters.push_back(
        {std::string(process_.text(site.name)), std::string(process_.text(site.file)), site.line,
         process_.rank, counters[regions::kUpdates], last,
         from_ordered(counters[regions::kLeast], ~counters[regions::kLeast]),
         from_ordered(counters[regions::kGreatest], counters[regions::kGreatest])});
    if (counters[regions::kUpdatedAt] <= counters[regions::kSampledAt]) return;
    // The time filter has held the last value back. It must not land before the last sample.
    Nanos time = time_of(counters[regions::kUpdatedAt]);
    const auto sampled = latest_values_.find(process_.text(site.name));
    if (sampled != latest_values_.end()) time = std::max(time, sampled->second + 1);
    add_unrecorded({.begin = time,
                    .value = counters[regions::kValue],
                    .site = site,
                    .kind = regions::kCounter});
  }

  const Scope& scope_;
  const trace::TrackedProcess& process_;
  const TrackedThreads& threads_;
  const std::vector<bool> selected_paths_;
  RegionLog& log_;
  std::optional<std::pair<Nanos, std::uint64_t>> known_time_;  // And the same in ticks.
  std::map<std::string_view, Nanos> latest_values_;  // When each counter was last recorded.
  std::uint64_t entry_count_ = 0;
  bool has_steps_ = false, has_sorted_records_ = false;
  SortedSpool<Entry, BeginsEarlierOrOutside> entries_;
};

}  // namespace

RegionSums& RegionSums::operator+=(const RegionSums& other) {
  count += other.count;
  total += other.total;
  sum += other.sum;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  unfinished += other.unfinished;
  forgotten += other.forgotten;
  unfinished_time = std::max(unfinished_time, other.unfinished_time);
  return *this;
}

bool has_annotations(const trace::Reader& reader) {
  return reader.has_track(protocol::kRegionsTrack);
}

RegionLog read_annotations(const Scope& scope, const std::function<void(Annotations&)>& visit) {
  RegionLog log;
  read_track(scope, protocol::kRegionsTrack,
             [&](const trace::TrackedProcess& process, const TrackedThreads& threads) {
               ProcessReader reader(scope, process, threads, log);
               reader.read_sums();
               visit(reader);
             });
  return log;
}

}  // namespace mixtrace::analysis
