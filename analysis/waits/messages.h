// The MPI traffic of a trace: what each rank did, on the common clock, and what belongs together.
//
// Unlike calls, messages are all held at once, in scratch space: about 250 bytes each.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/messages/matching.h"
#include "trace/reader.h"
#include "utils/scratch.h"
#include "utils/team.h"

namespace mixtrace::analysis {

class SelectedCalls;
using trace::mpi::RankLog;

struct MessageLog {
  std::vector<RankLog> logs;  // By ascending rank. Streams and times are the trace's.
  // For each log. Times compare only between equal numbers, of which 0 is the common clock.
  std::vector<std::uint32_t> clocks;
  trace::mpi::Matching matching;
  std::size_t left_out = 0;  // Processes with the rank of an earlier one.
  trace::RankSet cut_short;  // Those whose recording stopped while they went on.
};

// One rank's, with the streams and times of its job. None if it is not selected.
std::vector<RankLog> read_logs_of(const trace::Rank& rank);

// Of the selected ranks: an operation with another one is unmatched. The members of the team
// share the reading, so all must call this.
MessageLog read_messages(const trace::Reader& reader, const Team& team = Team::alone());

// A message that was seen at both ends, as an arrow on a timeline shows it.
struct Transfer {
  struct End {
    std::int32_t rank = 0;
    trace::StreamId stream{};
    trace::Nanos time = 0;  // When the send began, or the receive had completed.
  };
  End from, to;
  trace::mpi::CommunicatorId communicator{};
  std::int32_t tag = 0;
  std::uint64_t bytes = 0;
};

// The program's own, by the time of sending.
ScratchVector<Transfer> list_transfers(const MessageLog& messages);

// What one rank sent to another. Either may be protocol::kMpiAnySource or kMpiOutside.
struct Traffic {
  std::int32_t from = 0, to = 0;
  std::uint64_t count = 0, bytes = 0;  // As sent; as received where the sender was not traced.
  std::uint64_t unmatched_sends = 0, unmatched_receives = 0;
};

// By `from` and `to`.
std::vector<Traffic> sum_traffic(const MessageLog& messages, const SelectedCalls& selected);

// Messages between synchronised ranks that seem to arrive before they were sent.
std::uint64_t count_early_arrivals(const MessageLog& messages);

}  // namespace mixtrace::analysis
