#include "trace/job/job_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/directory.h"
#include "trace/job/layout.h"
#include "trace/job/table_merger.h"
#include "trace/limits.h"
#include "trace/native/format.h"
#include "trace/native/info_file.h"
#include "trace/tracks.h"
#include "utils/parallel.h"
#include "utils/progress.h"
#include "utils/text.h"

namespace mixtrace::trace {
namespace {

// Sentences about ranks. Each is said once, with all the ranks of which it is true.
class RankNotes {
 public:
  void add(std::int32_t rank, const std::string& text) {
    const auto [entry, is_new] = index_.try_emplace(text, notes_.size());
    if (is_new) notes_.emplace_back(text, RankSet());
    notes_[entry->second].second.add(rank);
  }

  void append_to(std::vector<std::string>& sentences) const {
    constexpr std::size_t kListed = 12;
    for (std::size_t index = 0; index < notes_.size() && index < kListed; index++) {
      sentences.push_back(notes_[index].second.in_words() + ": " + notes_[index].first);
    }
    if (notes_.size() <= kListed) return;
    sentences.push_back(fmt::format("ranks have {}; `mixtrace info --rank N` lists those of one",
                                    count_of(notes_.size() - kListed, "more gap")));
  }

 private:
  std::map<std::string, std::size_t> index_;
  std::vector<std::pair<std::string, RankSet>> notes_;
};

void add_overhead(const Overhead& part, Overhead& sum) {
  for (const auto field : {&Overhead::hooked_calls, &Overhead::in_hooks, &Overhead::recorder_time,
                           &Overhead::in_requests, &Overhead::at_full_rings,
                           &Overhead::rested_hooks, &Overhead::ticks}) {
    sum.*field += part.*field;
  }
  sum.costliest.insert(sum.costliest.end(), part.costliest.begin(), part.costliest.end());
}

void add_end(const RecordingEnd& end, RecordingEnd& sum) {
  if (sum.wait_status.value_or(0) == 0) sum.wait_status = end.wait_status;
  if (sum.why_no_switches.empty()) sum.why_no_switches = end.why_no_switches;
  add_overhead(end.overhead, sum.overhead);
  sum.elapsed = std::max(sum.elapsed, end.elapsed);
  sum.max_rss_kb = std::max(sum.max_rss_kb, end.max_rss_kb);
  for (const auto field :
       {&RecordingEnd::system_time, &RecordingEnd::user_time, &RecordingEnd::voluntary_switches,
        &RecordingEnd::involuntary_switches, &RecordingEnd::major_faults,
        &RecordingEnd::minor_faults, &RecordingEnd::blocks_read, &RecordingEnd::blocks_written}) {
    sum.*field += end.*field;
  }
}

std::vector<ChunkInfo> corrected(std::span<const ChunkInfo> chunks, const ClockCorrection& clock) {
  std::vector<ChunkInfo> result;
  result.reserve(chunks.size());
  for (const auto& [first, last, count] : chunks) {
    result.push_back({clock.apply(first), clock.apply(last), count});
  }
  return result;
}

class JobReader final : public Reader {
 public:
  JobReader(const std::string& name, const std::vector<std::string>& jobs,
            const JobOptions& options)
      : name_(name), jobs_(jobs), options_(options) {
    find_ranks(name, jobs);
    select_ranks(name, options.ranks);
    TableMerger merger(metadata_);
    open_ranks(merger);
    if (parts_.empty() && format_of(jobs.front()) != Format::kNative) {
      throw DirectoryError("cannot read " + name, "it holds no rank that can be read",
                           "check that the job has started, or record again");
    }
    sum_up_ranks();
    if (options.ranks.empty()) open_driver(jobs.front(), merger);
    if (metadata_.modules.empty()) metadata_.modules.push_back({.path = "<unknown>"});
    metadata_.user_note = read_prefix(jobs.front() + "/note.txt", kMaxTextSize);
    if (options.align_clocks && !metadata_.ranks.empty()) options.align_clocks(metadata_.ranks);
    correct_times();
    sort_by_time();
  }

  const Metadata& metadata() const override { return metadata_; }

  const std::vector<ChunkInfo>& chunks(StreamId stream) const override {
    const Source& source = sources_[index_of(stream)];
    const Part& part = parts_[source.part];
    return part.clock != nullptr ? source.corrected_chunks : part.reader->chunks(source.stream);
  }

