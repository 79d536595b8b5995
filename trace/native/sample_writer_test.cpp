#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "trace/job/directory.h"
#include "trace/test_support.h"
#include "trace/writer.h"
#include "utils/files.h"

namespace mixtrace::trace {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Samples = std::vector<Sample>;

constexpr std::uint32_t kFunctions = 500;

class StoredSamples : public ::testing::Test {
 protected:
  void start(const StorageLimits& limits = {}) {
    writer_ = create_trace(directory_.path(), {}, limits);
    writer_->add_module({"/bin/app"});
    writer_->add_session({"0123456789abcdef", 7, 1, "/bin/app"});
    writer_->add_functions(std::vector<Function>(kFunctions - 1, {"f"}));
    stream_ = writer_->add_stream({.pid = 7, .tid = 7, .start = 1});
    tables_.files.push_back({"app.c", "/src/app.c"});
    writer_->add_source_file(tables_.files.back());
  }

  // Two in a millisecond, each with a stack and a line of its own, and then a checkpoint.
  void sample(std::size_t count) {
    for (std::size_t i = 0; i < count; i++) {
      const auto function = static_cast<FunctionId>(random_() % kFunctions);
      const auto parent = static_cast<StackId>(random_() % (index_of(last_stack_) + 1));
      tables_.stacks.push_back({parent, function, random_() % 2 == 0});
      tables_.lines.push_back({function, SourceFileId{1}, static_cast<std::uint32_t>(i)});
      const Nanos cpu = (450 + random_() % 100) * 1000;
      time_ += cpu + random_() % 20'000;
      samples_.push_back({time_, cpu, i % 10 == 0 ? cpu - 1000 : 0,
                          writer_->add_stack(tables_.stacks.back()),
                          writer_->add_line(tables_.lines.back())});
      last_stack_ = std::max(last_stack_, samples_.back().stack);
      stream_->append_sample(samples_.back());
    }
    stream_->checkpoint(1, {});
  }

  void finish() {
    stream_->close(0, {});
    writer_->finish({});
  }

  Samples read() {
    reader_ = open_trace(directory_.path());
    testing::check_tables(reader_->metadata());
    return testing::read_checked_samples(*reader_, StreamId{0});
  }

  testing::ScratchDirectory directory_;
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<StreamWriter> stream_;
  std::unique_ptr<Reader> reader_;
  SampleTables tables_;
  Samples samples_;
  std::mt19937_64 random_;
  StackId last_stack_{};
  Nanos time_ = 1000;
};

TEST_F(StoredSamples, ComeBackExactlyFromAStreamWithoutEvents) {
  start();
  sample(40'000);
  finish();
  EXPECT_EQ(read(), samples_);
  const Metadata& metadata = reader_->metadata();
  EXPECT_EQ(metadata.samples.stacks, tables_.stacks);
  EXPECT_EQ(metadata.samples.files, tables_.files);
  EXPECT_EQ(metadata.samples.lines, tables_.lines);
  EXPECT_EQ(metadata.streams[0].end, time_);
  EXPECT_THAT(reader_->gaps(), IsEmpty());
}

TEST_F(StoredSamples, CpuTimeIsRoundedAndBackwardTimesAreRaised) {
  start();
  stream_->append_sample({.time = 50, .cpu = 2'600, .system = 9'000});
  stream_->append_sample({.time = 40, .cpu = 1'400});
  finish();
  EXPECT_EQ(read(), (Samples{{50, 3'000, 3'000}, {50, 1'000}}));
}

TEST_F(StoredSamples, AKilledRecorderLeavesThoseUpToItsLastCheckpoint) {
  start();
  sample(10);
  stream_->append_sample({.time = time_ + 1});
  EXPECT_EQ(read(), samples_);
  EXPECT_THAT(reader_->gaps(), ElementsAre(HasSubstr("did not finish")));
}

TEST_F(StoredSamples, ASecondIsSmallEvenIfNoStackOrLineRecurs) {
  start();
  const std::uint64_t before = writer_->size();
  for (int checkpoint = 0; checkpoint < 4; checkpoint++) sample(500);
  EXPECT_LT(writer_->size() - before, 36'000);
}

TEST_F(StoredSamples, MaxSizeKeepsTheNewestAndBoundsTheirTables) {
  start({.max_size = 100'000});
  for (int checkpoint = 0; checkpoint < 80; checkpoint++) sample(500);
  finish();
  EXPECT_EQ(writer_->failure(), "");
  EXPECT_LE(writer_->size(), 100'000);
  const Samples kept = read();
  ASSERT_GT(kept.size(), 1000);
  EXPECT_TRUE(std::equal(kept.rbegin(), kept.rend(), samples_.rbegin()));
  EXPECT_THAT(reader_->gaps(), ElementsAre(HasSubstr("stacks filled a quarter of --max-size"),
                                           HasSubstr("--max-size dropped the oldest")));
}

TEST_F(StoredSamples, DamageAnywhereIsReportedAndCostsOneChunk) {
  start();
  for (int checkpoint = 0; checkpoint < 3; checkpoint++) sample(4);
  finish();
  for (const std::string name : {"tables.dat", "events-000001.dat"}) {
    const std::string original = *read_file(directory_ / name);
    for (std::size_t i = 0; i < original.size(); ++i) {
      SCOPED_TRACE(name + " flipped at " + std::to_string(i));
      std::string damaged = original;
      damaged[i] ^= static_cast<char>(1 << i % 8);
      directory_.write(name, damaged);
      ASSERT_EQ(read().size(), name == "tables.dat" ? 12 : 8);
      ASSERT_FALSE(reader_->gaps().empty());
    }
    directory_.write(name, original);
  }
}

TEST_F(StoredSamples, ALostLastChunkIsAGap) {
  start();
  sample(4);
  const std::string first_chunk = *read_file(directory_ / "events-000001.dat");
  sample(4);
  finish();
  directory_.write("events-000001.dat", first_chunk);
  EXPECT_EQ(read().size(), 4);
  EXPECT_THAT(reader_->gaps(), ElementsAre("part of the samples is missing for thread 7"));
}

TEST_F(StoredSamples, IdsBeyondTheTablesBecomeUnknown) {
  start();
  stream_->append_sample({.time = 5, .stack = StackId{9}, .line = LineId{9}});
  writer_->add_stack({.parent = StackId{1}});  // Its own parent.
  finish();
  EXPECT_EQ(read(), (Samples{{.time = 5}}));
  EXPECT_THAT(reader_->gaps(), Contains(HasSubstr("stacks or lines of some samples are missing")));
  EXPECT_THAT(reader_->gaps(), Contains(HasSubstr("tables.dat is damaged")));
}

}  // namespace
}  // namespace mixtrace::trace
