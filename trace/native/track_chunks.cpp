#include "trace/native/track_chunks.h"

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "trace/input_file.h"
#include "trace/memory_budget.h"
#include "trace/native/columns.h"
#include "trace/native/fields.h"
#include "trace/native/format.h"
#include "trace/native/records.h"

namespace mixtrace::trace::native {
namespace {

constexpr std::size_t kMaxColumnSize = kMaxBodySize;
constexpr std::size_t kTalliesPerChunk = 1 << 16;
constexpr std::size_t kMaxItems = std::size_t{1} << 22;  // Paths or texts of one process.

// These list the fields once, for both directions.
void visit_head(auto& owner, auto& first_path, auto& first_text, auto&& fields) {
  fields(owner.number, owner.pid, owner.tracks.bits, owner.start, owner.end,
         owner.ticks_in_2_to_32_ns, first_path, first_text);
}

void visit_tally(auto& tally, auto& fields) {
  fields(tally.number, tally.type.track, tally.type.kind, tally.tid, tally.path);
  for (auto& word : tally.key.words) fields(word);
  for (auto& counter : tally.counters) fields(counter);
}

// Threads take turns in a chunk, so a time may be before the last. The difference then wraps.
void append_records(std::string& body, std::span<const TrackRecord> records) {
  FieldWriter fields, times;
  Nanos last = 0;
  for (const TrackRecord& record : records) {
    fields(record.type.track, record.type.kind, record.tid, record.path, record.bytes);
    times(record.time - std::exchange(last, record.time));
  }
  append_column(body, ColumnTag::kTrackRecords, fields.bytes(), Packing::kQuick);
  append_column(body, ColumnTag::kTrackTimes, times.bytes(), Packing::kFrequencies);
}

template <typename Items>
void append_items(std::string& body, ColumnTag tag, const Items& items, auto write) {
  FieldWriter fields;
  for (const auto& item : items) write(item, fields);
  append_column(body, tag, fields.bytes(), Packing::kQuick);
}

struct Place {
  std::size_t file = 0;
  std::uint64_t offset = 0, size = 0;
};

template <typename ReadOne>
bool read_each(std::string_view body, ColumnTag tag, std::string& buffer, const ReadOne& read_one) {
  const auto column = read_column(body, tag, kMaxColumnSize, buffer);
  if (!column) return false;
  FieldReader fields(*column);
  while (!fields.at_end()) {
    if (!read_one(fields)) return false;
  }
  return fields.ok();
}

class RecordDecoder {
 public:
  explicit RecordDecoder(Track track) : track_(track) {}

  // Returns false if the body is damaged, after the records that precede the damage.
  template <typename Visit>
  bool decode(std::string_view body, const Visit& visit) {
    const auto column = read_column(body, ColumnTag::kTrackTimes, kMaxColumnSize, time_buffer_);
    if (!column) return false;
    FieldReader times(*column);
    Nanos time = 0;
    TrackRecord record;
    return read_each(body, ColumnTag::kTrackRecords, buffer_, [&](FieldReader& fields) {
      record.time = time += times.number();
      if (!fields(record.type.track, record.type.kind, record.tid, record.path, record.bytes) ||
          !times.ok()) {
        return false;
      }
      if (record.type.track == track_) visit(record);
      return true;
    });
  }

 private:
  const Track track_;
  std::string buffer_, time_buffer_;
};

// While a run with --max-size goes on, it deletes its oldest segments. They are held open, so that
// a second reading finds what the first did. Such a run has far fewer than kMostHeld.
class Files {
 public:
  explicit Files(std::vector<std::string> paths) : paths_(std::move(paths)) {
    constexpr std::size_t kMostHeld = 32;
    for (std::size_t file = 0; file < std::min(paths_.size(), kMostHeld); file++)
      held_.emplace_back(paths_[file]);
  }

  const std::string& path(const Place& place) const { return paths_[place.file]; }
  std::string_view read(const Place& place, std::string& buffer) const {
    return place.file < held_.size()
               ? held_[place.file].read(place.offset, place.size, buffer)
               : InputFile(path(place)).read(place.offset, place.size, buffer);
  }

