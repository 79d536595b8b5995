#include "recorder/rings/ring_reader.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstring>
#include <random>

#include "trace/job/directory.h"
#include "trace/test_support.h"

namespace mixtrace::recorder {
namespace {

using protocol::Record;
using protocol::RecordKind;
using protocol::Ticks;

constexpr protocol::RingShape kShape{.max_stack = 4, .capacity = 16};
constexpr std::uint32_t kTid = 7;
enum : std::uint32_t { kMain = 1, kWork, kLeaf, kNoSuchFunction };

// Plays the traced thread. What is read goes through the real writer and reader of traces.
class Recording {
 public:
  // Without the cycle counter, ticks are nanoseconds.
  explicit Recording(bool may_use_cycle_counter = false)
      : clock(CLOCK_MONOTONIC, may_use_cycle_counter) {
    const trace::ModuleId module = trace_->add_module({.path = "app"});
    for (const char* name : {"main", "work", "leaf"})
      catalog_.add_without_code({.symbol = name, .module = module});
    header().records_address = reinterpret_cast<std::uint64_t>(records());
  }

  protocol::RingHeader& header() { return *reader.memory().at<protocol::RingHeader>(0); }
  Record* records() { return reader.memory().at<Record>(kShape.records_offset()); }
  Record* held() { return reader.memory().at<Record>(kShape.held_offset()); }

  // Where the thread would wait for room, the reader must make some.
  void log(Record record) {
    if (protocol::writable(header(), kShape, head_) == 0) {
      trace::testing::require(reader.drain_if_due(), "a full ring was not drained");
    }
    records()[head_] = record;
    protocol::publish(header(), records() + head_ + 1);
    head_ = (head_ + 1) % kShape.capacity;
  }
  void start(Ticks time, std::uint32_t tid = kTid) { log({time, tid, RecordKind::kThreadStart}); }
  void enter(Ticks time, std::uint32_t function) { log({time, function, RecordKind::kEntry}); }
  void leave(Ticks time) { log({time, 0, RecordKind::kExit}); }
  void log_bytes(std::string bytes) {
    for (; !bytes.empty(); bytes.erase(0, protocol::kBytesPerRecord)) {
      Record record{.kind = RecordKind::kBytes};
      bytes.copy(reinterpret_cast<char*>(&record), protocol::kBytesPerRecord);
      log(record);
    }
  }
  void attach(const std::string& bytes) {
    log_bytes(bytes);
    log({0, tag_of(bytes.size()), RecordKind::kAttachment});
  }
  static std::uint32_t tag_of(std::size_t size) {
    return std::bit_cast<std::uint32_t>(protocol::BytesTag{1, static_cast<std::uint16_t>(size)});
  }

  std::unique_ptr<trace::Reader> open() const { return trace::open_trace(directory_.path()); }

  // What is on disk now, as in "7: main@10{ leaf@11{ }@12".
  std::string stored() const {
    const auto trace = open();
    std::string text;
    std::size_t stream = 0;
    for (const std::vector<trace::Event>& events : trace::testing::read_checked(*trace)) {
      text += fmt::format("{}{}:", stream > 0 ? " " : "", trace->metadata().streams[stream].tid);
      stream++;
      for (const trace::Event& event : events) {
        const std::string& name = trace->metadata().functions[event.value].symbol;
        text += fmt::format(" {}@{}{}", is_exit(event.kind) ? "}" : name, event.time,
                            is_entry(event.kind) ? "{" : "");
      }
    }
    return text;
  }

  // The process is gone at that time.
  std::string close(trace::Nanos end = 1000) {
    totals = reader.close(end);
    trace_->finish({});
    return stored();
  }

  Clock clock;
  RingTotals totals;
  std::vector<std::string> attachments;  // As "BYTES@TIME".

 private:
  RingReader::Owner owner() {
    return {.process = {.session = trace_->add_session({}), .pid = kTid},
            .on_attachment = [this](const RingBytes& logged, trace::Nanos time, std::string&) {
              attachments.push_back(fmt::format("{}@{}", logged.bytes, time));
              return std::string_view();
            }};
  }

  trace::testing::ScratchDirectory directory_;
  std::unique_ptr<trace::Writer> trace_ = trace::create_trace(directory_.path(), {});
  Catalog catalog_{*trace_, false};
  std::uint32_t head_ = 0;

