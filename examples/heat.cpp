// Heat spreads along a rod. Built without any flag for tracing, it makes millions of tiny calls
// and a few slow ones, which `mixtrace record -P. -t 1ms` picks out.
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

namespace heat {

class Rod {
 public:
  explicit Rod(std::size_t cells) : now_(cells), next_(cells) { now_[cells / 2] = 1000; }

  void diffuse() {
    for (std::size_t i = 1; i + 1 < now_.size(); ++i) next_[i] = smoothed(i);
    now_.swap(next_);
  }

  double peak() const {
    double highest = 0;
    for (const double value : now_) highest = value > highest ? value : highest;
    return highest;
  }

 private:
  double smoothed(std::size_t i) const { return (now_[i - 1] + 2 * now_[i] + now_[i + 1]) / 4; }

  std::vector<double> now_;
  std::vector<double> next_;
};

void write_checkpoint(const Rod& rod, int step) {
  std::printf("step %d: peak %.1f\n", step, rod.peak());
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // A slow file system.
}

void simulate(int steps) {
  Rod rod(400'000);
  for (int step = 1; step <= steps; ++step) {
    rod.diffuse();
    if (step % 10 == 0) write_checkpoint(rod, step);
  }
}

}  // namespace heat

int main() { heat::simulate(30); }
