#include "compat/read/uftrace_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <limits>

#include "compat/read/perf_records.h"
#include "compat/read/stream_decoder.h"
#include "trace/directory_error.h"
#include "trace/limits.h"
#include "trace/text_fields.h"
#include "trace/user_files.h"
#include "utils/files.h"
#include "utils/progress.h"

namespace mixtrace::trace::uftrace {
namespace {

constexpr std::size_t kChunkEvents = 16384;
constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

struct StreamData {
  StreamSource source;
  std::vector<Frame> inherited;
  std::vector<ChunkInfo> chunks;
  std::vector<Position> positions;  // Where each chunk starts.
  std::uint64_t stored_size = 0;
};

class UftraceReader final : public Reader {
 public:
  UftraceReader(const std::string& directory, const ReadOptions& options)
      : directory_(directory),
        info_(read_info(directory)),
        tasks_(read_task_list(directory)),
        metadata_({.start = info_.start, .end = info_.end, .sessions = tasks_.sessions}),
        budget_(directory),
        catalog_(directory_, info_, tasks_, options, metadata_, budget_) {
    const std::string prefix = directory + "/";
    for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
      budget_.allow_for(InputFile(prefix + name).size());
    }
    for (std::uint32_t id = 0; id < metadata_.sessions.size(); ++id) {
      sessions_by_pid_[metadata_.sessions[id].pid].push_back(SessionId{id});
    }
    perf_ = read_perf_records(directory, info_, catalog_);

    // Parents come first, as their children inherit from them.
    std::vector<std::int32_t> tids = info_.tids;
    for (const std::int32_t tid : tids) tasks_.tasks.insert({tid, {.pid = tid}});
    std::stable_sort(tids.begin(), tids.end(), [&](std::int32_t a, std::int32_t b) {
      return tasks_.tasks[a].start < tasks_.tasks[b].start;
    });
    std::uint64_t size = 0;
    for (const std::int32_t tid : tids) size += InputFile(task_file(tid)).size();
    Progress progress("opening the trace", size);
    for (const std::int32_t tid : tids) scan_task(tid, tasks_.tasks[tid], progress);
    if (options.library_names) catalog_.name_libraries();
    catalog_.freeze();
    note_omissions();
    read_user_files(directory, metadata_);
    metadata_.oddities.elapsed_origin = first_activity();
    metadata_.oddities.shows_short_stretches_off_cpu = true;
    metadata_.oddities.lists_tasks_as_recorded = true;
  }

  const Metadata& metadata() const override { return metadata_; }

  const std::vector<ChunkInfo>& chunks(StreamId stream) const override {
    return streams_[index_of(stream)].chunks;
  }

  bool read_chunk(StreamId stream, std::size_t index, Chunk& chunk) const override {
    const StreamData& data = streams_[index_of(stream)];
    const ChunkInfo& expected = data.chunks[index];
    chunk.continues = true;
    chunk.events.clear();
    chunk.open_at_start.clear();
    for (const Frame& frame : data.positions[index].stack)
      chunk.open_at_start.push_back(frame.call);
    auto payloads = std::make_shared<Payloads>();
    StreamDecoder decoder(data.source, data.positions[index], catalog_, payloads.get());
    if (index == 0 && !data.inherited.empty()) decoder.inherit(data.inherited, chunk.events);
    decoder.decode(expected.event_count, chunk.events, nullptr);
    chunk.payloads = payloads->size() > 0 ? std::move(payloads) : nullptr;
    if (chunk.events.size() == expected.event_count && chunk.events.back().time == expected.last) {
      return true;
    }
    changed_ = true;
    return false;
  }

  std::vector<std::string> gaps() const override {
    std::vector<std::string> gaps = gaps_;
    if (changed_) gaps.emplace_back("the files changed while they were read");
    return gaps;
  }

  std::uint64_t stored_size(StreamId stream) const override {
    return streams_[index_of(stream)].stored_size;
  }

