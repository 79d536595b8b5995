// mixtrace-rows report|graph|replay|info [OPTION...]
// What that command would show, as a table for the Python package. `info` only opens the trace.
//
// mixtrace-rows table NAME [OPTION...]
// A table of `report --NAME`: a line with the keys of its columns, and then its rows as JSON.
#include <algorithm>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/function_report.h"
#include "analysis/timeline.h"
#include "analysis/value_text.h"
#include "cmds/options/command_line.h"
#include "cmds/options/topics.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "python/rows/row_writer.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/parallel.h"
#include "views/common/caveats.h"

namespace mixtrace::python {
namespace {

using analysis::FunctionNames;
using analysis::Scope;
using analysis::Step;

std::string_view kind_of(const trace::Function& function) {
  switch (function.kind) {
    case trace::FunctionKind::kNative:
      return "native";
    case trace::FunctionKind::kLibraryCall:
      return "library";
    case trace::FunctionKind::kPython:
      return "python";
    case trace::FunctionKind::kPythonLibrary:
      return "python-library";
    default:
      return "event";
  }
}

std::string_view word_for(analysis::Ending ending) {
  switch (ending) {
    case analysis::Ending::kReturned:
      return "returned";
    case analysis::Ending::kEstimated:
      return "estimated";
    case analysis::Ending::kAbandoned:
      return "abandoned";
    case analysis::Ending::kPastRange:
      return "later";
    default:
      return "unfinished";
  }
}

std::int64_t rank_cell(std::int32_t rank) {
  return rank == trace::kNoRank ? RowWriter::kNone : rank;
}

void write_report(const Scope& scope, FunctionNames& names, views::Shown& shown,
                  views::Output& out) {
  std::vector<analysis::FunctionRow> report =
      report_functions(scope, names, analysis::Detail::kSpreads, usable_cpus());
  std::stable_sort(report.begin(), report.end(),
                   [](const auto& a, const auto& b) { return a.total_time() > b.total_time(); });
  RowWriter rows(out,
                 "name:s,calls:i,total_ns:i,self_ns:i,min_ns:i,max_ns:i,kind:s,module:s,file:s,"
                 "line:o,sampled_ns:i");
  for (const analysis::FunctionRow& row : report) {
    const trace::Function& function = scope.function(row.function);
    const analysis::Statistics& sums = row.statistics;
    rows.add(row.name, sums.calls, row.total_time(), sums.self, sums.total_min(),
             sums.total_spread.max, kind_of(function),
             file_name(scope.metadata().modules[trace::index_of(function.module)].path),
             function.file, function.line != 0 ? std::int64_t{function.line} : RowWriter::kNone,
             sums.sampled.total);
    shown.add(sums);
  }
  rows.flush();
}

// Depth first. Each session's root is left out.
void write_tree(const Scope& scope, FunctionNames& names, views::Shown& shown, views::Output& out) {
  using analysis::CallTree;
  RowWriter rows(out, "id:i,parent:o,depth:i,name:s,calls:i,total_ns:i,self_ns:i,kind:s,session:i");
  std::int64_t count = 0;
  for (const CallTree& tree : build_call_trees(scope, names, {}, usable_cpus())) {
    std::vector<std::int64_t> ids(tree.size(), RowWriter::kNone);
    for (const CallTree::Index index : tree.preorder()) {
      if (index == CallTree::kRoot) continue;
      const CallTree::Node& node = tree[index];
      const analysis::Statistics& sums = node.statistics;
      ids[index] = count++;
      rows.add(ids[index], ids[node.parent], node.depth - 1, names.of(node.function), sums.calls,
               sums.total, sums.self, kind_of(scope.function(node.function)),
               trace::index_of(tree.session));
      shown.add(sums);
    }
  }
  rows.flush();
}

// In order of exit, so that only the open calls take memory. Ids are in order of entry.
void write_calls(const Scope& scope, FunctionNames& names, views::Shown& /*shown*/,
                 views::Output& out) {
  struct Open {
    std::int64_t id;
    trace::Nanos entered;
    std::string arguments;
    trace::Nanos callee_time = 0;
  };
  RowWriter rows(out,
                 "id:i,parent:o,depth:i,name:s,start_ns:i,total_ns:i,self_ns:i,kind:s,rank:o,pid:i,"
                 "tid:i,ending:s,arguments:s,result:s,beginning:s");
  std::unordered_map<trace::StreamId, std::vector<Open>> stacks;
  std::int64_t count = 0;
  analysis::Timeline timeline(scope);
  for (auto steps = timeline.next(); !steps.empty() && !out.closed(); steps = timeline.next()) {
    const trace::Stream& stream = scope.stream(steps[0].stream);
    std::vector<Open>& stack = stacks[steps[0].stream];
    for (const Step& step : steps) {
      if (step.kind == Step::kEntry) {
        stack.push_back(
            {count++, step.time, analysis::values_text(step.payload, scope.demangle())});
      } else if (step.kind == Step::kExit && !stack.empty()) {
        const Open call = std::move(stack.back());
        stack.pop_back();
        if (!stack.empty()) stack.back().callee_time += step.duration;
        rows.add(call.id, stack.empty() ? RowWriter::kNone : stack.back().id, stack.size(),
                 names.of(step.function), call.entered, step.duration,
                 step.duration - std::min(step.duration, call.callee_time),
                 kind_of(scope.function(step.function)), rank_cell(stream.rank), stream.pid,
                 stream.tid, word_for(step.ending), call.arguments,
                 analysis::values_text(step.payload, scope.demangle()),
                 step.is_start_estimated ? "estimated" : "measured");
      }
    }
  }
  rows.flush();
}

int write_topic(std::string_view name, cmds::Options options) {
  std::string names;
  for (const views::Topic* topic : cmds::all_topics()) {
    (names += names.empty() ? "" : ", ") += topic->name;
    if (topic->name != name) continue;
    options.topics.push_back(topic);
    options.report.format = views::TableFormat::kJson;
    options.report.lists_keys = true;
    return cmds::run_report(options);
  }
  throw Error("cannot make the table '" + std::string(name) + "'", "there is no such report",
              "choose among " + names);
}

int write_table(const cmds::Options& options) {
  cmds::show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
    const cmds::CommandId command = options.command_id();
    if (command != cmds::kReport && command != cmds::kGraph && command != cmds::kReplay) return;
    const Scope scope(reader, cmds::report_config(options).selection);
    FunctionNames names(scope.metadata(), scope.demangle());
    views::Shown shown{.sums = true};
    (command == cmds::kReport  ? write_report
     : command == cmds::kGraph ? write_tree
                               : write_calls)(scope, names, shown, out);
    views::finish_view(scope, shown, out);
  });
  return 0;
}

int run(std::vector<std::string> words) {
  std::optional<std::string> topic;
  if (words.size() > 2 && words[1] == "table") {
    topic = std::exchange(words[2], "report");
    words.erase(words.begin() + 1);
  }
  const cmds::Options options = cmds::parse_command_line(words);
  if (options.diff_directory) {
    throw Error("cannot use --diff", "a Trace is one recording",
                "open both, and join their tables by name");
  }
  return topic ? write_topic(*topic, options) : write_table(options);
}

}  // namespace
}  // namespace mixtrace::python

int main(int argc, char** argv) {
  using namespace mixtrace;
  return cmds::reporting_errors([&] { return python::run({argv, argv + argc}); });
}
