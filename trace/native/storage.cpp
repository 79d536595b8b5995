#include "trace/native/storage.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>

#include "trace/directory_error.h"
#include "trace/native/format.h"
#include "trace/native/info_file.h"
#include "utils/files.h"
#include "utils/text.h"
#include "utils/written_file.h"

namespace mixtrace::trace::native {
namespace {

constexpr std::uint64_t kChunkEvents = 32768;
constexpr std::uint64_t kMinChunkEvents = 16;
constexpr std::uint64_t kMaxSegmentSize = std::uint64_t{256} << 20;
constexpr std::uint64_t kSegmentsWithinLimit = 16;
constexpr std::uint64_t kFreeSpaceInterval = std::uint64_t{4} << 20;
constexpr Nanos kHeartbeatInterval = 50'000'000;

// A write beyond `ulimit -f` raises SIGXFSZ, which would kill the recorder.
bool within_file_size_limit(std::uint64_t size) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur) return true;
  errno = EFBIG;
  return false;
}

const char* remedy_for(int error) {
  if (error == EFBIG) return "raise ulimit -f, or bound the trace with --max-size";
  if (error == ENOSPC || error == EDQUOT) {
    return "free some space, record less with -t, or bound the trace with --max-size";
  }
  return "choose another directory with -d";
}