 private:
  struct SessionSpan {
    SessionId session{};
    Nanos until = kNever;
    bool inherited = false;
  };

  // A process is in its own latest session, or else in the one that its parent had at the fork.
  SessionSpan session_at(std::int32_t pid, Nanos time) const {
    SessionSpan span;
    const auto first_later = [&](const std::vector<SessionId>& ids) {
      return std::partition_point(ids.begin(), ids.end(), [&](SessionId id) {
        return metadata_.sessions[index_of(id)].start <= time;
      });
    };
    const auto own = sessions_by_pid_.find(pid);
    const auto inherited = inherited_sessions_.find(pid);
    if (inherited != inherited_sessions_.end()) span = {inherited->second, kNever, true};
    if (own == sessions_by_pid_.end()) return span;
    auto next = first_later(own->second);
    if (next == own->second.begin() && !span.inherited) ++next;
    if (next != own->second.begin()) span = {next[-1], kNever, false};
    if (next != own->second.end()) span.until = metadata_.sessions[index_of(*next)].start;
    return span;
  }

  std::vector<Frame> frames_at_fork(const TaskList::Task& child) {
    const ForkSite* latest = nullptr;
    for (const ForkSite& site : forks_[child.parent_pid]) {
      if (site.time <= child.start && (latest == nullptr || site.time > latest->time)) {
        latest = &site;
      }
    }
    return latest == nullptr ? std::vector<Frame>() : latest->stack;
  }

  std::string task_file(std::int32_t tid) const {
    return fmt::format("{}/{}.dat", directory_, tid);
  }

  void scan_task(std::int32_t tid, const TaskList::Task& task, Progress& progress) {
    if (task.parent_pid != 0) {
      inherited_sessions_[task.pid] = session_at(task.parent_pid, task.start).session;
    }
    const PerfTask& perf = perf_.tasks[tid];
    StreamSource source{
        .path = task_file(tid), .perf_events = perf.events, .perf_payloads = &perf.payloads};
    Position position;
    std::optional<Nanos> time = StreamDecoder(source, position, catalog_).next_record_time();
    bool first = true;
    do {
      const SessionSpan span = session_at(task.pid, time.value_or(task.start));
      const Session& session = metadata_.sessions[index_of(span.session)];
      source.session = span.session;
      source.until = span.until;
      Stream stream{.session = span.session,
                    .pid = task.pid,
                    .tid = tid,
                    .parent_pid = tasks_.tasks[task.pid].parent_pid,
                    .forked = task.parent_pid != 0 && span.inherited,
                    .name = std::string(file_name(session.executable)),
                    .start = first ? task.start : session.start};
      for (const PerfTask::Name& name : perf.names) {
        budget_.spend(sizeof(FormerName));
        stream.rename(name.time, name.text);
      }
      if (first) stream.start = std::min(stream.start, perf.first_time);
      StreamData data{source, stream.forked && time ? frames_at_fork(task) : std::vector<Frame>()};
      time = scan_stream(stream, data, position, progress);
      stream.cpus = perf.cpus;
      // Where a task's last record is one of perf's, uftrace takes the time of the last of those.
      if (!perf.events.empty() && perf.events.back().time == stream.end) {
        metadata_.oddities.open_calls_end[static_cast<StreamId>(metadata_.streams.size())] =
            perf_.last_time;
      }
      budget_.spend(sizeof stream + stream.name.size() + stream.cpus.size() * sizeof(CpuChange));
      metadata_.streams.push_back(std::move(stream));
      streams_.push_back(std::move(data));
      first = false;
    } while (time && source.until != kNever);
  }

