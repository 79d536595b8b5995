// Runs views on a trace in memory, for their tests.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <string>

#include "analysis/testing/fake_trace.h"
#include "utils/files.h"
#include "utils/unique_fd.h"
#include "views/table/topic_text.h"
#include "views/text/commands.h"
#include "views/topics/topics.h"

namespace mixtrace::views {

template <const Topic& kTopic>
void report_on(const trace::Reader& reader, const ReportConfig& config, Output& out) {
  report_topic(kTopic, reader, config, out);
}

class ViewTest : public testing::Test {
 protected:
  using Kind = trace::EventKind;

  // Starts with a line feed, as a raw string does whose text starts on a line of its own.
  template <typename Config>
  std::string run(void (*view)(const trace::Reader&, const Config&, Output&), const Config& config,
                  const trace::Reader& reader) {
    const UniqueFd file(::memfd_create("view", 0));
    Output out(file.get(), {.colour = colour});
    testing::internal::CaptureStderr();
    try {
      view(reader, config, out);
    } catch (...) {
      testing::internal::GetCapturedStderr();
      throw;
    }
    messages = testing::internal::GetCapturedStderr();
    return "\n" + read_file("/proc/self/fd/" + std::to_string(file.get())).value_or("");
  }

  std::string replay(const ReplayConfig& config = {}) { return run(views::replay, config, trace); }
  template <const Topic& kTopic = kFunctionsTopic>
  std::string report(const ReportConfig& config = {}) {
    return run(report_on<kTopic>, config, trace);
  }
  std::string graph(const GraphConfig& config = {}) { return run(views::graph, config, trace); }
  std::string info(const InfoConfig& config = {}) { return run(views::info, config, trace); }

  // main{load{atoi leaf} work{nap leaf fact{fact{fact}}}}, where only nap takes over 1 ms.
  void record_tree() {
    trace.enter("main", 1000).enter("load", 1100).call("atoi", 1200, 1500).cut();
    trace.call("leaf", 1600, 1740).leave(1800).enter("work", 2000).call("nap", 2100, 2'002'100);
    trace.call("leaf", 2'003'000, 2'003'240).enter("fact", 2'004'000).enter("fact", 2'004'100);
    trace.cut().call("fact", 2'004'200, 2'004'270).leave(2'004'390).leave(2'004'450);
    trace.leave(2'005'000).leave(2'006'000).library({"atoi"});
    trace.function("load").file = "tree.c";
    trace.function("load").line = 7;
  }

  // The child returns from fork, works, and starts a program that dies in exit.
  void record_fork_and_exec() {
    trace.library({"fork", "execl"}).enter("main", 1000).call("setup", 1100, 1200);
    trace.call("fork", 2000, 3000).leave(9000).child(101);
    trace.enter("main", 4000, Kind::kInheritedEntry).enter("fork", 4000, Kind::kInheritedEntry);
    trace.leave(4000).call("work", 4100, 4600).enter("execl", 5000).runs_until(6000);
    trace.session("/bin/next", 101).stream({.pid = 101, .tid = 101, .name = "next"});
    trace.enter("start", 7000).enter("exit", 7500).runs_until(8000);
  }

  analysis::FakeTrace trace;
  bool colour = false;
  std::string messages;  // Of the latest view.
};

inline filter::RuleOption only(const std::string& pattern) {
  return {filter::RuleOption::kFilter, pattern};
}
inline filter::RuleOption without(const std::string& pattern) {
  return {filter::RuleOption::kNotrace, pattern};
}

}  // namespace mixtrace::views
