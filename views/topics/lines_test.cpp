#include "views/topics/topics.h"

#include <gmock/gmock.h>

#include "trace/test_support.h"
#include "views/source/listing.h"
#include "views/table/topic_text.h"
#include "views/testing/view_fixture.h"

namespace mixtrace::views {
namespace {

using ::testing::HasSubstr;

class Lines : public ViewTest {
 protected:
  Lines() { trace.tables.samples.files.push_back({"src/app.c", sources / "app.c"}); }

  trace::LineId line(const std::string& function, std::uint32_t number) {
    const trace::Function* const found = &trace.function(function);
    const auto id = static_cast<trace::FunctionId>(found - trace.tables.functions.data());
    trace.tables.samples.lines.push_back({id, trace::SourceFileId{1}, number});
    return static_cast<trace::LineId>(trace.tables.samples.lines.size() - 1);
  }

  // A second thread has no kept call, and its code has no source.
  void record() {
    trace.enter("main", 0).sample({"main", "step", "~flux"}, 1000, 1000, 0, line("flux", 4));
    trace.sample({"main", "step", "~flux", "sin"}, 4000, 3000, 500, line("flux", 4));
    trace.sample({"main", "step"}, 6000, 2000, 0, line("step", 9)).leave(7000);
    trace.thread(101).sample({"~bare"}, 2000, 2000);
  }

  std::string lines(const ReportConfig& config) {
    return run<ReportConfig>([](const trace::Reader& reader, const ReportConfig& given,
                                Output& out) { report_topic(kLinesTopic, reader, given, out); },
                             config, trace);
  }

  std::string csv(const analysis::Selection& selection) {
    return lines(
        {.selection = selection, .fields = "function,line,self", .format = TableFormat::kCsv});
  }

  // The times are of lines 5, 30 and 6 of app.c, and of no line.
  std::string listing(std::size_t most) {
    const auto at = [](std::uint32_t number, trace::Nanos self) {
      return analysis::LineTime{.file = trace::SourceFileId{1}, .line = number, .self = self};
    };
    const Listing found =
        Lister(trace.tables).list(std::vector{at(5, 50), at(30, 30), at(6, 9), at(0, 1)}, most, 1);
    std::string text = "\n" + found.files.at(0).remark + "\n";
    for (const auto& [number, self, source] : found.files[0].lines) {
      text += std::to_string(number) + " " + std::to_string(self) + " [" + source + "]\n";
    }
    return text + std::to_string(found.in_unlisted_lines) + " unlisted, " +
           std::to_string(found.without_line) + " without\n";
  }

  trace::testing::ScratchDirectory sources;
};

TEST_F(Lines, TheHottestComeFirstAndTimeWithoutALineIsListed) {
  record();
  EXPECT_EQ(lines({}), R"(
CPU time by source line
   Self time   Share  In callees  File   Line  Function
  ==========  ======  ==========  =====  ====  ========
    4.000 us  50.00%    3.000 us  app.c     4  flux
    2.000 us  25.00%                           bare
    2.000 us  25.00%              app.c     9  step
)");
  EXPECT_THAT(messages, HasSubstr("estimates from 4 samples"));
  EXPECT_THAT(messages, HasSubstr("25.0% of the time has no known line"));
  EXPECT_EQ(lines({.table = "file", .format = TableFormat::kCsv}), R"(
self_ns,percent,callees_ns,system_ns,samples,file
6000,75.00,3000,500,3,src/app.c
2000,25.00,,0,1,
)");
}

TEST_F(Lines, FiltersChooseTheSamples) {
  record();
  const std::string header = "\nfunction,line,self_ns\n";
  EXPECT_EQ(csv({.rules = {only("flux")}}), header + "flux,4,4000\n");
  EXPECT_EQ(csv({.rules = {without("sin")}}), header + "bare,,2000\nstep,9,2000\nflux,4,1000\n");
  EXPECT_EQ(csv({.tids = {101}}), header + "bare,,2000\n");
}

TEST_F(Lines, WithoutSamplesThereIsARemedy) {
  trace.call("main", 0, 10);
  csv({});
  EXPECT_THAT(messages, HasSubstr("record with a time filter such as -t 1ms"));
  trace.sample({"main"}, 5, 5);
  EXPECT_EQ(csv({.samples = false}), "\nfunction,line,self_ns\n");
  EXPECT_THAT(messages, HasSubstr("read the trace without those options"));
}

TEST_F(Lines, AListingHasTheSourceAroundTheHottestLines) {
  sources.write("app.c", "1\n2\n3\n\tif\t(x)\r\n\t\thot();\n    warm();\n7");
  trace.tables.start.utc_offset = INT32_MAX * std::int64_t{4};
  EXPECT_EQ(listing(1), R"(

4 0 [if  (x)]
5 50 [    hot();]
6 9 [warm();]
30 unlisted, 1 without
)");
  trace.tables.start.utc_offset = 0;
  EXPECT_THAT(listing(3), HasSubstr("newer than the recording"));
  EXPECT_THAT(listing(3), HasSubstr("7 0 [7]\n30 30 []\n0 unlisted"));
}

TEST_F(Lines, AListingWithoutItsSourceKeepsTheLines) {
  EXPECT_EQ(listing(3), R"(
cannot be read; put it in the working directory to see its text
5 50 []
6 9 []
30 30 []
0 unlisted, 1 without
)");
}

TEST_F(Lines, AFileThatIsNoSourceIsNotShown) {
  trace.tables.samples.files[1].path = sources / "notes";
  sources.write("notes", "1\n2\n3\n4\nprivate\n");
  EXPECT_THAT(listing(1), HasSubstr("not named like source\n5 50 []\n"));
  sources.write("notes", "#!/usr/bin/python3\n2\n3\n4\nhot()\n");
  EXPECT_THAT(listing(1), HasSubstr("5 50 [hot()]"));
}

}  // namespace
}  // namespace mixtrace::views
