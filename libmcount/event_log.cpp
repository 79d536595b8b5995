#include "libmcount/event_log.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <ctime>

#include "libmcount/cost_sampling.h"
#include "libmcount/process.h"

namespace mixtrace::runtime {

// Under a time filter, attachments and markers wait in order. The place of what precedes the held
// call number N is 2N, and that of its attachments 2N + 1.
struct StagedRecord {
  Record record;
  std::uint32_t place;
};

namespace {

constexpr std::uint32_t kMostStaged = 1 << 16;

using protocol::kLogged;
using protocol::kNotStamped;

Record* at_offset(const Thread& thread, std::size_t offset) {
  return reinterpret_cast<Record*>(reinterpret_cast<char*>(thread.ring) + offset);
}
Record* first_held(const Thread& thread) {
  return at_offset(thread, process.settings.ring.held_offset());
}
Record* first_record(const Thread& thread) {
  return at_offset(thread, process.settings.ring.records_offset());
}

void ring_doorbell() {
  process.control->doorbell++;
  system_call(SYS_futex, &process.control->doorbell, FUTEX_WAKE, 1);
}

void stamp_wrappers(Thread& thread, Ticks time) {
  for (Record* call = thread.held - 1; call->time == kNotStamped; call--) call->time = time;
}

std::uint32_t place_before(const Thread& thread, const Record* call) {
  return 2 * static_cast<std::uint32_t>(call - first_held(thread));
}

void log_held_calls(Thread& thread) {
  const StagedRecord* staged = thread.staged;
  const StagedRecord* const end = staged + thread.staged_count;
  thread.staged_count = 0;
  Record* call = thread.held;
  while (call[-1].time != kLogged) call--;
  for (; call != thread.held; call++) {
    for (; staged != end && staged->place <= place_before(thread, call) + 1; staged++) {
      append(thread, staged->record);
    }
    const RecordKind kind =
        protocol::with_merged(protocol::plain(call->kind), protocol::merged_in(call->kind));
    append(thread, {call->time, call->value, kind});
    order_for_signals();
    call->time = kLogged;
  }
  for (; staged != end; staged++) append(thread, staged->record);
}

template <typename Store>
void encode(Bytes bytes, RecordKind kind, Ticks time, Store store) {
  const char* next = static_cast<const char*>(bytes.data);
  std::uint32_t left = bytes.size;
  Record record{0, 0, RecordKind::kBytes};
  for (; left >= protocol::kBytesPerRecord; left -= protocol::kBytesPerRecord) {
    __builtin_memcpy(&record, next, protocol::kBytesPerRecord);
    next += protocol::kBytesPerRecord;
    store(record);
  }
  for (std::uint32_t i = 0; i < left; i++) reinterpret_cast<volatile char*>(&record)[i] = next[i];
  if (left > 0) store(record);
  const protocol::BytesTag tag{bytes.type, static_cast<std::uint16_t>(bytes.size)};
  store(Record{time, __builtin_bit_cast(std::uint32_t, tag), kind});
}

void append_bytes(Thread& thread, Bytes bytes, RecordKind kind, Ticks time) {
  encode(bytes, kind, time, [&](const Record& record) { append(thread, record); });
}

// Without room to wait, the open calls are kept and the bytes follow at once.
bool can_stage(Thread& thread, Bytes bytes) {
  if (thread.min_duration == 0) return false;
  if (thread.staged == nullptr) {
    thread.staged = static_cast<StagedRecord*>(map_private(kMostStaged * sizeof(StagedRecord)));
  }
  if (thread.staged != nullptr &&
      thread.staged_count + bytes.size / protocol::kBytesPerRecord + 3 <= kMostStaged) {
    return true;
  }
  keep_open_calls(thread, read_clock());
  return thread.staged != nullptr;
}

void stage(Thread& thread, const Record& record, std::uint32_t place) {
  thread.staged[thread.staged_count] = {record, place};
  order_for_signals();
  thread.staged_count++;
}

void stage_attachment(Thread& thread, Bytes bytes, std::uint32_t place) {
  encode(bytes, RecordKind::kAttachment, 0,
         [&](const Record& record) { stage(thread, record, place); });
}

}  // namespace

void start_log(Thread& thread, void* shared_memory) {
  thread.ring = static_cast<protocol::RingHeader*>(shared_memory);
  thread.cursor = first_record(thread);
  thread.limit = thread.cursor + process.settings.ring.stride();
  thread.ring->records_address = reinterpret_cast<std::uint64_t>(thread.cursor);
  thread.held = first_held(thread);
  thread.staged_count = 0;
  thread.held[-1].time = kLogged;  // Ends every walk outwards.
  thread.min_duration = process.settings.min_duration;
  thread.is_paused = false;
}

void hand_over_log(Thread& thread) {
  stamp_wrappers(thread, thread.last_time);
  log_held_calls(thread);
  while (thread.held != first_held(thread)) forget_held_call(thread);
}

void start_holding(Thread& thread) {
  for (const Frame* frame = &thread.root; frame != thread.top;) {
    frame = frame->next;
    if (frame->kept) *thread.held++ = {kLogged, frame->info.function, RecordKind::kEntry};
  }
  thread.min_duration = 1;
}

void stop_holding(Thread& thread) {
  hand_over_log(thread);
  thread.min_duration = 0;
}

void drop_ring(Thread& thread, bool keep_address) {
  const std::size_t size = process.settings.ring.bytes();
  if (keep_address) {
    map_memory(reinterpret_cast<std::uint64_t>(thread.ring), size, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED);
    first_held(thread)[-1].time = kLogged;
  } else {
    unmap(thread.ring, size);
  }
}

bool make_room(Thread& thread) {
  const protocol::RingShape shape = process.settings.ring;
  protocol::RingHeader& ring = *thread.ring;
  const auto head =
      static_cast<std::uint32_t>(thread.cursor - first_record(thread)) % shape.capacity;
  while (recorder_listens()) {
    ring_doorbell();
    const std::uint32_t tail = ring.tail;
    if (const std::uint32_t room = protocol::writable(ring, shape, head); room > 0) {
      // The limit goes first: with it, the old cursor only brings us back here.
      thread.limit = first_record(thread) + head + room;
      order_for_signals();
      thread.cursor = first_record(thread) + head;
      return true;
    }
    const timespec patience{.tv_sec = 0, .tv_nsec = 100'000'000};
    const Stopwatch stopwatch(&protocol::ControlPage::nanos_at_full_rings);
    ring.waiting = 1;
    system_call(SYS_futex, &ring.tail, FUTEX_WAIT, tail, &patience);
    ring.waiting = 0;
  }
  thread.latch = kLatchShut;
  return false;
}

void forget_staged_records(Thread& thread) {
  while (thread.staged_count > 0 &&
         thread.staged[thread.staged_count - 1].place > place_before(thread, thread.held)) {
    thread.staged_count--;
  }
}

void keep_open_calls(Thread& thread, Ticks time) {
  stamp_wrappers(thread, time);
  log_held_calls(thread);
}

void hold_entry(Thread& thread, const Record& record) {
  stamp_wrappers(thread, record.time);
  *thread.held = record;
  order_for_signals();
  thread.held++;
}

void hold_entry_before(Thread& thread, std::uint32_t inner, const Record& record) {
  Record* const place = thread.held - inner;
  for (Record* call = thread.held; call != place; call--) *call = call[-1];
  *place = record;
  thread.held++;
  for (std::uint32_t index = 0; index < thread.staged_count; index++) {
    std::uint32_t& staged = thread.staged[index].place;
    if (inner > 0 && staged > place_before(thread, place)) staged += 2;
  }
}

void release_entry(Thread& thread, RecordKind exit, Ticks time, Ticks required) {
  stamp_wrappers(thread, time);
  const Ticks entered = thread.held[-1].time;
  const bool keep = protocol::keep_finished_call(time > entered ? time - entered : 0, required,
                                                 entered == kLogged);
  const std::uint32_t exits = keep ? 1 + protocol::merged_in(thread.held[-1].kind) : 0;
  if (keep) log_held_calls(thread);
  forget_held_call(thread);
  for (std::uint32_t i = 0; i < exits; i++) append(thread, {time, 0, exit});
}

void disown_merged_calls(Thread& thread) {
  if (thread.min_duration == 0) return;
  Record& call = thread.held[-1];
  const bool is_young = call.time == kNotStamped || read_clock() - call.time < thread.min_duration;
  if (is_young) call.kind = protocol::plain(call.kind);
}

void log_attachment(Thread& thread, Bytes bytes) {
  if (can_stage(thread, bytes)) {
    stage_attachment(thread, bytes, place_before(thread, thread.held) + 1);
  } else if (thread.min_duration == 0) {
    append_bytes(thread, bytes, RecordKind::kAttachment, 0);
  }
}

void log_marker(Thread& thread, std::uint32_t function, Ticks time, Bytes data) {
  keep_open_calls(thread, time);
  if (data.size > 0) append_bytes(thread, data, RecordKind::kAttachment, 0);
  append(thread, {time, function, RecordKind::kMarker});
}

void log_marker_with_call(Thread& thread, std::uint32_t function, Ticks time, Bytes data) {
  if (!can_stage(thread, data)) return log_marker(thread, function, time, data);
  const std::uint32_t place = place_before(thread, thread.held);
  if (data.size > 0) stage_attachment(thread, data, place);
  stage(thread, {time, function, RecordKind::kMarker}, place);
}

void log_sample(Thread& thread, Ticks time, Bytes data) {
  append_bytes(thread, data, RecordKind::kSample, time);
}

Ticks before_calls_younger_than(const Thread& thread, Ticks age, Ticks now) {
  constexpr Ticks kMargin = 8;  // Still earlier when both are rounded to nanoseconds.
  Ticks time = now;
  for (const Record* call = thread.held - 1; call->time != kLogged; call--) {
    if (call->time == kNotStamped) continue;
    if (call->time + age <= now) break;
    time = call->time - kMargin;
  }
  return time;
}

void log_thread_name(Thread& thread, const protocol::ThreadName& name, Ticks time) {
  append_bytes(thread, {0, &name, sizeof name}, RecordKind::kThreadName, time);
}

void log_track_record(Thread& thread, const protocol::TrackRecordHead& head, Ticks time,
                      Bytes data) {
  static_assert(sizeof head == protocol::kBytesPerRecord);
  Record first{0, 0, RecordKind::kBytes};
  __builtin_memcpy(static_cast<void*>(&first), &head, sizeof head);
  append(thread, first);
  encode(data, RecordKind::kTrack, time, [&](Record record) {
    if (record.kind == RecordKind::kTrack) {
      record.value = __builtin_bit_cast(
          std::uint32_t,
          protocol::BytesTag{0, static_cast<std::uint16_t>(sizeof head + data.size)});
    }
    append(thread, record);
  });
}

void cut_log_to_depth(Thread& thread, std::uint32_t depth) {
  std::uint32_t logged = depth;
  if (thread.min_duration != 0) {
    Record* const first = first_held(thread);
    thread.held->value = 0;
    while (thread.held > first + depth) forget_held_call(thread);
    while (logged > 0 && first[logged - 1].time != kLogged) logged--;
    for (const Record* call = first + logged; call != first;)
      logged += protocol::merged_in((--call)->kind);
  }
  append(thread, {read_clock(), logged, RecordKind::kDepth});
}

}  // namespace mixtrace::runtime
