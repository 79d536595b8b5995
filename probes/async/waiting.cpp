#include "probes/async/waiting.h"

#include <algorithm>
#include <cstddef>

namespace mixtrace::analysis {

WaitingTime::WaitingTime(std::vector<Span> spans) {
  std::sort(spans.begin(), spans.end(), [](Span a, Span b) { return a.begin < b.begin; });
  for (const Span& span : spans) {
    if (span.end <= span.begin) continue;
    if (spans_.empty() || spans_.back().end < span.begin) spans_.push_back(span);
    spans_.back().end = std::max(spans_.back().end, span.end);
  }
  trace::Nanos total = 0;
  for (const Span& span : spans_) totals_.push_back(total += span.end - span.begin);
}

trace::Nanos WaitingTime::until(trace::Nanos time) const {
  const std::size_t begun = std::partition_point(spans_.begin(), spans_.end(),
                                                 [&](Span span) { return span.begin < time; }) -
                            spans_.begin();
  if (begun == 0) return 0;
  const trace::Nanos end = spans_[begun - 1].end;
  return totals_[begun - 1] - (end - std::min(end, time));
}

}  // namespace mixtrace::analysis
