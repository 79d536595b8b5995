#include "probes/regions/steps.h"

#include <algorithm>
#include <unordered_map>

namespace mixtrace::analysis {

using trace::Nanos;

StepCollector::Name StepCollector::name_of(std::string_view text) {
  const auto known = names_.find(text);
  return &*(known != names_.end() ? known : names_.emplace(text).first);
}

void StepCollector::add(Annotations& annotations) {
  if (!annotations.has_steps()) return;
  struct Thread {
    std::vector<Share> open_steps;
    std::unordered_map<Name, Nanos> counted_until;
  };
  constexpr std::size_t kMostOpenSteps = 16;  // Bounds the work where steps lack their ends.
  std::map<trace::StreamId, Thread> threads;
  Thread* leader = nullptr;  // The last that began a step.
  const auto end_of = [](const Share& step) { return step.start + step.time; };
  annotations.for_each([&](Annotation each) {
    if (!each.is_interval()) return;
    if (scope_.has_range()) {
      if (!scope_.reaches_into_range(each.begin, each.end)) return;
      each.is_unfinished &= each.end <= scope_.range_end();
      each.begin = scope_.clip(each.begin);
      each.end = scope_.clip(each.end);
    }
    const Name name = name_of(each.name);
    const auto has_ended = [&](const Share& step) { return end_of(step) <= each.begin; };
    Thread& thread = threads[each.stream];
    std::erase_if(thread.open_steps, has_ended);
    const bool helps =
        thread.open_steps.empty() && leader != nullptr && each.kind != protocol::regions::kStep;
    if (helps) std::erase_if(leader->open_steps, has_ended);
    const std::vector<Share>& around = helps ? leader->open_steps : thread.open_steps;
    for (const Share& step : around) {
      // Recursion counts once.
      if (name == step.loop || each.begin < thread.counted_until[name]) continue;
      shares_.add({.loop = step.loop,
                   .number = step.number,
                   .order = share_count_++,
                   .region = name,
                   .time = std::min(each.end, end_of(step)) - each.begin,
                   .stream = step.stream,
                   .role = helps ? Role::kBeside : Role::kInside});
    }
    if (!around.empty()) {
      Nanos& until = thread.counted_until[name];
      until = std::max(until, std::min(each.end, end_of(around.front())));
    }
    if (each.kind != protocol::regions::kStep) return;
    const Share step{.loop = name,
                     .number = each.step,
                     .order = share_count_++,
                     .start = each.begin,
                     .time = each.end - each.begin,
                     .stream = each.stream,
                     .role = each.is_unfinished ? Role::kUnfinishedStep : Role::kStep};
    shares_.add(step);
    if (thread.open_steps.size() < kMostOpenSteps) thread.open_steps.push_back(step);
    leader = &thread;
  });
}

// The first share of a part is a step's own.
void StepCollector::add_share(const Share& share, Step& step) const {
  // Processes come one after another, so the parts of this one are the last.
  const trace::Stream& own = scope_.stream(share.stream);
  const auto found = std::find_if(step.parts.rbegin(), step.parts.rend(), [&](const Part& part) {
    const trace::Stream& other = scope_.stream(part.stream);
    return part.stream == share.stream || other.pid != own.pid || other.rank != own.rank;
  });
  Part& part = found != step.parts.rend() && found->stream == share.stream
                   ? *found
                   : step.parts.emplace_back(Part{.stream = share.stream, .start = share.start});
  if (share.region == nullptr) {
    (share.role == Role::kUnfinishedStep ? part.unfinished : part.count)++;
    part.time += share.time;
    return;
  }
  const auto known = std::ranges::find_if(part.regions, [&](const RegionTime& each) {
    return each.region == share.region && each.role == share.role;
  });
  if (known == part.regions.end())
    return part.regions.push_back({share.region, share.role, share.time});
  known->time += share.time;
}

void StepCollector::for_each_step(const std::function<void(const Step&)>& visit) {
  Step step;
  shares_.for_each([&](const Share& share) {
    if (share.loop != step.loop || share.number != step.number) {
      if (!step.parts.empty()) visit(step);
      step.loop = share.loop;
      step.number = share.number;
      step.parts.clear();
    }
    add_share(share, step);
  });
  if (!step.parts.empty()) visit(step);
}

// A part that lacks a region counts with 0 for it. Of two middle times the median is the lower, so
// that one slow step of two stands out.
StepCollector::Medians StepCollector::find_medians() {
  struct Listed {
    std::uint64_t id = 0, count = 0;
  };
  struct Time {
    std::uint64_t series = 0;
    Nanos time = 0;

    bool operator<(const Time& other) const {
      return std::tie(series, time) < std::tie(other.series, other.time);
    }
  };
  std::map<Series, Listed> all_series;
  std::map<Name, std::uint64_t> part_counts;  // By loop.
  SortedSpool<Time> times;
  const auto add_time = [&](const Series& series, Nanos time) {
    Listed& listed = all_series.try_emplace(series, Listed{all_series.size()}).first->second;
    listed.count++;
    times.add({listed.id, time});
  };
  for_each_step([&](const Step& step) {
    add_time({step.loop, Role::kStep, nullptr}, sum_parts(step).max);
    part_counts[step.loop] += step.parts.size();
    for (const Part& part : step.parts) {
      for (const auto& [region, role, time] : part.regions)
        add_time({step.loop, role, region}, time);
    }
  });

  // By id, how many of the sorted times are still to pass, up to and with the median.
  std::vector<std::uint64_t> to_pass(all_series.size());
  for (const auto& [series, listed] : all_series) {
    const auto [loop, role, region] = series;
    const std::uint64_t count = region == nullptr ? listed.count : part_counts[loop];
    const std::uint64_t zeros = count - listed.count, up_to_median = (count + 1) / 2;
    to_pass[listed.id] = up_to_median - std::min(up_to_median, zeros);
  }
  std::vector<Nanos> by_id(all_series.size());
  times.for_each([&](const Time& each) {
    if (to_pass[each.series] == 0) return;
    to_pass[each.series]--;
    by_id[each.series] = each.time;
  });
  Medians medians;
  for (const auto& [series, listed] : all_series) medians[series] = by_id[listed.id];
  return medians;
}

StepRow StepCollector::sum_parts(const Step& step) const {
  const std::vector<Part>& parts = step.parts;
  StepRow row{.name = *step.loop,
              .number = step.number,
              .start = parts.front().start,
              .min = parts.front().time};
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
void StepCollector::find_cause(const Step& step, Role role, const Medians& medians,
                               StepRow& row) const {
  constexpr Nanos kNoticeable = 10;  // A tenth above the median.
  if (row.max <= row.median + row.median / kNoticeable) return;
  const auto excess_of = [&](const RegionTime& each) -> Nanos {
    if (each.role != role) return 0;
    return each.time - std::min(each.time, medians.at({step.loop, role, each.region}));
  };
  Nanos greatest = 0, shortest = UINT64_MAX;
  for (const Part& part : step.parts) {
    for (const RegionTime& each : part.regions) greatest = std::max(greatest, excess_of(each));
  }
  if (greatest <= (row.max - row.median) / 4) return;
  for (const Part& part : step.parts) {
    for (const RegionTime& each : part.regions) {
      if (excess_of(each) < greatest - greatest / kNoticeable || each.time >= shortest) continue;
      shortest = each.time;
      row.cause = *each.region;
      row.cause_excess = std::min(excess_of(each), row.max - row.median);
      row.cause_rank = scope_.stream(part.stream).rank;
    }
  }
}

void StepCollector::for_each_row(const std::function<void(const StepRow&)>& visit) {
  if (!medians_) medians_ = find_medians();
  const Medians& medians = *medians_;
  for_each_step([&](const Step& step) {
    StepRow row = sum_parts(step);
    row.median = medians.at({step.loop, Role::kStep, nullptr});
    find_cause(step, Role::kInside, medians, row);
    if (row.cause.empty()) find_cause(step, Role::kBeside, medians, row);
    visit(row);
  });
}

}  // namespace mixtrace::analysis
