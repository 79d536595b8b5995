#include "views/export/dump.h"

#include "cmds/run.h"
#include "cmds/show.h"

namespace mixtrace::cmds {

int run_dump(const Options& options) {
  views::DumpConfig config = options.dump;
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
    }
  });
  return 0;
}

}  // namespace mixtrace::cmds
