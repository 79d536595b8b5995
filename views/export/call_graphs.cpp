// The exports of the merged call tree: folded stacks, Graphviz and Mermaid.
#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "analysis/call_tree.h"
#include "trace/text_fields.h"
#include "utils/files.h"
#include "utils/parallel.h"
#include "utils/text.h"
#include "views/common/caveats.h"
#include "views/common/escape.h"
#include "views/common/folded_stacks.h"
#include "views/common/format.h"
#include "views/export/dump.h"

namespace mixtrace::views {
namespace {

using analysis::CallTree;
using trace::Nanos;

// One tree for all tasks and sessions. Its root is the executable.
struct WholeRun {
  WholeRun(const trace::Reader& reader, const DumpConfig& config, Nanos period = 1)
      : scope(reader, config.selection),
        names(scope.metadata(), scope.demangle()),
        tree(build_whole_tree(scope, names, {.period = period}, usable_cpus())) {}

  std::string_view name(CallTree::Index node) {
    return node == CallTree::kRoot ? file_name(scope.metadata().start.executable)
                                   : names.of(tree[node].function);
  }

  // Depth first, without the root.
  template <typename Visit>
  void for_each_node(const Output& out, const Visit& visit) const {
    for (const CallTree::Index node : tree.preorder()) {
      if (node != CallTree::kRoot && !out.closed()) visit(node, tree[node]);
    }
  }

  void finish(Output& out) const {
    Shown shown{.sums = true};
    for (const CallTree::Node& node : tree) shown.add(node.statistics);
    finish_view(scope, shown, out);
  }

  const analysis::Scope scope;
  analysis::FunctionNames names;
  const CallTree tree;
};

// A call that is counted elsewhere counts here if it is all that the node has.
std::uint64_t calls_of(const CallTree::Node& node) {
  const analysis::Statistics& sums = node.statistics;
  return sums.calls > 0 ? sums.calls : std::min<std::uint64_t>(sums.continuations, 1);
}

// Its self time, and what rounding its children down to whole periods leaves over.
std::uint64_t periods_of(const CallTree& tree, const CallTree::Node& node, Nanos period) {
  Nanos time = node.statistics.self;
  for (const CallTree::Index child : node.children) {
    time += tree[child].statistics.leftover + tree[child].statistics.sampled.total % period;
  }
  return time / period;
}

// For each node, its place in the order of first calls. The root's is 0.
std::vector<std::size_t> number_by_first_call(const CallTree& tree) {
  std::vector<CallTree::Index> order = tree.preorder();
  std::stable_sort(order.begin() + 1, order.end(),
                   [&](auto a, auto b) { return tree[a].first < tree[b].first; });
  std::vector<std::size_t> numbers(order.size());
  for (std::size_t place = 0; place < order.size(); place++) numbers[order[place]] = place;
  return numbers;
}

// 0 if calls are to be counted instead.
Nanos sample_period(const trace::Metadata& metadata, const DumpConfig& config) {
  constexpr Nanos kSamples = 1'000'000;
  constexpr Nanos kLongestPeriod = 1'000'000'000;
  if (config.sample_time.value_or(0) > 0) return *config.sample_time;
  Nanos elapsed = metadata.end ? metadata.end->elapsed : 0;
  if (!metadata.end && !metadata.sessions.empty()) {  // The recorder was killed.
    const Nanos start = metadata.sessions.front().start;
    for (const trace::Stream& stream : metadata.streams) {
      elapsed = std::max(elapsed, std::max(stream.end, start) - start);
    }
  }
  if (elapsed == 0) return 0;
  Nanos period = 1'000;
  while (period < kLongestPeriod && period * kSamples < elapsed) period *= 10;
  return period;
}

}  // namespace

void dump_flame_graph(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  if (config.weight != nullptr) {
    const analysis::Scope scope(reader, config.selection);
    analysis::FunctionNames names(scope.metadata(), scope.demangle());
    for (const CallTree& tree : config.weight->weigh({scope, names})) {
      write_folded_stacks(
          tree, names, [](const auto& node) { return node.statistics.self; }, out);
    }
    return finish_view(scope, {}, out);
  }
  const Nanos period = sample_period(reader.metadata(), config);
  WholeRun run(reader, config, std::max<Nanos>(period, 1));
  const auto count = [&](const CallTree::Node& node) {
    return period > 0 ? periods_of(run.tree, node, period) : calls_of(node);
  };
  write_folded_stacks(run.tree, run.names, count, out);
  run.finish(out);
}

void dump_graphviz(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  WholeRun run(reader, config);
  const trace::RecordingStart& start = reader.metadata().start;
  out.write(fmt::format("# version\":\"uftrace {}\"\n# command_line \"{}\"\n\ndigraph \"{}\" {{ \n",
                        printable(start.version),
                        printable(trace::command_line_text(start.command_line)),
                        json_text(run.name(CallTree::kRoot))));
  run.for_each_node(out, [&](CallTree::Index index, const CallTree::Node& node) {
    out.write(fmt::format("    \"{}\" -> \"{}\" [xlabel = \"{}\"]\n",
                          json_text(run.name(node.parent)), json_text(run.name(index)),
                          calls_of(node)));
  });
  out.write("}\n");
  run.finish(out);
}

void dump_mermaid(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  WholeRun run(reader, config);
  out.write(
      fmt::format("<html>\n<head><meta charset=\"utf-8\"></head>\n<body>\n"
                  "<h2>Function Call Graph for <span style=\"color:blue\">{}</span></h2>\n"
                  "<div class=\"mermaid\" style=\"white-space:pre\">\nflowchart TB\n",
                  html_text(run.name(CallTree::kRoot))));
  const std::vector<std::size_t> numbers = number_by_first_call(run.tree);
  const auto label = [&](CallTree::Index index) {
    return fmt::format("{}_{}[\"{}\"]", run.tree[index].depth, numbers[index],
                       mermaid_text(run.name(index)));
  };
  run.for_each_node(out, [&](CallTree::Index index, const CallTree::Node& node) {
    out.write(fmt::format("  {} -->|{}| {};\n", label(node.parent), calls_of(node), label(index)));
  });
  out.write(
      "</div>\n"
      "<script src=\"https://cdn.jsdelivr.net/npm/mermaid@10/dist/mermaid.min.js\"></script>\n"
      "<script>\n"
      "mermaid.initialize({startOnLoad: true, securityLevel: 'strict', maxTextSize: 99999999,\n"
      "                    maxEdges: 99999, flowchart: {useMaxWidth: false}});\n"
      "</script>\n</body>\n</html>\n");
  run.finish(out);
}

}  // namespace mixtrace::views
