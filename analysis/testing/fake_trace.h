// A trace in memory, for tests of the analyses and the views.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "trace/model.h"
#include "trace/reader.h"

namespace mixtrace::analysis {

// Starts with one session of /bin/app, and its main thread, 100. Events go to the latest stream.
class FakeTrace : public trace::Reader {
 public:
  using Kind = trace::EventKind;
  using Nanos = trace::Nanos;

  static constexpr std::uint64_t kBias = 0x550000;
  static constexpr std::size_t kSamplesPerChunk = 7;

  FakeTrace() {
    tables.modules = {{.path = "/bin/app"}};
    tables.functions = {{.symbol = "<unknown>"}};
    session("/bin/app", 100).stream({.pid = 100, .tid = 100, .name = "app"});
  }

  FakeTrace& session(const std::string& executable, std::int32_t pid) {
    tables.sessions.push_back({.name = std::string(16, 'a' + tables.sessions.size()),
                               .pid = pid,
                               .executable = executable,
                               .mappings = {{.bias = kBias}}});
    return *this;
  }

  // In the latest session. Its start and end follow its events.
  FakeTrace& stream(trace::Stream stream) {
    stream.session = static_cast<trace::SessionId>(tables.sessions.size() - 1);
    tables.streams.push_back(std::move(stream));
    streams_.emplace_back();
    return *this;
  }
  FakeTrace& thread(std::int32_t tid, std::int32_t pid = 100) {
    return stream({.pid = pid, .tid = tid, .name = "worker"});
  }
  FakeTrace& child(std::int32_t pid, std::int32_t parent = 100) {
    return stream({.pid = pid, .tid = pid, .parent_pid = parent, .forked = true, .name = "child"});
  }

  // Function n is at 0x1000 + 0x10 n, and n bytes long.
  trace::Function& function(const std::string& symbol) { return tables.functions[id_of(symbol)]; }
  FakeTrace& library(const std::vector<std::string>& symbols) {
    for (const auto& symbol : symbols) function(symbol).kind = trace::FunctionKind::kLibraryCall;
    return *this;
  }

  FakeTrace& enter(const std::string& symbol, Nanos time, Kind kind = Kind::kEntry) {
    return add({time, id_of(symbol), kind});
  }
  FakeTrace& enter_estimated(const std::string& symbol, Nanos time) {
    return add({.time = time, .value = id_of(symbol), .is_start_estimated = 1});
  }
  FakeTrace& leave(Nanos time, Kind kind = Kind::kExit) {
    return add({time, index_of(streams_.back().open.back().function), kind});
  }
  FakeTrace& call(const std::string& symbol, Nanos from, Nanos to) {
    return enter(symbol, from).leave(to);
  }
  FakeTrace& instant(Kind kind, const std::string& symbol, Nanos time) {
    return add({time, id_of(symbol), kind});
  }
  FakeTrace& lose(std::uint32_t records, Nanos time) { return add({time, records, Kind::kLost}); }
  // `frames` are outermost first. A name that starts with '~' is of a frame that is not traced.
  FakeTrace& sample(const std::vector<std::string>& frames, Nanos time, Nanos cpu, Nanos system = 0,
                    trace::LineId line = {}) {
    trace::StackId stack{};
    std::vector<trace::StackNode>& stacks = tables.samples.stacks;
    for (const std::string& name : frames) {
      const bool is_traced = !name.starts_with('~');
      const trace::StackNode node{stack, trace::FunctionId{id_of(name.substr(is_traced ? 0 : 1))},
                                  is_traced};
      stack = static_cast<trace::StackId>(std::find(stacks.begin() + 1, stacks.end(), node) -
                                          stacks.begin());
      if (index_of(stack) == stacks.size()) stacks.push_back(node);
    }
    Events& events = streams_.back();
    if (events.samples.empty() || events.samples.back().size() == kSamplesPerChunk) {
      events.samples.emplace_back();
      events.sample_infos.push_back({.first = time});
    }
    events.samples.back().push_back({time, cpu, system, stack, line});
    events.sample_infos.back().last = time;
    events.sample_infos.back().event_count++;
    return runs_until(std::max(time, tables.streams.back().end));
  }
  // `count` of them, each at the end of an equal part of the time from `from` to `to`.
  FakeTrace& samples(const std::vector<std::string>& frames, Nanos from, Nanos to,
                     unsigned count = 10) {
    const Nanos period = (to - from) / count;
    for (unsigned index = 1; index <= count; index++) sample(frames, from + index * period, period);
    return *this;
  }
  FakeTrace& runs_until(Nanos time) {
    tables.streams.back().end = time;
    return *this;
  }

