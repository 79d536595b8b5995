#include "libmcount/event_log.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <ctime>

#include "libmcount/process.h"

namespace mixtrace::runtime {
namespace {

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

void log_held_calls(Thread& thread) {
  Record* call = thread.held;
  while (call[-1].time != kLogged) call--;
  for (; call != thread.held; call++) {
    append(thread, *call);
    order_for_signals();
    call->time = kLogged;
  }
}

void forget_held_call(Thread& thread) {
  thread.held[-1].value = 0;
  order_for_signals();
  thread.held--;
}

}  // namespace

void start_log(Thread& thread, void* shared_memory) {
  thread.ring = static_cast<protocol::RingHeader*>(shared_memory);
  thread.cursor = first_record(thread);
  thread.limit = thread.cursor + process.settings.ring.stride();
  thread.ring->records_address = reinterpret_cast<std::uint64_t>(thread.cursor);
  thread.held = first_held(thread);
  thread.held[-1].time = kLogged;  // Ends every walk outwards.
  thread.min_duration = process.settings.min_duration;
}

void hand_over_log(Thread& thread) {
  stamp_wrappers(thread, thread.last_time);
  log_held_calls(thread);
  while (thread.held != first_held(thread)) forget_held_call(thread);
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
    ring.waiting = 1;
    system_call(SYS_futex, &ring.tail, FUTEX_WAIT, tail, &patience);
    ring.waiting = 0;
  }
  thread.gate = kGateShut;
  return false;
}

void hold_entry(Thread& thread, const Record& record) {
  stamp_wrappers(thread, record.time);
  *thread.held = record;
  order_for_signals();
  thread.held++;
}

void release_entry(Thread& thread, RecordKind exit, Ticks time) {
  stamp_wrappers(thread, time);
  const Ticks entered = thread.held[-1].time;
  const bool keep = protocol::keep_finished_call(time > entered ? time - entered : 0,
                                                 thread.min_duration, entered == kLogged);
  if (keep) log_held_calls(thread);
  forget_held_call(thread);
  if (keep) append(thread, {time, 0, exit});
}

void cut_log_to_depth(Thread& thread, std::uint32_t depth) {
  std::uint32_t logged = depth;
  if (thread.min_duration != 0) {
    Record* const first = first_held(thread);
    thread.held->value = 0;
    while (thread.held > first + depth) forget_held_call(thread);
    while (logged > 0 && first[logged - 1].time != kLogged) logged--;
  }
  append(thread, {read_clock(), logged, RecordKind::kDepth});
}

}  // namespace mixtrace::runtime