  bool read_chunk(StreamId stream, std::size_t index, Chunk& chunk) const override {
    const Source& source = sources_[index_of(stream)];
    const Part& part = parts_[source.part];
    if (!part.reader->read_chunk(source.stream, index, chunk)) return false;
    if (const FunctionMap& merged = part.ids.functions; !merged.keeps_ids()) {
      for (OpenCall& call : chunk.open_at_start) call.function = merged(call.function);
      for (Event& event : chunk.events) {
        if (event.kind != EventKind::kLost) event.value = index_of(merged(event.function()));
      }
    }
    if (part.clock != nullptr) {
      for (OpenCall& call : chunk.open_at_start) call.entered = part.clock->apply(call.entered);
      for (Event& event : chunk.events) event.time = part.clock->apply(event.time);
    }
    return true;
  }

  std::span<const ChunkInfo> sample_chunks(StreamId stream) const override {
    const Source& source = sources_[index_of(stream)];
    const Part& part = parts_[source.part];
    return part.clock != nullptr ? source.corrected_sample_chunks
                                 : part.reader->sample_chunks(source.stream);
  }

  bool read_samples(StreamId stream, std::size_t index,
                    std::vector<Sample>& samples) const override {
    const Source& source = sources_[index_of(stream)];
    const Part& part = parts_[source.part];
    if (!part.reader->read_samples(source.stream, index, samples)) return false;
    for (Sample& sample : samples) {
      sample.stack = part.ids.samples.stacks[index_of(sample.stack)];
      sample.line = part.ids.samples.lines[index_of(sample.line)];
      if (part.clock != nullptr) sample.time = part.clock->apply(sample.time);
    }
    return true;
  }

  std::vector<std::string> gaps() const override {
    std::vector<std::string> gaps = gaps_;
    RankNotes notes = unreadable_;
    for (const Part& part : parts_) {
      for (std::string& gap : part.reader->gaps()) {
        if (part.rank != nullptr) {
          notes.add(part.rank->number, gap);
        } else {
          gaps.push_back(std::move(gap));
        }
      }
    }
    notes.append_to(gaps);
    return gaps;
  }

  bool has_track(Track track) const override {
    return std::ranges::any_of(parts_,
                               [&](const Part& part) { return part.reader->has_track(track); });
  }

  void read_track(Track track, const TrackVisitor& visit) const override {
    for (const Part& part : parts_) {
      part.reader->read_track(track, [&](TrackedProcess& process) {
        process.rank = part.rank != nullptr ? part.rank->number : kNoRank;
        for (TrackPath& path : process.paths) path.function = part.ids.functions(path.function);
        if (part.clock != nullptr) {
          process.start = part.clock->apply(process.start);
          process.end = part.clock->apply(process.end);
          process.filter_records([&part](TrackRecord& record) {
            record.time = part.clock->apply(record.time);
            return true;
          });
        }
        visit(process);
      });
    }
  }

  Nanos time_zero() const override {
    std::call_once(has_time_zero_, [&] {
      JobOptions all = options_;
      all.ranks = {};
      time_zero_ =
          options_.ranks.empty() ? Reader::time_zero() : JobReader(name_, jobs_, all).time_zero();
    });
    return time_zero_;
  }

  std::uint64_t stored_size(StreamId stream) const override {
    const Source& source = sources_[index_of(stream)];
    return parts_[source.part].reader->stored_size(source.stream);
  }

 private:
  struct Part {
    const Reader* reader = nullptr;
    const Rank* rank = nullptr;  // Null for what started the launcher.
    TableMerger::IdMaps ids;
    const ClockCorrection* clock = nullptr;  // Null if it changes nothing.
    std::size_t sessions_end = 0, external_events_end = 0;
  };
  struct Source {
    std::size_t part = 0;
    StreamId stream{};
    std::vector<ChunkInfo> corrected_chunks, corrected_sample_chunks;
  };

