#include "probes/memory/topic.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "probes/memory/analysis.h"
#include "probes/memory/wire.h"
#include "utils/error.h"
#include "utils/text.h"
#include "views/table/joined.h"

namespace mixtrace::views {
namespace {

using analysis::MemoryProfile;
using analysis::MemoryUse;
using Columns = std::vector<RowTable::Column>;
using Cells = std::vector<RowTable::Value>;

constexpr std::string_view kTables[] = {"function", "path", "class", "rank"};

Columns use_columns() {
  return {{"allocations", "Allocations"},
          {"bytes", "Bytes", RowTable::kBytes},
          {"peak_bytes", "Peak", RowTable::kBytes},
          {"leaked_bytes", "Leaked", RowTable::kBytes}};
}

Cells use_cells(const MemoryUse& use) { return {use.allocations, use.bytes, use.peak, use.leaked}; }

TopicTable by_bytes(TopicTable table) {
  table.gauge = "bytes";
  table.rows.sort_by(table.rows.columns().size() - 1, /*descending=*/false);
  table.rows.sort_by(table.rows.find_column("bytes").value_or(0), /*descending=*/true);
  return table;
}

TopicTable function_table(const MemoryProfile& profile, analysis::FunctionNames& names) {
  RowTable rows(joined(use_columns(), {{"function", "Function", RowTable::kText}}));
  for (const auto& [name, entry] : profile.functions)
    rows.add(joined(use_cells(entry.use), {std::string(names.of(entry.function))}));
  return by_bytes({"function", "Memory by the function that asked for it", std::move(rows)});
}

TopicTable path_table(const MemoryProfile& profile, analysis::FunctionNames& names) {
  RowTable rows(joined(
      use_columns(), {{"function", "", RowTable::kText}, {"path", "Call path", RowTable::kPath}}));
  for (const auto& [last, use] : profile.path_uses) {
    std::vector<trace::FunctionId> path;
    for (auto node = last; node != analysis::CallTree::kRoot; node = profile.paths[node].parent)
      path.push_back(profile.paths[node].function);
    if (path.empty()) path.emplace_back();
    std::reverse(path.begin(), path.end());
    rows.add(joined(use_cells(use), {std::string(names.of(path.back())), path_cell(names, path)}));
  }
  return by_bytes({"path", "Memory by call path", std::move(rows), /*rows_in_summary=*/5});
}

// A class that holds nothing but others has a row too, for their sum.
TopicTable class_table(const MemoryProfile& profile) {
  struct Entry {
    MemoryUse own;
    std::uint64_t with_nested = 0;
  };
  // By the parts of the name, so that a class is followed by those inside it.
  std::map<std::pair<std::vector<std::string>, std::int32_t>, std::pair<std::string, Entry>>
      entries;
  for (const auto& [key, use] : profile.classes) {
    const std::string& name = key.first;
    std::vector<std::string> parts;
    for (std::size_t begin = 0, end = 0; end != name.npos; begin = end + 1) {
      end = name.find(protocol::memory::kClassSeparator, begin);
      parts.push_back(name.substr(begin, end - begin));
      auto& [whole_name, entry] = entries[{parts, key.second}];
      whole_name = name.substr(0, end);
      entry.with_nested += use.bytes;
      if (end == name.npos) entry.own = use;
    }
  }
  RowTable rows(joined(
      joined(Columns{{"rank", "Rank", RowTable::kOrdinal}}, use_columns()),
      {{"total_bytes", "With nested", RowTable::kBytes}, {"class", "Class", RowTable::kText}}));
  for (const auto& [key, named] : entries) {
    rows.add(joined(joined(Cells{rank_cell(key.second)}, use_cells(named.second.own)),
                    {named.second.with_nested, named.first}));
  }
  return {"class", "Memory by class", std::move(rows), /*rows_in_summary=*/40, "total_bytes"};
}

TopicTable rank_table(const MemoryProfile& profile, bool is_job) {
  RowTable rows(joined(Columns{{"rank", "Rank", RowTable::kOrdinal}}, use_columns()));
  for (const auto& [rank, use] : profile.ranks)
    rows.add(joined(Cells{rank_cell(rank)}, use_cells(use)));
  return {"rank", is_job ? "Memory by rank" : "Memory in all", std::move(rows),
          /*rows_in_summary=*/16, is_job ? "peak_bytes" : ""};
}

void add_remarks(const MemoryProfile& profile, TopicReport& report) {
  if (profile.class_ends_without_begin > 0) {
    report.warnings.push_back(count_of(profile.class_ends_without_begin, "end") +
                              " of a memory class found none open; give each "
                              "MIXTRACE_MEMORY_CLASS_END a BEGIN on the same thread");
  }
  if (profile.classes_too_deep > 0) {
    report.warnings.push_back(count_of(profile.classes_too_deep, "use") +
                              " of a memory class counted as the class around it, being nested "
                              "too deep or named too long; look for a BEGIN without its END");
  }
  if (profile.has_bounds_for_peaks)
    report.notes.emplace_back("under --tid, -F and -N a peak is an upper bound");
}

Error refuse_range_of_memory() {
  return {
      "cannot show memory under -r",
      "allocations are summed as they happen, so the trace does not say when each was made",
      "choose a part of the run with -F, or see the live heap on the timeline of `dump --html`"};
}

TopicReport report_memory(const TopicQuery& query) {
  TopicReport report;
  if (query.scope.has_range() && query.scope.reader().has_track(protocol::kMemoryTrack)) {
    report.refusal = refuse_range_of_memory();
  }
  const MemoryProfile profile =
      report.refusal ? MemoryProfile() : analysis::profile_memory(query.scope, query.names);
  if (query.wants("function")) report.tables.push_back(function_table(profile, query.names));
  if (query.wants("path")) report.tables.push_back(path_table(profile, query.names));
  if (query.wants("class")) report.tables.push_back(class_table(profile));
  if (query.wants("rank")) report.tables.push_back(rank_table(profile, query.is_job()));
  add_remarks(profile, report);
  return report;
}

void draw_heap(const TopicQuery& query, LaneSink& sink) {
  analysis::for_each_heap_history(
      query.scope, [&](trace::StreamId stream, const std::vector<analysis::HeapSample>& samples) {
        if (samples.empty()) return;
        const LaneSink::Lane lane = sink.counter_lane(stream, "live heap", LaneSink::Unit::kBytes);
        for (const analysis::HeapSample& sample : samples)
          sink.sample(lane, sample.time, static_cast<double>(sample.live));
      });
}

bool has_memory(const trace::Reader& reader) { return reader.has_track(protocol::kMemoryTrack); }

std::vector<analysis::CallTree> weigh_by_bytes(const TopicQuery& query) {
  if (!has_memory(query.scope.reader())) {
    throw Error("cannot weigh by memory", "the trace holds no allocations",
                std::string(kMemoryTopic.how_to_record));
  }
  if (query.scope.has_range()) throw refuse_range_of_memory();
  return analysis::build_memory_trees(query.scope, query.names);
}

}  // namespace

const Topic kMemoryTopic{.name = "mem",
                         .help = "Show allocations, or weigh a graph by their bytes",
                         .commands = Topic::kGraph | Topic::kDump,
                         .title = "Memory",
                         .about = "Each block is charged once, to the function that asked for it.",
                         .key = '2',
                         .tables = kTables,
                         .how_to_record = "record with --track=mem",
                         .is_in = has_memory,
                         .report = report_memory,
                         .draw = draw_heap,
                         .weigh = weigh_by_bytes};

}  // namespace mixtrace::views
