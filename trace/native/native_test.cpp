#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "trace/directory_error.h"
#include "trace/job/directory.h"
#include "trace/limits.h"
#include "trace/native/fields.h"
#include "trace/native/records.h"
#include "trace/test_support.h"
#include "trace/writer.h"
#include "utils/files.h"

namespace mixtrace::trace {
namespace {

using enum EventKind;
using native::encode_fields;
using native::make_record;
using native::RecordType;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::read_checked;
using Events = std::vector<Event>;
using Calls = std::vector<OpenCall>;

constexpr Nanos kSecond = 1'000'000'000;

// Of every kind, nested properly, with pauses of every size.
Events random_events(unsigned seed, std::size_t count, std::uint32_t functions = 10) {
  std::mt19937_64 random(seed);
  Events events;
  std::vector<std::uint32_t> stack;
  for (Nanos time = 1000; events.size() < count;) {
    time += random() % 20 == 0 ? random() >> (24 + random() % 40) : random() % 260;
    auto kind = random() % 2 == 0 ? kEntry : kExit;
    if (random() % 50 == 0) kind = static_cast<EventKind>(random() % 9);
    if (is_exit(kind) && stack.empty()) continue;
    const std::uint32_t value = is_exit(kind) ? stack.back() : random() % functions;
    if (is_entry(kind)) stack.push_back(value);
    if (is_exit(kind)) stack.pop_back();
    const bool is_start_estimated = is_entry(kind) && random() % 40 == 0;
    events.push_back({time, value, kind, 0, is_start_estimated});
  }
  return events;
}

class Native : public ::testing::Test {
 protected:
  void start(const StorageLimits& limits = {}, std::uint32_t functions = 10) {
    writer_ = create_trace(directory_.path(), {}, limits);
    writer_->add_module({"/bin/app"});
    writer_->add_session({"0123456789abcdef", 7, 1, "/bin/app"});
    std::vector<Function> table;
    for (std::uint32_t id = 1; id < functions; ++id) table.push_back({"f" + std::to_string(id)});
    writer_->add_functions(table);
  }

  StreamWriter& add_stream() {
    const auto tid = static_cast<std::int32_t>(7 + streams_.size());
    return *streams_.emplace_back(writer_->add_stream({.pid = 7, .tid = tid, .start = 1}));
  }

  std::unique_ptr<Reader> finish() {
    for (const auto& stream : streams_) stream->close(0, {});
    writer_->finish({});
    return open();
  }

  // Without finish(), this sees what a killed recorder leaves.
  std::unique_ptr<Reader> open() const { return open_trace(directory_.path()); }

  std::uint64_t size_on_disk() const {
    std::uint64_t size = 0;
    const auto names = list_directory(directory_.path());
    for (const std::string& name : *names) size += InputFile(directory_ / name).size();
    return size;
  }

