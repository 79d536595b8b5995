#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/call_tree.h"
#include "utils/files.h"
#include "utils/parallel.h"
#include "utils/text.h"
#include "views/common/caveats.h"
#include "views/common/fields.h"
#include "views/common/format.h"
#include "views/text/columns.h"
#include "views/text/commands.h"
#include "views/text/task_graph.h"

namespace mixtrace::views {
namespace {

using analysis::CallTree;
using analysis::Detail;
using analysis::Statistics;
using TreeNode = CallTree::Node;

struct GraphField {
  FieldName id;
  std::string_view header;                                // As wide as the column.
  trace::Nanos (*duration)(const Statistics&) = nullptr;  // Null for the address.
  Detail detail = Detail::kSums;
};

// clang-format off
constexpr GraphField kGraphFields[] = {
    {{"total-time", "total"}, "TOTAL TIME", [](auto& calls) { return calls.total; }},
    {{"self-time", "self"}, " SELF TIME", [](auto& calls) { return calls.self; }},
    {{"address", "addr"}, "   ADDRESS  "},
    {{"total-avg"}, " TOTAL AVG", [](auto& calls) { return calls.total_average(); }},
    {{"total-max"}, " TOTAL MAX", [](auto& calls) { return calls.total_spread.max; }, Detail::kSpreads},
    {{"total-min"}, " TOTAL MIN", [](auto& calls) { return calls.total_min(); }, Detail::kSpreads},
    {{"self-avg"}, "  SELF AVG", [](auto& calls) { return calls.self_average(); }},
    {{"self-max"}, "  SELF MAX", [](auto& calls) { return calls.self_max(); }, Detail::kSpreads},
    {{"self-min"}, "  SELF MIN", [](auto& calls) { return calls.self_min(); }, Detail::kSpreads},
    {{"sys", "", false}, "  SYS TIME", [](auto& calls) { return calls.sampled.system; }},
    {{"on-cpu", "cpu-time", false}, "  CPU TIME", [](auto& calls) { return calls.total - calls.off_cpu; }, Detail::kCpuTime},
};
// In a tree of allocations, durations are bytes.
constexpr GraphField kByteFields[] = {
    {{"total-bytes", "total"}, "TOTAL BYTES", [](auto& calls) { return calls.total; }},
    {{"self-bytes", "self"}, " SELF BYTES", [](auto& calls) { return calls.self; }},
};
// clang-format on

enum class Weight : std::uint8_t { kTime, kBytes };

class TreePrinter {
 public:
  TreePrinter(const analysis::Scope& scope, analysis::FunctionNames& names, const CallTree& tree,
              const std::vector<GraphField>& fields, bool srcline, Output& out,
              Weight weight = Weight::kTime)
      : scope_(scope),
        names_(names),
        tree_(tree),
        session_(scope.metadata().sessions[index_of(tree.session)]),
        fields_(fields),
        srcline_(srcline),
        out_(out),
        weight_(weight) {}

  void print() {
    const TreeNode& root = tree_[CallTree::kRoot];
    const std::string title =
        printable(scope_.has_focus() ? names_.of(root.function) : file_name(session_.executable));
    out_.write(fmt::format("# Function Call Graph for '{}' (session: {}{})\n", title,
                           printable(session_.name), ranks_of_tree()));
    if (scope_.has_focus()) print_backtraces();
    print_header();
    print_fields(&root);
    out_.write(fmt::format("({}) {}\n", root.statistics.calls, title));
    print_descendants(root);
    out_.write("\n");
  }

 private:
  // A node that is still to be printed.
  struct Pending {
    const TreeNode* parent;
    std::size_t place;        // Among its parent's children.
    std::size_t indent_size;  // Of its parent's cells.
  };

  std::uint64_t address(trace::FunctionId function, trace::Nanos time) const {
    return analysis::process_address(session_, scope_.function(function), time);
  }

  std::string ranks_of_tree() const {
    if (session_.rank == trace::kNoRank) return {};
    trace::RankSet ranks;
    for (const trace::Session& session : scope_.metadata().sessions) {
      if (session.rank != trace::kNoRank && session.executable == session_.executable)
        ranks.add(session.rank);
    }
    return ", " + ranks.in_words();
  }

  void print_backtraces() {
    out_.write("=============== BACKTRACE ===============\n");
    std::size_t number = 0;
    for (auto trace = tree_.backtraces.rbegin(); trace != tree_.backtraces.rend(); ++trace) {
      out_.write(
          fmt::format(" backtrace #{}: hit {}, {}\n", number++, trace->statistics.calls,
                      weight_ == Weight::kBytes
                          ? byte_size(trace->statistics.total)
                          : "time " + duration_text(trace->statistics.total, out_.colour())));
      std::size_t level = 0;
      for (const trace::FunctionId function : trace->functions) {
        out_.write(fmt::format("   [{}] {} ({:#x})\n", level++, printable(names_.of(function)),
                               address(function, trace->first.time)));
      }
      out_.write("\n");
    }
  }

  void print_header() {
    out_.write("========== FUNCTION CALL GRAPH ==========\n");
    if (fields_.empty()) return;
    for (const GraphField& field : fields_) {
      out_.write(&field == &fields_.front() ? "# " : "  ");
      out_.write(field.header);
    }
    out_.write(fmt::format("   FUNCTION{}\n",
                           coloured(srcline_ ? " [SOURCE]" : "", kGray, out_.colour())));
  }

