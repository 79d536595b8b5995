// A topic is one subject that a trace can be asked about: functions, tasks, MPI waits, memory.
//
// Each subject is wanted in many forms, and each form has the same options for every subject. So a
// topic only describes its data, and the views do the rest:
//
//   report()  tables --+-- `report --NAME` as text, CSV or JSON, with --by, -f, -s and --diff
//                      +-- trace.table("NAME") in Python
//                      +-- a window of the TUI and a section of the HTML page
//   draw()    lanes ------ the timelines of the HTML page and of Perfetto
//   weigh()   call trees - `graph --NAME` and `dump --flame-graph --NAME`
//
// The option --NAME is made from the topic too. probes/memory/topic.cpp is a short example.
// All text here is raw: each view makes it safe in its own way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "utils/error.h"
#include "views/common/caveats.h"
#include "views/table/report_config.h"
#include "views/table/row_table.h"

namespace mixtrace::views {

// The reader of `scope` holds the ranks of --rank, and scope.streams() the threads of --tid.
struct TopicQuery {
  const analysis::Scope& scope;
  analysis::FunctionNames& names;
  std::optional<std::string> only_table;  // The others need not be made.
  // A sequence grows with the run, and a view may show only its longest bars: this many, or the
  // table's rows_in_summary if that is more.
  std::size_t most_in_sequence = SIZE_MAX;
  // Most topics need neither of these, since the view applies -f, -s and --diff to their tables.
  const ReportConfig& config = kDefaultReportConfig;
  const analysis::Scope* compared_with = nullptr;  // The other trace of --diff.

  bool wants(std::string_view table) const { return !only_table || *only_table == table; }
  bool is_job() const { return !scope.metadata().ranks.empty(); }
};

struct TopicTable {
  std::string name;  // One of Topic::tables.
  std::string title;
  RowTable rows;  // In the order to show them: the most telling first.
  // Without --by, a report in text shows this many rows of each table that has any.
  std::size_t rows_in_summary = 20;
  std::string gauge;              // The key of the column that gets a bar, if any.
  bool is_sequence = false;       // The rows are in time order, so a summary has the longest bars.
  std::size_t rows_left_out = 0;  // From `rows`, for TopicQuery::most_in_sequence.
  RowTable::Source all_rows;      // Of a sequence, with those left out.

  // -f and -s in the keys of `rows`, from a topic that takes other words for them.
  struct Arrangement {
    std::optional<std::string> fields;
    std::vector<std::string> sort_keys;
  };
  std::optional<Arrangement> arrangement;
  bool has_uftrace_layout = false;

  std::size_t row_count() const { return rows.rows().size() + rows_left_out; }
};

struct TopicReport {
  std::vector<TopicTable> tables;  // All that are wanted, even if empty, as in Topic::tables.
  std::vector<std::string> warnings, notes;  // A sentence each, as for log::warn().
  // Why the trace cannot tell some of the wanted tables for this selection. Those are empty, and a
  // view that shows them anyway must say so: figures of the whole run would pass for the
  // selection's.
  std::optional<Error> refusal;
  Shown shown;  // For the notes on estimates and samples.
};

// Takes what a topic has to show over time. It leaves out what -r and --tid exclude.
class LaneSink {
 public:
  enum class Lane : std::uint32_t {};
  enum class Unit : std::uint8_t { kNone, kBytes };

  struct Detail {
    std::string_view name;
    RowTable::Value value;
  };
  struct Interval {
    std::string_view name;
    trace::Nanos begin = 0, end = 0;
    // Intervals may overlap, and come in any order. Each takes the first row, from this one
    // down, in which all so far have ended before it begins.
    std::uint32_t row = 0;
    std::span<const Detail> details;
  };

  virtual ~LaneSink() = default;

  // The same thread, or for a counter the same process, and the same name give the same lane.
  virtual Lane thread_lane(trace::StreamId stream, std::string_view name) = 0;
  virtual Lane counter_lane(trace::StreamId stream, std::string_view name, Unit unit) = 0;

  // On a thread's lane.
  virtual void interval(Lane lane, const Interval& interval) = 0;
  virtual void instant(Lane lane, std::string_view name, trace::Nanos time,
                       std::span<const Detail> details) = 0;
  // On a counter's lane, which keeps the value until its next sample in time.
  virtual void sample(Lane lane, trace::Nanos time, double value) = 0;
};

// A line of `dump --timing`.
struct TimingLine {
  trace::StreamId stream{};
  trace::Nanos time = 0;
  std::optional<trace::Nanos> duration;  // Of an interval that ends at `time`.
  std::string_view name, file;
  std::uint32_t line = 0;
  const char* label = nullptr;  // A literal. The line then has "label=number".
  std::variant<std::int64_t, double> number;
};

struct Topic {
  // Those that may take the option --NAME, beside `report`.
  enum Command : unsigned { kLive = 1, kGraph = 2, kDump = 4, kInfo = 8 };

  std::string_view name;  // As in `report --NAME`.
  std::string_view help;  // Of that option. Without any there is no option.
  unsigned commands = 0;
  std::string_view title;  // "Memory"
  std::string_view about;  // One sentence, under that title.
  char key = 0;            // In the TUI.
  // The values of --by. The first is the default in CSV and JSON. By custom "rank" has a row for
  // each rank, which --ranks also asks for, and "path" one for each call path.
  std::span<const std::string_view> tables;
  std::string_view how_to_record;  // "record with --track=mem"
  // Under `mpirun mixtrace report`, all processes call report(), and its scope has their team.
  // Otherwise the first process works alone.
  bool shares_work = false;
  // The trace is opened with all its ranks, and report() applies ReportConfig::ranks to its rows.
  bool needs_all_ranks = false;

  // Every view asks this of every trace, so it must be quick. Null for a topic that is shown only
  // on request, and never by topics_in().
  bool (*is_in)(const trace::Reader& reader) = nullptr;
  // Also for a trace that lacks the topic, so that CSV has its header.
  TopicReport (*report)(const TopicQuery& query) = nullptr;

  // Each of the others may be null.

  // Throws Error for options that are wrong whatever the trace holds. Only a topic that has this
  // takes --avg-total and --avg-self.
  void (*check)(const ReportConfig& config) = nullptr;
  // Prints the text of `report --NAME`, in place of the first rows of each table. The TUI shows
  // that text too.
  void (*summarise)(TopicReport& report, bool is_diff, Output& out) = nullptr;
  void (*draw)(const TopicQuery& query, LaneSink& sink) = nullptr;
  // A tree for each program, with bytes in place of nanoseconds. Throws Error if the trace lacks
  // the topic, or if the scope has a time range.
  std::vector<analysis::CallTree> (*weigh)(const TopicQuery& query) = nullptr;
  // Gives `add` its lines in any order. Returns a note on what is left out, or nothing.
  std::string (*list_times)(const TopicQuery& query,
                            const std::function<void(const TimingLine&)>& add) = nullptr;
};

using Topics = std::span<const Topic* const>;

// Those that the trace holds, in the order of their keys.
std::vector<const Topic*> topics_in(Topics topics, const trace::Reader& reader);

// Cells that all topics write alike.

// Blank outside a job.
RowTable::Value rank_cell(std::int32_t rank);
// Blank for 0.
RowTable::Value unless_zero(std::uint64_t number);
// For a RowTable::kPath column. The functions are outermost first.
std::string path_cell(analysis::FunctionNames& names, std::span<const trace::FunctionId> path);

}  // namespace mixtrace::views
