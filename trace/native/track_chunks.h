// What --track found, on disk. Paths, texts and tallies go to tables.dat, where --max-size does not
// drop them; most records go to the segments.
#pragma once

#include <string>

#include "trace/native/storage.h"
#include "trace/reader.h"
#include "trace/tracks.h"

namespace mixtrace::trace::native {

void write_track_update(Storage& storage, const TrackUpdate& update);

// Reads only tables.dat's heads.
protocol::TrackSet stored_tracks(const std::string& directory);

// `has_dropped` tells whether --max-size has deleted segments.
void read_track_chunks(const std::string& directory, std::size_t function_count, bool has_dropped,
                       Track track, const TrackVisitor& visit);

}  // namespace mixtrace::trace::native
