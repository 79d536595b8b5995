// Process and thread ids repeat between the hosts of a job, but other tools take them as keys.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "trace/reader.h"

namespace mixtrace::analysis {

// The lowest rank that has an id keeps it. The others get ids above all that were recorded.
class UniqueIds {
 public:
  explicit UniqueIds(const trace::Metadata& metadata) {
    for (const trace::Session& session : metadata.sessions) ids_[{session.pid, session.rank}];
    for (const trace::Stream& stream : metadata.streams) {
      for (const std::int32_t id : {stream.pid, stream.tid, stream.parent_pid}) {
        if (id > 0) ids_[{id, stream.rank}];
      }
    }
    std::uint32_t spare = ids_.empty() ? 0 : ids_.rbegin()->first.first;
    std::set<std::int32_t> taken;
    for (auto& [key, id] : ids_) {
      id = taken.insert(key.first).second ? key.first : static_cast<std::int32_t>(++spare);
    }
  }

  std::int32_t of(std::int32_t rank, std::int32_t id) const {
    const auto found = ids_.find({id, rank});
    return found != ids_.end() ? found->second : id;
  }

 private:
  std::map<std::pair<std::int32_t, std::int32_t>, std::int32_t> ids_;  // By id, then rank.
};

}  // namespace mixtrace::analysis
