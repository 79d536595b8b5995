#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace mixtrace {

// A percentage on standard error for work that turns out long. It shows only on a terminal, and
// is erased at the end. Any thread may advance it.
class Progress {
 public:
  // While one lives, all progress goes to its function instead. That runs on any thread, one at a
  // time, and what it throws comes out of advance().
  class Diversion {
   public:
    using Show = std::function<void(const std::string& label, unsigned percent)>;

    explicit Diversion(Show show);
    Diversion(const Diversion&) = delete;
    Diversion& operator=(const Diversion&) = delete;
    ~Diversion();
  };

  Progress(std::string label, std::uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(std::uint64_t amount);

 private:
  const std::string label_;
  const std::uint64_t total_;
  const bool enabled_;
  std::atomic<std::uint64_t> done_{0};
  std::chrono::steady_clock::time_point next_draw_;
  bool drawn_ = false;
};

}  // namespace mixtrace
