// What the probes of --track have reported; see protocol/tracks.h.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/tracks.h"
#include "trace/model.h"

namespace mixtrace::trace {

using protocol::PathId;
using protocol::TextId;
using protocol::Track;

// A process from its fork or exec to its end or next exec.
struct TrackOwner {
  std::uint32_t number = 0;  // Unique within a rank.
  std::int32_t pid = 0;
  protocol::TrackSet tracks;
  Nanos start = 0;
  Nanos end = 0;  // When it was last heard of.
  std::uint64_t ticks_in_2_to_32_ns = 0;
};

struct TrackPath {
  PathId parent{};  // Lower than its own id.
  FunctionId function{};
};

struct TrackTally {
  std::uint32_t number = 0;  // In its process's ledger.
  protocol::EntryType type;
  std::int32_t tid = 0;  // 0 if it is the whole process's.
  PathId path{};
  protocol::TallyKey key;
  std::array<std::uint64_t, protocol::kTallyCounters> counters{};
};

struct TrackRecord {
  protocol::EntryType type;
  std::int32_t tid = 0;
  Nanos time = 0;
  PathId path{};
  std::string bytes;

  // The struct that the bytes start with. Fields that they lack keep their defaults.
  template <typename Fields>
  Fields as() const {
    Fields fields{};
    std::memcpy(static_cast<void*>(&fields), bytes.data(), std::min(sizeof fields, bytes.size()));
    return fields;
  }
};

// For the writer: what is new of one process.
struct TrackUpdate {
  TrackOwner owner;
  bool has_new_track = false;  // In owner.tracks.
  std::uint32_t first_path = 1, first_text = 1;
  std::vector<TrackPath> paths;
  std::vector<std::string> texts;
  std::vector<TrackTally> tallies;  // Each replaces the earlier one of its number.
  std::vector<TrackRecord> records, lasting_records;
};

// It may change the record, which lasts only as long as the visit.
using TrackRecordVisitor = std::function<void(TrackRecord&)>;

// From the reader: all of one process, for one track. Every path and function id is valid.
struct TrackedProcess : TrackOwner {
  std::int32_t rank = kNoRank;
  std::vector<TrackPath> paths{1};  // By id. The first is the empty path.
  std::vector<std::string> texts{1};
  std::vector<TrackTally> tallies;  // As they last stood, by number.
  // Records grow with the run, so each call reads them from the trace again, in the order in which
  // they were stored.
  std::function<void(const TrackRecordVisitor&)> for_each_record;
  bool lacks_records = false;  // For --max-size or damage.

  std::vector<TrackRecord> records_by_time() const {
    std::vector<TrackRecord> records;
    for_each_record([&](const TrackRecord& record) { records.push_back(record); });
    std::ranges::stable_sort(records, {}, &TrackRecord::time);
    return records;
  }
  // From now on, each record passes through `keeps`, which may change it.
  void filter_records(std::function<bool(TrackRecord&)> keeps) {
    for_each_record = [all = std::move(for_each_record),
                       keeps = std::move(keeps)](const TrackRecordVisitor& visit) {
      all([&](TrackRecord& record) {
        if (keeps(record)) visit(record);
      });
    };
  }

  // Empty for an id that is unknown.
  std::string_view text(TextId id) const {
    return index_of(id) < texts.size() ? std::string_view(texts[index_of(id)]) : std::string_view();
  }
  // The last function of a path; <unknown> for the empty one.
  FunctionId function(PathId path) const { return paths[index_of(path)].function; }
  // Outermost first.
  std::vector<FunctionId> functions(PathId path) const {
    std::vector<FunctionId> found;
    for (; path != PathId{}; path = paths[index_of(path)].parent) found.push_back(function(path));
    std::reverse(found.begin(), found.end());
    return found;
  }
  // Of a difference between two readings of the runtime's clock.
  Nanos duration(std::uint64_t ticks) const {
    if (ticks_in_2_to_32_ns == 0) return ticks;
    return static_cast<Nanos>((static_cast<unsigned __int128>(ticks) << 32) / ticks_in_2_to_32_ns);
  }
};

}  // namespace mixtrace::trace
