// The files of a trace that is being written, and the space that they may take.
//
// Events go into numbered files, the *segments*. Under --max-size the oldest segment is deleted to
// make room. But an idle thread may have written nothing since that segment, and would then lose
// its open calls. So the writer keeps each stream's latest *snapshot*, the list of its open calls,
// in memory. Before it deletes the last segment that mentions a stream, it writes the snapshot
// again.
//
// That needs room even when the trace is full. So the files, all snapshots and the last lines of
// `info` must fit in the limit together, at all times.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "trace/native/status_file.h"
#include "trace/writer.h"
#include "utils/unique_fd.h"

namespace mixtrace::trace::native {

// Records for the segments, and what --max-size needs to know of them.
struct EventRecords {
  StreamId stream{};
  std::string_view bytes;
  std::uint64_t event_count = 0;
  Nanos last = 0;
  std::string snapshot;  // Stands in for them once they are deleted. Empty if no call is open.
  bool tells_open_calls = true;  // If not, the stream's last snapshot still holds.
};

// Thread-safe. After a failure it writes only notes and the end of `info`.
class Storage {
 public:
  // Throws DirectoryError.
  Storage(const std::string& directory, std::string_view info_start, const StorageLimits& limits);

  void append_table(std::string_view records);
  void append_note(std::string_view record);
  void append_task_line(std::string_view line);
  void append_events(EventRecords records);
  void end_stream(StreamId stream, Nanos end);
  void heartbeat(Nanos now);
  void finish(std::string_view info_end);
  void fail(const std::string& reason);

  bool bounded() const { return limits_.max_size != 0; }
  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  // The events that a chunk should hold: fewer when --max-size leaves little room.
  std::size_t chunk_events() const { return chunk_events_.load(std::memory_order_relaxed); }

  std::string failure() const;
  std::uint64_t size() const;
  bool dropped_oldest() const;

 private:
  struct File {
    UniqueFd fd;
    std::uint64_t size = 0;
  };
  struct Segment {
    std::uint64_t size = 0;
    std::uint64_t event_count = 0;
    Nanos last = 0;
  };
  struct Snapshot {
    std::string record;
    std::uint32_t segment = 0;  // The newest that tells the stream's open calls.
    Nanos stream_end = std::numeric_limits<Nanos>::max();
  };

  // All of these need the lock.
  File create(const std::string& name) const;
  bool write(File& file, std::string_view bytes);
  bool write_to_segment(std::string_view bytes);
  void append_fixed(File& file, std::string_view bytes);
  bool start_segment();
  bool make_room(std::uint64_t bytes);
  bool drop_oldest_segment();
  bool has_free_space(std::uint64_t bytes);
  std::uint64_t reserved() const;
  std::uint64_t room_for_events() const;
  bool write_status();
  bool stop(const std::string& reason);
  bool stop_on_errno();

  const StorageLimits limits_;
  std::atomic<bool> failed_{false};
  std::atomic<std::size_t> chunk_events_;
  std::atomic<Nanos> next_heartbeat_{0};

  mutable std::mutex mutex_;
  UniqueFd directory_;
  File info_, tasks_, tables_, status_file_, segment_;
  Status status_;
  std::deque<Segment> segments_;  // From status_.first_segment to status_.last_segment.
  std::map<StreamId, Snapshot> snapshots_;
  std::uint64_t snapshots_size_ = 0;
  std::uint64_t size_ = 0;
  std::uint64_t unchecked_allowance_ = 0;  // Bytes to write before free space is looked at again.
};

}  // namespace mixtrace::trace::native
