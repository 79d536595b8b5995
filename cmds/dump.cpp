#include "views/export/dump.h"

#include <unistd.h>

#include "cmds/options/topics.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "utils/error.h"
#include "views/export/viewers.h"

namespace mixtrace::cmds {
namespace {

void check_destination(const Options& options) {
  const views::DumpFormat format = options.dump.format;
  if (format == views::DumpFormat::kOtf2 && options.output_file) {
    throw Error("cannot use -o with --otf2", "an archive is a directory", "give only --otf2 DIR");
  }
  const bool is_for_viewer = format == views::DumpFormat::kHtml ||
                             format == views::DumpFormat::kPerfetto ||
                             format == views::DumpFormat::kSpeedscope;
  if (is_for_viewer && !options.output_file && ::isatty(STDOUT_FILENO) != 0) {
    throw Error("cannot print this format on a terminal", "it is for another program to open",
                "add -o FILE");
  }
}

}  // namespace

int run_dump(const Options& options) {
  check_destination(options);
  views::DumpConfig config = options.dump;
  config.topics = all_topics();
  if (const views::Topic& topic = chosen_topic(options); topic.weigh != nullptr) {
    config.weight = &topic;
    const std::string option = "--" + std::string(topic.name);
    if (config.format != views::DumpFormat::kFlameGraph) {
      throw Error("cannot use " + option, "only the flame graph can be weighed by bytes",
                  "add --flame-graph; --html and --perfetto show memory without " + option);
    }
  }
  config.selection = options.selection;
  config.directory = directory_to_read(options);
  config.srcline = options.srcline;
  config.verbose = options.verbosity > 0;
  show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
    switch (config.format) {
      case views::DumpFormat::kRaw:
        return views::dump_raw(reader, config, out);
      case views::DumpFormat::kChrome:
        return views::dump_chrome(reader, config, out);
      case views::DumpFormat::kFlameGraph:
        return views::dump_flame_graph(reader, config, out);
      case views::DumpFormat::kGraphviz:
        return views::dump_graphviz(reader, config, out);
      case views::DumpFormat::kTiming:
        return views::dump_timing(reader, config, out);
      case views::DumpFormat::kUftrace:
        return views::dump_uftrace(reader, config, out);
      case views::DumpFormat::kMermaid:
        return views::dump_mermaid(reader, config, out);
      case views::DumpFormat::kHtml:
        return views::dump_html(reader, config, out);
      case views::DumpFormat::kPerfetto:
        return views::dump_perfetto(reader, config, out);
      case views::DumpFormat::kSpeedscope:
        return views::dump_speedscope(reader, config, out);
      case views::DumpFormat::kOtf2:
        return views::dump_otf2(reader, config, out);
    }
  });
  return 0;
}

}  // namespace mixtrace::cmds
