#include "cmds/mpi_team.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "views/text/mpi_reports.h"
#include "views/text/report_diff.h"

namespace mixtrace::cmds {
namespace {

void report_on_mpi(const Options& options) {
  const views::ReportConfig config = report_config(options);
  const std::string option = options.messages ? "--messages" : "--waits";
  if ((options.messages && options.waits) || config.by_task || config.by_rank) {
    throw Error("cannot use " + option, "another kind of report is asked for too",
                "give one of --messages, --waits, --ranks and --task");
  }
  if (config.fields || !config.sort_keys.empty() || config.avg_total || config.avg_self ||
      !config.selection.tids.empty()) {
    throw Error("cannot use " + option,
                "it takes none of -f, -s, --avg-total, --avg-self and --tid",
                "choose ranks with --rank, and rework the rows of --format=csv");
  }
  Options all_ranks = options;
  all_ranks.ranks = {};
  show_trace_as_team(all_ranks, [&](const trace::Reader& reader, views::Output& out) {
    (options.messages ? views::report_messages : views::report_waits)(reader, config, options.ranks,
                                                                      out);
  });
}

void compare(const Options& options, const std::string& other_directory) {
  const std::string directory = directory_to_read(options);
  show_trace_as_team(options, [&](const trace::Reader& base, views::Output& out) {
    const auto other = trace::open_job(other_directory, job_options(options));
    views::report_diff({base, directory}, {*other, other_directory}, report_config(options), out);
  });
}

}  // namespace

int run_report(const Options& options) {
  if (options.messages || options.waits) {
    report_on_mpi(options);
    return 0;
  }
  if (options.diff_directory && !options.by_task && !options.report.by_rank) {
    compare(options, *options.diff_directory);
    return 0;
  }
  show_trace_as_team(options, [&](const trace::Reader& reader, views::Output& out) {
    views::report(reader, report_config(options), out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
