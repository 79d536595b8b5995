#include "probes/async/runtime/log.h"

#include "libmcount/probe_kit/tracker.h"
#include "libmcount/process.h"
#include "probes/async/wire.h"

namespace mixtrace::runtime::async {
namespace {

TextId id_of(const char* text) {
  return text != nullptr ? Tracker::text(text, string_length(text)) : TextId{};
}

void write(const Tracker& tracker, Ticks time, PathId path, const AsyncRecord& record) {
  const bool is_definition =
      record.kind == AsyncKind::kDefined || record.kind == AsyncKind::kReplaced;
  tracker.log({protocol::kAsyncTrack, static_cast<std::uint8_t>(record.kind)}, time, path, &record,
              sizeof record,
              is_definition ? Tracker::Keeping::kForGood : Tracker::Keeping::kUntilNoRoom);
}

void write_pause(const Tracker& tracker, Ticks entered, Ticks now) {
  constexpr Ticks kPausesPerMillisecond = 50;  // Any lookup takes longer than one of these.
  if (now > entered + ledger::shape().ticks_per_millisecond / kPausesPerMillisecond) {
    write(tracker, entered, PathId{}, {.kind = AsyncKind::kWaitBegins});
    write(tracker, now, PathId{}, {.kind = AsyncKind::kWaitEnds});
  }
}

// The first start from a place waits for the recorder to look it up, since `entered`. That is no
// part of this operation, and no work that overlaps the others.
void write_start(const Tracker& tracker, Ticks entered, PathId path, const AsyncRecord& record) {
  const Ticks now = read_clock();
  write_pause(tracker, entered, now);
  write(tracker, now, path, record);
}

}  // namespace

void log_pause(Ticks entered) {
  const Ticks now = read_clock();
  if (const Tracker tracker(call_site()); tracker) write_pause(tracker, entered, now);
}

void log(Ticks time, AsyncRecord record, const char* name, const char* error) {
  const Tracker tracker(call_site());
  if (!tracker) return;
  record.name = id_of(name);
  record.error = id_of(error);
  write(tracker, time, PathId{}, record);
}

void log_start(AsyncRecord record, const char* name) {
  const Ticks entered = read_clock();
  const Tracker tracker(call_site());
  if (!tracker) return;
  const CallPath path = tracker.path();
  const SourcePlace source = Tracker::source_of(path);
  record.name = id_of(name);
  record.file = source.file;
  record.line = source.line;
  write_start(tracker, entered, path.id, record);
}

void log_insertion(AsyncRecord record, const char* name, const char* file, const char* function) {
  const Ticks entered = read_clock();
  const Tracker tracker(call_site());
  if (!tracker) return;
  const CallPath path = tracker.path();
  record.name = id_of(name);
  record.file = id_of(file);
  record.function = id_of(function);
  write_start(tracker, entered, path.id, record);
}

}  // namespace mixtrace::runtime::async
