#include "trace/native/native_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "trace/input_file.h"
#include "trace/kernel_events.h"
#include "trace/limits.h"
#include "trace/memory_budget.h"
#include "trace/native/chunk_decoder.h"
#include "trace/native/chunk_index.h"
#include "trace/native/info_file.h"
#include "trace/native/mpi_chunks.h"
#include "trace/native/records.h"
#include "trace/native/sample_decoder.h"
#include "trace/native/status_file.h"
#include "trace/native/table_reader.h"
#include "trace/native/track_chunks.h"
#include "trace/text_fields.h"
#include "trace/user_files.h"
#include "utils/text.h"

namespace mixtrace::trace::native {
namespace {

// "first" or "first and 2 more".
std::string first_and_more(const std::string& first, std::size_t count) {
  return count == 1 ? first : fmt::format("{} and {} more", first, with_commas(count - 1));
}

class NativeReader final : public Reader {
 public:
  // A recorder may still be at work. It writes tables before the events that refer to them, and
  // both before the status and the end of `info`, so they are read in the opposite order.
  NativeReader(const std::string& directory, const OpenOptions& options) : directory_(directory) {
    Info info = decode_info(read_prefix(path(kInfoFile), kMaxInfoSize), directory);
    const auto status = decode_status(read_prefix(path(kStatusFile), kStatusFileSize));
    status_ = status.value_or(Status{});
    index_ = index_chunks(directory);
    MemoryBudget budget(directory);
    const InputFile tables_file(path(kTablesFile));
    Tables tables = read_tables(tables_file, index_.stream_count(), budget);

    metadata_ = std::move(tables.metadata);
    metadata_.start = std::move(info.start);
    metadata_.end = info.end;
    stored_functions_ = metadata_.functions.size();
    sample_table_sizes_ = {metadata_.samples.stacks.size(), metadata_.samples.lines.size()};
    if (options.add_saved_symbols) options.add_saved_symbols(metadata_);
    read_user_files(directory, metadata_);
    settle_stream_times(tables);
    if (options.events_outside_calls) idle_stretches_.emplace(metadata_.functions);

    gaps_ = std::move(tables.recorded_gaps);
    note_early_end();
    if (info.damaged) gaps_.emplace_back("the info file is damaged, so its details may be wrong");
    if (!status) gaps_.emplace_back("status.dat is damaged, so a loss may have gone unreported");
    if (tables.damaged || tables_file.size() < status_.tables_size || (tables.torn && info.end)) {
      gaps_.emplace_back("tables.dat is damaged, so some names, threads or notes are missing");
    }
    note_damaged_segments();
    note_missing_chunks(tables);
    note_missing_samples(tables);
  }

  const Metadata& metadata() const override { return metadata_; }

  const std::vector<ChunkInfo>& chunks(StreamId stream) const override {
    return index(stream).chunks();
  }

  bool read_chunk(StreamId stream, std::size_t number, Chunk& chunk) const override {
    const ChunkPlace& place = index(stream).place(number);
    const Decoded result = decode(place, decode_chunk_head, [&](const ChunkHead& head, auto body) {
      return decode_chunk(head, body, stored_functions_, chunk);
    });
    chunk.continues = place.continues;
    if (result == Decoded::kWithUnknownIds) met_unknown_function_ = true;
    if (result != Decoded::kDamaged) {
      if (idle_stretches_) idle_stretches_->expand(chunk);
      return true;
    }
    chunk.open_at_start.clear();
    chunk.events.clear();
    const std::lock_guard lock(mutex_);
    damaged_chunks_.emplace(stream, number);
    return false;
  }

  std::span<const ChunkInfo> sample_chunks(StreamId stream) const override {
    return sample_index(stream).chunks();
  }

  bool read_samples(StreamId stream, std::size_t number,
                    std::vector<Sample>& samples) const override {
    const Decoded result = decode(sample_index(stream).place(number), decode_sample_head,
                                  [&](const SampleChunkHead& head, auto body) {
                                    return decode_samples(head, body, sample_table_sizes_, samples);
                                  });
    if (result == Decoded::kWithUnknownIds) met_unknown_stack_ = true;
    if (result != Decoded::kDamaged) return true;
    samples.clear();
    const std::lock_guard lock(mutex_);
    damaged_samples_.emplace(stream, number);
    return false;
  }

