#include <functional>
#include <string>

#include "cmds/mpi_team.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "probes/mpi/topic.h"
#include "utils/team.h"
#include "views/table/topic_text.h"
#include "views/text/report_diff.h"

namespace mixtrace::cmds {
namespace {

void compare(const Options& options, const std::string& other_directory,
             const std::function<void(const views::Comparison&, views::Output&)>& view) {
  const std::string directory = directory_to_read(options);
  show_trace_as_team(options, [&](const trace::Reader& base, views::Output& out) {
    const auto other = trace::open_job(other_directory, job_options(options));
    view({{base, directory}, {*other, other_directory}, report_config(options).selection}, out);
  });
}

void report_on_mpi(const Options& options) {
  const views::ReportConfig config = report_config(options);
  const std::string option = options.messages ? "--messages" : "--waits";
  if ((options.messages && options.waits) || config.by_task || config.by_rank) {
    throw Error("cannot use " + option, "another kind of report is asked for too",
                "give one of --messages, --waits, --ranks and --task");
  }
  if (config.fields || !config.sort_keys.empty() || config.avg_total || config.avg_self) {
    throw Error("cannot use " + option, "it takes none of -f, -s, --avg-total and --avg-self",
                "rework the rows of --format=csv");
  }
  Options all_ranks = options;
  all_ranks.ranks = {};
  if (options.diff_directory) {
    return compare(all_ranks, *options.diff_directory,
                   [&](const views::Comparison& traces, views::Output& out) {
                     (options.messages ? views::diff_messages : views::diff_waits)(
                         traces, config, options.ranks, out);
                   });
  }
  show_trace_as_team(all_ranks, [&](const trace::Reader& reader, views::Output& out) {
    (options.messages ? views::report_messages : views::report_waits)(reader, config, options.ranks,
                                                                      out);
  });
}

// Null if none is asked for.
const views::Topic* chosen_topic(const Options& options) {
  const views::Topic* chosen = nullptr;
  const auto refuse = [&](std::string_view other, const char* cause) {
    if (!options.given.contains(other)) return;
    throw Error("cannot use --" + std::string(chosen->name) + " with --" + std::string(other),
                cause, "give one of them");
  };
  constexpr const char* kTwoReports = "each asks for a report of its own";
  for (const views::Topic* topic : views::all_topics()) {
    if (chosen != nullptr) refuse(topic->name, kTwoReports);
    if (options.given.contains(topic->name)) chosen = topic;
  }
  if (chosen == nullptr) return nullptr;
  for (const char* other : {"messages", "waits", "task"}) refuse(other, kTwoReports);
  for (const char* other : {"avg-total", "avg-self"}) refuse(other, "the latter is for functions");
  return chosen;
}

// A topic's records are few beside the calls, so the first member of a team does all the work.
bool leave_team() {
  const bool is_first = Team::current().member() == 0;
  Team::set_current(Team::alone());
  return is_first;
}

void report_on_topic(const Options& options, const views::Topic& topic) {
  if (options.diff_directory) {
    return compare(options, *options.diff_directory,
                   [&](const views::Comparison& traces, views::Output& out) {
                     if (leave_team())
                       views::diff_topic(topic, traces, report_config(options), out);
                   });
  }
  show_trace_as_team(options, [&](const trace::Reader& reader, views::Output& out) {
    if (leave_team()) views::report_topic(topic, reader, report_config(options), out);
  });
}

[[noreturn]] void refuse_lone_table() {
  std::string names;
  for (const views::Topic* topic : views::all_topics()) {
    (names += names.empty() ? "--" : ", --") += topic->name;
  }
  throw Error("cannot use --by", "this report has only one table", "add one of " + names);
}

}  // namespace

int run_report(const Options& options) {
  if (const views::Topic* topic = chosen_topic(options)) {
    report_on_topic(options, *topic);
    return 0;
  }
  if (options.report.table) refuse_lone_table();
  if (options.messages || options.waits) {
    report_on_mpi(options);
    return 0;
  }
  if (options.diff_directory) {
    compare(options, *options.diff_directory,
            [&](const views::Comparison& traces, views::Output& out) {
              views::report_diff(traces, report_config(options), out);
            });
    return 0;
  }
  show_trace_as_team(options, [&](const trace::Reader& reader, views::Output& out) {
    views::report(reader, report_config(options), out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