  // Blank ones without a node.
  void print_fields(const TreeNode* node) {
    if (fields_.empty()) return;
    char* to = out_.reserve((fields_.size() + 1) * (kLongestNumber + 2));
    for (const GraphField& field : fields_) {
      to = put_blanks(to, 2);
      if (node == nullptr) {
        to = put_blanks(to, field.header.size());
      } else if (weight_ == Weight::kBytes) {
        to = put_text(to, fmt::format("{:>{}}", byte_size(field.duration(node->statistics)),
                                      field.header.size()));
      } else if (field.duration != nullptr) {
        to = put_duration(to, field.duration(node->statistics), out_.colour());
      } else {
        to = put_hex(to, address(node->function, node->first.time), field.header.size());
      }
    }
    out_.commit(put_text(to, " : "));
  }

  void print_descendants(const TreeNode& root) {
    std::string indent;
    std::vector<Pending> pending;
    if (!root.children.empty()) pending.push_back({&root, 0, 0});
    while (!pending.empty() && !out_.closed()) {
      const auto [parent, place, indent_size] = pending.back();
      pending.pop_back();
      const TreeNode& node = tree_[parent->children[place]];
      const bool is_first = place == 0;
      const bool is_last = place + 1 == parent->children.size();
      const bool has_siblings = !is_first || !is_last;

      indent.resize(indent_size);
      if (!is_first) {
        print_fields(nullptr);
        out_.write(indent);
        out_.write(" | \n");
      }
      print_fields(&node);
      out_.write(indent);
      if (has_siblings) out_.write(" +-");
      print_name(node);

      if (has_siblings) indent += is_last ? "   " : " | ";
      if (!is_last) pending.push_back({parent, place + 1, indent_size});
      if (!node.children.empty()) pending.push_back({&node, 0, indent.size()});
    }
  }

  void print_name(const TreeNode& node) {
    out_.write(fmt::format("({}) {}", node.statistics.calls, printable(names_.of(node.function))));
    const std::string source = srcline_ ? source_location(scope_.function(node.function)) : "";
    if (!source.empty()) out_.write(coloured(" [" + source + "]", kGray, out_.colour()));
    out_.write("\n");
  }

  const analysis::Scope& scope_;
  analysis::FunctionNames& names_;
  const CallTree& tree_;
  const trace::Session& session_;
  const std::vector<GraphField>& fields_;
  const bool srcline_;
  Output& out_;
  const Weight weight_;
};

// In uftrace's words, since scripts look for them.
void print_not_found(const GraphConfig& config, Output& out) {
  out.write(fmt::format("uftrace: cannot find graph for '{}'\n",
                        printable(config.function.value_or("_start"))));
  const analysis::Selection& selection = config.selection;
  if (!selection.rules.empty() || selection.min_duration > 0 ||
      selection.max_depth != analysis::Selection().max_depth) {
    out.write("\t please check your filter settings.\n");
  }
}

void graph_bytes(const trace::Reader& reader, const GraphConfig& config, Output& out) {
  const std::vector<GraphField> fields = choose_fields(kByteFields, config.fields, "total");
  const analysis::Scope scope(reader, config.selection, config.function);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  const std::vector<CallTree> trees = config.weight->weigh({scope, names});
  for (const CallTree& tree : trees)
    TreePrinter(scope, names, tree, fields, config.srcline, out, Weight::kBytes).print();
  if (trees.empty()) print_not_found(config, out);
  finish_view(scope, {}, out);
}

}  // namespace

std::vector<GraphColumn> graph_columns(const std::optional<std::string>& fields) {
  const std::vector<GraphField> chosen = choose_fields(kGraphFields, fields, "total");
  std::vector<GraphColumn> columns;
  for (const GraphField& field : kGraphFields) {
    const auto is_it = [&](const GraphField& other) { return other.header == field.header; };
    columns.push_back({field.header, field.duration, field.detail,
                       std::any_of(chosen.begin(), chosen.end(), is_it)});
  }
  return columns;
}

void graph(const trace::Reader& reader, const GraphConfig& config, Output& out) {
  if (config.weight != nullptr) {
    if (config.team->member() == 0) graph_bytes(reader, config, out);
    return;
  }
  if (config.by_task) return task_graph(reader, config, out);

  const std::vector<GraphField> fields = choose_fields(kGraphFields, config.fields, "total");
  Detail detail = Detail::kSums;
  for (const GraphField& field : fields) detail = std::max(detail, field.detail);

  const analysis::Scope scope(reader, config.selection, config.function, *config.team);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  const std::vector<CallTree> trees = build_call_trees(scope, names, {detail}, usable_cpus());
  Shown shown{.sums = true,
              .cpu_times = detail == Detail::kCpuTime,
              .system_times = names_field(config.fields, "sys")};
  for (auto tree = trees.rbegin(); tree != trees.rend(); ++tree) {
    TreePrinter(scope, names, *tree, fields, config.srcline, out).print();
    for (const TreeNode& node : *tree) shown.add(node.statistics);
  }
  if (trees.empty()) print_not_found(config, out);
  finish_view(scope, shown, out);
}

}  // namespace mixtrace::views