  std::vector<std::string> gaps() const override {
    std::vector<std::string> gaps = gaps_;
    if (met_unknown_function_) {
      gaps.emplace_back("some functions are missing from tables.dat, and are shown as <unknown>");
    }
    if (met_unknown_stack_) {
      gaps.emplace_back("the stacks or lines of some samples are missing from tables.dat");
    }
    const std::lock_guard lock(mutex_);
    list_damage(damaged_chunks_, "events", &NativeReader::chunks, gaps);
    list_damage(damaged_samples_, "samples", &NativeReader::sample_chunks, gaps);
    return gaps;
  }

  void read_mpi_records(MpiSink& sink) const override {
    read_mpi_chunks(directory_, metadata_.streams.size(), status_.dropped_until, sink);
  }

  bool has_track(Track track) const override {
    std::call_once(tracks_read_, [&] { tracks_ = stored_tracks(directory_); });
    return tracks_.has(track);
  }

  void read_track(Track track, const TrackVisitor& visit) const override {
    read_track_chunks(directory_, stored_functions_, status_.dropped_events > 0, track, visit);
  }

  std::uint64_t stored_size(StreamId stream) const override {
    return index(stream).stored_size() + sample_index(stream).stored_size();
  }

  Metadata take_metadata() override {
    return std::exchange(
        metadata_, {.start = metadata_.start, .end = metadata_.end, .streams = metadata_.streams});
  }

 private:
  using ChunkSet = std::set<std::pair<StreamId, std::size_t>>;

  std::string path(const std::string& name) const { return directory_ + "/" + name; }

  const StreamIndex& index(StreamId stream) const {
    static const StreamIndex empty;
    const auto found = index_.streams.find(stream);
    return found == index_.streams.end() ? empty : found->second;
  }

  const SampleIndex& sample_index(StreamId stream) const {
    static const SampleIndex empty;
    const auto found = index_.samples.find(stream);
    return found == index_.samples.end() ? empty : found->second;
  }

  template <typename DecodeHead, typename DecodeBody>
  Decoded decode(const ChunkPlace& place, DecodeHead decode_head, DecodeBody decode_body) const {
    thread_local std::string buffer;
    const std::string_view record =
        InputFile(path(segment_name(place.segment))).read(place.offset, place.size, buffer);
    const auto header = parse_header(record);
    if (!header || header->body_checksum != place.body_checksum) return Decoded::kDamaged;
    const auto head = decode_head(header->head);
    const auto body = checked_body(*header, record);
    if (!head || !body) return Decoded::kDamaged;
    return decode_body(*head, *body);
  }

  void settle_stream_times(const Tables& tables) {
    for (std::uint32_t id = 0; id < metadata_.streams.size(); ++id) {
      Stream& stream = metadata_.streams[id];
      const StreamIndex& found = index(StreamId{id});
      if (auto cpus = index_.cpus.extract(StreamId{id})) stream.cpus = std::move(cpus.mapped());
      if (!tables.chunk_counts[id]) stream.end = status_.heartbeat;
      // Calls whose exits are lost must not seem to last for the rest of the run.
      const bool lacks_end = found.lacks_end(tables.chunk_counts[id]);
      if (lacks_end) stream.end = 0;
      cover(found.chunks(), stream);
      stream.end = std::max(stream.end, stream.start);
      if (const auto samples = index_.samples.find(StreamId{id}); samples != index_.samples.end()) {
        if (lacks_end) samples->second.cut_at(stream.end);
        cover(samples->second.chunks(), stream);
      }
    }
  }

  static void cover(std::span<const ChunkInfo> chunks, Stream& stream) {
    if (chunks.empty()) return;
    stream.start = std::min(stream.start, chunks.front().first);
    stream.end = std::max(stream.end, chunks.back().last);
  }

