// Finds the MPI request that a wait, a test or a cancel means.
//
// A handle is not enough for that. Libraries give one constant to all sends that finish at once,
// and another thread may get the handle that a wait has just freed. So each request also has a
// *place*, a number that the user of this class chooses, such as the address of the program's
// variable. Among the requests with the right handle, the one meant is the latest in a fitting
// place. If none fits, as when the program has copied the handle, the oldest is the best guess.
#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace mixtrace::analysis {

template <typename Operation>
class OpenRequests {
 public:
  struct Request {
    Operation operation;
    std::uint64_t handle = 0, place = 0, number = 0;
    // The status of a send may be left as it was, so "cancelled" is believed only after MPI_Cancel.
    bool cancel_asked = false;
  };

  void post(std::uint64_t handle, std::uint64_t place, Operation operation) {
    by_place_.emplace(handle, place, count_);
    by_age_.try_emplace({handle, count_}, Request{std::move(operation), handle, place, count_});
    count_++;
  }

  // The places from `lowest` to `highest` fit. Null if no request has the handle.
  Request* find(std::uint64_t handle, std::uint64_t lowest, std::uint64_t highest) {
    const auto after = by_place_.upper_bound({handle, highest, UINT64_MAX});
    if (after != by_place_.begin()) {
      const auto [its_handle, place, number] = *std::prev(after);
      if (its_handle == handle && place >= lowest) return &by_age_.at({handle, number});
    }
    const auto oldest = by_age_.lower_bound({handle, 0});
    return oldest != by_age_.end() && oldest->first.first == handle ? &oldest->second : nullptr;
  }

  void close(const Request& request) {
    by_place_.erase({request.handle, request.place, request.number});
    by_age_.erase({request.handle, request.number});
  }

  void for_each(const auto& visit) const {
    for (const auto& [key, request] : by_age_) visit(request);
  }

 private:
  std::map<std::pair<std::uint64_t, std::uint64_t>, Request> by_age_;  // By handle, then number.
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>> by_place_;
  std::uint64_t count_ = 0;
};

}  // namespace mixtrace::analysis
