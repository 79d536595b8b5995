// The two ends of a ring, as threads, so that ThreadSanitizer can judge their ordering.
#include "protocol/ring.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace mixtrace::protocol {
namespace {

struct Ring {
  explicit Ring(std::uint32_t capacity) : shape{.capacity = capacity}, records(capacity) {
    header.records_address = reinterpret_cast<std::uint64_t>(records.data());
  }

  RingHeader header{};
  RingShape shape;
  std::vector<Record> records;
};

void write_sequence(Ring& ring, std::uint32_t count) {
  std::uint32_t head = 0;
  for (std::uint32_t next = 0; next < count; head %= ring.shape.capacity) {
    std::uint32_t room = writable(ring.header, ring.shape, head);
    if (room == 0) std::this_thread::yield();
    for (; room > 0 && next < count; room--, next++) {
      ring.records[head++] = {next * Ticks{3}, next, RecordKind::kEntry};
      publish(ring.header, ring.records.data() + head);
    }
  }
}

TEST(Ring, EveryRecordArrivesOnceWholeAndInOrder) {
  constexpr std::uint32_t kCount = 20'000;
  for (const std::uint32_t capacity : {64U, 256U}) {
    Ring ring(capacity);
    std::thread writer([&] { write_sequence(ring, kCount); });
    std::uint32_t wrong = 0;
    for (std::uint32_t expected = 0, tail = 0; expected < kCount;) {
      std::uint32_t waiting = readable(ring.header, ring.shape, tail);
      if (waiting == 0) std::this_thread::yield();
      for (; waiting > 0; waiting--, expected++, tail = (tail + 1) % capacity) {
        const Record record = ring.records[tail];
        wrong += record.value != expected || record.time != expected * Ticks{3} ? 1 : 0;
      }
      consume(ring.header, tail);
    }
    writer.join();
    EXPECT_EQ(wrong, 0U);
  }
}

TEST(Ring, AFullRingKeepsOneRecordFree) {
  Ring ring(16);
  write_sequence(ring, 15);
  EXPECT_EQ(readable(ring.header, ring.shape, 0), 15U);
  EXPECT_EQ(writable(ring.header, ring.shape, 15), 0U);
  ring.header.waiting = 1;
  EXPECT_TRUE(consume(ring.header, 1));
  EXPECT_EQ(writable(ring.header, ring.shape, 15), 1U);
}

TEST(Ring, AScribbledHeadIsNoticed) {
  Ring ring(16);
  const std::uint64_t first = ring.header.records_address;
  for (const std::uint64_t head : {first - 16, first + 3, first + 17 * sizeof(Record), ~0UL}) {
    ring.header.head = head;
    EXPECT_EQ(readable(ring.header, ring.shape, 0), kDamagedRing);
  }
}

}  // namespace
}  // namespace mixtrace::protocol
