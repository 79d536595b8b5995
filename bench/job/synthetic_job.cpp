// Writes the trace of an MPI job that never ran: synthetic-job DIRECTORY RANKS
//
// Each rank has a table of 2,000 functions, and makes 20,200 calls of 201 of them.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>
#include <vector>

#include "trace/job/claim.h"
#include "trace/writer.h"

namespace {

using namespace mixtrace::trace;

constexpr std::uint32_t kFunctions = 2000, kKernels = 100, kSteps = 200;
constexpr std::int32_t kRanksPerHost = 64, kPid = 1000;

std::vector<Function> make_functions() {
  std::vector<Function> functions{{.symbol = "step"}};
  for (std::uint32_t index = 1; index < kFunctions; index++) {
    functions.push_back(
        {.symbol = "_ZN6solver6kernelILi" + std::to_string(index) + "EEEvRNS_4GridE",
         .address = std::uint64_t{index} * 64,
         .size = 64});
  }
  return functions;
}

std::vector<Event> make_events(std::int32_t rank) {
  std::vector<Event> events;
  Nanos time = 1'000'000;
  for (std::uint32_t step = 0; step < kSteps; step++) {
    events.push_back({time += 50, 1, EventKind::kEntry});
    for (std::uint32_t kernel = 0; kernel < kKernels; kernel++) {
      events.push_back({time += 40, 2 + kernel * 2 + step % 2, EventKind::kEntry});
      events.push_back({time += 1000 + (rank * 37 + step * kernel) % 500, 0, EventKind::kExit});
    }
    events.push_back({time += 50, 0, EventKind::kExit});
  }
  return events;
}

void write_rank(const std::string& directory, std::int32_t rank, std::int32_t count) {
  static const std::vector<Function> functions = make_functions();
  const std::string job =
      claim_rank({.directory = directory, .identity = {"synthetic", "synthetic"}, .rank = rank});
  const auto writer = create_trace(
      rank_directory(job, rank),
      {.executable = "/opt/solver",
       .system = {.hostname = "node" + std::to_string(rank / kRanksPerHost), .boot_id = "one"},
       .rank = rank,
       .rank_count = count});
  writer->add_module({.path = "/opt/solver"});
  writer->add_functions(functions);
  const SessionId session = writer->add_session({.pid = kPid, .executable = "/opt/solver"});
  const std::vector<Event> events = make_events(rank);
  const auto stream =
      writer->add_stream({.session = session, .pid = kPid, .tid = kPid, .name = "solver"});
  stream->append(events);
  stream->close(events.back().time, {});
  writer->finish({.wait_status = 0});
}

}  // namespace

int main(int argc, char** argv) try {
  const int count = argc == 3 ? std::atoi(argv[2]) : 0;
  if (count <= 0) {
    std::fputs("usage: synthetic-job DIRECTORY RANKS\n", stderr);
    return 2;
  }
  for (std::int32_t rank = 0; rank < count; rank++) write_rank(argv[1], rank, count);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "synthetic-job: %s\n", error.what());
  return 1;
}
