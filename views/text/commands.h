// The text views: replay, report, graph and info.
//
// Each writes its result to `out`, flushes it, and then logs what the reader should know about that
// result (gaps, estimates, partial counts). Bad options throw Error before anything is written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "trace/reader.h"
#include "utils/error.h"
#include "views/common/output.h"
#include "views/table/row_table.h"

namespace mixtrace::views {

// Has an exit status of its own in uftrace.
class SortKeyError : public Error {
 public:
  using Error::Error;
};

struct ReplayConfig {
  analysis::Selection selection;
  std::optional<std::string> fields;  // -f, as typed.
  bool srcline = false;
  bool merge_leaves = true;  // Not --no-merge.
  bool comments = true;      // Not --no-comment.
  bool flat = false;
  bool column_view = false;
  std::uint32_t column_offset = 8;
  bool task_newline = false;
  bool library_names = false;  // --libname
  bool values = true;          // Not --no-args.
  bool call_sites = true;      // Not --no-callsite.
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
  bool by_task = false;              // --task
  bool by_rank = false;              // --ranks
  std::optional<std::string> table;  // --by
  TableFormat format = TableFormat::kText;
  DiffPolicy diff;
};

struct GraphConfig {
  analysis::Selection selection;
  std::optional<std::string> function;  // FUNC
  std::optional<std::string> fields;    // -f, as typed.
  bool srcline = false;
  bool by_task = false;  // --task
};

struct InfoConfig {
  bool by_task = false;  // --task
};

void replay(const trace::Reader& reader, const ReplayConfig& config, Output& out);
void report(const trace::Reader& reader, const ReportConfig& config, Output& out);
void graph(const trace::Reader& reader, const GraphConfig& config, Output& out);
void info(const trace::Reader& reader, const InfoConfig& config, Output& out);

// Throw what the view would throw for its options alone, so that `live` can refuse them before it
// runs the program.
void validate(const ReplayConfig& config);
void validate(const ReportConfig& config);

}  // namespace mixtrace::views
