// When a thread was waiting.
#pragma once

#include <vector>

#include "trace/model.h"

namespace mixtrace::analysis {

class WaitingTime {
 public:
  struct Span {
    trace::Nanos begin = 0, end = 0;
  };

  // They may overlap, and come in any order.
  explicit WaitingTime(std::vector<Span> spans);

  trace::Nanos within(Span span) const { return until(span.end) - until(span.begin); }

 private:
  trace::Nanos until(trace::Nanos time) const;

  std::vector<Span> spans_;           // Ascending, and apart.
  std::vector<trace::Nanos> totals_;  // Up to the end of each.
};

}  // namespace mixtrace::analysis
