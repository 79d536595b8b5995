// The records that the MPI probe would make for a rank, for tests.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/mpi/record.h"
#include "trace/reader.h"

namespace mixtrace::trace::mpi::testing {

// Also a trace of one thread that has nothing else.
class Script : public Reader {
 public:
  using Record = protocol::MpiRecord;
  using Kind = protocol::MpiKind;
  static constexpr std::uint64_t kWorld = 0x1000, kSelf = 0x2000;

  static std::uint8_t call_named(std::string_view name) {
    std::uint8_t call = 0;
    while (protocol::kMpiCalls[call].name != name) call++;
    return call;
  }

  void init(Nanos time, int rank, int size) {
    add_call("Init", time, time, {kWorld, kSelf, 0U + size, Kind::kWorld, 0, {}, 0, rank});
  }
  void finalize(Nanos begin, Nanos end) { collective("Finalize", begin, end); }
  void send(Nanos begin, Nanos end, int to, std::uint64_t bytes = 8) {
    add_call("Send", begin, end, {kWorld, 0, bytes, Kind::kSend, 0, {}, 0, to});
  }
  void receive(Nanos begin, Nanos end, int from) {
    add_call("Recv", begin, end, {kWorld, 0, 0, Kind::kReceive, 0, {}, 0, from});
  }
  void collective(std::string_view name, Nanos begin, Nanos end, std::uint64_t bytes = 0,
                  int root = protocol::kMpiNoPeer) {
    add_call(name, begin, end, {kWorld, 0, bytes, Kind::kCollective, 0, {}, 0, root});
  }

  // In time order.
  std::vector<std::pair<Nanos, Record>> records() const {
    auto sorted = records_;
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    return sorted;
  }

  void read_mpi_records(MpiSink& sink) const override {
    for (const auto& [time, record] : records()) sink.add(StreamId{}, time, record);
  }
  const Metadata& metadata() const override { return metadata_; }
  const std::vector<ChunkInfo>& chunks(StreamId /*stream*/) const override { return no_chunks_; }
  bool read_chunk(StreamId /*stream*/, std::size_t /*index*/, Chunk& /*chunk*/) const override {
    return false;
  }
  std::vector<std::string> gaps() const override { return {}; }
  std::uint64_t stored_size(StreamId /*stream*/) const override { return 0; }

 private:
  void add_call(std::string_view name, Nanos begin, Nanos end, Record record) {
    record.call = call_named(name);
    record.flags = Record::kEnters;
    records_.emplace_back(begin, record);
    records_.emplace_back(end, Record{.call = record.call, .flags = Record::kLeaves});
  }

  std::vector<std::pair<Nanos, Record>> records_;
  Metadata metadata_{.streams = {Stream{}}};
  std::vector<ChunkInfo> no_chunks_;
};

}  // namespace mixtrace::trace::mpi::testing
