#include "recorder/kernel/polling.h"

#include <map>

namespace mixtrace::recorder {
namespace {

using trace::Event;
using trace::EventKind;
using trace::Nanos;

constexpr std::uint64_t kExactStretches = 8;
constexpr Nanos kLongestRun = 250'000'000;  // Time moves no further than this.
constexpr std::size_t kLeastStretches = 4;

}  // namespace

bool PollingRun::is_polling(const Event& out, const Event& back) {
  return back.time - out.time < time_filter_ && ++since_own_event_ > kExactStretches;
}

bool PollingRun::is_continued_by(const Event& out) const {
  return stretches_.empty() || (out.time - stretches_.back().end < time_filter_ &&
                                out.time - stretches_.front().begin < kLongestRun);
}

void PollingRun::add(const Event& out, const Event& back) {
  stretches_.push_back({out.value, out.time, back.time});
}

// Sleeps and pre-emptions each keep their own sum.
void PollingRun::even_out() {
  struct Sum {
    Nanos count = 0, time = 0;
  };
  std::map<std::uint32_t, Sum> sums;
  Nanos time = stretches_.front().begin, on_cpu = stretches_.back().end - time;
  for (const Stretch& stretch : stretches_) {
    sums[stretch.function].count++;
    sums[stretch.function].time += stretch.end - stretch.begin;
    on_cpu -= stretch.end - stretch.begin;
  }
  const Nanos gap = on_cpu / (stretches_.size() - 1);
  stretches_.clear();
  for (const auto& [function, sum] : sums) {
    for (Nanos index = 0; index < sum.count; index++) {
      const Nanos length = sum.time / sum.count + (index < sum.time % sum.count ? 1 : 0);
      stretches_.push_back({function, time, time + length});
      time += length + gap;
    }
  }
}

std::vector<Event> PollingRun::take() {
  const bool is_evened = stretches_.size() >= kLeastStretches;
  if (is_evened) even_out();
  std::vector<Event> events;
  for (const Stretch& stretch : stretches_) {
    events.push_back({stretch.begin, stretch.function, EventKind::kEntry});
    events.push_back(
        {stretch.end, stretch.function, is_evened ? EventKind::kEstimatedExit : EventKind::kExit});
  }
  stretches_ = {};
  return events;
}

}  // namespace mixtrace::recorder
