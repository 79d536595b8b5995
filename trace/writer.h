// Writes a trace. Files grow by appending and every call leaves a directory that opens, so there is
// no final step that a killed recorder could miss.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "trace/model.h"
#include "trace/samples.h"

namespace mixtrace::protocol {
struct MpiRecord;
}

namespace mixtrace::trace {

struct TrackUpdate;  // In trace/tracks.h.

struct StorageLimits {
  std::uint64_t max_size = 0;  // --max-size: the oldest events make room. 0 is no limit.
  // Recording stops when the file system has less left than this or 1% of its size, whichever is
  // smaller.
  std::uint64_t min_free_space = std::uint64_t{256} << 20;
};

// The events of one stream. Used by one thread at a time; must not outlive its Writer.
class StreamWriter {
 public:
  virtual ~StreamWriter() = default;

  // Times that run backwards are raised, and exits with nothing open are dropped. An exit's
  // `value` is ignored. Full chunks are written at once.
  virtual void append(std::span<const Event> events) = 0;
  // One event with its values, which are packed as trace/values.h says. Both ignore Event::payload.
  virtual void append(const Event& event, std::string_view payload) = 0;
  // The same for many, each with the payload at its own index.
  virtual void append_each(std::span<const Event> events,
                           std::span<const std::string_view> payloads) {
    for (std::size_t index = 0; index < events.size(); index++)
      append(events[index], payloads[index]);
  }
  // The record must be valid.
  virtual void append_mpi(Nanos time, const protocol::MpiRecord& record) = 0;

  // In time order, but in no order with the events. Its stack and line must have been added.
  virtual void append_sample(const Sample& sample) = 0;

  // Writes what is buffered, and that the thread was alive at `now`. `pending` are open calls
  // inside those appended so far, which a time filter holds back. If nothing follows in the
  // stream, readers see their entries. Cheap in time and space if nothing has changed.
  virtual void checkpoint(Nanos now, std::span<const OpenCall> pending) = 0;

  // The last call. `pending` are appended as entries.
  virtual void close(Nanos end, std::span<const OpenCall> pending) = 0;

  // In time order.
  virtual void note_cpu(const CpuChange& change) = 0;

  // Those appended so far, outermost first.
  virtual std::span<const OpenCall> open_calls() const = 0;

  // The number of kEntry events appended.
  virtual std::uint64_t call_count() const = 0;
};

// Thread-safe. Once created it does not throw: when a write fails or space runs low, it notes that
// in the trace, sets failure(), and drops events from then on.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual ModuleId add_module(const Module& module) = 0;
  // Returns the id of the first; the others follow it.
  virtual FunctionId add_functions(std::span<const Function> functions) = 0;
  // Its mappings are added separately.
  virtual SessionId add_session(const Session& session) = 0;
  virtual void add_mappings(SessionId session, std::span<const Mapping> mappings) = 0;
  virtual std::unique_ptr<StreamWriter> add_stream(const Stream& stream) = 0;
  // In any order, and before or after its stream.
  virtual void add_renaming(const Renaming& renaming) = 0;

  virtual void add_enum_definition(const std::string& definition) = 0;

  // Each numbers its items from 1. They are on disk no later than the first sample that uses them.
  // Once the tables are full, a stack gets the id of its parent, and a file or a line gets 0.
  virtual StackId add_stack(const StackNode& node) = 0;
  virtual SourceFileId add_source_file(const SourceFile& file) = 0;
  virtual LineId add_line(const SampledLine& line) = 0;

  virtual void add_track_update(const TrackUpdate& update) = 0;

  // A sentence on something that the trace lacks.
  virtual void add_gap(const std::string& text) = 0;
  virtual void add_crash_report(const std::string& text) = 0;
  virtual void finish(const RecordingEnd& end) = 0;

  // Why writing has stopped, with the remedy; empty while all is well.
  virtual std::string failure() const = 0;
  // Bytes in the directory now.
  virtual std::uint64_t size() const = 0;
  // Whether max_size has cost any events.
  virtual bool dropped_oldest() const = 0;
};

// `directory` must be empty. Throws Error.
std::unique_ptr<Writer> create_trace(const std::string& directory, const RecordingStart& start,
                                     const StorageLimits& limits = {});

}  // namespace mixtrace::trace