 private:
  std::vector<std::string> paths_;
  std::vector<InputFile> held_;
};

// Reads the records of one process again, from the chunks in which ProcessReader has found some.
struct StoredRecords {
  std::shared_ptr<const Files> files;
  std::vector<Place> chunks;
  Track track{};
  std::size_t path_count = 0;

  void operator()(const TrackRecordVisitor& visit) const {
    RecordDecoder decoder(track);
    std::string buffer;
    for (const Place& place : chunks) {
      const std::string_view bytes = files->read(place, buffer);
      const auto header = parse_header(bytes);
      const auto body = header ? checked_body(*header, bytes) : std::nullopt;
      if (!body) {
        throw DirectoryError("cannot read " + files->path(place),
                             "it was changed or deleted while it was being read", "try again");
      }
      decoder.decode(*body, [&](TrackRecord& record) {
        if (index_of(record.path) >= path_count) record.path = {};
        visit(record);
      });
    }
  }
};

// Keeps the tables, and only checks and counts the records.
class ProcessReader {
 public:
  ProcessReader(const std::string& directory, std::size_t function_count, Track track)
      : function_count_(function_count), track_(track), budget_(directory), decoder_(track) {}

  // Returns false if the record is damaged.
  bool read(std::string_view bytes) {
    const auto header = parse_header(bytes);
    const auto body = header ? checked_body(*header, bytes) : std::nullopt;
    if (!body) return false;
    body_ = *body;
    budget_.allow_for(bytes.size());
    FieldReader head(header->head);
    TrackOwner owner;
    std::uint32_t first_path = 0, first_text = 0;
    visit_head(owner, first_path, first_text, head);
    if (!head.ok() || first_path == 0 || first_text == 0) return false;
    if (owner.end >= process_.end) static_cast<TrackOwner&>(process_) = owner;
    return read_paths(first_path) && read_texts(first_text) && read_tallies() && read_records();
  }

  std::uint64_t record_count() const { return record_count_; }

  TrackedProcess finish() {
    for (auto& [number, tally] : tallies_) {
      if (index_of(tally.path) >= process_.paths.size()) tally.path = {};
      process_.tallies.push_back(tally);
    }
    return std::move(process_);
  }

 private:
  // Earlier ones may have been lost.
  template <typename Item>
  bool store(std::vector<Item>& items, std::size_t id, Item item) {
    if (id > kMaxItems) return false;
    if (id >= items.size()) items.resize(id + 1);
    items[id] = std::move(item);
    return true;
  }

  bool read_paths(std::size_t id) {
    return read_each(body_, ColumnTag::kTrackPaths, buffer_, [&](FieldReader& fields) {
      TrackPath path;
      if (!fields(path.parent, path.function) || index_of(path.parent) >= id) return false;
      if (index_of(path.function) >= function_count_) path.function = {};
      return store(process_.paths, id++, path);
    });
  }

  bool read_texts(std::size_t id) {
    return read_each(body_, ColumnTag::kTrackTexts, buffer_, [&](FieldReader& fields) {
      std::string text;
      if (!fields(text)) return false;
      budget_.spend(text.size());
      return store(process_.texts, id++, std::move(text));
    });
  }

  bool read_tallies() {
    return read_each(body_, ColumnTag::kTrackTallies, buffer_, [&](FieldReader& fields) {
      TrackTally tally;
      visit_tally(tally, fields);
      if (!fields.ok() || tally.number > kMaxItems) return false;
      if (tally.type.track == track_) tallies_[tally.number] = tally;
      return true;
    });
  }

  bool read_records() {
    return decoder_.decode(body_, [&](const TrackRecord& record) {
      budget_.spend(record.bytes.size());
      record_count_++;
    });
  }

