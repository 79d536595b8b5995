#include "recorder/kernel/weaver.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "trace/job/directory.h"
#include "trace/test_support.h"

namespace mixtrace::recorder {
namespace {

using trace::Event;
using trace::EventKind;
using trace::KernelEvent;
using trace::Nanos;

constexpr Nanos kMicrosecond = 1000;
enum : std::uint32_t { kCall = 1, kSleep, kSwitchIn, kKernelCall, kPreemption };

// Times are in microseconds. What is woven goes through the real writer and reader.
class Weaving : public ::testing::Test {
 protected:
  Weaving() {
    const trace::ModuleId module = trace_->add_module({.path = "app"});
    for (const char* name : {"call", "sleep", "in", "kernel", "pre-empted"}) {
      const trace::Function function{.symbol = name, .module = module};
      trace_->add_functions({&function, 1});
    }
    stream_ = trace_->add_stream({.session = trace_->add_session({})});
  }

  void kernel(KernelEvent::Kind kind, std::uint32_t function, Nanos time) {
    weaver_.pending().newest().push_back(
        {{.time = time * kMicrosecond, .function = trace::FunctionId{function}, .kind = kind}});
  }
  void off_cpu(Nanos out, Nanos back) {
    kernel(KernelEvent::kSleep, kSleep, out);
    kernel(KernelEvent::kSwitchIn, kSwitchIn, back);
  }

  void own(EventKind kind, Nanos time) {
    const Event event{time * kMicrosecond, kCall, kind};
    EXPECT_EQ(weaver_.write_before({&event, 1}, *stream_), 1U);
    stream_->append({&event, 1});
  }
  void call(Nanos entry, Nanos exit) {
    own(EventKind::kEntry, entry);
    own(EventKind::kExit, exit);
  }

  std::string woven() {
    stream_->close(weaver_.finish(100'000 * kMicrosecond, *stream_), {});
    trace_->finish({});
    const auto reader = trace::open_trace(directory_.path());
    std::string text;
    for (const Event& event : trace::testing::read_checked(*reader, trace::StreamId{0})) {
      const std::string& name = reader->metadata().functions[event.value].symbol;
      text += fmt::format("{}{}{}{}", text.empty() ? "" : " ", is_exit(event.kind) ? "}" : name,
                          event.time / kMicrosecond, is_entry(event.kind) ? "{" : "");
    }
    return text;
  }

  trace::testing::ScratchDirectory directory_;
  std::unique_ptr<trace::Writer> trace_ = trace::create_trace(directory_.path(), {});
  std::unique_ptr<trace::StreamWriter> stream_;
  Weaver weaver_{{.sleep = trace::FunctionId{kSleep},
                  .preemption = trace::FunctionId{kPreemption},
                  .switch_in = trace::FunctionId{kSwitchIn},
                  .evens_out_below = 1000 * kMicrosecond}};
};

TEST_F(Weaving, AStretchIsACallInsideCallsAndTwoMarkersOutside) {
  off_cpu(1, 2);
  off_cpu(20, 30);
  off_cpu(50, 60);
  call(10, 40);
  EXPECT_EQ(woven(), "call10{ sleep20{ }30 }40 sleep50 in60");
}

TEST_F(Weaving, OnlyAPreemptionIsTimeInWhichNoCallCanHide) {
  off_cpu(20, 2000);
  kernel(KernelEvent::kPreemption, kPreemption, 3000);
  kernel(KernelEvent::kSwitchIn, kSwitchIn, 7000);
  call(10, 8000);
  EXPECT_EQ(weaver_.take_preempted_time(), 4000 * kMicrosecond);
  EXPECT_EQ(weaver_.take_preempted_time(), 0);
}

TEST_F(Weaving, ASkewedEventOfTheThreadGoesToTheNearerEndOfAStretch) {
  off_cpu(100, 5000);
  off_cpu(6000, 9000);
  own(EventKind::kEntry, 10);
  call(50, 101);
  call(5500, 8999);
  own(EventKind::kExit, 9500);
  EXPECT_EQ(woven(), "call10{ call50{ }101 sleep101{ }5000 call5500{ sleep6000{ }8999 }8999 }9500");
}

TEST_F(Weaving, AStretchInWhichTheThreadPlainlyRanIsDropped) {
  off_cpu(100, 9000);
  call(10, 5000);
  EXPECT_EQ(woven(), "call10{ }5000");
}

TEST_F(Weaving, ShortStretchesAfterTheFirstFewAreEvenedOut) {
  std::string exact;
  for (Nanos count = 1; count <= 8; count++) {
    off_cpu(100 * count, 101 * count);
    exact += fmt::format("sleep{}{{ }}{} ", 100 * count, 101 * count);
  }
  off_cpu(1000, 1010);
  off_cpu(1020, 1090);
  off_cpu(1095, 1125);
  off_cpu(1140, 1190);
  off_cpu(1200, 5000);
  off_cpu(5010, 5011);
  call(10, 6000);
  EXPECT_EQ(woven(), "call10{ " + exact +
                         "sleep1000{ }1040 sleep1050{ }1090 sleep1100{ }1140 sleep1150{ }1190 "
                         "sleep1200{ }5000 sleep5010{ }5011 }6000");
}

TEST_F(Weaving, AKernelFunctionCannotOutlastItsCaller) {
  kernel(KernelEvent::kEntry, kKernelCall, 20);
  call(10, 40);
  EXPECT_EQ(woven(), "call10{ kernel20{ }20 }40");
}

TEST_F(Weaving, WhatFollowsAnExecBelongsToTheNextProgram) {
  kernel(KernelEvent::kExec, 0, 20);
  off_cpu(30, 40);
  own(EventKind::kEntry, 10);
  EXPECT_EQ(woven(), "call10{");
}

TEST_F(Weaving, ACheckpointKnowsTheStretchThatTheThreadIsIn) {
  own(EventKind::kEntry, 10);
  kernel(KernelEvent::kSleep, kSleep, 20);
  for (const Nanos horizon : {15, 25}) {
    weaver_.write_until(horizon * kMicrosecond, stream_.get());
    EXPECT_EQ(weaver_.off_cpu().value_or(trace::OpenCall()).entered, 20 * kMicrosecond);
  }
  kernel(KernelEvent::kSwitchIn, kSwitchIn, 30);
  EXPECT_FALSE(weaver_.off_cpu());
  own(EventKind::kExit, 40);
  EXPECT_EQ(woven(), "call10{ sleep20{ }30 }40");
}

}  // namespace
}  // namespace mixtrace::recorder
