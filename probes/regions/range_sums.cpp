#include "probes/regions/range_sums.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace mixtrace::analysis {
namespace {

namespace regions = protocol::regions;
using trace::Nanos;

// The threads of a process share it.
using SitePlace =
    std::tuple<AnnotationKind, std::string_view, std::string_view, std::uint32_t, trace::PathId>;

struct PlaceSums {
  const AnnotationSite* site = nullptr;
  std::uint64_t counted = 0, recorded = 0;  // In the whole run.
  RegionSums inside;
};

// `counted_until` is how far the thread's time in regions of this name is in a total already.
void add_interval(const Scope& scope, const Annotation& interval, Nanos& counted_until,
                  RegionSums& sums) {
  const Nanos begin = scope.clip(interval.begin), end = scope.clip(interval.end);
  if (interval.is_unfinished && interval.end <= scope.range_end()) {
    sums += {.unfinished = 1, .unfinished_time = end - begin};
    return;
  }
  const Nanos time = end - begin;
  const Nanos fresh = end - std::clamp(counted_until, begin, end);
  counted_until = std::max(counted_until, end);
  sums += {.count = 1, .total = fresh, .sum = time, .min = time, .max = time};
}

// A stray end has no time, so it is in no range.
std::vector<AnnotationSite> sites_in_range(const Scope& scope, Annotations& annotations,
                                           std::span<const AnnotationSite> sites,
                                           bool& lacks_some) {
  std::map<SitePlace, PlaceSums> places;
  for (const AnnotationSite& site : sites) {
    if (site.kind == regions::kStrayEnd) continue;
    PlaceSums& place = places[{site.kind, site.name, site.file, site.line, site.path_id}];
    place.site = &site;
    place.counted += site.sums.count;
  }
  std::map<std::pair<trace::StreamId, std::string_view>, Nanos> counted_until;
  annotations.for_each([&](const Annotation& each) {
    const auto place = places.find({each.kind, each.name, each.file, each.line, each.path});
    if (place == places.end()) return;
    if (!each.is_unfinished) place->second.recorded++;
    if (!scope.reaches_into_range(each.begin, each.end)) return;
    if (each.is_interval()) {
      add_interval(scope, each, counted_until[{each.stream, each.name}], place->second.inside);
    } else {
      place->second.inside.count++;
    }
  });
  std::vector<AnnotationSite> inside;
  for (const auto& [key, place] : places) {
    // Steps and marks are always recorded. In a running program only the latest may be missing.
    lacks_some |= place.recorded < place.counted && place.site->kind == regions::kRegion &&
                  scope.metadata().start.time_filter > 0;
    if (place.inside.count + place.inside.unfinished == 0) continue;
    inside.emplace_back(*place.site).sums = place.inside;
  }
  return inside;
}

// A counter starts the range with the last value that it had before.
std::vector<CounterSums> counters_in_range(const Scope& scope, Annotations& annotations,
                                           std::span<const CounterSums> counters,
                                           bool& lacks_some) {
  struct Values {
    std::uint64_t recorded = 0;
    std::optional<CounterSums> inside;
  };
  if (counters.empty()) return {};
  std::map<std::string_view, Values> by_name;
  annotations.for_each([&](const Annotation& each) {
    if (each.kind != regions::kCounter) return;
    Values& values = by_name[each.name];
    values.recorded++;
    if (each.begin > scope.range_end()) return;
    if (!values.inside || each.begin < scope.range_begin()) {
      values.inside = CounterSums{.least = each.value, .greatest = each.value};
    }
    CounterSums& sums = *values.inside;
    if (each.begin >= scope.range_begin()) sums.updates++;
    sums.last = each.value;
    sums.least = std::fmin(sums.least, each.value);
    sums.greatest = std::fmax(sums.greatest, each.value);
  });
  std::vector<CounterSums> inside;
  for (const CounterSums& whole : counters) {
    const auto& [recorded, sums] = by_name[whole.name];
    lacks_some |=
        recorded < whole.updates && (scope.metadata().start.time_filter > 0 ||
                                     scope.streams().size() < scope.metadata().streams.size());
    if (!sums) continue;
    inside.push_back({whole.name, whole.file, whole.line, whole.rank, sums->updates, sums->last,
                      sums->least, sums->greatest});
  }
  return inside;
}

template <typename Item>
void replace_from(std::vector<Item>& items, std::size_t first, const std::vector<Item>& others) {
  items.resize(first);
  items.insert(items.end(), others.begin(), others.end());
}

}  // namespace

void restrict_to_range(const Scope& scope, Annotations& annotations, std::size_t first_site,
                       std::size_t first_counter, RegionLog& log) {
  replace_from(log.sites, first_site,
               sites_in_range(scope, annotations, std::span(log.sites).subspan(first_site),
                              log.lacks_regions_in_range));
  replace_from(log.counters, first_counter,
               counters_in_range(scope, annotations, std::span(log.counters).subspan(first_counter),
                                 log.lacks_values_in_range));
}

}  // namespace mixtrace::analysis