  void find_ranks(const std::string& name, const std::vector<std::string>& jobs) {
    std::map<std::int32_t, std::string> directories;
    const auto identity = read_job_file(jobs.front());
    for (const std::string& job : jobs) {
      if (read_job_file(job) != identity) {
        throw DirectoryError("cannot read " + name,
                             jobs.front() + " and " + job + " are of different runs",
                             "move the stale one away, or name one of them with -d");
      }
      for (const std::int32_t number : list_numbered(job, kRankPrefix)) {
        directories.emplace(number, rank_directory(job, number));
      }
    }
    if (const auto later = list_numbered(jobs.front(), kLaunchPrefix); !later.empty()) {
      gaps_.push_back(fmt::format("this is the first of {} launches; read the next with -d {}",
                                  later.size() + 1, launch_directory(name, later.front())));
    }

    std::vector<Rank> ranks;
    ranks.reserve(directories.size());
    for (auto& [number, path] : directories) {
      ranks.push_back({.number = number, .directory = std::move(path)});
    }
    std::vector<char> is_readable(ranks.size());
    parallel_for(ranks.size(), usable_cpus(), [&](std::size_t index, unsigned /*worker*/) {
      Rank& rank = ranks[index];
      const std::string text =
          read_prefix(rank.directory + "/" + native::kInfoFile, native::kMaxInfoSize);
      if (!text.starts_with(native::kMagic) || text.find('\n') == text.npos) return;
      native::Info info = native::decode_info(text, rank.directory);
      rank.start = std::move(info.start);
      rank.end = info.end;
      is_readable[index] = 1;
    });
    for (std::size_t index = 0; index < ranks.size(); index++) {
      if (is_readable[index] != 0) {
        metadata_.ranks.push_back(std::move(ranks[index]));
      } else {
        unreadable_.add(ranks[index].number, "left out, as the info file is missing or damaged");
      }
    }
  }

  void select_ranks(const std::string& name, const RankSet& wanted) {
    RankSet present;
    for (Rank& rank : metadata_.ranks) {
      present.add(rank.number);
      rank.selected = wanted.empty() || wanted.contains(rank.number);
    }
    const RankSet absent = wanted.without(present);
    if (absent.empty()) return;
    const std::string held = present.empty() ? "no rank" : present.in_words();
    if (absent.size() == wanted.size()) {
      throw Error("cannot use --rank " + wanted.text(), name + " holds " + held,
                  "choose among those");
    }
    gaps_.push_back(fmt::format("--rank names {}, but the job holds {}", absent.in_words(), held));
  }

  // A few at a time, since each brings a whole table of functions until it is merged.
  void open_ranks(TableMerger& merger) {
    std::vector<Rank>& ranks = metadata_.ranks;
    const bool one_clock = std::all_of(ranks.begin(), ranks.end(), [&](const Rank& rank) {
      return share_clock(rank, ranks.front());
    });
    const std::size_t batch = std::size_t{usable_cpus()} * 8;
    Progress progress("opening the ranks", ranks.size());
    readers_.resize(ranks.size());
    for (std::size_t first = 0; first < ranks.size(); first += batch) {
      const std::size_t count = std::min(batch, ranks.size() - first);
      std::vector<std::string> failures(count);
      parallel_for(count, usable_cpus(), [&](std::size_t offset, unsigned /*worker*/) {
        const Rank& rank = ranks[first + offset];
        try {
          if (rank.selected || !one_clock) {
            readers_[first + offset] = open_trace(rank.directory, options_.open);
          }
        } catch (const DirectoryError& error) {
          failures[offset] = error.what();
        }
      });
      for (std::size_t offset = 0; offset < count; offset++) {
        Rank& rank = ranks[first + offset];
        if (!failures[offset].empty()) unreadable_.add(rank.number, failures[offset]);
        Reader* reader = readers_[first + offset].get();
        rank.reader = reader;
        rank.selected &= reader != nullptr;
        if (reader != nullptr) add_rank(rank, reader->take_metadata(), merger);
      }
      progress.advance(count);
    }
  }

  void add_rank(Rank& rank, Metadata tables, TableMerger& merger) {
    if (!rank.selected) return;
    rank.end = tables.end;
    rank.crash_reports = std::move(tables.crash_reports);
    rank.first_stream = static_cast<StreamId>(metadata_.streams.size());
    rank.stream_count = tables.streams.size();
    add_part({.reader = rank.reader, .rank = &rank}, std::move(tables), merger);
  }

  void add_part(Part part, Metadata tables, TableMerger& merger) {
    for (std::uint32_t stream = 0; stream < tables.streams.size(); stream++) {
      sources_.push_back({.part = parts_.size(), .stream = StreamId{stream}});
    }
    part.ids = merger.add(std::move(tables), part.rank ? part.rank->number : kNoRank);
    part.sessions_end = metadata_.sessions.size();
    part.external_events_end = metadata_.external_events.size();
    parts_.push_back(std::move(part));
  }

