#include "trace/reader.h"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <numeric>

#include "compat/read/uftrace_reader.h"
#include "protocol/tracks.h"
#include "trace/directory.h"
#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/native/native_reader.h"
#include "utils/environment.h"

namespace mixtrace::trace {

Nanos Reader::time_zero() const {
  if (const std::optional<Nanos> origin = metadata().elapsed_origin) return *origin;
  const std::vector<Stream>& streams = metadata().streams;
  Nanos first_record = UINT64_MAX, first_start = UINT64_MAX;
  for (std::uint32_t index = 0; index < streams.size(); index++) {
    first_start = std::min(first_start, streams[index].start);
    for (const std::span<const ChunkInfo> list :
         {std::span(chunks(StreamId{index})), sample_chunks(StreamId{index})}) {
      if (!list.empty()) first_record = std::min(first_record, list.front().first);
    }
  }
  // Regions, allocations and I/O may come long before the first kept call.
  bool has_tracks = false;
  for (int track = 0; track < protocol::kTrackLimit; track++) {
    has_tracks |= has_track(static_cast<protocol::Track>(track));
  }
  if (has_tracks || first_record == UINT64_MAX) first_record = std::min(first_record, first_start);
  return streams.empty() ? 0 : first_record;
}

void sort_sessions(Metadata& metadata) {
  std::vector<std::uint32_t> order(metadata.sessions.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
    return metadata.sessions[a].start < metadata.sessions[b].start;
  });
  std::vector<Session> sorted;
  std::vector<SessionId> new_ids(order.size());
  for (const std::uint32_t old_id : order) {
    new_ids[old_id] = static_cast<SessionId>(sorted.size());
    sorted.push_back(std::move(metadata.sessions[old_id]));
  }
  metadata.sessions = std::move(sorted);
  for (Stream& stream : metadata.streams) stream.session = new_ids[index_of(stream.session)];
}

std::unique_ptr<Reader> open_trace(const std::string& directory, Demangler demangler) {
  return open_trace(directory, OpenOptions{.demangler = demangler});
}

std::unique_ptr<Reader> open_trace(const std::string& directory, const OpenOptions& options) {
  const std::string action = kCannotOpen + directory;
  const std::string remedy = "record a trace first, or name its directory with -d";
  const auto names = list_directory(directory);
  // Readers open files as they need them, and must find them from any working directory.
  const std::string path = names ? real_path(directory) : "";
  if (!names || path.empty()) throw DirectoryError(action, errno_text(errno), remedy);
  if (names->empty()) throw DirectoryError(action, "the directory is empty", remedy);
  if (!InputFile(directory + "/info") && errno != ENOENT) {
    throw DirectoryError(action, "its info file: " + errno_text(errno), remedy);
  }
  switch (format_of(directory)) {
    case Format::kNative:
      return native::open_reader(path, options);
    case Format::kUftrace:
      return uftrace::open_reader(path, options);
    case Format::kForeign:
      break;
  }
  throw DirectoryError(action, "it is not a trace, as it has no info file of mixtrace or uftrace",
                       remedy);
}

}  // namespace mixtrace::trace
