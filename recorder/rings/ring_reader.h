// Moves the records of one ring into the trace. Thread-safe.
//
// A ring is shared memory that one traced thread writes and the recorder reads (protocol/ring.h).
// The reader converts timestamps, adds the kernel's events and the named samples, and appends all
// to the thread's stream. When a thread ends another may take over its ring, and gets a new stream.
//
// Under -t, the entries of calls that have not yet proved slow are *held* in an array beside the
// ring. A checkpoint stores those too, so that the trace shows where a killed program was.
//
// The program can overwrite its ring by mistake, so nothing that is read from it is trusted.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/ring.h"
#include "recorder/kernel/weaver.h"
#include "recorder/process/waiting_stack.h"
#include "recorder/rings/ledger_reader.h"
#include "recorder/rings/renamings.h"
#include "recorder/sampling/sample_service.h"
#include "recorder/services/catalog.h"
#include "recorder/system/clock.h"
#include "recorder/system/shared_memory.h"
#include "trace/mpi/ring.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

struct ThreadStack {
  std::int32_t tid = 0;
  std::string name;
  std::vector<trace::OpenCall> calls;  // Outermost first.
};

struct RingTotals {
  std::uint64_t calls = 0;
  std::uint64_t mpi_records = 0, track_records = 0;
  std::uint64_t too_deep = 0;
  std::uint64_t interrupted = 0;
  std::uint64_t ticks = 0, blind_ticks = 0;
  std::uint64_t damaged_rings = 0;
  std::map<std::uint32_t, protocol::FunctionSamples> costs;  // By function; 0 for all others.

  RingTotals& operator+=(const RingTotals& other);
};

// Bytes that a probe has logged. They come from the traced program, so check them.
struct RingBytes {
  const trace::Stream& thread;
  std::uint16_t type;
  std::string_view bytes;
};

class RingReader {
 public:
  struct Owner {
    trace::Stream process;    // What its threads' streams have in common.
    int visible_pid = 0;      // In our /proc, where its thread ids hold too; else 0.
    std::string executable;   // As /proc shows it.
    bool is_program = false;  // The one that `record` started is a task even without a call.
    trace::Nanos time_filter = 0;
    KernelWatch* kernel = nullptr;
    // Writer threads call it, for the payload of an event at that time. It may use the buffer.
    std::function<std::string_view(const RingBytes&, trace::Nanos, std::string& buffer)>
        on_attachment;
    std::shared_ptr<LedgerReader> ledger;
    SampleService* samples = nullptr;
    const Image* image = nullptr;
    WaitingStack::Finder find_hooked_calls;  // Empty unless hooks may rest.
    // As in long_stretches.h, while the flag is set.
    const std::atomic<bool>* wants_long_stretches = nullptr;
    std::function<void(trace::FunctionId, trace::FunctionId)> on_long_stretch;
  };

  // Throws Error.
  RingReader(protocol::RingShape shape, Owner owner, trace::Writer& writer, Clock& clock,
             const Catalog& catalog, SharedMemory::Series series = {});

  SharedMemory& memory() { return memory_; }

  // Drains it if it is filling up and no other thread is at it. Returns whether it did.
  bool drain_if_due();
  // Stores all that is known, so that a killed recorder would lose nothing up to now.
  void checkpoint();
  // Where its thread is now; nothing if that has no call open.
  std::optional<ThreadStack> stack();
  // The process has ended, or we stop watching it.
  RingTotals close(trace::Nanos end);

 private:
  struct Thread {
    trace::Stream stream;
    std::unique_ptr<trace::StreamWriter> writer;  // Made for its first call or sample.
    std::string latest_name;                      // `stream` has the first.
    WaitingStack waiting;
    trace::Nanos last_seen = 0;
    trace::Nanos last_event = 0;
    std::uint64_t joined_parts = 0;  // Entries that are no calls; see analysis/split_parts.h.
    bool is_gone = false;
    std::unique_ptr<ThreadWeaver> weaver;    // Null if the kernel tells nothing.
    std::unique_ptr<ThreadSamples> samples;  // Null before its first.
  };

  void drain();
  void release_read_pages();
  void read_records(std::span<const protocol::Record> records);
  bool add_entered_calls(const protocol::Record& entry, std::vector<trace::OpenCall>& calls) const;
  void append_merged_entries(const protocol::Record& entry);
  void append_mpi(const protocol::MpiRecord& record, protocol::Ticks ticks);
  void handle_bytes(const protocol::Record& record);
  void add_sample(protocol::SampleKind kind, std::string_view bytes, protocol::Ticks ticks);
  void append_named_samples();
  void handle_thread_change(const protocol::Record& record, trace::Nanos time);
  void append(std::span<const trace::Event> events);
  // Both look at events that are about to be written.
  void watch_stretches(std::span<const trace::Event> events);
  void count_joined_parts(std::span<const trace::Event> events);
  std::string_view payload_of(std::uint16_t type, std::string_view bytes, trace::Nanos time);
  std::size_t append_calls_with_values(std::span<const protocol::Record> records);
  trace::StreamWriter& stream_writer();
  std::vector<trace::OpenCall> drain_and_read_held_calls();
  std::optional<trace::Nanos> start_of_wait();
  void add_unmarked_calls(std::vector<trace::OpenCall>& held);
  trace::Nanos collect_kernel_events(trace::Nanos age);
  void checkpoint_thread(trace::Nanos kernel_horizon, std::vector<trace::OpenCall> held);
  void end_thread(trace::Nanos end, std::span<const trace::OpenCall> held);
  bool has_open_calls(std::span<const trace::OpenCall> held) const;
  void add_name(std::string_view bytes, protocol::Ticks ticks);
  void rename(std::int32_t tid, trace::Nanos time, const std::string& name);
  void take_names_from_kernel();
  bool refresh_name();
  std::optional<trace::Nanos> to_nanos(protocol::Ticks ticks);

  const protocol::RingShape shape_;
  const Owner owner_;
  trace::Writer& writer_;
  Clock& clock_;
  const Catalog& catalog_;
  SharedMemory memory_;
  protocol::RingHeader& header_;

  std::mutex mutex_;
  std::uint32_t tail_ = 0;
  std::uint32_t shared_tail_ = 0;  // What the thread knows of it, which may be a few pages behind.
  Clock::Piece piece_;
  std::optional<Thread> thread_;
  std::string bytes_;                             // From the kBytes records just read.
  std::optional<std::uint16_t> attachment_type_;  // Of one that waits for the next event.
  std::string attachment_, payload_;
  Renamings renamings_{writer_};
  protocol::MpiDecoder mpi_;
  std::shared_ptr<const std::vector<protocol::SplitTags>> split_tags_;
  std::uint32_t split_tags_cover_ = 0;  // The catalog's count when they were fetched.
  std::uint64_t calls_ = 0, mpi_records_ = 0, track_records_ = 0;
  bool damaged_ = false;
  bool closed_ = false;
};

}  // namespace mixtrace::recorder
