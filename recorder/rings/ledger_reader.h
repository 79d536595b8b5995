// Moves what the probes of --track report in one process into the trace. Thread-safe.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "protocol/tracks.h"
#include "recorder/services/catalog.h"
#include "recorder/system/clock.h"
#include "recorder/system/connection.h"
#include "recorder/system/shared_memory.h"
#include "trace/tracks.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

class LedgerReader {
 public:
  LedgerReader(const trace::TrackOwner& owner, trace::Writer& writer, Clock& clock,
               const Catalog& catalog);

  // Gives the process its ledger. Throws Error.
  void serve(const Connection& connection);

  // Bytes from a ring, which start with a TrackRecordHead.
  void add_record(std::int32_t tid, trace::Nanos time, std::string_view bytes);

  // Tallies are stored ever more rarely as the process ages, unless it is `urgent`.
  void checkpoint(bool urgent);
  // The process has ended, or we stop watching it.
  void close();

 private:
  // Paths are stored once something refers to them, and numbered in that order.
  protocol::PathId store_path(protocol::PathId path);
  void note_track(protocol::Track track);
  void collect_texts();
  void collect_tallies();
  void write();
  void note_losses();

  trace::Writer& writer_;
  Clock& clock_;
  const Catalog& catalog_;

  std::mutex mutex_;
  protocol::LedgerShape shape_;
  std::optional<SharedMemory> memory_;
  trace::TrackUpdate update_;
  std::unordered_map<protocol::PathId, protocol::PathId> stored_paths_;
  std::uint32_t text_bytes_ = 0;
  std::vector<std::uint64_t> tally_hashes_;  // Of their counters as last stored.
  trace::Nanos tallies_due_ = 0;
  std::size_t record_bytes_ = 0;
  bool closed_ = false;
};

}  // namespace mixtrace::recorder