 public:
  RingReader reader{kShape, owner(), *trace_, clock, catalog_};
};

class RingReading : public testing::Test, protected Recording {};

TEST_F(RingReading, KeepsEveryCallInOrderOverManyLaps) {
  std::string expected = "7:";
  start(1);
  for (Ticks time = 2; time < 400; time += 2) {
    enter(time, kLeaf);
    if (time % 14 == 0) reader.drain_if_due();  // So that drains begin at every index.
    leave(time + 1);
    expected += fmt::format(" leaf@{}{{ }}@{}", time, time + 1);
  }
  EXPECT_EQ(close(), expected);
  EXPECT_EQ(totals.calls, 199U);
  EXPECT_EQ(totals.damaged_rings, 0U);
}

TEST_F(RingReading, JoinsBytesThatWrapRoundOrAreLongerThanTheRing) {
  std::vector<std::string> expected;
  start(1);
  for (std::size_t size = 1; size < 300; size += 5) {
    std::string bytes;
    while (bytes.size() < size) bytes += static_cast<char>('a' + bytes.size() % 26);
    attach(bytes);
    enter(2 * size, kLeaf);
    leave(2 * size + 1);
    expected.push_back(fmt::format("{}@{}", bytes, 2 * size));
  }
  close();
  EXPECT_EQ(attachments, expected);
  EXPECT_EQ(totals.calls, expected.size());
}

TEST_F(RingReading, DrainsANearlyEmptyRingOnlyForAThreadThatWaits) {
  start(1);
  EXPECT_FALSE(reader.drain_if_due());
  header().waiting = 1;
  EXPECT_TRUE(reader.drain_if_due());
  EXPECT_EQ(header().tail, 1U);
}

TEST_F(RingReading, GivesEachThreadThatUsesTheRingAStream) {
  start(1);
  enter(2, kMain);
  start(10, 8);
  enter(11, kLeaf);
  leave(12);
  EXPECT_EQ(close(), "7: main@2{ 8: leaf@11{ }@12");
  EXPECT_EQ(open()->metadata().streams[0].end, 2U);
}

TEST_F(RingReading, AHookThatWasCutShortLeavesNeitherCallsNorBytesBehind) {
  start(1);
  for (const std::uint32_t function : {kMain, kWork, kLeaf}) enter(1 + function, function);
  attach("for a call that was never logged");
  log({9, 1, RecordKind::kDepth});
  log_bytes("cut short");
  attach("whole");
  enter(10, kLeaf);
  EXPECT_EQ(close(), "7: main@2{ work@3{ leaf@4{ }@9 }@9 leaf@10{");
  EXPECT_EQ(attachments, std::vector<std::string>{"whole@10"});
}

TEST_F(RingReading, AKilledThreadsOpenCallsLastUntilItsEnd) {
  start(1);
  enter(2, kMain);
  records()[2] = {3, kLeaf, RecordKind::kEntry};  // Stored, but never published.
  EXPECT_EQ(close(500), "7: main@2{");
  EXPECT_EQ(open()->metadata().streams[0].end, 500U);
}

TEST_F(RingReading, AKilledThreadsHeldCallsFollowTheLoggedOnes) {
  start(1);
  enter(2, kMain);
  held()[0] = {protocol::kLogged, kMain, RecordKind::kEntry};
  held()[1] = {protocol::kNotStamped, kWork, RecordKind::kEntry};
  held()[2] = {30, kLeaf, RecordKind::kEntry};
  ASSERT_TRUE(reader.stack());
  EXPECT_EQ(reader.stack()->calls.size(), 3U);
  EXPECT_EQ(close(), "7: main@2{ work@30{ leaf@30{");
  EXPECT_EQ(totals.calls, 3U);
}

TEST_F(RingReading, ACheckpointStoresOpenCallsForARecorderThatIsThenKilled) {
  start(1);
  enter(2, kMain);
  held()[0] = {5, kWork, RecordKind::kEntry};
  reader.checkpoint();
  EXPECT_EQ(stored(), "7: main@2{ work@5{");
  held()[0] = {};  // It proved short.
  leave(9);
  EXPECT_EQ(close().find("work"), std::string::npos);
}

TEST_F(RingReading, HeldCallsEndAtTheLimitThoughTheSentinelIsOverwritten) {
  start(1);
  for (std::uint32_t depth = 0; depth <= kShape.max_stack; depth++)
    held()[depth] = {5, kLeaf, RecordKind::kEntry};
  EXPECT_EQ(close(), "7: leaf@5{ leaf@5{ leaf@5{ leaf@5{");
}

TEST_F(RingReading, HeldCallsEndAtOneThatIsNoValidEntry) {
  start(1);
  held()[0] = {5, kMain, RecordKind::kEntry};
  held()[1] = {6, kNoSuchFunction, RecordKind::kEntry};
  held()[2] = {7, kLeaf, RecordKind::kEntry};
  EXPECT_EQ(close(), "7: main@5{");
}

TEST(DamagedRing, KeepsWhatCameBeforeABadRecordAndNothingAfter) {
  const Record bad_records[] = {
      {5, kNoSuchFunction, RecordKind::kEntry},
      {5, kNoSuchFunction, RecordKind::kMarker},
      {5, kNoSuchFunction, RecordKind::kEstimatedEntry},
      {5, kLeaf, RecordKind{1000}},
      {5, kLeaf, protocol::with_merged(RecordKind::kExit, 1)},
      {UINT64_MAX, kLeaf, RecordKind::kEntry},
      {5, Recording::tag_of(60'000), RecordKind::kAttachment},
      {5, Recording::tag_of(0), RecordKind::kThreadName},
      {5, 0xff, RecordKind::kMpi},
  };
  for (const Record& bad : bad_records) {
    SCOPED_TRACE(&bad - bad_records);
    Recording ring;
    ring.start(1);
    ring.enter(2, kMain);
    ring.log(bad);
    // More than the ring holds: the thread must not be left waiting.
    for (Ticks time = 10; time < 50; time++) ring.enter(time, kLeaf);
    EXPECT_EQ(ring.close(), "7: main@2{");
    EXPECT_EQ(ring.totals.damaged_rings, 1U);
  }
}

TEST(DamagedRing, AHeadOutsideTheRecordsIsNotFollowedAndTheTailMovesOn) {
  constexpr std::int64_t kSize = sizeof(Record);
  for (const std::int64_t offset : {-kSize, kSize / 2, (kShape.capacity + 1) * kSize}) {
    SCOPED_TRACE(offset);
    Recording ring;
    ring.start(1);
    ring.enter(2, kMain);
    ring.reader.drain_if_due();
    ring.header().head = ring.header().records_address + offset;
    ring.reader.drain_if_due();
    EXPECT_NE(ring.header().tail, 2U);
    EXPECT_EQ(ring.close(), "7: main@2{");
    EXPECT_EQ(ring.totals.damaged_rings, 1U);
  }
}

TEST_F(RingReading, TheTailIsTheReadersOwnWhateverTheProgramStores) {
  start(1);
  enter(2, kMain);
  header().tail = 1'000'000;
  EXPECT_EQ(close(), "7: main@2{");
}

// Records that are nearly right get further than noise does. Samples are in sampling_test.cpp.
TEST(DamagedRing, AnyContentsLeaveATraceThatKeepsItsPromises) {
  std::uint64_t calls = 0, damaged = 0;
  for (unsigned seed = 0; seed < 150; seed++) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Recording ring(/*may_use_cycle_counter=*/seed % 2 == 0);
    const Ticks now =
        ring.clock.uses_cycle_counter() ? planner::read_cycle_counter() : ring.clock.now();
    const auto mostly = [&](std::uint64_t usual) { return random() % 60 != 0 ? usual : random(); };
    const auto any_record = [&] {
      constexpr auto kKinds = static_cast<std::uint32_t>(RecordKind::kMpi) + 1;
      RecordKind kind{static_cast<std::uint32_t>(mostly(random() % kKinds))};
      if (kind == RecordKind::kSample || random() % 3 == 0) kind = RecordKind::kEntry;
      if (kind == RecordKind::kEntry && random() % 8 == 0)
        kind = protocol::with_merged(kind, random() % 256);
      return Record{mostly(now + random() % 1000),
                    static_cast<std::uint32_t>(mostly(1 + random() % 3)), kind};
    };
    if (seed % 8 != 0) ring.start(now);
    for (int step = 0; step < 60; step++) {
      ring.log(any_record());
      ring.held()[random() % kShape.max_stack] = any_record();
      if (random() % 20 == 0) ring.reader.checkpoint();
    }
    EXPECT_NO_THROW(ring.close(ring.clock.now()));
    calls += ring.totals.calls;
    damaged += ring.totals.damaged_rings;
  }
  EXPECT_GT(calls, 1000U);
  EXPECT_GT(damaged, 50U);
}

}  // namespace
}  // namespace mixtrace::recorder
