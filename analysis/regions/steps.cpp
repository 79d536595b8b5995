#include "analysis/regions/steps.h"

#include <algorithm>
#include <unordered_map>

namespace mixtrace::analysis {
namespace {

using trace::Nanos;

// Of `count` times, of which those that are not listed are 0. Of two middle ones it is the lower,
// so that one slow step of two stands out.
Nanos median_of(std::vector<Nanos> times, std::size_t count) {
  const std::size_t zeros = count - times.size(), middle = (count - 1) / 2;
  if (middle < zeros) return 0;
  const auto place = times.begin() + static_cast<std::ptrdiff_t>(middle - zeros);
  std::nth_element(times.begin(), place, times.end());
  return *place;
}

}  // namespace

StepCollector::Part& StepCollector::part_for(const Annotation& step) {
  auto loop = loops_.find(step.name);
  if (loop == loops_.end()) loop = loops_.try_emplace(std::string(step.name)).first;
  std::vector<Part>& parts = loop->second[step.step];
  // Processes come one after another, so the parts of this one are the last.
  const trace::Stream& own = scope_.stream(step.stream);
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    if (part->stream == step.stream) return *part;
    const trace::Stream& other = scope_.stream(part->stream);
    if (other.pid != own.pid || other.rank != own.rank) break;
  }
  return parts.emplace_back(Part{.stream = step.stream, .start = step.begin});
}

void StepCollector::add_time(Times& times, const Annotation& region, const Annotation& step) {
  auto known = region_ids_.find(region.name);
  if (known == region_ids_.end()) {
    known = region_ids_.emplace(region.name, region_names_.size()).first;
    region_names_.emplace_back(region.name);
  }
  auto entry = std::find_if(times.begin(), times.end(),
                            [&](const auto& each) { return each.first == known->second; });
  if (entry == times.end()) entry = times.emplace(entry, known->second, 0);
  entry->second += std::min(region.end, step.end) - region.begin;
}

void StepCollector::add(std::span<const Annotation> annotations) {
  struct Thread {
    std::vector<const Annotation*> open_steps;
    std::unordered_map<std::string_view, Nanos> counted_until;
  };
  constexpr std::size_t kMostOpenSteps = 16;  // Bounds the work where steps lack their ends.
  std::map<trace::StreamId, Thread> threads;
  Thread* leader = nullptr;  // The last that began a step.
  std::vector<Annotation> clipped;
  if (scope_.has_range()) {
    for (Annotation each : annotations) {
      if (!scope_.reaches_into_range(each.begin, each.end)) continue;
      each.is_unfinished &= each.end <= scope_.range_end();
      each.begin = scope_.clip(each.begin);
      each.end = scope_.clip(each.end);
      clipped.push_back(each);
    }
    annotations = clipped;
  }
  for (const Annotation& each : annotations) {
    if (!each.is_interval()) continue;
    const auto has_ended = [&](const Annotation* step) { return step->end <= each.begin; };
    Thread& thread = threads[each.stream];
    std::erase_if(thread.open_steps, has_ended);
    const bool helps =
        thread.open_steps.empty() && leader != nullptr && each.kind != protocol::regions::kStep;
    if (helps) std::erase_if(leader->open_steps, has_ended);
    const std::vector<const Annotation*>& around = helps ? leader->open_steps : thread.open_steps;
    for (const Annotation* step : around) {
      // Recursion counts once.
      if (each.name == step->name || each.begin < thread.counted_until[each.name]) continue;
      Part& part = part_for(*step);
      add_time(helps ? part.beside : part.inside, each, *step);
    }
    if (!around.empty()) {
      Nanos& until = thread.counted_until[each.name];
      until = std::max(until, std::min(each.end, around.front()->end));
    }
    if (each.kind != protocol::regions::kStep) continue;
    Part& part = part_for(each);
    (each.is_unfinished ? part.unfinished : part.count)++;
    part.time += each.end - each.begin;
    if (thread.open_steps.size() < kMostOpenSteps) thread.open_steps.push_back(&each);
    leader = &thread;
  }
}

// By region: its median time in one thread's part of one step.
std::vector<Nanos> StepCollector::usual_times(const Steps& steps, Times Part::*where) const {
  std::vector<std::vector<Nanos>> times(region_names_.size());
  std::size_t part_count = 0;
  for (const auto& [number, parts] : steps) {
    part_count += parts.size();
    for (const Part& part : parts) {
      for (const auto& [region, time] : part.*where) times[region].push_back(time);
    }
  }
  std::vector<Nanos> medians;
  medians.reserve(times.size());
  for (std::vector<Nanos>& own : times) medians.push_back(median_of(std::move(own), part_count));
  return medians;
}

StepRow StepCollector::sum_parts(const std::vector<Part>& parts) const {
  StepRow row{.start = parts.front().start, .min = parts.front().time};
  Nanos sum = 0;
  for (const Part& part : parts) {
    row.count += part.count;
    row.unfinished += part.unfinished;
    row.start = std::min(row.start, part.start);
    row.min = std::min(row.min, part.time);
    sum += part.time;
    if (part.time < row.max) continue;
    row.max = part.time;
    row.slowest_rank = scope_.stream(part.stream).rank;
  }
  row.mean = sum / parts.size();
  return row;
}

// A region that holds the culprit has its excess too, so of those that come near the greatest, the
// shortest is the most exact answer.
void StepCollector::find_cause(const std::vector<Part>& parts, Times Part::*where,
                               const std::vector<Nanos>& usual, StepRow& row) const {
  constexpr Nanos kNoticeable = 10;  // A tenth above the median.
  if (row.max <= row.median + row.median / kNoticeable) return;
  const auto excess_of = [&](const std::pair<RegionId, Nanos>& region) {
    return region.second - std::min(region.second, usual[region.first]);
  };
  Nanos greatest = 0, shortest = UINT64_MAX;
  for (const Part& part : parts) {
    for (const auto& region : part.*where) greatest = std::max(greatest, excess_of(region));
  }
  if (greatest <= (row.max - row.median) / 4) return;
  for (const Part& part : parts) {
    for (const auto& region : part.*where) {
      if (excess_of(region) < greatest - greatest / kNoticeable || region.second >= shortest)
        continue;
      shortest = region.second;
      row.cause = region_names_[region.first];
      row.cause_excess = std::min(excess_of(region), row.max - row.median);
      row.cause_rank = scope_.stream(part.stream).rank;
    }
  }
}

std::vector<StepRow> StepCollector::rows() const {
  std::vector<StepRow> rows;
  for (const auto& [name, steps] : loops_) {
    const std::size_t first = rows.size();
    std::vector<Nanos> times;
    for (const auto& [number, parts] : steps) {
      StepRow& row = rows.emplace_back(sum_parts(parts));
      row.name = name;
      row.number = number;
      times.push_back(row.max);
    }
    const Nanos median = median_of(std::move(times), steps.size());
    const std::vector<Nanos> inside = usual_times(steps, &Part::inside);
    const std::vector<Nanos> beside = usual_times(steps, &Part::beside);
    for (StepRow& row : std::span(rows).subspan(first)) {
      row.median = median;
      const std::vector<Part>& parts = steps.at(row.number);
      find_cause(parts, &Part::inside, inside, row);
      if (row.cause.empty()) find_cause(parts, &Part::beside, beside, row);
    }
  }
  return rows;
}

}  // namespace mixtrace::analysis