  const std::size_t function_count_;
  const Track track_;
  MemoryBudget budget_;
  std::string_view body_;
  RecordDecoder decoder_;
  std::uint64_t record_count_ = 0;
  std::string buffer_;
  TrackedProcess process_;
  std::map<std::uint32_t, TrackTally> tallies_;
};

struct ProcessPlaces {
  protocol::TrackSet tracks;
  std::vector<Place> chunks;
};
using Places = std::map<std::uint32_t, ProcessPlaces>;

void index_file(const std::vector<std::string>& files, Places& places) {
  const InputFile file(files.back());
  RecordScanner scanner(file);
  while (const auto header = scanner.next()) {
    if (header->type != RecordType::kTrackTables && header->type != RecordType::kTrackChunk)
      continue;
    TrackOwner owner;
    if (!FieldReader(header->head)(owner.number, owner.pid, owner.tracks.bits)) continue;
    ProcessPlaces& process = places[owner.number];
    process.tracks.bits |= owner.tracks.bits;
    process.chunks.push_back({files.size() - 1, scanner.offset(), header->record_size()});
  }
}

}  // namespace

void write_track_update(Storage& storage, const TrackUpdate& update) {
  FieldWriter head;
  visit_head(update.owner, update.first_path, update.first_text, head);
  std::string body;
  append_items(body, ColumnTag::kTrackPaths, update.paths,
               [](const TrackPath& path, auto& fields) { fields(path.parent, path.function); });
  append_items(body, ColumnTag::kTrackTexts, update.texts,
               [](const std::string& text, auto& fields) { fields(text); });
  append_records(body, update.lasting_records);
  std::span<const TrackTally> tallies = update.tallies;
  do {
    const auto part = tallies.first(std::min(tallies.size(), kTalliesPerChunk));
    append_items(body, ColumnTag::kTrackTallies, part,
                 [](const TrackTally& tally, auto& fields) { visit_tally(tally, fields); });
    if (!body.empty() || update.records.empty() || update.has_new_track)
      storage.append_table(make_record(RecordType::kTrackTables, head.bytes(), body));
    body.clear();
    tallies = tallies.subspan(part.size());
  } while (!tallies.empty());

  for (std::span<const TrackRecord> rest = update.records; !rest.empty(); body.clear()) {
    const auto part = rest.first(std::min(rest.size(), storage.chunk_events()));
    append_records(body, part);
    const std::string bytes = make_record(RecordType::kTrackChunk, head.bytes(), body);
    storage.append_events({.bytes = bytes,
                           .event_count = part.size(),
                           .last = part.back().time,
                           .tells_open_calls = false});
    rest = rest.subspan(part.size());
  }
}

protocol::TrackSet stored_tracks(const std::string& directory) {
  Places places;
  index_file({directory + "/" + kTablesFile}, places);
  protocol::TrackSet all;
  for (const auto& [number, process] : places) all.bits |= process.tracks.bits;
  return all;
}

void read_track_chunks(const std::string& directory, std::size_t function_count, bool has_dropped,
                       Track track, const TrackVisitor& visit) {
  std::vector<std::string> files{directory + "/" + kTablesFile};
  if (!stored_tracks(directory).has(track)) return;
  Places places;
  index_file(files, places);
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    if (!segment_number(name)) continue;
    files.push_back((directory + "/").append(name));
    index_file(files, places);
  }
  const auto shared_files = std::make_shared<const Files>(std::move(files));
  std::string buffer;
  for (const auto& [number, found] : places) {
    if (!found.tracks.has(track)) continue;
    ProcessReader reader(directory, function_count, track);
    StoredRecords records{.files = shared_files, .track = track};
    bool is_whole = !has_dropped;
    for (const Place& place : found.chunks) {
      const std::uint64_t count_before = reader.record_count();
      is_whole &= reader.read(shared_files->read(place, buffer));
      if (reader.record_count() > count_before) records.chunks.push_back(place);
    }
    TrackedProcess process = reader.finish();
    records.path_count = process.paths.size();
    process.for_each_record = std::move(records);
    process.lacks_records = !is_whole;
    visit(process);
  }
}

}  // namespace mixtrace::trace::native
