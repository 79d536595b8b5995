// What the command line asks of a report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "trace/rank.h"
#include "utils/error.h"
#include "utils/team.h"
#include "views/table/row_table.h"

namespace mixtrace::views {

// Has an exit status of its own in uftrace.
class SortKeyError : public Error {
 public:
  using Error::Error;
};

// For --diff.
struct DiffPolicy {
  enum SortColumn { kBase, kOther, kDifference };

  bool by_magnitude = true;  // abs
  bool percent = false;
  bool full = false;
  int sort_column = kDifference;
};

struct ReportConfig {
  analysis::Selection selection;
  std::optional<std::string> fields;   // -f, as typed.
  std::vector<std::string> sort_keys;  // Each -s, as typed.
  bool avg_total = false;
  bool avg_self = false;
  bool srcline = false;
  std::optional<std::string> table;  // --by
  TableFormat format = TableFormat::kText;
  bool is_diff = false;
  DiffPolicy diff;
  trace::RankSet ranks;  // --rank, for a topic that needs all ranks. Empty for all.
  const Team* team = &Team::alone();
  // A line with the keys of the columns comes first, since JSON without rows does not tell them.
  bool lists_keys = false;
};

inline const ReportConfig kDefaultReportConfig;

}  // namespace mixtrace::views
