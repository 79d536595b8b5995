// A topic is something that a trace holds beside its calls, such as regions or memory.
//
// It provides tables, and tracks over time. From those alone come `report --NAME` in every format,
// a window of the TUI, a section and lanes of the HTML page, and tracks in Perfetto.
// All text here is raw: each view makes it safe in its own way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "utils/error.h"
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

  std::size_t row_count() const { return rows.rows().size() + rows_left_out; }
};

struct TopicReport {
  std::vector<TopicTable> tables;  // All that are wanted, even if empty, as in Topic::tables.
  std::vector<std::string> warnings, notes;  // A sentence each, as for log::warn().
  // Why the trace cannot tell some of the wanted tables for this selection. Those are empty, and a
  // view that shows them anyway must say so: figures of the whole run would pass for the
  // selection's.
  std::optional<Error> refusal;
};

// Takes what a topic has to show over time. It leaves out what -r and --tid exclude.
class LaneSink {
 public:
  enum class Track : std::uint32_t {};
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

  // The same thread, or for a counter the same process, and the same name give the same track.
  virtual Track thread_lane(trace::StreamId stream, std::string_view name) = 0;
  virtual Track counter_lane(trace::StreamId stream, std::string_view name, Unit unit) = 0;

  // On a thread's track.
  virtual void interval(Track track, const Interval& interval) = 0;
  virtual void instant(Track track, std::string_view name, trace::Nanos time,
                       std::span<const Detail> details) = 0;
  // On a counter's track, which keeps the value until its next sample in time.
  virtual void sample(Track track, trace::Nanos time, double value) = 0;
};

struct Topic {
  std::string_view name;   // As in `report --NAME`.
  std::string_view title;  // "Memory"
  std::string_view about;  // One sentence, under that title.
  char key = 0;            // In the TUI.
  // The values of --by. The first is the default in CSV and JSON. By custom "rank" has a row for
  // each rank, which --ranks also asks for, and "path" one for each call path.
  std::span<const std::string_view> tables;
  std::string_view how_to_record;  // "record with --track=mem"

  // Every view asks this of every trace, so it must be quick.
  bool (*is_in)(const trace::Reader& reader) = nullptr;
  // Also for a trace that lacks the topic, so that CSV has its header.
  TopicReport (*report)(const TopicQuery& query) = nullptr;
  // Null if it has nothing to show over time.
  void (*draw)(const TopicQuery& query, LaneSink& sink) = nullptr;
};

std::span<const Topic* const> all_topics();
std::vector<const Topic*> topics_in(const trace::Reader& reader);

// Cells that all topics write alike.

// Blank outside a job.
RowTable::Value rank_cell(std::int32_t rank);
// Blank for 0.
RowTable::Value unless_zero(std::uint64_t number);
// For a RowTable::kPath column. The functions are outermost first.
std::string path_cell(analysis::FunctionNames& names, std::span<const trace::FunctionId> path);

}  // namespace mixtrace::views
