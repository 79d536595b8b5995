// Recordings made by uftrace 0.19, against what it printed for them.
#include <string>

#include "compat/read/open_options.h"
#include "trace/job/directory.h"
#include "views/testing/view_fixture.h"

namespace mixtrace::views {
namespace {

class Samples : public ViewTest {
 protected:
  template <typename Config>
  std::string ours(const std::string& sample,
                   void (*view)(const trace::Reader&, const Config&, Output&),
                   const Config& config = {}) {
    return run(view, config,
               *trace::open_trace(folder(sample) + "trace", trace::uftrace::open_options()));
  }

  static std::string theirs(const std::string& sample, const std::string& output) {
    return "\n" + read_file(folder(sample) + output + ".txt").value();
  }

 private:
  static std::string folder(const std::string& sample) {
    return MIXTRACE_SOURCE_DIR "/tests/samples/" + sample + "/";
  }
};

TEST_F(Samples, Replay) {
  for (const char* sample : {"tree", "spawn", "shapes", "tally"}) {
    EXPECT_EQ(ours(sample, views::replay), theirs(sample, "replay"));
  }
  EXPECT_EQ(ours("tree", views::replay, {.srcline = true}), theirs("tree", "replay-srcline"));
}

TEST_F(Samples, ReportAndGraph) {
  for (const char* sample : {"tree", "spawn", "shapes", "tally"}) {
    EXPECT_EQ(ours(sample, report_on<kFunctionsTopic>), theirs(sample, "report"));
    EXPECT_EQ(ours(sample, views::graph), theirs(sample, "graph"));
  }
  EXPECT_EQ(ours("tree", report_on<kFunctionsTopic>, {.format = TableFormat::kCsv}),
            theirs("tree", "report-csv"));
  EXPECT_EQ(ours("tree", views::graph, {.function = "leaf"}), theirs("tree", "graph-leaf"));
}

TEST_F(Samples, TasksAndInfo) {
  for (const char* sample : {"tree", "spawn", "shapes", "tally"}) {
    EXPECT_EQ(ours(sample, report_on<kTaskTopic>), theirs(sample, "report-task"));
    EXPECT_EQ(ours(sample, views::graph, {.by_task = true}), theirs(sample, "graph-task"));
    EXPECT_EQ(ours(sample, views::info), theirs(sample, "info"));
  }
}

TEST_F(Samples, AllFields) {
  EXPECT_EQ(ours("tree", views::replay, {.fields = "all"}), theirs("tree", "replay-fields"));
  EXPECT_EQ(ours("tree", report_on<kFunctionsTopic>, {.fields = "all"}),
            theirs("tree", "report-fields"));
}

}  // namespace
}  // namespace mixtrace::views
