#include "trace/rank.h"

#include <algorithm>
#include <iterator>

namespace mixtrace::trace {

Nanos ClockCorrection::apply(Nanos local) const {
  if (points.empty()) return local;
  const auto after = std::partition_point(points.begin(), points.end(),
                                          [&](const Point& point) { return point.local <= local; });
  const Point& before = after == points.begin() ? *after : *std::prev(after);
  __int128 time = __int128{local} + before.offset;
  if (after != points.begin() && after != points.end()) {
    time += (__int128{after->offset} - before.offset) * (local - before.local) /
            (after->local - before.local);
  }
  return static_cast<Nanos>(std::clamp<__int128>(time, 0, UINT64_MAX));
}

bool share_clock(const Rank& a, const Rank& b) {
  const SystemInfo& ours = a.start.system;
  const SystemInfo& theirs = b.start.system;
  return ours.boot_id == theirs.boot_id && ours.time_namespace == theirs.time_namespace &&
         (!ours.boot_id.empty() || ours.hostname == theirs.hostname);
}

void RankSet::add(std::int32_t first, std::int32_t last) {
  const auto begin = std::partition_point(ranges_.begin(), ranges_.end(), [&](const auto& range) {
    return std::int64_t{range.second} + 1 < first;
  });
  auto end = begin;
  for (; end != ranges_.end() && end->first <= std::int64_t{last} + 1; ++end) {
    first = std::min(first, end->first);
    last = std::max(last, end->second);
  }
  ranges_.emplace(ranges_.erase(begin, end), first, last);
}

bool RankSet::contains(std::int32_t rank) const {
  const auto found = std::partition_point(ranges_.begin(), ranges_.end(),
                                          [&](const auto& range) { return range.second < rank; });
  return found != ranges_.end() && found->first <= rank;
}

std::uint64_t RankSet::size() const {
  std::uint64_t count = 0;
  for (const auto& [first, last] : ranges_) count += std::int64_t{last} - first + 1;
  return count;
}

RankSet RankSet::without(const RankSet& other) const {
  RankSet rest;
  for (const auto& [first, last] : ranges_) {
    std::int64_t next = first;
    for (const auto& [hole_first, hole_last] : other.ranges_) {
      if (hole_last < next || hole_first > last) continue;
      if (hole_first > next) rest.add(static_cast<std::int32_t>(next), hole_first - 1);
      next = std::int64_t{hole_last} + 1;
    }
    if (next <= last) rest.add(static_cast<std::int32_t>(next), last);
  }
  return rest;
}

std::string RankSet::text() const {
  std::string text;
  for (const auto& [first, last] : ranges_) {
    if (!text.empty()) text += ',';
    text += std::to_string(first);
    if (last > first) (text += '-') += std::to_string(last);
  }
  return text;
}

std::string RankSet::in_words() const { return (size() == 1 ? "rank " : "ranks ") + text(); }

}  // namespace mixtrace::trace
