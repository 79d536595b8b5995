#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/model.h"
#include "trace/native/chunk_format.h"
#include "trace/native/fields.h"
#include "trace/native/format.h"

namespace mixtrace::trace::native {

// Turns the events of one stream into chunk records, and makes them nest and run forwards.
class ChunkEncoder {
 public:
  explicit ChunkEncoder(StreamId stream) { head_.stream = stream; }

  // The caller keeps a chunk within kMaxChunkEvents.
  // `payloads` has one for each event, or none at all.
  void append(std::span<const Event> events, std::span<const std::string_view> payloads = {});
  void append_entries(std::span<const OpenCall> calls);

  // Ends the chunk and starts the next.
  std::string take_record(RecordType type);

  // A kSnapshot record of the open calls, with `pending` as its events. Between chunks only.
  std::string snapshot(std::span<const OpenCall> pending) const;

  // Between chunks only.
  void release_buffers();

  std::size_t event_count() const { return head_.event_count; }
  std::size_t payload_size() const { return payloads_.bytes().size(); }
  std::size_t depth_at_start() const { return head_.depth_at_start; }
  std::uint64_t chunk_count() const { return head_.sequence; }
  std::uint64_t call_count() const { return call_count_; }
  std::span<const OpenCall> open_calls() const { return {stack_.data(), depth_}; }
  Nanos time() const { return time_; }
  bool overflowed() const { return overflowed_; }  // Calls beyond kMaxDepth were dropped.

 private:
  std::size_t append_common(std::span<const Event> events);
  void add_payloads(std::size_t first_event, std::span<const std::string_view> payloads);
  void append_any(const Event& event);
  char encode_delta(Nanos delta);
  bool update_stack(const Event& event, Nanos time);

  ChunkHead head_;
  std::vector<OpenCall> open_at_start_;
  // These are kept longer than their content, so that the hot loop needs few checks.
  std::vector<Op> ops_;
  std::vector<char> deltas_;
  std::vector<OpenCall> stack_;
  FieldWriter rare_ops_;
  FieldWriter long_deltas_;
  FieldWriter payloads_;
  std::size_t after_payload_ = 0;  // The number of events up to the last one in payloads_.
  std::vector<std::uint32_t> estimated_entries_;  // By their place among the events.
  std::size_t depth_ = 0;
  std::uint64_t excess_depth_ = 0;
  std::uint64_t call_count_ = 0;
  Nanos time_ = 0;
  bool overflowed_ = false;
};

}  // namespace mixtrace::trace::native
