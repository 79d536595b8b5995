// An input is a list of pieces: a target byte, a 16-bit length, and bytes to append. The
// target has a file in its low five bits, and a folder in the next two.
// If the target's top bit is set, the bytes are a type, the size of a head, the head and a body,
// and get a record's frame, so that mutations pass the checksums.
#include <sys/stat.h>

#include <array>
#include <cstdint>

#include "analysis/messages/clock_sync.h"
#include "analysis/messages/rank_log.h"
#include "compat/read/open_options.h"
#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/job_reader.h"
#include "trace/native/records.h"
#include "trace/test_support.h"
#include "trace/tracks.h"

namespace mixtrace::trace {
namespace {

constexpr std::array kFolders = {".", "rank-0", "rank-1", "rank-5"};
constexpr std::array kFiles = {
    "info",     "tables.dat", "status.dat",    "events-000001.dat", "events-000002.dat",
    "task.txt", "7.dat",      "8.dat",         "sid-a.map",         "app.sym",
    "app.dbg",  "events.txt", "perf-cpu0.dat", "python.fake.sym",   "default.opts",
    "job",      "extern.dat"};

std::string framed(std::string_view bytes) {
  if (bytes.size() < 2) return {};
  const std::size_t head_size = static_cast<std::uint8_t>(bytes[1]) % native::kMaxHeadSize;
  const std::string_view head = bytes.substr(2, head_size);
  return native::make_record(static_cast<native::RecordType>(bytes[0]), head,
                             bytes.substr(2 + head.size()));
}

void write_files(std::string_view input, const testing::ScratchDirectory& directory) {
  while (input.size() >= 3) {
    const auto target = load<std::uint8_t>(input);
    const std::string_view bytes = input.substr(3, load<std::uint16_t>(input.substr(1)));
    input.remove_prefix(3 + bytes.size());
    const std::string folder = kFolders[target >> 5 & 3];
    ::mkdir((directory / folder).c_str(), 0700);
    directory.append(folder + "/" + kFiles[(target & 0x1f) % kFiles.size()],
                     target >= 0x80 ? framed(bytes) : std::string(bytes));
  }
}

void read_tracks(const Reader& reader) {
  const std::size_t function_count = reader.metadata().functions.size();
  for (int track = 0; track < protocol::kTrackLimit; track++) {
    reader.read_track(static_cast<Track>(track), [&](TrackedProcess& process) {
      const auto check = [&](PathId path) {
        testing::require(index_of(path) < process.paths.size(), "invalid path");
        for (const FunctionId function : process.functions(path))
          testing::require(index_of(function) < function_count, "invalid function in a path");
      };
      for (const TrackTally& tally : process.tallies) check(tally.path);
      process.for_each_record([&](const TrackRecord& record) { check(record.path); });
    });
  }
}

void read_as_trace(std::string_view input) {
  const testing::ScratchDirectory directory;
  write_files(input, directory);
  try {
    const auto reader = open_job(
        directory.path(), {.open = uftrace::open_options(), .align_clocks = mpi::align_clocks});
    testing::read_checked(*reader);
    mpi::read_rank_logs(*reader);
    read_tracks(*reader);
    reader->gaps();
  } catch (const DirectoryError&) {
    // A refusal is a right answer.
  }
}

}  // namespace
}  // namespace mixtrace::trace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mixtrace::trace::read_as_trace({reinterpret_cast<const char*>(data), size});
  return 0;
}
