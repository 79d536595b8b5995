#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "trace/model.h"

namespace mixtrace::trace {

// Takes the function ids of one rank to those of its job.
//
// A module's functions are numbered in a row, and alike in every rank. Between the modules lie the
// few functions that samples found, in an order of each rank's own. So the map holds runs of
// consecutive ids, and its size does not follow the size of the program.
class FunctionMap {
 public:
  // Maps the next of the rank's ids, from 1 on.
  void append(FunctionId merged) {
    const std::uint32_t shift = index_of(merged) - size_;
    if (shift != runs_.back().shift) runs_.push_back({size_, shift});
    size_++;
  }

  bool keeps_ids() const { return runs_.size() == 1; }

  FunctionId operator()(FunctionId own) const {
    const auto next = std::ranges::upper_bound(runs_, index_of(own), {}, &Run::first);
    return FunctionId{index_of(own) + next[-1].shift};
  }

 private:
  struct Run {
    std::uint32_t first = 0;
    std::uint32_t shift = 0;  // To be added, modulo 2^32.
  };

  std::vector<Run> runs_ = std::vector<Run>(1);
  std::uint32_t size_ = 1;
};

}  // namespace mixtrace::trace
