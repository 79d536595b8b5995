// What could not be traced as asked, each with its remedy. It goes into the trace at once, and to
// the user at the end. Thread-safe.
#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "trace/writer.h"

namespace mixtrace::recorder {

class ProblemLog {
 public:
  explicit ProblemLog(trace::Writer& writer) : writer_(writer) {}

  void add(const std::string& text) {
    const std::lock_guard lock(mutex_);
    if (problems_.size() >= kMostProblems || std::ranges::count(problems_, text) != 0) return;
    problems_.push_back(text);
    writer_.add_gap(text);
  }

  std::vector<std::string> all() {
    const std::lock_guard lock(mutex_);
    return problems_;
  }

 private:
  static constexpr std::size_t kMostProblems = 20;

  trace::Writer& writer_;
  std::mutex mutex_;
  std::vector<std::string> problems_;
};

}  // namespace mixtrace::recorder
