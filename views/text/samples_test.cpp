// Recordings made by uftrace 0.19, against what it printed for them.
#include <string>
#include <string_view>

#include "views/testing/view_fixture.h"

namespace mixtrace::views {
namespace {

class Samples : public ViewTest {
 protected:
  template <typename Config>
  std::string ours(const std::string& sample,
                   void (*view)(const trace::Reader&, const Config&, Output&),
                   const Config& config = {}) {
    return run(view, config, *trace::open_trace(folder(sample) + "trace"));
  }

  static std::string theirs(const std::string& sample, const std::string& output) {
    return "\n" + read_file(folder(sample) + output + ".txt").value();
  }

  // Takes these columns out of each line.
  static std::string cut(std::string text, std::size_t start, std::size_t count) {
    for (std::size_t line = 1; line < text.size(); line = text.find('\n', line) + 1) {
      text.erase(line + start, count);
    }
    return text;
  }

  static std::string replace(std::string text, std::string_view from, std::string_view to) {
    return text.replace(text.find(from), from.size(), to);
  }

 private:
  static std::string folder(const std::string& sample) {
    return MIXTRACE_SOURCE_DIR "/tests/samples/" + sample + "/";
  }
};

TEST_F(Samples, Replay) {
  for (const char* sample : {"tree", "spawn", "tally"}) {
    EXPECT_EQ(ours(sample, views::replay), theirs(sample, "replay"));
  }
  EXPECT_EQ(ours("tree", views::replay, {.srcline = true}), theirs("tree", "replay-srcline"));
}

TEST_F(Samples, ReportAndGraph) {
  for (const char* sample : {"tree", "shapes", "tally"}) {
    EXPECT_EQ(ours(sample, views::report), theirs(sample, "report"));
    EXPECT_EQ(ours(sample, views::graph), theirs(sample, "graph"));
  }
  EXPECT_EQ(ours("tree", views::report, {.format = TableFormat::kCsv}),
            theirs("tree", "report-csv"));
  EXPECT_EQ(ours("tree", views::graph, {.function = "leaf"}), theirs("tree", "graph-leaf"));
}

TEST_F(Samples, TasksAndInfo) {
  for (const char* sample : {"tree", "spawn", "shapes", "tally"}) {
    EXPECT_EQ(ours(sample, views::report, {.by_task = true}), theirs(sample, "report-task"));
    EXPECT_EQ(ours(sample, views::graph, {.by_task = true}), theirs(sample, "graph-task"));
    EXPECT_EQ(ours(sample, views::info), theirs(sample, "info"));
  }
}

// uftrace counts `elapsed` from the third record of this recording, and we from the first.
TEST_F(Samples, AllReplayFieldsButElapsed) {
  EXPECT_EQ(cut(ours("tree", views::replay, {.fields = "all"}), 64, 11),
            cut(theirs("tree", "replay-fields"), 64, 11));
}

// uftrace gives linux:schedule the size of another function.
TEST_F(Samples, AllReportFieldsButTheCpus) {
  EXPECT_EQ(cut(ours("tree", views::report, {.fields = "all"}), 224, 31),
            replace(cut(theirs("tree", "report-fields"), 224, 31), "ms           1          39",
                    "ms           1           0"));
}

// uftrace ends the child's open calls at its parent's exit, 844 us after the child has gone.
TEST_F(Samples, ForkAndExecButForTheTimeOfOpenCalls) {
  const auto first_session = [](const std::string& text) { return text.substr(text.rfind("# F")); };
  EXPECT_EQ(first_session(ours("spawn", views::graph)), first_session(theirs("spawn", "graph")));
  EXPECT_EQ(ours("spawn", views::report), R"(
  Total time   Self time       Calls  Function
  ==========  ==========  ==========  ====================
    7.946 ms    0.701 us           2  main
    7.842 ms   21.422 us           1  launch
    7.447 ms    7.447 ms           1  wait
  374.068 us  374.068 us           2  fork
  103.124 us    0.080 us           1  second_life
  103.044 us    0.200 us           1  quit
  102.844 us  102.844 us           1  exit
    3.506 us    3.506 us           2  __monstartup
    2.294 us    2.294 us           2  __cxa_atexit
)");
}

}  // namespace
}  // namespace mixtrace::views
