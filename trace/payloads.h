// The payloads of one chunk's events. trace/values.h reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model.h"

namespace mixtrace::trace {

class Payloads {
 public:
  // Empty if the event has none.
  std::string_view of(const Event& event) const { return at(event.payload); }

  std::string_view at(std::uint32_t id) const {
    if (id == 0 || id >= ends_.size()) return {};
    return std::string_view(bytes_).substr(ends_[id - 1], ends_[id] - ends_[id - 1]);
  }

  // Returns the id for Event::payload.
  std::uint32_t add(std::string_view payload) {
    bytes_ += payload;
    ends_.push_back(bytes_.size());
    return ends_.size() - 1;
  }

  std::size_t size() const { return bytes_.size(); }

 private:
  std::string bytes_;
  std::vector<std::uint32_t> ends_{0};
};

}  // namespace mixtrace::trace