  // These end the current chunk, and keep it, spoil it or take it away.
  FakeTrace& cut() {
    streams_.back().chunk_is_open = false;
    return *this;
  }
  FakeTrace& damage() {
    streams_.back().damaged.insert(streams_.back().chunks.size() - 1);
    return cut();
  }
  FakeTrace& drop() {
    streams_.back().chunks.pop_back();
    streams_.back().infos.pop_back();
    streams_.back().continues = false;
    return cut();
  }

  std::size_t depth() const { return streams_.back().open.size(); }
  std::size_t chunks_read() const { return chunks_read_; }

  const trace::Metadata& metadata() const override { return tables; }
  const std::vector<trace::ChunkInfo>& chunks(trace::StreamId stream) const override {
    return streams_[index_of(stream)].infos;
  }
  bool read_chunk(trace::StreamId stream, std::size_t index, trace::Chunk& chunk) const override {
    chunks_read_++;
    chunk = streams_[index_of(stream)].chunks[index];
    return !streams_[index_of(stream)].damaged.contains(index);
  }
  std::span<const trace::ChunkInfo> sample_chunks(trace::StreamId stream) const override {
    return streams_[index_of(stream)].sample_infos;
  }
  bool read_samples(trace::StreamId stream, std::size_t index,
                    std::vector<trace::Sample>& chunk) const override {
    chunk = streams_[index_of(stream)].samples[index];
    return true;
  }
  std::vector<std::string> gaps() const override { return gap_notes; }
  std::uint64_t stored_size(trace::StreamId /*stream*/) const override { return 3 << 19; }

  trace::Metadata tables;
  std::vector<std::string> gap_notes;

 private:
  struct Events {
    std::vector<trace::Chunk> chunks;
    std::vector<trace::ChunkInfo> infos;
    std::set<std::size_t> damaged;
    std::vector<std::vector<trace::Sample>> samples;
    std::vector<trace::ChunkInfo> sample_infos;
    std::vector<trace::OpenCall> open;
    bool chunk_is_open = false;
    bool continues = true;
  };

  std::uint32_t id_of(const std::string& symbol) {
    std::vector<trace::Function>& functions = tables.functions;
    const std::uint32_t id =
        std::find_if(functions.begin(), functions.end(),
                     [&](const auto& known) { return known.symbol == symbol; }) -
        functions.begin();
    if (id == functions.size()) {
      functions.push_back({.symbol = symbol, .address = 0x1000 + 0x10 * id, .size = id});
    }
    return id;
  }

  FakeTrace& add(const trace::Event& event) {
    Events& events = streams_.back();
    if (events.chunks.empty()) tables.streams.back().start = event.time;
    if (!std::exchange(events.chunk_is_open, true)) {
      events.chunks.push_back(
          {.open_at_start = events.open, .continues = std::exchange(events.continues, true)});
      events.infos.push_back({.first = event.time});
    }
    events.chunks.back().events.push_back(event);
    events.infos.back().last = event.time;
    events.infos.back().event_count++;
    if (is_entry(event.kind)) {
      events.open.push_back(
          {event.function(), event.time, event.kind, event.is_start_estimated != 0});
    }
    if (is_exit(event.kind)) events.open.pop_back();
    return runs_until(event.time);
  }

  std::vector<Events> streams_;
  mutable std::atomic<std::size_t> chunks_read_{0};
};

}  // namespace mixtrace::analysis