  // Writes until that fails, and checks that the trace holds a prefix and says why.
  void expect_early_stop(const StorageLimits& limits, const std::string& reason) {
    start(limits);
    const Events events = random_events(1, 300'000);
    add_stream().append(events);
    const auto reader = finish();
    const Events kept = read_checked(*reader)[0];
    EXPECT_THAT(writer_->failure(), HasSubstr(reason));
    ASSERT_THAT(reader->gaps(), ElementsAre(HasSubstr(writer_->failure())));
    ASSERT_GT(kept.size(), 0);
    EXPECT_TRUE(std::equal(kept.begin(), kept.end(), events.begin()));
  }

  void expect_early_stop_on_small_disk(const StorageLimits& limits, const std::string& reason) {
    constexpr int kNotAllowed = 77;
    std::fflush(nullptr);
    const pid_t child = ::fork();
    if (child == 0) {
      const auto set = [](const char* path, const std::string& text) {
        std::FILE* const file = std::fopen(path, "w");
        return file != nullptr && std::fputs(text.c_str(), file) >= 0 && std::fclose(file) == 0;
      };
      const std::string user = "0 " + std::to_string(::geteuid()) + " 1";
      const std::string group = "0 " + std::to_string(::getegid()) + " 1";
      if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 || !set("/proc/self/setgroups", "deny") ||
          !set("/proc/self/uid_map", user) || !set("/proc/self/gid_map", group) ||
          ::mount("none", directory_.path().c_str(), "tmpfs", 0, "size=400k") != 0) {
        ::_exit(kNotAllowed);
      }
      EXPECT_NO_THROW(expect_early_stop(limits, reason));
      std::fflush(nullptr);
      ::_exit(HasFailure() ? 1 : 0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    if (WEXITSTATUS(status) == kNotAllowed) GTEST_SKIP() << "private mounts are not allowed here";
    EXPECT_EQ(status, 0);
  }

  testing::ScratchDirectory directory_;
  std::unique_ptr<Writer> writer_;
  std::vector<std::unique_ptr<StreamWriter>> streams_;
};

TEST_F(Native, PayloadsStayWithTheirEvents) {
  start();
  StreamWriter& stream = add_stream();
  const Events events = random_events(3, 50000);
  // Large enough to end chunks early, and absent from most events.
  const auto payload_of = [](std::size_t index) {
    return index % 7 != 0 ? std::string() : std::to_string(index) + std::string(index % 900, 'x');
  };
  for (std::size_t index = 0; index < events.size(); ++index) {
    if (index % 2 == 0 && payload_of(index).empty()) {
      stream.append({&events[index], 1});
    } else {
      stream.append(events[index], payload_of(index));
    }
  }
  const auto reader = finish();
  ASSERT_GT(reader->chunks(StreamId{0}).size(), 2U);
  Chunk chunk;
  std::size_t index = 0;
  for (std::size_t number = 0; number < reader->chunks(StreamId{0}).size(); ++number) {
    ASSERT_TRUE(reader->read_chunk(StreamId{0}, number, chunk));
    for (const Event& event : chunk.events) {
      ASSERT_EQ(chunk.payloads->of(event), payload_of(index++));
    }
  }
  EXPECT_EQ(index, events.size());
}

TEST_F(Native, TablesComeBackAndTaskLinesAreUftraces) {
  writer_ = create_trace(directory_.path(), {.command_line = "a\nb\\n", .utc_offset = -5});
  const ModuleId module = writer_->add_module({"/lib/x y.so", "abcd"});
  const SessionId later = writer_->add_session({"00000000000000bb", 8, 2 * kSecond, "/bin/b"});
  writer_->add_session({"00000000000000aa", 7, kSecond + 5, "/bin/a"});
  writer_->add_mappings(later, std::vector<Mapping>{{module, 0x7f00, 3 * kSecond, true}});
  const Function function{"_Z1fv", module, FunctionKind::kPython, 0x1234, 56, "f.c", 9};
  EXPECT_EQ(writer_->add_functions({&function, 1}), FunctionId{1});
  writer_->add_renaming({later, 9, 15, "new"});
  writer_->add_stream({later, 8, 9, 0, false, "old", 10});
  writer_->add_renaming({later, 9, 12, "between"});
  writer_->add_renaming({later, 9, 5, "before its start"});
  writer_->add_renaming({later, 10, 12, "without a stream"});
  writer_->add_stream({later, 11, 11, 8, true, "child", 20})->close(30, {});
  writer_->add_gap("a gap");
  writer_->add_crash_report("a crash");
  writer_->finish({.wait_status = 139, .blocks_written = 4});

  const auto reader = open();
  const Metadata& read = reader->metadata();
  EXPECT_EQ(read.start.command_line, "a\nb\\n");
  EXPECT_EQ(read.start.utc_offset, -5);
  EXPECT_EQ(read.end.value().wait_status, 139);
  EXPECT_EQ(read.end.value().blocks_written, 4);
  EXPECT_EQ(read.modules.at(0).build_id, "abcd");
  const Function& f = read.functions.at(1);
  EXPECT_EQ(std::tie(f.symbol, f.kind, f.address, f.size, f.file, f.line),
            std::tie(function.symbol, function.kind, function.address, function.size, function.file,
                     function.line));
  EXPECT_EQ(read.sessions.at(1).mappings.at(0).bias, 0x7f00);
  EXPECT_EQ(read.streams.at(0).session, SessionId{1});
  EXPECT_EQ(read.streams.at(0).name, "new");
  EXPECT_THAT(read.streams.at(0).former_names,
              ElementsAre(::testing::FieldsAre(12, "old"), ::testing::FieldsAre(15, "between")));
  EXPECT_EQ(read.streams.at(1).end, 30);
  EXPECT_THAT(read.crash_reports, ElementsAre("a crash"));
  EXPECT_THAT(reader->gaps(), ElementsAre("a gap"));
  EXPECT_EQ(writer_->size(), size_on_disk());
  EXPECT_EQ(read_file(directory_ / "task.txt"),
            R"(SESS timestamp=2.000000000 pid=8 sid=00000000000000bb exename="/bin/b"
SESS timestamp=1.000000005 pid=7 sid=00000000000000aa exename="/bin/a"
DLOP timestamp=3.000000000 tid=8 sid=00000000000000bb base=7f00 libname="/lib/x y.so"
TASK timestamp=0.000000010 tid=9 pid=8
FORK timestamp=0.000000020 pid=11 ppid=8
)");
}

TEST_F(Native, RandomStreamsFromSeveralThreadsComeBackExactly) {
  constexpr std::uint32_t kFunctions = 70'000;  // More than fit in an op.
  start({}, kFunctions);
  std::vector<Events> written(4);
  std::vector<std::thread> threads;
  for (unsigned seed = 0; seed < written.size(); ++seed) {
    written[seed] = random_events(seed, 80'000, seed % 2 == 0 ? kFunctions : 50);
    threads.emplace_back([&stream = add_stream(), &events = written[seed], seed] {
      std::mt19937 random(seed);
      for (std::span<const Event> rest = events; !rest.empty();) {
        const std::size_t count = std::min<std::size_t>(rest.size(), random() % (9 << 4 * seed));
        stream.append(rest.first(count));
        rest = rest.subspan(count);
        if (random() % 100 == 0) stream.checkpoint(1, Calls{{FunctionId{1}, 1}});
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  const auto reader = finish();
  EXPECT_TRUE(read_checked(*reader) == written);
  EXPECT_THAT(reader->gaps(), IsEmpty());
  EXPECT_EQ(streams_[1]->call_count(),
            std::count_if(written[1].begin(), written[1].end(),
                          [](const Event& e) { return e.kind == kEntry; }));
}

TEST_F(Native, BackwardTimesAreRaisedAndStrayExitsDropped) {
  start();
  StreamWriter& stream = add_stream();
  stream.append(
      Events{{5, 0, kExit}, {20, 1, kEntry}, {10, 9, kExit}, {900, 0, kExit}, {40, 2, kEntry}});
  EXPECT_THAT(stream.open_calls(), ElementsAre(OpenCall{FunctionId{2}, 40}));
  stream.close(50, Calls{{FunctionId{3}, 45}});
  EXPECT_EQ(read_checked(*finish())[0],
            (Events{{20, 1, kEntry}, {20, 1, kExit}, {40, 2, kEntry}, {45, 3, kEntry}}));
}

TEST_F(Native, CallsBeyondTheDepthLimitAreDroppedWithANote) {
  start();
  StreamWriter& stream = add_stream();
  stream.append(Events(kMaxDepth + 5, {10, 1, kEntry}));
  stream.append(Events(7, {20, 0, kExit}));
  EXPECT_EQ(stream.open_calls().size(), kMaxDepth - 2);
  const auto reader = finish();
  EXPECT_EQ(read_checked(*reader)[0].size(), kMaxDepth + 2);
  EXPECT_THAT(reader->gaps(), ElementsAre(HasSubstr("deeper than 1048576")));
}

TEST_F(Native, AKilledRecorderLeavesTheLastPendingCallsOnly) {
  start();
  StreamWriter& stream = add_stream();
  stream.append(Events{{10, 1, kEntry}});
  stream.checkpoint(kSecond, Calls{{FunctionId{2}, 20}});
  stream.checkpoint(2 * kSecond, Calls{{FunctionId{3}, 30}, {FunctionId{4}, 40}});
  const auto reader = open();
  EXPECT_EQ(read_checked(*reader)[0], (Events{{10, 1, kEntry}, {30, 3, kEntry}, {40, 4, kEntry}}));
  EXPECT_EQ(reader->metadata().streams[0].end, 2 * kSecond);
  EXPECT_THAT(reader->gaps(), ElementsAre("the recorder did not finish: it was killed or still "
                                          "runs; the data ends at timestamp 2.000000000"));

  stream.checkpoint(3 * kSecond, {});
  EXPECT_EQ(read_checked(*open())[0], (Events{{10, 1, kEntry}}));
  stream.checkpoint(4 * kSecond, Calls{{FunctionId{5}, 50}});
  EXPECT_EQ(read_checked(*finish())[0], (Events{{10, 1, kEntry}}));
}

TEST_F(Native, OpenAndPendingCallsKeepTheirEstimatedStarts) {
  start();
  StreamWriter& stream = add_stream();
  stream.append(Events{{10, 1, kEntry}, {20, 2, kEntry, 0, 1}});
  stream.checkpoint(50, Calls{{FunctionId{3}, 30}, {FunctionId{4}, 40, kEntry, true}});
  const auto reader = open();

  Chunk snapshot;
  ASSERT_TRUE(reader->read_chunk(StreamId{0}, 1, snapshot));
  EXPECT_EQ(snapshot.open_at_start,
            (Calls{{FunctionId{1}, 10}, {FunctionId{2}, 20, kEntry, true}}));
  EXPECT_EQ(snapshot.events, (Events{{30, 3, kEntry}, {40, 4, kEntry, 0, 1}}));
}

TEST_F(Native, IdleThreadsCostNoSpaceAndNoFiles) {
  start();
  for (int i = 0; i < 2000; ++i) add_stream().append(Events{{10, 1, kEntry}});
  streams_[0]->close(20, {});
  std::uint64_t size = 0;
  for (Nanos round = 1; round <= 40; ++round) {
    for (const auto& s : streams_) s->checkpoint(round * kSecond / 4, Calls{{FunctionId{2}, 20}});
    if (round == 1) size = size_on_disk();
  }
  EXPECT_EQ(size_on_disk(), size);
  EXPECT_EQ(list_directory(directory_.path())->size(), 5);
  EXPECT_EQ(open()->metadata().streams.back().end, 10 * kSecond);
  EXPECT_EQ(open()->metadata().streams.front().end, 20);
}

TEST_F(Native, MaxSizeKeepsTheNewestEventsAndTheCallsOfIdleThreads) {
  constexpr std::uint64_t kLimit = 40'000;
  start({.max_size = kLimit});
  for (const Calls& pending : {Calls{}, Calls{{FunctionId{2}, 20}}}) {
    add_stream().append(Events{{10, 1, kEntry}});
    streams_.back()->checkpoint(30, pending);
  }
  StreamWriter& busy = add_stream();
  const Events events = random_events(1, 100'000);
  for (std::size_t i = 0; i < events.size(); i += 250) {
    busy.append(std::span(events).subspan(i, 250));
    ASSERT_LE(size_on_disk(), kLimit);
  }
  busy.close(0, {});
  EXPECT_GT(size_on_disk(), kLimit * 3 / 4);
  EXPECT_TRUE(writer_->dropped_oldest());

  const auto reader = open();
  const std::vector<Events> kept = read_checked(*reader);
  EXPECT_THAT(kept[1], ElementsAre(Event{20, 2, kEntry}));
  EXPECT_TRUE(std::equal(kept[2].rbegin(), kept[2].rend(), events.rbegin()));
  for (std::uint32_t id = 0; id < 3; ++id) {
    Chunk chunk;
    ASSERT_TRUE(reader->read_chunk(StreamId{id}, 0, chunk));
    EXPECT_FALSE(chunk.continues);
    if (id == 2) continue;
    EXPECT_THAT(chunk.open_at_start, ElementsAre(OpenCall{FunctionId{1}, 10}));
  }
  EXPECT_THAT(finish()->gaps(), ElementsAre(HasSubstr("--max-size dropped the oldest")));
  EXPECT_LE(size_on_disk(), kLimit);
}

TEST_F(Native, TablesThatOutgrowMaxSizeStopTheRecording) {
  EXPECT_THROW(start({.max_size = 100}), DirectoryError);
  start({.max_size = 8000}, 20'000);
  add_stream().append(random_events(1, 1000));
  EXPECT_THAT(finish()->gaps(), ElementsAre(HasSubstr("no room within --max-size")));
  EXPECT_LE(size_on_disk(), 8000);
}

TEST_F(Native, AFullDiskIsNoted) {
  expect_early_stop_on_small_disk({.min_free_space = 0}, "No space left");
}

TEST_F(Native, RecordingStopsBeforeTheDiskIsFull) {
  expect_early_stop_on_small_disk({}, "nearly full");
}

TEST_F(Native, AFileSizeLimitIsNotedWithoutASignal) {
  rlimit saved{};
  ::getrlimit(RLIMIT_FSIZE, &saved);
  const rlimit small{200'000, saved.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &small), 0);
  EXPECT_NO_THROW(expect_early_stop({}, "ulimit -f"));
  ::setrlimit(RLIMIT_FSIZE, &saved);
}

// Every byte of every file is flipped, and every length tried.
TEST_F(Native, DamageAnywhereIsReportedAndInventsNothing) {
  start();
  const Events events = random_events(1, 300);
  StreamWriter& stream = add_stream();
  for (std::size_t i = 0; i < events.size(); i += 100) {
    stream.append(std::span(events).subspan(i, 100));
    stream.checkpoint(1, {});
  }
  finish();
  const auto by_time = [](const Event& a, const Event& b) { return a.time < b.time; };
  for (const std::string name : {"info", "tables.dat", "status.dat", "events-000001.dat"}) {
    const std::string original = *read_file(directory_ / name);
    for (std::size_t i = 0; i < 2 * original.size(); ++i) {
      const bool flip = i % 2 == 0;
      SCOPED_TRACE(name + (flip ? " flipped at " : " cut at ") + std::to_string(i / 2));
      std::string damaged = original.substr(0, flip ? original.size() : i / 2);
      if (flip) damaged[i / 2] ^= static_cast<char>(1 << i / 2 % 8);
      directory_.write(name, damaged);
      if (name == "info" && i / 2 < std::string_view("mixtrace-data 1").size() + (flip ? 1 : 0)) {
        EXPECT_THROW(open(), DirectoryError);
        continue;
      }
      const auto reader = open();
      const Events kept = read_checked(*reader).at(0);
      ASSERT_TRUE(std::includes(events.begin(), events.end(), kept.begin(), kept.end(), by_time));
      const bool in_events = name.starts_with("events");
      ASSERT_GE(kept.size(), !in_events ? 300 : flip ? 200 : 0);
      ASSERT_TRUE(name == "status.dat" || !reader->gaps().empty());
    }
    directory_.write(name, original);
  }
}

TEST_F(Native, ALostTableRecordShiftsNoId) {
  start();
  const std::size_t end_of_first_block = InputFile(directory_ / "tables.dat").size();
  writer_->add_functions(std::vector<Function>{{"later"}});
  std::string tables = *read_file(directory_ / "tables.dat");
  tables[end_of_first_block - 1] ^= 1;
  directory_.write("tables.dat", tables);
  const auto reader = finish();
  EXPECT_EQ(reader->metadata().functions.at(9).symbol, "<unknown>");
  EXPECT_EQ(reader->metadata().functions.at(10).symbol, "later");
  EXPECT_THAT(reader->gaps(), ElementsAre(HasSubstr("tables.dat is damaged")));
}

TEST_F(Native, UnknownRecordsAndATornTailAreNoDamage) {
  start();
  add_stream().append(Events{{10, 1, kEntry}});
  streams_[0]->checkpoint(20, {});
  const std::string unknown = make_record(RecordType{999}, "head", "body");
  for (const char* name : {"tables.dat", "events-000001.dat"}) {
    directory_.append(name, unknown + unknown.substr(0, 22));
  }
  EXPECT_EQ(read_checked(*open())[0].size(), 1);
  EXPECT_THAT(open()->gaps(), ElementsAre(HasSubstr("did not finish")));
}

TEST_F(Native, AMissingSegmentIsAGap) {
  start();
  add_stream().append(Events{{10, 1, kEntry}});
  finish();
  ::unlink((directory_ / "events-000001.dat").c_str());
  EXPECT_THAT(open()->gaps(), Contains("the directory lacks 1 file of events"));
}

TEST_F(Native, AForgedIdIsRefusedBeforeItTakesMemory) {
  start();
  directory_.append("tables.dat", make_record(RecordType::kRename, encode_fields(kMaxIds - 1),
                                              encode_fields("x")));
  EXPECT_THROW(open(), DirectoryError);
}

}  // namespace
}  // namespace mixtrace::trace
