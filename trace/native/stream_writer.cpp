#include "trace/native/stream_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "trace/limits.h"
#include "trace/native/chunk_encoder.h"
#include "trace/native/cpu_changes.h"
#include "trace/native/fields.h"
#include "trace/native/mpi_chunks.h"
#include "trace/native/records.h"

namespace mixtrace::trace::native {
namespace {

class NativeStreamWriter final : public StreamWriter {
 public:
  NativeStreamWriter(Storage& storage, SampleTableWriter& sample_tables, StreamId id,
                     const Stream& stream)
      : storage_(storage),
        id_(id),
        tid_(stream.tid),
        alive_at_(std::max(stream.start, stream.end)),
        encoder_(id),
        samples_(storage, sample_tables, id) {}

  // Without an end of its own, the stream would live on with the heartbeats of the others.
  ~NativeStreamWriter() override { close(alive_at_, std::vector(pending_)); }

  void append(std::span<const Event> events) override {
    while (!events.empty() && !closed_) {
      const std::size_t capacity = chunk_capacity();
      const std::size_t count =
          std::min(events.size(), capacity - std::min(capacity, encoder_.event_count()));
      encoder_.append(events.first(count));
      events = events.subspan(count);
      if (encoder_.event_count() > 0) pending_.clear();
      if (encoder_.event_count() >= capacity) flush();
    }
  }

  void append(const Event& event, std::string_view payload) override {
    append_each({&event, 1}, {&payload, 1});
  }

  void append_each(std::span<const Event> events,
                   std::span<const std::string_view> payloads) override {
    while (!events.empty() && !closed_) {
      // Under --max-size chunks are small, and their values must be so too.
      const std::size_t capacity = chunk_capacity();
      const std::size_t room =
          std::min(storage_.bounded() ? 4 * capacity : SIZE_MAX, kMaxChunkPayloads);
      const std::size_t most =
          std::min(events.size(), capacity - std::min(capacity - 1, encoder_.event_count()));
      std::size_t count = 1;
      for (std::size_t size = encoder_.payload_size(); count < most; count++) {
        size += payloads[count - 1].size() + 2 * kMaxVarintSize;
        if (size >= room) break;
      }
      encoder_.append(events.first(count), payloads.first(count));
      events = events.subspan(count);
      payloads = payloads.subspan(count);
      if (encoder_.event_count() > 0) pending_.clear();
      if (encoder_.event_count() >= capacity || encoder_.payload_size() >= room) flush();
    }
  }

  void append_mpi(Nanos time, const protocol::MpiRecord& record) override {
    if (closed_) return;
    if (!mpi_) mpi_ = std::make_unique<MpiChunkWriter>(storage_, id_);
    mpi_->append(time, record);
  }

  void append_sample(const Sample& sample) override {
    if (!closed_) samples_.append(sample);
  }

  void checkpoint(Nanos now, std::span<const OpenCall> pending) override {
    if (closed_) return;
    if (mpi_) mpi_->flush();
    samples_.flush();
    const bool changed =
        !std::equal(pending.begin(), pending.end(), pending_.begin(), pending_.end());
    if (changed) pending_.assign(pending.begin(), pending.end());
    if (changed || encoder_.event_count() > 0) flush();
    // Only a thread that fills chunks faster than checkpoints come has use for large buffers.
    if (encoder_.chunk_count() <= chunks_at_checkpoint_ + 1) encoder_.release_buffers();
    chunks_at_checkpoint_ = encoder_.chunk_count();
    alive_at_ = std::max(alive_at_, now);
    storage_.heartbeat(now);
  }

  void close(Nanos end, std::span<const OpenCall> pending) override {
    if (closed_) return;
    closed_ = true;
    if (mpi_) mpi_->flush();
    samples_.flush();
    // A snapshot on disk must be withdrawn even if no event follows it.
    const bool had_pending = !pending_.empty();
    const std::vector<OpenCall> entries(pending.begin(), pending.end());
    pending_.clear();
    if (encoder_.event_count() + entries.size() > kMaxChunkEvents) flush();
    encoder_.append_entries(entries);
    if (had_pending || encoder_.event_count() > 0) flush();
    encoder_.release_buffers();
    end = std::max({end, encoder_.time(), samples_.time()});
    storage_.end_stream(id_, end);
    storage_.append_table(
        make_record(RecordType::kStreamEnd, encode_fields(id_),
                    encode_fields(end, encoder_.chunk_count(), samples_.chunk_count())));
  }

  void note_cpu(const CpuChange& change) override { cpus_.push_back(change); }

  std::span<const OpenCall> open_calls() const override { return encoder_.open_calls(); }
  std::uint64_t call_count() const override { return encoder_.call_count(); }

 private:
  // Each chunk repeats the open calls, which must not outweigh its events.
  std::size_t chunk_capacity() const {
    return std::max(storage_.chunk_events(), encoder_.depth_at_start());
  }

  // Writes the buffered events as a chunk, which supersedes earlier snapshots, and pending_ as a
  // snapshot. Compression happens here, before the storage takes its lock.
  void flush() {
    EventRecords records{
        .stream = id_, .event_count = encoder_.event_count(), .last = encoder_.time()};
    std::string bytes;
    if (records.event_count > 0) bytes = encoder_.take_record(RecordType::kChunk);
    const bool write_snapshot = bytes.empty() || !pending_.empty();
    const bool keep_snapshot = storage_.bounded() && !(pending_.empty() && open_calls().empty());
    if (write_snapshot || keep_snapshot) {
      std::string snapshot = encoder_.snapshot(pending_);
      if (write_snapshot) bytes += snapshot;
      if (keep_snapshot) records.snapshot = std::move(snapshot);
    }
    if (!cpus_.empty()) {
      bytes += encode_cpu_changes(id_, cpus_);
      // --max-size may delete this record, so the next one starts with its last CPU.
      cpus_.erase(cpus_.begin(), cpus_.end() - (storage_.bounded() ? 1 : 0));
    }
    records.bytes = bytes;
    storage_.append_events(std::move(records));
    note_overflow();
  }

  void note_overflow() {
    if (!encoder_.overflowed() || overflow_noted_) return;
    overflow_noted_ = true;
    const std::string text =
        fmt::format("calls of thread {} nested deeper than {} were not kept", tid_, kMaxDepth);
    storage_.append_note(make_record(RecordType::kGap, {}, encode_fields(text)));
  }

  Storage& storage_;
  const StreamId id_;
  const std::int32_t tid_;
  Nanos alive_at_;
  ChunkEncoder encoder_;
  SampleChunkWriter samples_;
  std::unique_ptr<MpiChunkWriter> mpi_;
  std::vector<OpenCall> pending_;  // As last written, unless events have come since.
  std::vector<CpuChange> cpus_;    // Not yet written.
  std::uint64_t chunks_at_checkpoint_ = 0;
  bool overflow_noted_ = false;
  bool closed_ = false;
};

}  // namespace

std::unique_ptr<StreamWriter> make_stream_writer(Storage& storage, SampleTableWriter& sample_tables,
                                                 StreamId id, const Stream& stream) {
  return std::make_unique<NativeStreamWriter>(storage, sample_tables, id, stream);
}

}  // namespace mixtrace::trace::native