  void sum_up_ranks() {
    if (parts_.empty()) return;
    metadata_.start = parts_.front().rank->start;
    metadata_.end = RecordingEnd{};
    for (const Part& part : parts_) {
      const Rank& rank = *part.rank;
      metadata_.start.time_filter = std::max(metadata_.start.time_filter, rank.start.time_filter);
      metadata_.start.estimated_returns |= rank.start.estimated_returns;
      // The job's samples are as good as those of its worst rank.
      if (rank.start.sample_timer > metadata_.start.sample_timer) {
        metadata_.start.sample_timer = rank.start.sample_timer;
        metadata_.start.why_no_perf_timer = rank.start.why_no_perf_timer;
      }
      if (!rank.end) metadata_.end.reset();
      if (metadata_.end) add_end(*rank.end, *metadata_.end);
    }
  }

  // What `record` ran, if that was the launcher or something that started it.
  void open_driver(const std::string& job, TableMerger& merger) {
    if (format_of(job) != Format::kNative) return;
    Reader& reader = *readers_.emplace_back(open_trace(job, options_.open));
    Metadata tables = reader.take_metadata();
    if (parts_.empty()) {
      metadata_.start = tables.start;
      metadata_.end = tables.end;
    }
    if (metadata_.end && tables.end) metadata_.end->wait_status = tables.end->wait_status;
    metadata_.crash_reports = std::move(tables.crash_reports);
    add_part({.reader = &reader}, std::move(tables), merger);
  }

  const ClockCorrection* clock_of(const Part& part) const {
    const Rank* rank = part.rank;
    if (rank == nullptr) {
      const Rank driver{.start = part.reader->metadata().start};
      const auto alike =
          std::find_if(metadata_.ranks.begin(), metadata_.ranks.end(),
                       [&](const Rank& other) { return share_clock(other, driver); });
      if (alike == metadata_.ranks.end()) return nullptr;
      rank = &*alike;
    }
    return rank->clock.points.empty() ? nullptr : &rank->clock;
  }

  void correct_times() {
    std::size_t session = 0, event = 0;
    for (Part& part : parts_) {
      part.clock = clock_of(part);
      const auto correct = [&](Nanos& time) {
        if (part.clock != nullptr && time != 0) time = part.clock->apply(time);
      };
      for (; session < part.sessions_end; session++) {
        correct(metadata_.sessions[session].start);
        for (Mapping& mapping : metadata_.sessions[session].mappings) correct(mapping.since);
      }
      for (; event < part.external_events_end; event++) {
        correct(metadata_.external_events[event].time);
      }
    }
    for (std::size_t index = 0; index < sources_.size(); index++) {
      Source& source = sources_[index];
      const Part& part = parts_[source.part];
      if (part.clock == nullptr) continue;
      Stream& stream = metadata_.streams[index];
      stream.start = part.clock->apply(stream.start);
      stream.end = part.clock->apply(stream.end);
      for (CpuChange& change : stream.cpus) change.time = part.clock->apply(change.time);
      for (FormerName& former : stream.former_names) former.until = part.clock->apply(former.until);
      source.corrected_chunks = corrected(part.reader->chunks(source.stream), *part.clock);
      source.corrected_sample_chunks =
          corrected(part.reader->sample_chunks(source.stream), *part.clock);
    }
  }

  void sort_by_time() {
    sort_sessions(metadata_);
    std::stable_sort(metadata_.external_events.begin(), metadata_.external_events.end(),
                     [](const auto& a, const auto& b) { return a.time < b.time; });
  }

  const std::string name_;
  const std::vector<std::string> jobs_;
  const JobOptions options_;
  Metadata metadata_;
  std::vector<std::unique_ptr<Reader>> readers_;
  std::vector<Part> parts_;
  std::vector<Source> sources_;  // By stream.
  std::vector<std::string> gaps_;
  RankNotes unreadable_;
  mutable std::once_flag has_time_zero_;
  mutable Nanos time_zero_ = 0;
};

}  // namespace

std::unique_ptr<Reader> open_job(const std::string& directory, const JobOptions& options) {
  if (is_job(directory)) {
    return std::make_unique<JobReader>(directory, std::vector{directory}, options);
  }
  if (is_pattern(directory) && !list_directory(directory)) {
    const std::vector<std::string> jobs = match_pattern(directory);
    if (!jobs.empty()) return std::make_unique<JobReader>(directory, jobs, options);
  }
  std::unique_ptr<Reader> reader = open_trace(directory, options.open);
  const std::int32_t rank = std::max(reader->metadata().start.rank, 0);
  if (!options.ranks.empty() && !options.ranks.contains(rank)) {
    throw Error("cannot use --rank " + options.ranks.text(),
                fmt::format("{} is no MPI job, and counts as rank {}", directory, rank),
                "leave the option out");
  }
  return reader;
}

}  // namespace mixtrace::trace
