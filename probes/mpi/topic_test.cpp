#include "probes/mpi/topic.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <deque>
#include <map>

#include "analysis/messages/test_support.h"
#include "analysis/waits/messages.h"
#include "trace/job/directory.h"
#include "trace/test_support.h"
#include "trace/writer.h"
#include "utils/files.h"
#include "utils/unique_fd.h"
#include "views/export/viewers.h"
#include "views/table/topic_text.h"

namespace mixtrace::views {
namespace {

using testing::HasSubstr;
using trace::EventKind;
using trace::Nanos;
using trace::mpi::testing::Script;

constexpr Nanos kSamplePeriod = 700'000;

// Ranks that start at time 1000 and are inside main, in a real trace.
class Job {
 public:
  struct Rank : Script {
    void work(const std::string& function, Nanos begin, Nanos end) {
      enter(function, begin);
      leave(end);
    }
    void enter(const std::string& function, Nanos time) { steps.emplace_back(time, function); }
    void leave(Nanos time) { steps.emplace_back(time, ""); }
    // Of a short call that main makes.
    void sample(const std::string& function, Nanos time) { samples.emplace_back(time, function); }

    std::vector<std::pair<Nanos, std::string>> steps, samples;
  };

  explicit Job(int size) : ranks_(size) {
    for (int rank = 0; rank < size; rank++) {
      ranks_[rank].enter("main", 1000);
      ranks_[rank].init(1000, rank, size);
    }
  }

  Rank& operator[](int rank) { return ranks_[rank]; }

  void write(const trace::StorageLimits& limits = {}) {
    const auto writer = trace::create_trace(directory.path(), {}, limits);
    const trace::ModuleId module = writer->add_module({"app"});
    const trace::SessionId session = writer->add_session({});
    std::map<std::string, trace::FunctionId> ids;
    const auto id_of = [&](const std::string& name) {
      const trace::Function function{name, module};
      if (!ids.contains(name)) ids[name] = writer->add_functions({&function, 1});
      return ids[name];
    };
    std::int32_t pid = 0;
    for (const Rank& rank : ranks_) {
      pid++;
      const auto stream = writer->add_stream({session, pid, pid, 0, false, "app", 1000});
      for (const auto& [time, name] : rank.steps) {
        const trace::Event event{time, index_of(id_of(name)),
                                 name.empty() ? EventKind::kExit : EventKind::kEntry};
        stream->append({&event, 1});
      }
      for (const auto& [time, name] : rank.samples) {
        const trace::StackId in_main = writer->add_stack({{}, id_of("main"), true});
        stream->append_sample({time, kSamplePeriod, 0, writer->add_stack({in_main, id_of(name)})});
      }
      const auto records = rank.records();
      for (const auto& [time, record] : records) stream->append_mpi(time, record);
      stream->close(records.back().first, {});
    }
    writer->finish({});
    written_ = true;
  }

  template <typename View>
  std::string show(const View& view) {
    if (!written_) write();
    const UniqueFd file(::memfd_create("report", 0));
    Output out(file.get(), {});
    view(*trace::open_trace(directory.path()), out);
    return read_file("/proc/self/fd/" + std::to_string(file.get())).value_or("");
  }

  std::string print(const Topic& topic, const ReportConfig& config) {
    return show([&](const trace::Reader& reader, Output& out) {
      report_topic(topic, reader, config, out);
    });
  }

  // Without the header.
  std::string waits(const analysis::Selection& selection = {}) {
    const std::string text =
        print(kWaitsTopic, {.selection = selection, .format = TableFormat::kCsv});
    return text.substr(text.find('\n'));
  }

  trace::testing::ScratchDirectory directory;

