#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

#include "trace/job/directory.h"
#include "trace/native/format.h"
#include "trace/test_support.h"
#include "trace/tracks.h"
#include "trace/writer.h"
#include "utils/files.h"

namespace mixtrace::trace {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr Track kMemory{0}, kIo{1}, kAsync{2};
constexpr protocol::EntryType kOfMemory{kMemory, 3}, kOfIo{kIo, 3};

class Tracks : public ::testing::Test {
 protected:
  void start(const StorageLimits& limits = {}) {
    owner_.tracks.add(kMemory);
    writer_ = create_trace(directory_.path(), {}, limits);
    writer_->add_module({"/bin/app"});
    writer_->add_functions(std::vector<Function>{{"main"}, {"work"}});
  }

  void write_two_updates() {
    writer_->add_track_update(
        {.owner = owner_,
         .paths = {{PathId{0}, FunctionId{1}}},
         .texts = {"one"},
         .tallies = {{.number = 2, .type = kOfMemory, .path = PathId{1}, .counters = {5}},
                     {.number = 3, .type = kOfIo, .counters = {6}}},
         .records = {{.type = kOfMemory, .time = 90, .bytes = "late"}}});
    writer_->add_track_update(
        {.owner = owner_,
         .first_path = 2,
         .first_text = 2,
         .paths = {{PathId{1}, FunctionId{2}}},
         .texts = {"two"},
         .tallies = {{.number = 2, .type = kOfMemory, .path = PathId{1}, .counters = {8}}},
         .lasting_records = {
             {.type = kOfMemory, .time = 40, .path = PathId{2}, .bytes = "early"}}});
  }

  std::vector<TrackedProcess> read(Track track) {
    const std::unique_ptr<Reader> reader = open_trace(directory_.path());
    testing::read_checked(*reader);
    std::vector<TrackedProcess> processes;
    reader->read_track(track, [&](TrackedProcess& process) { processes.push_back(process); });
    EXPECT_EQ(reader->has_track(track), !processes.empty());
    return processes;
  }

  const testing::ScratchDirectory directory_;
  TrackOwner owner_{.pid = 7};
  std::unique_ptr<Writer> writer_;
};

TEST_F(Tracks, TheLastTallyCountsAndRecordsComeInOrderOfTime) {
  start();
  write_two_updates();

  const TrackedProcess process = read(kMemory).at(0);
  ASSERT_EQ(process.tallies.size(), 1U);
  EXPECT_EQ(process.tallies[0].counters[0], 8U);
  EXPECT_THAT(process.texts, ElementsAre("", "one", "two"));
  const std::vector<TrackRecord> records = process.records_by_time();
  ASSERT_EQ(records.size(), 2U);
  EXPECT_EQ(records[0].bytes + records[1].bytes, "earlylate");
  EXPECT_THAT(process.functions(records[0].path), ElementsAre(FunctionId{1}, FunctionId{2}));
  EXPECT_THAT(read(kAsync), IsEmpty());
}

TEST_F(Tracks, MaxSizeDropsOnlyRecordsAndSaysSo) {
  start({.max_size = 100'000});
  write_two_updates();
  for (Nanos time = 100; time < 50'000; time += 100) {
    TrackUpdate update{.owner = owner_, .first_path = 3, .first_text = 3};
    for (Nanos next = time; next < time + 100; next++) {
      update.records.push_back(
          {.type = kOfMemory, .time = next, .bytes = std::to_string(next * 0x9e3779b97f4a7c15)});
    }
    writer_->add_track_update(update);
  }

  const TrackedProcess process = read(kMemory).at(0);
  EXPECT_TRUE(process.lacks_records);
  EXPECT_EQ(process.tallies.at(0).counters[0], 8U);
  const std::vector<TrackRecord> records = process.records_by_time();
  EXPECT_EQ(records.at(0).bytes, "early");
  EXPECT_GT(records.at(1).time, 100U);
  EXPECT_EQ(records.back().time, 49'999U);
}

TEST_F(Tracks, DamageAnywhereLeavesValidIdsAndIsReported) {
  start();
  write_two_updates();
  writer_->finish({});
  const std::string sound = read_file(directory_ / native::kTablesFile).value_or("");

  for (std::size_t place = 0; place < sound.size(); place++) {
    std::string damaged = sound;
    damaged[place] ^= 1;
    directory_.write(native::kTablesFile, damaged);
    read(kMemory);
    EXPECT_FALSE(open_trace(directory_.path())->gaps().empty()) << place;
  }
}

}  // namespace
}  // namespace mixtrace::trace
