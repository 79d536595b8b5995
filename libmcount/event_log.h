// How the slow paths write to a thread's ring. The caller must hold a ThreadAccess.
//
// Without a time filter, each entry and exit is appended at once. With one, it is unknown at the
// entry whether the call will be kept. So the entry is *held* in an array of the open calls. A
// short call just drops its held entry. A slow call logs the held entries of its callers, then its
// own, then its exit:
//
//   held: main solve relax     relax returns after 2 us     held: main solve
//   held: main solve relax     relax returns after 5 ms     held: main* solve*   (* is kLogged)
//                                                           ring: main solve relax exit
//
// Arguments and markers that go with a held call are *staged*: they wait too, and share its fate.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

void start_log(Thread& thread, void* shared_memory);
// Before a new thread takes the ring: the calls that the old one left open go into it.
void hand_over_log(Thread& thread);
// Without a time filter, for the length of a pause.
void start_holding(Thread& thread);
void stop_holding(Thread& thread);
void drop_ring(Thread& thread, bool keep_address);

// Waits for the recorder if need be. If that is gone, shuts the latch and returns false.
bool make_room(Thread& thread);

inline void append(Thread& thread, const Record& record) {
  if (thread.cursor >= thread.limit && !make_room(thread)) return;
  *thread.cursor = record;
  order_for_signals();
  protocol::publish(*thread.ring, ++thread.cursor);
}

void hold_entry(Thread& thread, const Record& record);
void release_entry(Thread& thread, RecordKind exit, Ticks time, Ticks required);
// Holds an entry before the innermost `inner` ones, none of which may have been logged.
void hold_entry_before(Thread& thread, std::uint32_t inner, const Record& record);

// Without a time, and with the quietness by which date_dozing_calls() knows it.
inline void hold_dozing_entry(Thread& thread, std::uint32_t function) {
  constexpr RecordKind kDozingEntry{static_cast<std::uint32_t>(RecordKind::kEntry) | 1U << 24};
  static_assert(protocol::quietness_in(kDozingEntry) == 1);
  *thread.held = {protocol::kNotStamped, function, kDozingEntry};
  order_for_signals();
  thread.held++;
}

void forget_staged_records(Thread& thread);

// Drops the innermost held entry, and what waits with it.
inline void forget_held_call(Thread& thread) {
  thread.held[-1].value = 0;
  order_for_signals();
  thread.held--;
  if (thread.staged_count > 0) forget_staged_records(thread);
}

// Logs the held entries, whatever their calls' duration will be.
void keep_open_calls(Thread& thread, Ticks time);

inline void log_entry(Thread& thread, RecordKind kind, std::uint32_t function, Ticks time) {
  thread.last_time = time;
  if (thread.min_duration == 0) {
    append(thread, {time, function, kind});
  } else {
    hold_entry(thread, {time, function, kind});
  }
}

// A held call stays if it has lasted as long as `required`.
inline void log_exit(Thread& thread, RecordKind kind, Ticks time, Ticks required) {
  thread.last_time = time;
  if (thread.min_duration == 0) {
    append(thread, {time, 0, kind});
  } else {
    release_entry(thread, kind, time, required);
  }
}

struct Bytes {
  std::uint16_t type;
  const void* data;
  std::uint32_t size;  // At most protocol::kMostBytes.
};

// They go with the entry or exit that the thread logs next, and share its fate under a time filter.
// So that entry's exit must come through log_exit(), as it does from the general hook.
void log_attachment(Thread& thread, Bytes bytes);

// Without a time filter: does what log_attachment() and append() do, in one step. The bytes must be
// followed by room for a record's worth, as they are copied in whole records.
[[gnu::always_inline]] inline void append_attached(Thread& thread, const Bytes& bytes,
                                                   const Record& record) {
  using protocol::kBytesPerRecord;
  // The recorder's core has read this part of the ring. Stores that wait for it hold up all others.
  constexpr int kRecordsAhead = 64;
  Record* next = thread.cursor;
  if (next + bytes.size / kBytesPerRecord + 3 > thread.limit) [[unlikely]] {
    log_attachment(thread, bytes);
    return append(thread, record);
  }
  machine::prepare_to_write(next + kRecordsAhead);
  // Loads no wider than the stores that packed the bytes, or each would wait for those to finish.
  struct [[gnu::packed, gnu::may_alias]] Piece {
    volatile std::uint32_t bits;
  };
  const auto* piece = static_cast<const Piece*>(bytes.data);
  for (std::uint32_t done = 0; done < bytes.size; done += kBytesPerRecord, piece += 3) {
    *next++ = {piece[0].bits | std::uint64_t{piece[1].bits} << 32, piece[2].bits,
               RecordKind::kBytes};
  }
  const protocol::BytesTag tag{bytes.type, static_cast<std::uint16_t>(bytes.size)};
  *next++ = {0, __builtin_bit_cast(std::uint32_t, tag), RecordKind::kAttachment};
  *next++ = record;
  order_for_signals();
  thread.cursor = next;
  protocol::publish(*thread.ring, next);
}

// An instant event, which keeps the open calls whatever their duration. `data` may be empty.
void log_marker(Thread& thread, std::uint32_t function, Ticks time, Bytes data);
// One that shares the fate of the innermost call, whose exit must come through log_exit().
void log_marker_with_call(Thread& thread, std::uint32_t function, Ticks time, Bytes data);

// See protocol/samples.h.
void log_sample(Thread& thread, Ticks time, Bytes data);

// A moment just before the open calls that have not yet lasted this long; `now` if there are none.
Ticks before_calls_younger_than(const Thread& thread, Ticks age, Ticks now);

void log_thread_name(Thread& thread, const protocol::ThreadName& name, Ticks time);

// It bypasses every filter, and keeps no call.
void log_track_record(Thread& thread, const protocol::TrackRecordHead& head, Ticks time,
                      Bytes data);

// At a crash. A call that has not been slow may be anywhere in the calls that it stands for, so the
// trace must not say that they are all open.
void disown_merged_calls(Thread& thread);

// Makes the log agree that `depth` calls are open, where it may hold more.
void cut_log_to_depth(Thread& thread, std::uint32_t depth);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