 private:
  std::deque<Rank> ranks_;
  bool written_ = false;
};

TEST(HtmlPage, TheMatrixOfManyRanksSumsNeighbours) {
  constexpr int kRanks = 130;
  Job job(kRanks);
  for (int rank = 0; rank < kRanks; rank++) {
    job[rank].work("solve", 1000, 1900);
    job[rank].send(2000, 2000, (rank + 1) % kRanks);
    job[rank].receive(2000, 2100, (rank + kRanks - 1) % kRanks);
  }
  const std::string page =
      job.show([](const trace::Reader& reader, Output& out) { dump_html(reader, {}, out); });
  EXPECT_THAT(page, HasSubstr(R"(["first","last"],"cells":[[0,2],[3,5],)"));
  EXPECT_THAT(page, HasSubstr(R"([126,128],[129,129]]})"));
  EXPECT_THAT(page, HasSubstr(R"(["from","to","count","bytes"],"cells":[[0,0,2,)"));
  EXPECT_THAT(page, HasSubstr("[42,43,1,"));
  EXPECT_THAT(page, HasSubstr("[43,0,1,"));
}

TEST(Waits, ALateSenderIsBlamedForWhatItDidMoreOf) {
  Job job(2);
  job[0].work("solve", 1000, 1900);
  job[0].enter("write", 1900);
  job[0].work("_ZSt8for_eachIPiPFviEET0_T_S4_S3_", 1910, 2090);
  job[0].leave(2100);
  job[0].send(2100, 2100, 1);
  job[1].work("solve", 1000, 1300);
  job[1].enter("halo", 1300);
  job[1].enter("MPI_Recv", 1300);
  job[1].receive(1300, 2110, 0);
  job[1].leave(2110);
  job[1].leave(2110);

  EXPECT_EQ(job.waits(), R"(
1,MPI_Recv,halo,late_sender,600,0,solve,0
1,MPI_Recv,halo,late_sender,200,0,write,0
0,solve,,critical_path,0,0,solve,900
0,write,,critical_path,0,0,write,200
1,MPI_Recv,,critical_path,0,1,MPI_Recv,10
)");
}

// No stretch has more than one sample. One by one, they would mostly blame `solve`.
TEST(Waits, ShortCallsAreBlamedByTheirSamples) {
  constexpr Nanos kSolve = 400'000, kStep = 600'000, kSteps = 70;
  Job job(2);
  for (Nanos step = 0; step < kSteps; step++) {
    const Nanos begin = 1000 + step * kStep;
    job[0].collective("Barrier", begin + kStep, begin + kStep);
    job[1].collective("Barrier", begin + kSolve, begin + kStep);
  }
  for (Nanos time = 50'000; time < kSteps * kStep; time += kSamplePeriod) {
    job[0].sample(time % kStep < kSolve ? "solve" : "refine", 1000 + time);
    job[1].sample(time % kStep < kSolve ? "solve" : "spin", 1000 + time);
  }

  const std::string rows = job.waits();
  // The first stretch, after MPI_Init, is the only one of its kind.
  EXPECT_THAT(rows, testing::StartsWith(R"(
1,MPI_Barrier,main,collective,13800000,0,refine,0
1,MPI_Barrier,main,collective,200000,0,solve,0
0,)"));
  EXPECT_THAT(rows, testing::Not(HasSubstr("spin")));
  EXPECT_THAT(job.waits({.samples = false}), HasSubstr("collective,14000000,0,main,0\n"));
}

TEST(Waits, BlamePassesThroughARankThatWasWaitingItself) {
  Job job(3);
  job[0].work("slow", 1000, 2000);
  job[0].send(2000, 2000, 1);
  job[1].receive(1000, 2000, 0);
  job[1].work("relay", 2000, 2100);
  job[1].send(2100, 2100, 2);
  job[2].receive(1000, 2101, 1);

  EXPECT_THAT(job.waits(), HasSubstr(R"(
1,MPI_Recv,main,late_sender,1000,0,slow,0
2,MPI_Recv,main,late_sender,1000,0,slow,0
2,MPI_Recv,main,late_sender,100,1,relay,0
0,slow,,critical_path,0,0,slow,1000
1,relay,,critical_path,0,1,relay,100
)"));
}

TEST(Waits, EachWaitLooksBackOnlyToTheLastMeeting) {
  Job job(2);
  job[0].work("push", 1000, 9000);
  job[0].collective("Barrier", 9000, 9000);
  job[1].collective("Barrier", 1000, 9000);
  job[1].work("stall", 9000, 9500);
  job[0].send(9000, 9500, 1);
  job[1].receive(9500, 9501, 0);

  EXPECT_THAT(job.waits(), HasSubstr(R"(
1,MPI_Barrier,main,collective,8000,0,push,0
0,MPI_Send,main,late_receiver,500,1,stall,0
0,push,,critical_path,0,0,push,8000
)"));
}

TEST(Waits, OnlyThoseWhoNeedALateRankWaitForIt) {
  Job job(3);
  job[0].send(1000, 1010, 2);  // Buffered.
  job[2].work("late", 1000, 2000);
  job[2].receive(2000, 2000, 0);
  job[0].collective("Reduce", 1010, 2000, 8, 0);
  job[1].collective("Reduce", 1010, 1020, 8, 0);
  job[2].collective("Reduce", 2000, 2000, 8, 0);
  job[1].work("read", 1020, 2300);
  job[0].collective("Bcast", 2000, 2300, 8, 1);
  job[1].collective("Bcast", 2300, 2300, 8, 1);
  job[2].collective("Bcast", 2400, 2400, 8, 1);

  EXPECT_THAT(job.waits(), testing::MatchesRegex(R"(
0,MPI_Reduce,main,collective,990,2,late,0
0,MPI_Bcast,main,collective,29.,1,read,0
(0,MPI_Bcast,main,collective,.,[^
]*
)*([^
]*critical_path[^
]*
)*)"));
}

TEST(Waits, FiltersChargeHiddenCallsToTheirCallersOverAnyDistance) {
  Job job(3);
  job[0].enter("step", 1000);
  for (Nanos time = 1000; time < 31000; time += 10) {
    job[0].work("tiny", time, time + 6);
    job[0].send(time + 10, time + 10, 2);
    job[2].receive(time + 10, time + 10, 0);
  }
  job[0].leave(31000);
  job[0].send(31000, 31000, 1);
  job[1].receive(1000, 31000, 0);

  EXPECT_THAT(job.waits(), HasSubstr("\n1,MPI_Recv,main,late_sender,18000,0,tiny,0"
                                     "\n1,MPI_Recv,main,late_sender,12000,0,step,0\n"));
  EXPECT_THAT(job.waits({.min_duration = 7}),
              HasSubstr("\n1,MPI_Recv,main,late_sender,30000,0,step,0\n"));
}

// Message N has N bytes, and leaves at 1000 + 10 N.
void stream_of_messages(Job& job, int count, bool finalize) {
  for (int number = 1; number <= count; number++) {
    job[0].send(1000 + 10 * number, 1001 + 10 * number, 1, number);
    job[1].receive(1002 + 10 * number, 1003 + 10 * number, 0);
  }
  for (int rank = 0; finalize && rank < 2; rank++) job[rank].finalize(9'000'000, 9'000'000);
}

std::size_t count_right_transfers(const Job& job) {
  const auto transfers =
      list_transfers(analysis::read_messages(*trace::open_trace(job.directory.path())));
  for (const analysis::Transfer& transfer : transfers) {
    EXPECT_EQ(transfer.from.time, 1000 + 10 * transfer.bytes);
    EXPECT_EQ(transfer.to.time, transfer.from.time + 3);
  }
  return transfers.size();
}

TEST(Messages, DamageCostsMatchesButMakesNoWrongOnes) {
  for (const bool finalize : {true, false}) {
    Job job(2);
    stream_of_messages(job, 10000, finalize);
    job.write();
    EXPECT_EQ(count_right_transfers(job), 10000U);

    std::string bytes = read_file(job.directory / "events-000001.dat").value_or("");
    bytes.at(1000) ^= 1;
    job.directory.write("events-000001.dat", bytes);

    // The first chunk has 8,192 records: the end of MPI_Init, 4,095 sends and half of the next.
    EXPECT_EQ(count_right_transfers(job), finalize ? 10000U - 4096 : 0);
    EXPECT_THAT(job.print(kMessagesTopic, {}), testing::Not(HasSubstr("Unmatched")));
  }
}

}  // namespace
}  // namespace mixtrace::views
