#include "recorder/rings/ledger_reader.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "trace/input_file.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

using protocol::PathId;

constexpr std::uint32_t kMostTallies = 1 << 20, kFewestTallies = 16;
constexpr std::size_t kRecordBytesPerUpdate = 256 << 10;
// So the tallies of a process are stored some hundred times in a day.
constexpr trace::Nanos kAgePerPause = 32;

std::uint32_t tally_capacity() {
  protocol::LedgerShape shape{.tallies = kMostTallies};
  // The limit on the size of files holds for shared memory too.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0) {
    while (shape.bytes() > limit.rlim_cur && shape.tallies > kFewestTallies) shape.tallies /= 2;
  }
  return shape.tallies;
}

}  // namespace

LedgerReader::LedgerReader(const trace::TrackOwner& owner, trace::Writer& writer, Clock& clock,
                           const Catalog& catalog)
    : writer_(writer), clock_(clock), catalog_(catalog), update_{.owner = owner} {
  if (owner.tracks.any()) write();  // So the trace has its tracks, even if they stay empty.
}

void LedgerReader::serve(const Connection& connection) {
  std::unique_lock lock(mutex_);
  if (closed_ || memory_) return;
  shape_ = {.tallies = tally_capacity(),
            .ticks_per_millisecond = clock_.duration_in_ticks(1'000'000)};
  memory_.emplace(shape_.bytes());
  connection.send(shape_, memory_->fd());
  memory_->close_fd();
}

PathId LedgerReader::store_path(PathId path) {
  std::vector<std::pair<PathId, std::uint32_t>> missing;
  PathId stored{};
  while (path != PathId{} && trace::index_of(path) < shape_.paths()) {
    if (const auto found = stored_paths_.find(path); found != stored_paths_.end()) {
      stored = found->second;
      break;
    }
    const protocol::PathStep step =
        memory_->at<protocol::PathStep>(shape_.paths_offset())[trace::index_of(path)];
    missing.emplace_back(path, step.function < catalog_.count() ? step.function : 0);
    path = step.parent < path ? step.parent : PathId{};
  }
  for (auto next = missing.rbegin(); next != missing.rend(); ++next) {
    update_.paths.push_back({stored, trace::FunctionId{next->second}});
    stored = static_cast<PathId>(stored_paths_.size() + 1);
    stored_paths_.emplace(next->first, stored);
  }
  return stored;
}

void LedgerReader::note_track(protocol::Track track) {
  if (static_cast<int>(track) >= protocol::kTrackLimit || update_.owner.tracks.has(track)) return;
  update_.owner.tracks.add(track);
  update_.has_new_track = true;
}

void LedgerReader::add_record(std::int32_t tid, trace::Nanos time, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (!memory_ || bytes.size() < sizeof(protocol::TrackRecordHead)) return;
  const auto head = trace::load<protocol::TrackRecordHead>(bytes);
  note_track(head.type.track);
  (head.is_lasting != 0 ? update_.lasting_records : update_.records)
      .push_back({.type = head.type,
                  .tid = tid,
                  .time = time,
                  .path = store_path(head.path),
                  .bytes = std::string(bytes.substr(sizeof head))});
  record_bytes_ += bytes.size();
  if (record_bytes_ >= kRecordBytesPerUpdate) write();
}

void LedgerReader::collect_texts() {
  const std::string_view texts(
      memory_->at<char>(shape_.texts_offset()),
      std::min(memory_->at<protocol::LedgerHeader>(0)->text_bytes.load(), shape_.text_bytes()));
  while (text_bytes_ + sizeof(std::uint32_t) <= texts.size()) {
    const std::uint32_t size =
        std::min(trace::load<std::uint32_t>(texts.substr(text_bytes_)), protocol::kLongestText);
    update_.texts.emplace_back(texts.substr(text_bytes_ + sizeof size, size));
    text_bytes_ += sizeof size + size;
  }
}

void LedgerReader::collect_tallies() {
  const auto hash_of = [](const trace::TrackTally& tally) {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(tally.counters.data()), sizeof tally.counters});
  };
  const std::uint32_t count =
      std::min(memory_->at<protocol::LedgerHeader>(0)->tallies_taken.load(), shape_.tallies);
  if (count > tally_hashes_.size()) tally_hashes_.resize(count, hash_of({}));
  for (std::uint32_t number = 0; number < count; number++) {
    const protocol::Tally& shared = memory_->at<protocol::Tally>(shape_.tallies_offset())[number];
    if (shared.is_ready.load(std::memory_order_acquire) == 0) continue;
    trace::TrackTally tally{
        .number = number, .type = shared.type, .tid = shared.tid, .key = shared.key};
    for (std::size_t i = 0; i < tally.counters.size(); i++) tally.counters[i] = shared.get(i);
    const std::uint64_t hash = hash_of(tally);
    if (std::exchange(tally_hashes_[number], hash) == hash) continue;
    tally.path = store_path(shared.path);
    note_track(tally.type.track);
    update_.tallies.push_back(tally);
  }
}

// Texts are read last, so that they are no older than what refers to them.
void LedgerReader::write() {
  if (memory_) collect_texts();
  update_.owner.end = clock_.now();
  update_.owner.ticks_in_2_to_32_ns = memory_ ? clock_.duration_in_ticks(1ULL << 32) : 0;
  writer_.add_track_update(update_);
  update_ = {.owner = update_.owner,
             .first_path = update_.first_path + static_cast<std::uint32_t>(update_.paths.size()),
             .first_text = update_.first_text + static_cast<std::uint32_t>(update_.texts.size())};
  record_bytes_ = 0;
}

void LedgerReader::checkpoint(bool urgent) {
  const std::lock_guard lock(mutex_);
  if (!memory_) return;
  const trace::Nanos now = clock_.now();
  if (urgent || now >= tallies_due_) {
    collect_tallies();
    tallies_due_ = now + (now - update_.owner.start) / kAgePerPause;
  }
  if (record_bytes_ > 0 || !update_.tallies.empty()) write();
}

void LedgerReader::note_losses() {
  const protocol::LedgerHeader& header = *memory_->at<protocol::LedgerHeader>(0);
  const auto note = [&](const std::string& loss) {
    const std::string text = fmt::format("--track in process {}: {}", update_.owner.pid, loss);
    writer_.add_gap(text);
    log::warn(text);
  };
  if (header.overflowed != 0) {
    note(
        "there were too many different call paths or names, so some figures lack theirs or are "
        "missing; trace fewer functions, or raise `ulimit -f`");
  }
  if (header.unknown_code != 0) {
    note(
        "some call paths are cut short, as the program had no way to reach the recorder; raise "
        "`ulimit -n`");
  }
  if (const std::uint64_t missed = header.missed; missed != 0) {
    note(count_of(missed, "operation") +
         " went uncounted, made by a signal handler that had interrupted the tracer's hook");
  }
}

void LedgerReader::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  if (!memory_) return;
  collect_tallies();
  write();
  note_losses();
  memory_.reset();
  stored_paths_ = {};
  tally_hashes_ = std::vector<std::uint64_t>();  // Unlike {}, this releases its memory.
}

}  // namespace mixtrace::recorder
