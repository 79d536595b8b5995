#include "analysis/regions/region_log.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "analysis/regions/range_sums.h"
#include "analysis/tracks.h"
#include "protocol/double_bits.h"

namespace mixtrace::analysis {
namespace {

namespace regions = protocol::regions;
using trace::Nanos;
using trace::TrackTally;

// 0 means that no value was a number.
double from_ordered(std::uint64_t stored, std::uint64_t ordered) {
  return stored == 0 ? std::nan("") : std::bit_cast<double>(protocol::from_ordered_bits(ordered));
}

class ProcessReader {
 public:
  ProcessReader(const Scope& scope, const trace::TrackedProcess& process,
                const TrackedThreads& threads, RegionLog& log)
      : scope_(scope),
        process_(process),
        threads_(threads),
        selected_paths_(select_paths(scope, process)),
        log_(log) {}

  std::vector<Annotation> read() {
    read_records();
    const std::size_t first_site = log_.sites.size(), first_counter = log_.counters.size();
    for (const TrackTally& tally : process_.tallies) {
      if (tally.type.kind == regions::kCounter) read_counter(tally);
      if (tally.type.kind < regions::kCounter && selects(tally.path)) read_site(tally);
    }
    log_.lacks_records |= process_.lacks_records;
    // Of two that begin together, the outer goes first.
    std::stable_sort(annotations_.begin(), annotations_.end(), [](const auto& a, const auto& b) {
      return std::pair(a.begin, b.end) < std::pair(b.begin, a.end);
    });
    if (scope_.has_range()) {
      restrict_to_range(scope_, annotations_, first_site, first_counter, log_);
    }
    return std::move(annotations_);
  }

 private:
  bool selects(trace::PathId path) const { return selected_paths_[trace::index_of(path)]; }

  // Null if its thread is not selected.
  Annotation* add(std::uint8_t kind, regions::Site site, std::int32_t tid, Nanos begin, Nanos end) {
    const std::optional<trace::StreamId> stream = threads_.stream_of(tid);
    if (!stream || !threads_.selects(tid)) return nullptr;
    return &annotations_.emplace_back(Annotation{.kind = static_cast<AnnotationKind>(kind),
                                                 .name = process_.text(site.name),
                                                 .file = process_.text(site.file),
                                                 .line = site.line,
                                                 .stream = *stream,
                                                 .begin = begin,
                                                 .end = std::max(begin, end)});
  }

  void read_records() {
    std::map<std::pair<std::int32_t, std::uint32_t>, std::size_t> last_in_row;
    annotations_.reserve(process_.records.size());
    for (const trace::TrackRecord& record : process_.records) {
      const auto fields = record.as<regions::Occurrence>();
      const std::uint8_t kind = record.type.kind;
      if (kind == regions::kClock) known_time_ = {record.time, fields.value};
      if (kind > regions::kMark && kind != regions::kCounter) continue;
      if (kind != regions::kCounter && !selects(record.path)) continue;
      Annotation* const added = add(kind, fields.site, fields.tid, record.time,
                                    record.time + process_.duration(fields.duration));
      if (added == nullptr) continue;
      added->path = record.path;
      if (kind == regions::kCounter) added->value = std::bit_cast<double>(fields.value);
      if (kind == regions::kStep) added->step = static_cast<std::int64_t>(fields.value);
      if (!added->is_interval()) continue;
      // Durations and instants are converted apart, so neighbours may seem to overlap a little.
      const std::size_t index = annotations_.size() - 1;
      const auto [last, is_first] = last_in_row.try_emplace({fields.tid, fields.row}, index);
      Annotation& before = annotations_[std::exchange(last->second, index)];
      if (!is_first) before.end = std::min(before.end, added->begin);
    }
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
      if (Annotation* const open = add(tally.type.kind, site, tally.tid, begin, process_.end)) {
        open->is_unfinished = true;
        open->path = tally.path;
        open->step = static_cast<std::int64_t>(counters[regions::kOpenStep]);
      }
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
    const std::string_view name = process_.text(site.name);
    const auto sampled = std::find_if(annotations_.rbegin(), annotations_.rend(), [&](auto& each) {
      return each.kind == regions::kCounter && each.name == name;
    });
    if (sampled != annotations_.rend()) time = std::max(time, sampled->begin + 1);
    if (Annotation* const added = add(regions::kCounter, site, 0, time, time)) added->value = last;
  }

  const Scope& scope_;
  const trace::TrackedProcess& process_;
  const TrackedThreads& threads_;
  const std::vector<bool> selected_paths_;
  RegionLog& log_;
  std::optional<std::pair<Nanos, std::uint64_t>> known_time_;  // And the same in ticks.
  std::vector<Annotation> annotations_;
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
  return reader.has_track(trace::Track::kRegions);
}

RegionLog read_annotations(const Scope& scope,
                           const std::function<void(std::span<const Annotation>)>& visit) {
  RegionLog log;
  read_track(scope, trace::Track::kRegions,
             [&](const trace::TrackedProcess& process, const TrackedThreads& threads) {
               visit(ProcessReader(scope, process, threads, log).read());
             });
  return log;
}

}  // namespace mixtrace::analysis