  // Moves `position` on to the task's next stream, and returns the time of its first record.
  std::optional<Nanos> scan_stream(Stream& stream, StreamData& data, Position& position,
                                   Progress& progress) {
    StreamDecoder decoder(data.source, position, catalog_);
    std::vector<ForkSite>& forks = forks_[stream.pid];
    for (std::vector<Event> events; decoder.state() == StreamDecoder::State::kMore;
         events.clear()) {
      Position start = decoder.position();
      if (data.chunks.empty() && !data.inherited.empty()) decoder.inherit(data.inherited, events);
      // Each position repeats the open calls, which must not outweigh the chunk's events.
      decoder.decode(std::max(kChunkEvents, start.stack.size()), events, &forks);
      if (events.empty()) break;
      progress.advance(decoder.position().offset - start.offset);
      if (!data.source.perf_events.empty()) size_sleeps(events);
      budget_.spend((start.stack.size() + data.inherited.size()) * sizeof(Frame));
      data.chunks.push_back({events.front().time, events.back().time, events.size()});
      data.positions.push_back(std::move(start));
    }
    if (!data.chunks.empty()) stream.start = std::min(stream.start, data.chunks.front().first);
    const Position& end = decoder.position();
    stream.end = std::max(stream.start, end.time);
    data.stored_size = end.offset - position.offset;
    position = {.offset = end.offset, .perf_index = end.perf_index, .time = end.time};

    if (decoder.state() == StreamDecoder::State::kUnknownPayload) {
      throw DirectoryError(
          "cannot read " + directory_,
          fmt::format("the sizes of the arguments recorded for {} cannot be worked out",
                      catalog_.symbol(decoder.last_function())),
          "record again with plain names in -A and -R, or open it with uftrace");
    }
    if (decoder.state() == StreamDecoder::State::kEnded) return decoder.next_record_time();
    gaps_.push_back(fmt::format("{}.dat is damaged or cut short, so that thread ends at {}",
                                stream.tid, seconds_text(stream.end)));
    return std::nullopt;
  }

  // In uftrace's report, time off the CPU has the size of the function that last returned.
  void size_sleeps(const std::vector<Event>& events) {
    for (const Event& event : events) {
      if (event.kind != EventKind::kExit) continue;
      Function& function = metadata_.functions[event.value];
      if (function.kind == FunctionKind::kOffCpu) function.size = last_returned_size_;
      last_returned_size_ = function.size;
    }
  }

  // The first record of a function, or the first switch to a task if that is earlier.
  std::optional<Nanos> first_activity() const {
    Nanos first = kNever;
    for (const StreamData& stream : streams_) {
      if (!stream.chunks.empty()) first = std::min(first, stream.chunks.front().first);
    }
    for (const auto& [tid, task] : perf_.tasks) first = std::min(first, task.first_switch_in);
    return first == kNever ? std::nullopt : std::optional(first);
  }

  void note_omissions() {
    gaps_.insert(gaps_.end(), perf_.gaps.begin(), perf_.gaps.end());
    for (const std::string& module : catalog_.modules_without_symbols()) {
      gaps_.push_back(fmt::format("{}.sym is missing, so addresses stand for its names", module));
    }
  }

  const std::string directory_;
  const RecordingInfo info_;
  TaskList tasks_;
  Metadata metadata_;
  MemoryBudget budget_;
  mutable FunctionCatalog catalog_;
  PerfRecords perf_;
  std::vector<StreamData> streams_;
  std::vector<std::string> gaps_;
  mutable std::atomic<bool> changed_{false};

  // By process, and only for the first pass.
  std::map<std::int32_t, std::vector<SessionId>> sessions_by_pid_;
  std::map<std::int32_t, SessionId> inherited_sessions_;
  std::map<std::int32_t, std::vector<ForkSite>> forks_;
  std::uint32_t last_returned_size_ = 0;
};

}  // namespace

std::unique_ptr<Reader> open_reader(const std::string& directory, const ReadOptions& options) {
  return std::make_unique<UftraceReader>(directory, options);
}

}  // namespace mixtrace::trace::uftrace
