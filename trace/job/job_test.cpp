#include <gmock/gmock.h>
#include <sys/stat.h>

#include "trace/job/claim.h"
#include "trace/job/job_reader.h"
#include "trace/test_support.h"
#include "trace/writer.h"

namespace mixtrace::trace {
namespace {

using ::testing::ElementsAre;
using testing::ScratchDirectory;

// Each function is called once, for 10 ns, from time 100 on, and sampled half-way.
void write_rank(const std::string& directory, std::int32_t rank, const std::string& boot_id,
                const std::vector<std::string>& symbols) {
  const std::string job =
      claim_rank({.directory = directory, .identity = {"r", "l"}, .rank = rank});
  const auto writer = create_trace(rank_directory(job, rank), {.system = {.boot_id = boot_id}});
  writer->add_module({.path = "/app"});
  const auto stream = writer->add_stream(
      {.session = writer->add_session({.pid = 7, .start = 50}), .pid = 7, .tid = 7, .start = 50});
  Nanos time = 100;
  for (const std::string& symbol : symbols) {
    const FunctionId id = writer->add_functions(std::vector<Function>{{.symbol = symbol}});
    stream->append(std::vector<Event>{{time, index_of(id)}, {time + 10, 0, EventKind::kExit}});
    const SourceFileId file = writer->add_source_file({symbol + ".c", "/src/" + symbol + ".c"});
    stream->append_sample({.time = time + 5,
                           .stack = writer->add_stack({.function = id}),
                           .line = writer->add_line({id, file, 3})});
    time += 10;
  }
  stream->close(time, {});
  writer->finish({.wait_status = 0});
}

// "rank name@time" for each entry.
std::vector<std::string> entries_of(const Reader& reader) {
  const Metadata& metadata = reader.metadata();
  const auto streams = testing::read_checked(reader);
  std::vector<std::string> entries;
  for (std::size_t stream = 0; stream < streams.size(); stream++) {
    for (const Event& event : streams[stream]) {
      if (!is_entry(event.kind)) continue;
      entries.push_back(std::to_string(metadata.streams[stream].rank) + " " +
                        metadata.functions[event.value].symbol + "@" + std::to_string(event.time));
    }
  }
  return entries;
}

// "function file@time" for each sample.
std::vector<std::string> samples_of(const Reader& reader) {
  const Metadata& metadata = reader.metadata();
  const auto& [stacks, files, lines] = metadata.samples;
  std::vector<std::string> texts;
  for (std::uint32_t stream = 0; stream < metadata.streams.size(); stream++) {
    for (const Sample& sample : testing::read_checked_samples(reader, StreamId{stream})) {
      const SampledLine& line = lines[index_of(sample.line)];
      EXPECT_EQ(line.function, stacks[index_of(sample.stack)].function);
      texts.push_back(metadata.functions[index_of(line.function)].symbol + " " +
                      files[index_of(line.file)].name + "@" + std::to_string(sample.time));
    }
  }
  return texts;
}

TEST(JobReader, RanksThatNumberFunctionsDifferentlyShareIds) {
  const ScratchDirectory scratch;
  write_rank(scratch / "job", 0, "a", {"f", "g"});
  write_rank(scratch / "job", 2, "a", {"g", "h"});
  write_rank(scratch / "job", 10, "a", {"g", "f"});
  const auto reader = open_job(scratch / "job", {});

  EXPECT_THAT(entries_of(*reader),
              ElementsAre("0 f@100", "0 g@110", "2 g@100", "2 h@110", "10 g@100", "10 f@110"));
  EXPECT_EQ(reader->metadata().functions.size(), 4);
  EXPECT_THAT(samples_of(*reader), ElementsAre("f f.c@105", "g g.c@115", "g g.c@105", "h h.c@115",
                                               "g g.c@105", "f f.c@115"));
  const auto& [stacks, files, lines] = reader->metadata().samples;
  EXPECT_THAT((std::vector{stacks.size(), files.size(), lines.size()}), ElementsAre(4, 4, 4));
  EXPECT_THAT(reader->gaps(), ElementsAre());
}

TEST(JobReader, CorrectsTheTimesOfEachRank) {
  const ScratchDirectory scratch;
  write_rank(scratch / "job", 0, "a", {"f"});
  write_rank(scratch / "job", 1, "b", {"f", "g"});
  const auto reader = open_job(scratch / "job", {.align_clocks = [](std::vector<Rank>& ranks) {
                                 ranks[1].clock.points = {{100, -40}, {120, -36}};
                               }});

  EXPECT_THAT(entries_of(*reader), ElementsAre("0 f@100", "1 f@60", "1 g@72"));
  EXPECT_THAT(samples_of(*reader), ElementsAre("f f.c@105", "f f.c@66", "g g.c@78"));
  EXPECT_EQ(reader->metadata().sessions.front().rank, 1);
  EXPECT_EQ(reader->metadata().streams.back().end, 84);
}

TEST(Claim, TakesTheLockOfAKilledRank) {
  const ScratchDirectory scratch;
  ASSERT_EQ(::mkdir((scratch / "job.lock").c_str(), 0777), 0);
  EXPECT_EQ(claim_rank({.directory = scratch / "job", .patience = std::chrono::milliseconds(2)}),
            scratch / "job");
}

TEST(Claim, ARankThatComesAgainIsALaterLaunchOrElseALaterRun) {
  const ScratchDirectory scratch;
  Claim claim{.directory = scratch / "job", .identity = {"r", "l"}};
  claim_rank(claim);
  EXPECT_EQ(claim_rank(claim), scratch / "job/launch-2");
  claim.is_unique = false;
  EXPECT_EQ(claim_rank(claim), scratch / "job");
  EXPECT_TRUE(is_job(scratch / "job.old/launch-2"));
}

TEST(RankSet, JoinsAndSubtractsRanges) {
  RankSet ranks, all;
  for (const std::int32_t rank : {7, 0, 5, 4, 6, INT32_MAX}) ranks.add(rank);
  all.add(0, 9);
  EXPECT_EQ(ranks.text(), "0,4-7,2147483647");
  EXPECT_EQ(all.without(ranks).in_words(), "ranks 1-3,8-9");
}

TEST(Pattern, OnlyADirectoryWithAPlaceholderIsExpanded) {
  EXPECT_EQ(expand_pattern("%h/100%%-%r%x", 3, "node"), "node/100%-3%x");
  EXPECT_EQ(expand_pattern("100%%r", 3, "node"), "100%%r");
}

}  // namespace
}  // namespace mixtrace::trace
