#include "libmcount/probes/async/log.h"

#include "libmcount/process.h"
#include "libmcount/tracking/tracker.h"

namespace mixtrace::runtime::async {
namespace {

TextId id_of(const char* text) {
  return text != nullptr ? Tracker::text(text, string_length(text)) : TextId{};
}

void write(const Tracker& tracker, Ticks time, PathId path, const AsyncRecord& record) {
  const bool is_definition =
      record.kind == AsyncKind::kDefined || record.kind == AsyncKind::kReplaced;
  tracker.log({Track::kAsync, static_cast<std::uint8_t>(record.kind)}, time, path, &record,
              sizeof record,
              is_definition ? Tracker::Keeping::kForGood : Tracker::Keeping::kUntilNoRoom);
}

}  // namespace

void log(Ticks time, AsyncRecord record, const char* name, const char* error) {
  const Tracker tracker(call_site());
  if (!tracker) return;
  record.name = id_of(name);
  record.error = id_of(error);
  write(tracker, time, PathId{}, record);
}

// The clock is read last: the first start from a place waits for the recorder to look it up.
void log_start(AsyncRecord record, const char* name) {
  const Tracker tracker(call_site());
  if (!tracker) return;
  const CallPath path = tracker.path();
  const SourcePlace source = Tracker::source_of(path);
  record.name = id_of(name);
  record.file = source.file;
  record.line = source.line;
  write(tracker, read_clock(), path.id, record);
}

void log_insertion(AsyncRecord record, const char* name, const char* file, const char* function) {
  const Tracker tracker(call_site());
  if (!tracker) return;
  const CallPath path = tracker.path();
  record.name = id_of(name);
  record.file = id_of(file);
  record.function = id_of(function);
  write(tracker, read_clock(), path.id, record);
}

}  // namespace mixtrace::runtime::async
