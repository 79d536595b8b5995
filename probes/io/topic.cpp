// The tables of `report --io`.
#include "probes/io/topic.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "probes/io/io_names.h"
#include "probes/io/io_report.h"
#include "probes/io/wire.h"
#include "utils/text.h"
#include "views/table/joined.h"

namespace mixtrace::views {
namespace {

using analysis::IoReport;
using analysis::IoSums;
using analysis::IoSumsByApi;
using protocol::IoApi;
using Columns = std::vector<RowTable::Column>;
using Row = std::vector<RowTable::Value>;
using Value = RowTable::Value;

constexpr std::string_view kTables[] = {"function", "layer", "file", "dataset",
                                        "size",     "error", "path", "rank"};

Value cell_of(std::optional<double> number) { return number ? Value(*number) : Value(); }
Value cell_of(const std::string& text) { return text.empty() ? Value() : Value(text); }

Value ratio_cell(analysis::IoAmplification amplification) {
  const std::optional<double> ratio = amplification.ratio();
  return ratio ? Value(std::round(*ratio * 1000) / 1000) : Value();
}

// Programs get three layers, each of which counts a byte once. People see stdio and connectors
// apart, with the bytes that they pass on.
Columns layer_columns() {
  return {{"layer", "", RowTable::kText}, {"api", "Layer", RowTable::kText}};
}

Row layer_cells(IoApi api) {
  const IoApi layer = api == IoApi::kVol     ? IoApi::kHdf5
                      : api == IoApi::kStdio ? IoApi::kPosix
                                             : api;
  return {std::string(io_api_name(layer)), std::string(io_api_name(api))};
}

Columns sum_columns(bool shows_rates = true) {
  return {{"calls", "Calls"},
          {"read_bytes", "", RowTable::kBytes},
          {"written_bytes", "", RowTable::kBytes},
          {"api_read_bytes", "Read", RowTable::kBytes},
          {"api_written_bytes", "Written", RowTable::kBytes},
          {"mapped_bytes", "Mapped", RowTable::kBytes},
          {"time_ns", "Time", RowTable::kDuration},
          {"bandwidth", shows_rates ? "Bandwidth" : "", RowTable::kRate},
          {"failed", shows_rates ? "Failed" : ""},
          {"unsized", ""}};
}

Row sum_cells(IoApi api, const IoSums& sums) {
  const IoSums counted = protocol::is_relay(api) ? IoSums{} : sums;
  return {sums.calls,      counted.read_bytes,        counted.written_bytes,
          sums.read_bytes, sums.written_bytes,        unless_zero(sums.mapped_bytes),
          sums.time,       cell_of(sums.bandwidth()), sums.failed_calls,
          sums.unsized};
}

// Pointers to the entries of a map, the heaviest first.
template <typename Map, typename Weight>
std::vector<const typename Map::value_type*> by_weight(const Map& map, Weight weight) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::stable_sort(entries.begin(), entries.end(),
                   [&](const auto* a, const auto* b) { return weight(*a) > weight(*b); });
  return entries;
}

// What the program has asked HDF5 or MPI for matters more than what its libraries read to start.
template <typename Entry>
std::tuple<bool, std::uint64_t, trace::Nanos> weight_of_layers(const Entry& entry) {
  std::uint64_t bytes = 0;
  trace::Nanos time = 0;
  for (const auto& [api, sums] : entry.second) {
    bytes = std::max(bytes, sums.bytes() + sums.mapped_bytes);
    time = std::max(time, sums.time);
  }
  return {entry.second.begin()->first < IoApi::kStdio, bytes, time};
}

TopicTable function_table(const IoReport& report) {
  RowTable rows(layer_columns() + Columns{{"name", "Function", RowTable::kText}} + sum_columns() +
                Columns{{"mode", "Mode", RowTable::kText}});
  for (const auto* entry : by_weight(report.functions, [](const auto& each) {
         return std::pair(-static_cast<int>(each.first.first), each.second.sums.time);
       })) {
    const auto& [api, name] = entry->first;
    const std::string mode = entry->second.is_collective ? "collective" : "independent";
    rows.add(layer_cells(api) + Row{name} + sum_cells(api, entry->second.sums) +
             Row{api == IoApi::kMpi ? Value(mode) : Value()});
  }
  return {"function", "I/O by function", std::move(rows), 60, "time_ns"};
}

TopicTable layer_table(const IoReport& report) {
  RowTable rows(layer_columns() + sum_columns() +
                Columns{{"amplification", "Amplification", RowTable::kReal}});
  for (const auto& [api, sums] : report.apis) {
    rows.add(layer_cells(api) + sum_cells(api, sums) + Row{ratio_cell(report.amplification(api))});
  }
  return {"layer", "By layer", std::move(rows)};
}

TopicTable file_table(const IoReport& report) {
  RowTable rows(layer_columns() + sum_columns(/*shows_rates=*/false) +
                Columns{{"amplification", "Amplification", RowTable::kReal},
                        {"file", "File", RowTable::kText}});
  for (const auto* entry :
       by_weight(report.files, [](const auto& each) { return weight_of_layers(each); })) {
    const auto& [file, apis] = *entry;
    for (const auto& [api, sums] : apis) {
      const Value ratio = ratio_cell(amplification_in(file, apis, api));
      rows.add(layer_cells(api) + sum_cells(api, sums) + Row{ratio, cell_of(file)});
    }
  }
  return {"file", "By file", std::move(rows), 10};
}

TopicTable dataset_table(const IoReport& report) {
  RowTable rows({{"calls", "Calls"},
                 {"read_bytes", "Read", RowTable::kBytes},
                 {"written_bytes", "Written", RowTable::kBytes},
                 {"time_ns", "Time", RowTable::kDuration},
                 {"bandwidth", "", RowTable::kRate},
                 {"failed", ""},
                 {"unsized", ""},
                 {"mpiio_bytes", "MPI-IO", RowTable::kBytes},
                 {"posix_bytes", "POSIX", RowTable::kBytes},
                 {"dataset", "Dataset", RowTable::kText},
                 {"file", "File", RowTable::kText}});
  const auto at = [](const IoSumsByApi& apis, IoApi api) {
    return apis.contains(api) ? apis.at(api) : IoSums{};
  };
  for (const auto* entry : by_weight(report.objects, [&](const auto& each) {
         return at(each.second, IoApi::kHdf5).bytes();
       })) {
    const IoSums sums = at(entry->second, IoApi::kHdf5);
    if (sums.reads + sums.writes + sums.unsized == 0) continue;
    rows.add({sums.calls, sums.read_bytes, sums.written_bytes, sums.time, cell_of(sums.bandwidth()),
              sums.failed_calls, sums.unsized, unless_zero(at(entry->second, IoApi::kMpi).bytes()),
              unless_zero(at(entry->second, IoApi::kPosix).bytes()), entry->first.second,
              cell_of(entry->first.first)});
  }
  return {"dataset", "By HDF5 dataset", std::move(rows), 10};
}

TopicTable size_table(const IoReport& report) {
  RowTable rows(layer_columns() + Columns{{"from_bytes", "From", RowTable::kBytes},
                                          {"to_bytes", "", RowTable::kBytes},
                                          {"reads", "Reads"},
                                          {"writes", "Writes"},
                                          {"bytes", "Bytes", RowTable::kBytes},
                                          {"time_ns", "Time", RowTable::kDuration},
                                          {"bandwidth", "Bandwidth", RowTable::kRate},
                                          {"percent", "Requests", RowTable::kPercent}});
  for (const auto& [key, sums] : report.sizes) {
    const auto [api, size_class] = key;
    const std::uint64_t from = size_class == 0 ? 0 : std::uint64_t{1} << (size_class - 1);
    const IoSums& all = report.apis.at(api);
    rows.add(layer_cells(api) + Row{from, from == 0 ? 0 : from - 1 + from, sums.reads, sums.writes,
                                    sums.bytes(), sums.time, cell_of(sums.bandwidth()),
                                    100.0 * static_cast<double>(sums.reads + sums.writes) /
                                        static_cast<double>(all.reads + all.writes)});
  }
  return {"size", "By size of request, each row up to twice its start", std::move(rows), 60,
          "percent"};
}

// A failed write matters more than the hundreds of files that libraries look for in vain.
TopicTable error_table(const IoReport& report) {
  RowTable rows(layer_columns() + Columns{{"name", "Function", RowTable::kText},
                                          {"calls", "Calls"},
                                          {"time_ns", "", RowTable::kDuration},
                                          {"error", "Error", RowTable::kText},
                                          {"dataset", "Dataset", RowTable::kText},
                                          {"file", "File", RowTable::kText}});
  for (const auto* entry : by_weight(report.failures, [](const auto& each) {
         const auto& [api, name] = std::get<0>(each.first);
         const bool is_trial = name == "lseek" || name.starts_with("open") || name == "fopen";
         return std::tuple(!is_trial, -static_cast<int>(api), each.second.calls);
       })) {
    const auto& [call, error, file, object] = entry->first;
    rows.add(layer_cells(call.first) + Row{call.second, entry->second.calls, entry->second.time,
                                           error, object == "/" ? Value() : cell_of(object),
                                           cell_of(file)});
  }
  return {"error", "Failed calls", std::move(rows), 8};
}

// Each outermost call is followed by those that serve it.
TopicTable path_table(const IoReport& report, analysis::FunctionNames& names) {
  struct Tree {
    trace::Nanos time = 0;
    std::string function;
    std::map<std::pair<std::vector<std::string>, IoApi>, IoSums> calls;
  };
  std::map<std::pair<std::string, std::string>, Tree> trees;
  for (const auto& [key, sums] : report.paths) {
    const auto& [path, stack, api] = key;
    Tree& tree = trees[{path_cell(names, path), stack.front()}];
    if (!path.empty()) tree.function = names.of(path.back());
    if (stack.size() == 1) tree.time += sums.time;
    tree.calls[{stack, api}] += sums;
  }

  RowTable rows(layer_columns() + Columns{{"name", "", RowTable::kText}} +
                sum_columns(/*shows_rates=*/false) +
                Columns{{"function", "", RowTable::kText}, {"path", "Path", RowTable::kPath}});
  for (const auto* entry : by_weight(trees, [](const auto& each) { return each.second.time; })) {
    const std::string& callers = entry->first.first;
    for (const auto& [key, sums] : entry->second.calls) {
      const auto& [stack, api] = key;
      const std::string path =
          fmt::format("{}{}{}", callers, callers.empty() ? "" : RowTable::kPathSeparator,
                      fmt::join(stack, RowTable::kPathSeparator));
      rows.add(layer_cells(api) + Row{stack.back()} + sum_cells(api, sums) +
               Row{cell_of(entry->second.function), path});
    }
  }
  return {"path", "By call path", std::move(rows), 12, "time_ns"};
}

TopicTable rank_table(const IoReport& report, bool is_job) {
  RowTable rows(Columns{{"rank", "Rank", RowTable::kOrdinal}} + layer_columns() + sum_columns());
  for (const auto& [rank, apis] : report.ranks) {
    for (const auto& [api, sums] : apis) {
      rows.add(Row{rank_cell(rank)} + layer_cells(api) + sum_cells(api, sums));
    }
  }
  return {"rank", "By rank", std::move(rows), is_job ? 16U : 0U};
}

TopicReport make_report(const TopicQuery& query) {
  TopicReport result;
  if (query.scope.has_range() && query.scope.reader().has_track(protocol::kIoTrack)) {
    result.refusal = Error(
        "cannot show I/O under -r",
        "calls are summed as they happen, so the trace does not say when each was made",
        "choose a part of the run with -F, or see the bytes on the timeline of `dump --html`");
  }
  const IoReport report = result.refusal ? IoReport() : analysis::report_io(query.scope);
  if (query.wants("function")) result.tables.push_back(function_table(report));
  if (query.wants("layer")) result.tables.push_back(layer_table(report));
  if (query.wants("file")) result.tables.push_back(file_table(report));
  if (query.wants("dataset")) result.tables.push_back(dataset_table(report));
  if (query.wants("size")) result.tables.push_back(size_table(report));
  if (query.wants("error")) result.tables.push_back(error_table(report));
  if (query.wants("path")) result.tables.push_back(path_table(report, query.names));
  if (query.wants("rank")) result.tables.push_back(rank_table(report, query.is_job()));

  for (const auto& [call, function] : report.functions) {
    if (function.sums.unsized == 0 || protocol::is_relay(call.first)) continue;
    result.warnings.push_back(
        fmt::format("the bytes of {} of {} are not counted, as HDF5 could not be asked for them "
                    "without changing what it does; the layers below have them",
                    count_of(function.sums.unsized, "request"), call.second));
  }
  if (report.not_understood > 0) {
    result.warnings.push_back(
        fmt::format("{} of unknown kinds are left out; use the mixtrace that made the trace",
                    count_of(report.not_understood, "I/O call")));
  }
  if (report.pools_names) {
    result.notes.push_back(
        fmt::format("a process used too many files or datasets to keep all apart; the later ones "
                    "are summed as {}",
                    analysis::kOtherIoNames));
  }
  return result;
}

}  // namespace

std::string_view io_api_name(IoApi api) {
  constexpr std::string_view kNames[protocol::kIoApiCount] = {"hdf5", "vol", "mpiio", "stdio",
                                                              "posix"};
  return kNames[static_cast<std::size_t>(api)];
}

const Topic kIoTopic{
    .name = "io",
    .help = "Show the I/O that --track=io recorded, layer by layer",
    .title = "I/O",
    .about = "What was read and written, at each layer from HDF5 down to the system calls.",
    .key = '3',
    .tables = kTables,
    .how_to_record = "record with --track=io",
    .is_in = [](const trace::Reader& reader) { return reader.has_track(protocol::kIoTrack); },
    .report = make_report,
    .draw = draw_io};

}  // namespace mixtrace::views
