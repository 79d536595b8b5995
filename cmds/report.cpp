#include <string>

#include "cmds/mpi_team.h"
#include "cmds/options/topics.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "views/table/topic_text.h"

namespace mixtrace::cmds {
namespace {

[[noreturn]] void refuse_lone_table() {
  std::string names;
  for (const views::Topic* topic : all_topics()) {
    if (topic->tables.size() > 1) (names += names.empty() ? "--" : ", --") += topic->name;
  }
  throw Error("cannot use --by", "this report has only one table", "add one of " + names);
}

}  // namespace

int run_report(const Options& options) {
  const views::Topic& topic = chosen_topic(options);
  views::ReportConfig config = report_config(options);
  config.is_diff = options.diff_directory.has_value();
  if (config.table && topic.tables.size() == 1) refuse_lone_table();
  views::validate(topic, config);
  Options opening = options;
  if (topic.needs_all_ranks) opening.ranks = {};
  show_trace_as_team(
      opening, [&](const trace::Reader& reader, const Team& team, views::Output& out) {
        config.team = &team;
        if (!options.diff_directory) return views::report_topic(topic, reader, config, out);
        const auto other = trace::open_job(*options.diff_directory, job_options(opening));
        views::diff_topic(topic, {reader, directory_to_read(options)},
                          {*other, *options.diff_directory}, config, out);
      });
  return 0;
}

}  // namespace mixtrace::cmds