// For is_being_recorded(), which itself holds the lock for a moment.
void lock_as_recorder(int status_file) {
  constexpr int kMostTries = 2000;
  for (int tries = 0; tries < kMostTries; tries++) {
    if (::flock(status_file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    ::usleep(1000);
  }
}

}  // namespace

Storage::Storage(const std::string& directory, std::string_view info_start,
                 const StorageLimits& limits)
    : limits_(limits), chunk_events_(kChunkEvents) {
  const std::string action = "cannot record into " + directory;
  const std::uint64_t least = info_start.size() + kStatusFileSize + kMaxInfoEndSize;
  if (bounded() && limits.max_size < least) {
    throw DirectoryError(action,
                         fmt::format("--max-size is {}, and an empty trace takes {}",
                                     byte_size(limits.max_size), byte_size(least)),
                         "raise it");
  }
  std::vector<const char*> created;
  const auto start_file = [&](File& file, const char* name, std::string_view content) {
    file = create(name);
    if (file.fd) created.push_back(name);
    return file.fd && write(file, content);
  };
  // Once the tables exist the run no longer counts as starting, so the lock must come before them.
  const auto start_status = [&] {
    const std::string slot = encode_status(status_);
    if (!start_file(status_file_, kStatusFile, slot + slot)) return false;
    lock_as_recorder(status_file_.fd.get());
    return true;
  };
  directory_ = UniqueFd(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_ || !start_file(info_, kInfoFile, info_start) || !start_status() ||
      !start_file(tables_, kTablesFile, {}) || !start_file(tasks_, kTaskFile, {})) {
    const int error = errno;
    // Half a trace might not be known as one, and would then block the next recording.
    for (const char* name : created) ::unlinkat(directory_.get(), name, 0);
    throw DirectoryError(action, errno_text(error), remedy_for(error));
  }
  make_room(0);
}

void Storage::append_table(std::string_view records) {
  const std::lock_guard lock(mutex_);
  append_fixed(tables_, records);
}

void Storage::append_note(std::string_view record) {
  const std::lock_guard lock(mutex_);
  // A crash report is worth a try even after events have had to stop.
  if (make_room(record.size()) && !write(tables_, record)) stop_on_errno();
}

void Storage::append_task_line(std::string_view line) {
  const std::lock_guard lock(mutex_);
  append_fixed(tasks_, line);
}

void Storage::append_events(EventRecords records) {
  const std::lock_guard lock(mutex_);
  if (failed() || !has_free_space(records.bytes.size()) ||
      !make_room(records.bytes.size() + records.snapshot.size())) {
    return;
  }
  const std::uint64_t segment_size =
      bounded() ? std::min(room_for_events() / kSegmentsWithinLimit, kMaxSegmentSize)
                : kMaxSegmentSize;
  if ((segments_.empty() || segment_.size >= segment_size) && !start_segment()) return;
  if (!write_to_segment(records.bytes)) return;
  segments_.back().event_count += records.event_count;
  if (records.event_count > 0)
    segments_.back().last = std::max(segments_.back().last, records.last);

  if (!records.tells_open_calls) return;
  if (const auto old = snapshots_.extract(records.stream)) {
    snapshots_size_ -= old.mapped().record.size();
  }
  if (!records.snapshot.empty()) {
    snapshots_size_ += records.snapshot.size();
    snapshots_[records.stream] = {std::move(records.snapshot), status_.last_segment};
  }
}

void Storage::end_stream(StreamId stream, Nanos end) {
  const std::lock_guard lock(mutex_);
  if (const auto found = snapshots_.find(stream); found != snapshots_.end()) {
    found->second.stream_end = end;
  }
}

void Storage::heartbeat(Nanos now) {
  if (now < next_heartbeat_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(mutex_);
  if (failed() || now <= status_.heartbeat) return;
  next_heartbeat_.store(now + kHeartbeatInterval, std::memory_order_relaxed);
  status_.heartbeat = now;
  if (!write_status()) stop_on_errno();
}

void Storage::finish(std::string_view info_end) {
  const std::lock_guard lock(mutex_);
  const auto is_whole = [](const File& file) {
    return !file.fd || is_fully_written(file.fd.get());
  };
  if (!is_whole(segment_) || !is_whole(tables_) || !is_whole(tasks_)) stop_on_errno();
  // Twice, so that both slots tell the whole story.
  if (!write_status() || !write_status() || !write(info_, info_end) || !is_whole(info_) ||
      !is_whole(status_file_)) {
    stop_on_errno();
  }
  ::flock(status_file_.fd.get(), LOCK_UN);
}

void Storage::fail(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  stop(reason);
}

std::string Storage::failure() const {
  const std::lock_guard lock(mutex_);
  return status_.failure;
}

std::uint64_t Storage::size() const {
  const std::lock_guard lock(mutex_);
  return size_;
}

bool Storage::dropped_oldest() const {
  const std::lock_guard lock(mutex_);
  return status_.dropped_events > 0;
}

Storage::File Storage::create(const std::string& name) const {
  return {UniqueFd(
      ::openat(directory_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))};
}

// All or nothing. On failure errno tells why.
bool Storage::write(File& file, std::string_view bytes) {
  if (!within_file_size_limit(file.size + bytes.size())) return false;
  if (!write_all(file.fd.get(), bytes)) {
    const int error = errno;
    if (::ftruncate(file.fd.get(), file.size) == 0) ::lseek(file.fd.get(), file.size, SEEK_SET);
    errno = error;
    return false;
  }
  file.size += bytes.size();
  size_ += bytes.size();
  return true;
}

bool Storage::write_to_segment(std::string_view bytes) {
  if (!write(segment_, bytes)) return stop_on_errno();
  segments_.back().size = segment_.size;
  return true;
}

void Storage::append_fixed(File& file, std::string_view bytes) {
  if (failed() || !has_free_space(bytes.size()) || !make_room(bytes.size())) return;
  if (!write(file, bytes)) stop_on_errno();
}

bool Storage::start_segment() {
  if (segment_.fd && !is_fully_written(segment_.fd.get())) return stop_on_errno();
  File next = create(segment_name(status_.last_segment + 1));
  if (!next.fd) return stop_on_errno();
  segment_ = std::move(next);
  segments_.emplace_back();
  ++status_.last_segment;
  return true;
}

// What the limit must leave free.
std::uint64_t Storage::reserved() const { return snapshots_size_ + kMaxInfoEndSize; }

// What remains of the limit once all segments have shrunk to the snapshots.
std::uint64_t Storage::room_for_events() const {
  const std::uint64_t lasting =
      info_.size + tasks_.size + tables_.size + status_file_.size + snapshots_size_ + reserved();
  return limits_.max_size - std::min(lasting, limits_.max_size);
}

bool Storage::make_room(std::uint64_t bytes) {
  if (!bounded()) return true;
  const std::uint64_t room = room_for_events();
  while (size_ + reserved() + bytes > limits_.max_size) {
    // The first test saves the events that there are; with it, the loop ends within one round.
    if (bytes > room || segments_.empty()) {
      return stop(fmt::format(
          "the names, threads and open calls leave no room within --max-size ({}); raise it",
          byte_size(limits_.max_size)));
    }
    if (!drop_oldest_segment()) return false;
  }
  constexpr std::uint64_t kRoomPerEvent = 4 * kSegmentsWithinLimit;
  chunk_events_.store(
      std::clamp((room - std::min(room, bytes)) / kRoomPerEvent, kMinChunkEvents, kChunkEvents),
      std::memory_order_relaxed);
  return true;
}

bool Storage::drop_oldest_segment() {
  if (segments_.size() == 1 && !start_segment()) return false;
  const Segment oldest = segments_.front();
  const std::uint32_t number = status_.first_segment;
  const Nanos dropped_until = std::max(status_.dropped_until, oldest.last);

  std::string carried;
  for (auto entry = snapshots_.begin(); entry != snapshots_.end();) {
    Snapshot& snapshot = entry->second;
    if (snapshot.segment == number && snapshot.stream_end < dropped_until) {
      snapshots_size_ -= snapshot.record.size();
      entry = snapshots_.erase(entry);
      continue;
    }
    if (snapshot.segment == number) {
      carried += snapshot.record;
      snapshot.segment = status_.last_segment;
    }
    ++entry;
  }
  if (!write_to_segment(carried)) return false;

  // The loss is noted before it happens, as the recorder may be killed in between.
  ++status_.first_segment;
  status_.dropped_events += oldest.event_count;
  status_.dropped_until = dropped_until;
  segments_.pop_front();
  if (!write_status()) return stop_on_errno();
  if (::unlinkat(directory_.get(), segment_name(number).c_str(), 0) != 0 && errno != ENOENT) {
    return stop_on_errno();
  }
  size_ -= oldest.size;
  return true;
}

bool Storage::has_free_space(std::uint64_t bytes) {
  if (bytes <= unchecked_allowance_) {
    unchecked_allowance_ -= bytes;
    return true;
  }
  struct statvfs disk {};
  if (limits_.min_free_space == 0 || ::fstatvfs(directory_.get(), &disk) != 0 ||
      disk.f_blocks == 0) {
    unchecked_allowance_ = kFreeSpaceInterval;
    return true;
  }
  const std::uint64_t available = std::uint64_t{disk.f_bavail} * disk.f_frsize;
  const std::uint64_t floor =
      std::min(limits_.min_free_space, std::uint64_t{disk.f_blocks} * disk.f_frsize / 100);
  if (available < floor + bytes) {
    return stop(fmt::format("the disk is nearly full, with {} of space left; {}",
                            byte_size(available), remedy_for(ENOSPC)));
  }
  // Others write too, and files grow by whole blocks.
  unchecked_allowance_ = std::min((available - floor - bytes) / 4, kFreeSpaceInterval);
  return true;
}

bool Storage::write_status() {
  ++status_.generation;
  status_.tables_size = tables_.size;
  const std::size_t offset = status_.generation % 2 * kStatusSlotSize;
  return within_file_size_limit(offset + kStatusSlotSize) &&
         ::lseek(status_file_.fd.get(), offset, SEEK_SET) >= 0 &&
         write_all(status_file_.fd.get(), encode_status(status_));
}

// Returns false, for the caller to pass on.
bool Storage::stop(const std::string& reason) {
  if (!failed_.exchange(true)) {
    status_.failure = reason;
    write_status();  // If even this fails, the trace still lacks the ends of its streams.
  }
  return false;
}

bool Storage::stop_on_errno() {
  const int error = errno;
  return stop(fmt::format("cannot write the trace: {}; {}", errno_text(error), remedy_for(error)));
}

}  // namespace mixtrace::trace::native
