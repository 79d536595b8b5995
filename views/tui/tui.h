// The interactive view of a trace.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "trace/rank.h"
#include "trace/reader.h"
#include "views/table/topic.h"

namespace mixtrace::views::tui {

struct Config {
  std::string directory;  // Only to be shown.
  std::string version;
  // Opens the trace with these ranks, or all for an empty set, and with what the selection needs.
  std::function<std::unique_ptr<trace::Reader>(const trace::RankSet&, const analysis::Selection&)>
      open;
  trace::RankSet ranks;
  Topics topics;

  analysis::Selection selection;
  std::string filters;  // The options that gave `selection`.
  // Understands such options. Throws Error.
  std::function<analysis::Selection(const std::string&)> parse_filters;

  bool starts_on_report = false;
  std::optional<std::string> fields;  // -f, for the graph or else the report that it starts on.
  std::vector<std::string> sort_keys;
  bool colour = true;
};

// Returns when the user quits. Throws Error, with the terminal as it was.
void browse(const Config& config);

}  // namespace mixtrace::views::tui
