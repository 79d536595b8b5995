// The one way to read a trace, in any format.
//
// Tables are in memory. Events come in chunks that stand alone, so they decode in parallel, a time
// range is a seek, and damage costs one chunk.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model.h"
#include "trace/oddities.h"
#include "trace/payloads.h"
#include "trace/rank.h"
#include "trace/samples.h"

namespace mixtrace::protocol {
struct MpiRecord;
enum class Track : std::uint8_t;
}  // namespace mixtrace::protocol

namespace mixtrace::trace {

struct ChunkInfo {
  Nanos first = 0;
  Nanos last = 0;
  std::uint64_t event_count = 0;
};

struct Chunk {
  std::vector<OpenCall> open_at_start;  // Outermost first.
  // Nest properly on top of open_at_start. Empty if the open calls are all that is left of a
  // stream.
  std::vector<Event> events;
  // Null if no event has one. Never changed once read, so a copy outlives the next read_chunk().
  std::shared_ptr<const Payloads> payloads;
  // Whether open_at_start is what the stream's previous chunk left open. If not, a part is
  // missing: the earlier calls end with that chunk, and these were entered in the gap.
  bool continues = true;
};

// A line of extern.dat.
struct ExternalEvent {
  Nanos time = 0;
  FunctionId marker{};
  std::string payload;
};

struct Metadata {
  RecordingStart start;
  std::optional<RecordingEnd> end;
  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Session> sessions;  // By start time.
  std::vector<Stream> streams;
  std::vector<std::string> crash_reports;  // As `record` printed them.
  UftraceOddities oddities;
  std::string user_note;                       // note.txt
  std::vector<ExternalEvent> external_events;  // By time.
  // Those that recorded values may have, as in "enum Kind {FLAT,ROUND=4}". Each value has its own
  // label too, so only an export needs these.
  std::vector<std::string> enum_definitions;
  SampleTables samples;

  std::vector<Rank> ranks;  // Ascending. Empty unless this is an MPI job.
};

// Puts sessions in order of their start, and renumbers them.
void sort_sessions(Metadata& metadata);

// Takes the records of the MPI probe.
class MpiSink {
 public:
  virtual ~MpiSink() = default;

  // In time order, whatever their stream.
  virtual void add(StreamId stream, Nanos time, const protocol::MpiRecord& record) = 0;
  // Some from before this time are missing.
  virtual void lost(Nanos until) = 0;
};

struct TrackedProcess;  // In trace/tracks.h.
using TrackVisitor = std::function<void(TrackedProcess&)>;

class Reader {
 public:
  virtual ~Reader() = default;

  // Every id in the tables and in the chunks is valid.
  virtual const Metadata& metadata() const = 0;

  // In time order.
  virtual const std::vector<ChunkInfo>& chunks(StreamId stream) const = 0;

  // Thread-safe, and reuses the memory of `chunk`. Returns false if the chunk is damaged; the
  // next one then follows a gap, whatever its `continues` says.
  virtual bool read_chunk(StreamId stream, std::size_t index, Chunk& chunk) const = 0;

  // In time order; `event_count` counts samples. A stream may have samples and no events.
  virtual std::span<const ChunkInfo> sample_chunks(StreamId /*stream*/) const { return {}; }

  // Thread-safe, and reuses the memory of `samples`. Returns false if the chunk is damaged.
  virtual bool read_samples(StreamId /*stream*/, std::size_t /*index*/,
                            std::vector<Sample>& /*samples*/) const {
    return false;
  }

  // What the trace lacks, one sentence each: what the recorder noted, and the damage met so far.
  virtual std::vector<std::string> gaps() const = 0;

  // Decodes no call. A job has none of its own: they are with each Rank::reader. Thread-safe.
  virtual void read_mpi_records(MpiSink& /*sink*/) const {}

  // Whether any process was recorded with this track. Quick.
  virtual bool has_track(protocol::Track /*track*/) const { return false; }
  // Visits those processes one by one, rank after rank, in this reader's ids and time. Decodes no
  // call. Thread-safe.
  virtual void read_track(protocol::Track /*track*/, const TrackVisitor& /*visit*/) const {}

  // From where every view counts elapsed time: the first record, of whichever thread or rank. It
  // does not depend on --rank, so it may have to open the other ranks. Thread-safe.
  virtual Nanos time_zero() const;

  // Bytes on disk.
  virtual std::uint64_t stored_size(StreamId stream) const = 0;

  // For a reader that is one of thousands. Afterwards metadata() may lack all but `start`, `end`
  // and `streams`; the rest works as before.
  virtual Metadata take_metadata() { return metadata(); }
};

}  // namespace mixtrace::trace
