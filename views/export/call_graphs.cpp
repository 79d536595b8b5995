// The exports of the merged call tree: folded stacks, Graphviz and Mermaid.
#include <fmt/core.h>

#include <string>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/path_table.h"
#include "utils/files.h"
#include "utils/text.h"
#include "views/export/dump.h"
#include "views/export/escape.h"
#include "views/export/steps.h"

namespace mixtrace::views {
namespace {

using analysis::Step;
using trace::Nanos;

// One tree for all tasks and sessions. Unlike that of `graph`, it sees each call's duration, which
// a flame graph rounds.
class MergedTree {
 public:
  static constexpr std::uint32_t kNone = analysis::PathTable::kNone;

  struct Node {
    std::string_view name;
    std::uint32_t parent = kNone;
    std::uint32_t depth = 0;
    std::uint32_t first_child = kNone, last_child = kNone, next_sibling = kNone;
    std::uint64_t calls = 0;
    // Its self time, and what rounding each call of a child down to whole periods leaves over.
    Nanos own_time = 0;
  };

  MergedTree(const trace::Reader& reader, const DumpConfig& config, Nanos period, Output& out)
      : scope_(reader, config.selection),
        names_(scope_.metadata(), scope_.demangle()),
        period_(period),
        nodes_{{.name = file_name(scope_.metadata().start.executable)}},
        current_(scope_.metadata().streams.size()),
        out_(out) {
    shown_ = for_each_step(scope_, out, [&](const Step& step) { add(step); });
    shown_.sums = true;
  }

  // Nodes are numbered in order of creation. The root, 0, is the executable.
  const Node& operator[](std::uint32_t index) const { return nodes_[index]; }

  // Depth first, without the root.
  template <typename Visit>
  void for_each_node(const Visit& visit) const {
    for (std::uint32_t index = nodes_[0].first_child; index != kNone && !out_.closed();) {
      visit(index, nodes_[index]);
      if (nodes_[index].first_child != kNone) {
        index = nodes_[index].first_child;
        continue;
      }
      while (index != 0 && nodes_[index].next_sibling == kNone) index = nodes_[index].parent;
      index = nodes_[index].next_sibling;
    }
  }

  void finish() { finish_view(scope_, shown_, out_); }

 private:
  void add(const Step& step) {
    std::uint32_t& current = current_[index_of(step.stream)];
    if (step.kind == Step::kEntry) {
      current = child_of(current, step.function);
      Node& node = nodes_[current];
      if (analysis::is_new_call(step.origin) || node.calls == 0) node.calls++;
    } else if (step.kind == Step::kExit && current != 0) {
      nodes_[current].own_time += step.self;
      current = nodes_[current].parent;
      nodes_[current].own_time += step.duration % period_;
    }
  }

  std::uint32_t child_of(std::uint32_t parent, trace::FunctionId function) {
    const std::uint32_t name = trace::index_of(names_.id_of(function));
    std::uint32_t child = paths_.find(parent, name);
    if (child != kNone) return child;
    child = nodes_.size();
    paths_.add(parent, name, child);
    nodes_.push_back({names_.of(function), parent, nodes_[parent].depth + 1});
    Node& above = nodes_[parent];
    (above.last_child == kNone ? above.first_child : nodes_[above.last_child].next_sibling) = child;
    above.last_child = child;
    return child;
  }

  const analysis::Scope scope_;
  analysis::FunctionNames names_;
  const Nanos period_;
  analysis::PathTable paths_;
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> current_;  // By stream.
  Shown shown_;
  Output& out_;
};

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
  const Nanos period = sample_period(reader.metadata(), config);
  MergedTree tree(reader, config, std::max<Nanos>(period, 1), out);
  std::string stack;
  std::vector<std::size_t> lengths{0};  // Of `stack`, by depth.
  tree.for_each_node([&](std::uint32_t /*index*/, const MergedTree::Node& node) {
    lengths.resize(node.depth);
    stack.resize(lengths.back());
    if (node.depth > 1) stack += ';';
    stack += folded_text(node.name);
    lengths.push_back(stack.size());
    const std::uint64_t count = period > 0 ? node.own_time / period : node.calls;
    if (count > 0) out.write(fmt::format("{} {}\n", stack, count));
  });
  tree.finish();
}

void dump_graphviz(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  MergedTree tree(reader, config, 1, out);
  const trace::RecordingStart& start = reader.metadata().start;
  out.write(fmt::format("# version\":\"uftrace {}\"\n# command_line \"{}\"\n\ndigraph \"{}\" {{ \n",
                        printable(start.version), printable(start.command_line),
                        json_text(tree[0].name)));
  tree.for_each_node([&](std::uint32_t /*index*/, const MergedTree::Node& node) {
    out.write(fmt::format("    \"{}\" -> \"{}\" [xlabel = \"{}\"]\n",
                          json_text(tree[node.parent].name), json_text(node.name), node.calls));
  });
  out.write("}\n");
  tree.finish();
}

void dump_mermaid(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  MergedTree tree(reader, config, 1, out);
  out.write(
      fmt::format("<html>\n<head><meta charset=\"utf-8\"></head>\n<body>\n"
                  "<h2>Function Call Graph for <span style=\"color:blue\">{}</span></h2>\n"
                  "<div class=\"mermaid\" style=\"white-space:pre\">\nflowchart TB\n",
                  html_text(tree[0].name)));
  const auto label = [&](std::uint32_t index) {
    return fmt::format("{}_{}[\"{}\"]", tree[index].depth, index, mermaid_text(tree[index].name));
  };
  tree.for_each_node([&](std::uint32_t index, const MergedTree::Node& node) {
    out.write(fmt::format("  {} -->|{}| {};\n", label(node.parent), node.calls, label(index)));
  });
  out.write(
      "</div>\n"
      "<script src=\"https://cdn.jsdelivr.net/npm/mermaid@10/dist/mermaid.min.js\"></script>\n"
      "<script>\n"
      "mermaid.initialize({startOnLoad: true, securityLevel: 'strict', maxTextSize: 99999999,\n"
      "                    maxEdges: 99999, flowchart: {useMaxWidth: false}});\n"
      "</script>\n</body>\n</html>\n");
  tree.finish();
}

}  // namespace mixtrace::views