  void note_early_end() {
    Nanos end = 0;
    for (const Stream& stream : metadata_.streams) end = std::max(end, stream.end);
    const std::string when =
        end == 0 ? "before the first event" : "at timestamp " + seconds_text(end);
    if (!status_.failure.empty()) {
      gaps_.push_back(fmt::format("recording stopped early, {}: {}", when, status_.failure));
    } else if (!metadata_.end) {
      gaps_.push_back("the recorder did not finish: it was killed or still runs; the data ends " +
                      when);
    }
    if (status_.dropped_events > 0) {
      gaps_.push_back(fmt::format("--max-size dropped the oldest {}, up to timestamp {}",
                                  count_of(status_.dropped_events, "event"),
                                  seconds_text(status_.dropped_until)));
    }
  }

  void note_damaged_segments() {
    std::set<std::uint32_t> damaged(index_.damaged_segments.begin(), index_.damaged_segments.end());
    for (const std::uint32_t segment : index_.torn_segments) {
      if (metadata_.end || segment != index_.segments.back()) damaged.insert(segment);
    }
    if (!damaged.empty()) {
      gaps_.push_back("events are missing because of damage in " +
                      first_and_more(segment_name(*damaged.begin()), damaged.size()));
    }
    const auto present =
        std::count_if(index_.segments.begin(), index_.segments.end(), [&](std::uint32_t segment) {
          return segment >= status_.first_segment && segment <= status_.last_segment;
        });
    const std::int64_t absent =
        std::int64_t{status_.last_segment} + 1 - status_.first_segment - present;
    if (absent > 0)
      gaps_.push_back("the directory lacks " + count_of(absent, "file") + " of events");
  }

  void note_missing_chunks(const Tables& tables) {
    std::vector<std::int32_t> tids;
    for (std::uint32_t id = 0; id < metadata_.streams.size(); ++id) {
      const StreamIndex& found = index(StreamId{id});
      const auto written = tables.chunk_counts[id];
      if ((found.lacks_start(written) && status_.dropped_events == 0) || found.has_holes() ||
          found.lacks_end(written)) {
        tids.push_back(metadata_.streams[id].tid);
      }
    }
    note_missing("events", tids);
  }

  void note_missing_samples(const Tables& tables) {
    std::vector<std::int32_t> tids;
    for (std::uint32_t id = 0; id < metadata_.streams.size(); ++id) {
      if (sample_index(StreamId{id})
              .lacks_chunks(tables.sample_chunk_counts[id], status_.dropped_events > 0)) {
        tids.push_back(metadata_.streams[id].tid);
      }
    }
    note_missing("samples", tids);
  }

  void note_missing(std::string_view what, const std::vector<std::int32_t>& tids) {
    if (tids.empty()) return;
    gaps_.push_back(fmt::format("part of the {} is missing for thread {}", what,
                                first_and_more(std::to_string(tids.front()), tids.size())));
  }

  // The caller must hold mutex_.
  template <typename ChunksOf>
  void list_damage(const ChunkSet& damaged, std::string_view what, ChunksOf chunks_of,
                   std::vector<std::string>& gaps) const {
    constexpr std::size_t kListed = 5;
    std::size_t listed = 0;
    for (const auto& [stream, number] : damaged) {
      if (listed++ == kListed) {
        gaps.push_back(fmt::format("there is damage in {} of {}",
                                   count_of(damaged.size() - kListed, "more chunk"), what));
        break;
      }
      const ChunkInfo& chunk = (this->*chunks_of)(stream)[number];
      gaps.push_back(fmt::format("the {} of thread {} from {} to {} are damaged", what,
                                 metadata_.streams[index_of(stream)].tid, seconds_text(chunk.first),
                                 seconds_text(chunk.last)));
    }
  }

  const std::string directory_;
  Metadata metadata_;
  std::size_t stored_functions_ = 0;  // In tables.dat.
  SampleTableSizes sample_table_sizes_;
  std::optional<IdleStretches> idle_stretches_;
  Status status_;
  ChunkIndex index_;
  std::vector<std::string> gaps_;
  mutable std::once_flag tracks_read_;
  mutable protocol::TrackSet tracks_;

  mutable std::atomic<bool> met_unknown_function_{false};
  mutable std::atomic<bool> met_unknown_stack_{false};
  mutable std::mutex mutex_;
  mutable ChunkSet damaged_chunks_, damaged_samples_;
};

}  // namespace

std::unique_ptr<Reader> open_reader(const std::string& directory, const OpenOptions& options) {
  return std::make_unique<NativeReader>(directory, options);
}

}  // namespace mixtrace::trace::native
