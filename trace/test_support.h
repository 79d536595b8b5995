// For the tests and the fuzzer of this folder.
#pragma once

#include <ftw.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "trace/reader.h"
#include "trace/tracks.h"

namespace mixtrace::trace::testing {

inline void require(bool condition, const char* what) {
  if (!condition) throw std::logic_error(what);
}

class ScratchDirectory {
 public:
  ScratchDirectory() {
    const char* const parent = std::getenv("TMPDIR");
    path_ = std::string(parent != nullptr ? parent : "/tmp") + "/mixtrace-test-XXXXXX";
    require(::mkdtemp(path_.data()) != nullptr, "cannot make a scratch directory");
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    ::nftw(
        path_.c_str(),
        [](const char* path, const struct stat*, int, FTW*) { return std::remove(path); }, 8,
        FTW_DEPTH | FTW_PHYS);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  void write(const std::string& name, std::string_view bytes) const {
    std::remove((*this / name).c_str());  // ext4 would flush a truncated file, which is slow.
    append(name, bytes);
  }

  void append(const std::string& name, std::string_view bytes) const {
    std::FILE* const file = std::fopen((*this / name).c_str(), "a");
    require(file != nullptr, "cannot make a scratch file");
    if (!bytes.empty()) std::fwrite(bytes.data(), 1, bytes.size(), file);
    std::fclose(file);
  }

 private:
  std::string path_;
};

inline void check_tables(const Metadata& metadata) {
  const auto check_module = [&](ModuleId id) {
    require(index_of(id) < metadata.modules.size(), "invalid module");
  };
  require(!metadata.functions.empty(), "no placeholder function");
  for (const Function& function : metadata.functions) check_module(function.module);
  for (const Session& session : metadata.sessions) {
    for (const Mapping& mapping : session.mappings) check_module(mapping.module);
  }
  for (const Stream& stream : metadata.streams) {
    require(index_of(stream.session) < metadata.sessions.size(), "invalid session");
    require(stream.start <= stream.end, "a stream ends before it starts");
  }
  const auto& [stacks, files, lines] = metadata.samples;
  require(!stacks.empty() && !files.empty() && !lines.empty(), "no placeholder for samples");
  for (std::size_t id = 1; id < stacks.size(); id++) {
    require(index_of(stacks[id].parent) < id &&
                index_of(stacks[id].function) < metadata.functions.size(),
            "invalid stack");
  }
  for (const SampledLine& line : lines) {
    require(
        index_of(line.function) < metadata.functions.size() && index_of(line.file) < files.size(),
        "invalid line");
  }
}

// The samples of all sound chunks. Throws logic_error if the reader breaks a promise of reader.h.
inline std::vector<Sample> read_checked_samples(const Reader& reader, StreamId stream) {
  const Metadata& metadata = reader.metadata();
  const std::span<const ChunkInfo> chunks = reader.sample_chunks(stream);
  std::vector<Sample> all, samples;
  Nanos time = metadata.streams[index_of(stream)].start;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    require(time <= chunks[i].first && chunks[i].first <= chunks[i].last, "samples out of order");
    time = chunks[i].first;
    if (!reader.read_samples(stream, i, samples)) continue;
    require(samples.size() == chunks[i].event_count, "wrong sample count");
    for (const Sample& sample : samples) {
      require(sample.time >= time && sample.system <= sample.cpu, "bad times in a sample");
      require(index_of(sample.stack) < metadata.samples.stacks.size() &&
                  index_of(sample.line) < metadata.samples.lines.size(),
              "invalid id in a sample");
      time = sample.time;
    }
    require(time == chunks[i].last, "wrong time range of samples");
    all.insert(all.end(), samples.begin(), samples.end());
  }
  require(time <= metadata.streams[index_of(stream)].end, "samples after the end");
  return all;
}

// The events of all sound chunks. Throws logic_error if the reader breaks a promise of reader.h.
inline std::vector<Event> read_checked(const Reader& reader, StreamId stream) {
  const std::size_t function_count = reader.metadata().functions.size();
  const std::vector<ChunkInfo>& chunks = reader.chunks(stream);
  std::vector<Event> events;
  std::vector<std::uint32_t> stack;
  Nanos time = reader.metadata().streams[index_of(stream)].start;
  bool after_damage = false;
  Chunk chunk;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    require(time <= chunks[i].first && chunks[i].first <= chunks[i].last, "chunks out of order");
    time = chunks[i].first;
    const bool joins = !after_damage;
    after_damage = !reader.read_chunk(stream, i, chunk);
    if (after_damage) continue;
    require(chunk.events.size() == chunks[i].event_count, "wrong event count");
    require(!joins || !chunk.continues || chunk.open_at_start.size() == stack.size(),
            "a chunk does not continue");
    stack.clear();
    for (const OpenCall& call : chunk.open_at_start) {
      require(index_of(call.function) < function_count && call.entered <= time, "bad open call");
      stack.push_back(index_of(call.function));
    }
    for (const Event& event : chunk.events) {
      require(event.time >= time, "time runs backwards");
      require(event.kind == EventKind::kLost || event.value < function_count, "invalid function");
      time = event.time;
      if (is_entry(event.kind)) stack.push_back(event.value);
      if (!is_exit(event.kind)) continue;
      require(!stack.empty() && stack.back() == event.value, "calls do not nest");
      stack.pop_back();
    }
    require(time == chunks[i].last, "wrong time range");
    events.insert(events.end(), chunk.events.begin(), chunk.events.end());
  }
  require(time <= reader.metadata().streams[index_of(stream)].end, "events after the end");
  return events;
}

inline void check_track(const Reader& reader, Track track) {
  reader.read_track(track, [&](const TrackedProcess& process) {
    for (std::size_t id = 1; id < process.paths.size(); id++) {
      require(index_of(process.paths[id].parent) < id &&
                  index_of(process.paths[id].function) < reader.metadata().functions.size(),
              "invalid path");
    }
    const auto check_path = [&](PathId path) {
      require(index_of(path) < process.paths.size(), "invalid path id");
    };
    for (const TrackTally& tally : process.tallies) check_path(tally.path);
    process.for_each_record([&](const TrackRecord& record) { check_path(record.path); });
  });
}

// By stream.
inline std::vector<std::vector<Event>> read_checked(const Reader& reader) {
  check_tables(reader.metadata());
  check_track(reader, Track{0});
  std::vector<std::vector<Event>> streams(reader.metadata().streams.size());
  for (std::uint32_t id = 0; id < streams.size(); ++id) {
    streams[id] = read_checked(reader, StreamId{id});
    read_checked_samples(reader, StreamId{id});
  }
  return streams;
}

}  // namespace mixtrace::trace::testing
