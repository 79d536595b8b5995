// The graph, the graph of one function, and the tree of callers.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "analysis/rearranged_trees.h"
#include "utils/files.h"
#include "utils/text.h"
#include "views/text/columns.h"
#include "views/tui/windows.h"

namespace mixtrace::views::tui {
namespace {

constexpr Node kRoot = CallTree::kRoot;
constexpr std::size_t kSmallTree = 40;  // Nodes, which are all unfolded at first.
constexpr double kHotShare = 0.05;
constexpr std::size_t kFewBacktraces = 6;

// As in `graph`, an only child is not indented, and stands right below its parent.
class TreeWindow : public ListWindow {
 public:
  struct Content {
    std::shared_ptr<CallTree> tree;
    std::vector<std::string> headings;  // Stand for the first nodes.
    Nanos analysis::Statistics::*weight = &analysis::Statistics::total;
    Nanos whole = 0;                   // Of which the gauges show shares.
    std::shared_ptr<CallTree> source;  // Of the inverter.
    std::unique_ptr<analysis::Inverter> inverter;
  };

  TreeWindow(Recording& recording, std::size_t program, const TreeColumns& columns, Content content)
      : recording_(recording),
        program_(program),
        columns_(columns),
        content_(std::move(content)),
        tree_(*content_.tree),
        unfolded_(tree_.size()),
        hot_(tree_.size()) {
    unfolded_[kRoot] = true;
    sort_all(content_.inverter != nullptr);
  }

  // Unfolds all of a small tree, and otherwise the way to where its time goes.
  void open_hot_path(Node top, std::size_t height) {
    const std::vector<Node> nodes = tree_.preorder(top);
    if (nodes.size() <= kSmallTree) {
      for (const Node node : nodes) unfolded_[node] = true;
    }
    std::vector<Node> heavy;  // The hot path, and its rivals at each level.
    for (Node node = top; share_of(weight(node), weight(top)) >= kHotShare;) {
      unfolded_[node] = hot_[node] = true;
      for (const Node child : tree_[node].children) {
        if (share_of(weight(child), weight(top)) >= kHotShare) heavy.push_back(child);
      }
      if (tree_[node].children.empty()) break;
      node = slowest_child(node);
    }
    list_rows();
    // Only the first rows are searched, as a path may be very long.
    const auto is_hidden = [&, end = rows_.begin() + std::min(height, rows_.size())](Node node) {
      return std::none_of(rows_.begin(), end,
                          [&](const Entry& entry) { return entry.node == node && !entry.is_gap; });
    };
    if (nodes.size() > kSmallTree && rows_.size() > height &&
        std::any_of(heavy.begin(), heavy.end(), is_hidden)) {
      sort_all(true);
    }
  }

  void unfold(Node node) {
    unfolded_[node] = true;
    if (!content_.inverter) return;
    content_.inverter->grow(node);
    unfolded_.resize(tree_.size());
    hot_.resize(tree_.size());
    sort_children(node);
  }

  void list_rows() {
    rows_.clear();
    for (std::vector<Node> pending{kRoot}; !pending.empty();) {
      const Node node = pending.back();
      pending.pop_back();
      // A gap tells where the descendants of the sibling before have ended.
      if (node != kRoot && rows_.back().node != tree_[node].parent &&
          tree_[rows_.back().node].parent != tree_[node].parent) {
        rows_.push_back({node, true});
      }
      rows_.push_back({node, false});
      if (!unfolded_[node]) continue;
      pending.insert(pending.end(), tree_[node].children.rbegin(), tree_[node].children.rend());
    }
  }

  std::string header() override {
    std::string text;
    bool is_marked = !by_time_;
    for (const Columns::Field& field : columns_.fields) {
      const bool is_weight = field.header == (content_.inverter ? "SELF TIME" : "TOTAL TIME");
      if (field.shown) text += cell_header(field, is_weight && !std::exchange(is_marked, true));
    }
    return text + (text.empty() ? " " : " : ") + "FUNCTION" +
           (content_.inverter ? ", and below it its callers" : "");
  }

  std::string summary() override { return program_summary(recording_, program_); }

  void press(const Key& key) override {
    const Node node = current();
    switch (key.code) {
      case Key::kEnter:
        set_unfolded(node, !unfolded_[node]);
        return go_to(node);
      case Key::kLeft:
        if (!unfolded_[node] || !has_children(node)) return press({'u'});
        return press({Key::kEnter});
      case Key::kRight:
        unfold(node);
        return go_to(node);
      case 'c':
      case 'e':
      case 'C':
      case 'E':
        fold_below(node, key.code == 'e' || key.code == 'E', key.code == 'C' || key.code == 'E');
        return go_to(node);
      case 'n':
      case 'p':
        return go_to_sibling(node, key.code == 'n');
      case 'u':
        return go_to(node == kRoot ? node : tree_[node].parent);
      case 'l':
        unfold(node);
        return go_to(has_children(node) ? slowest_child(node) : node);
      case 's':
        if (!content_.inverter) sort_all(!by_time_);
        return go_to(node);
      default:
        return ListWindow::press(key);
    }
  }

  void click_header(std::size_t /*column*/) override { press({'s'}); }

  std::optional<FunctionId> function() override {
    return is_function(current()) ? std::optional(tree_[current()].function) : std::nullopt;
  }

  Path path() override {
    Path names = path_of(recording_, tree_, current());
    // Only the whole graph is a tree of paths.
    if (content_.headings.empty() && !content_.inverter) return names;
    return is_function(current()) ? Path{names.back()} : Path();
  }

  void reveal(const Path& path) override {
    if (!content_.headings.empty() || path.empty()) return;
    Node node = kRoot;
    for (const std::string& name : content_.inverter ? Path{path.back()} : path) {
      const std::optional<Node> child = child_named(recording_, tree_, node, name);
      if (!child) break;
      node = *child;
    }
    if (content_.inverter) unfold(node);
    go_to(node);
  }

  std::optional<std::size_t> count_matches(Search& search) override {
    return count_nodes(tree_, [&](Node node) { return is_match(node, search); });
  }

  bool find(Search& search, bool forward) override {
    const std::optional<Node> found =
        find_node(tree_, current(), forward, [&](Node node) { return is_match(node, search); });
    if (found) go_to(*found);
    return found.has_value();
  }

 private:
  struct Entry {
    Node node;
    bool is_gap;  // Above that node.
  };

  std::size_t row_count() override { return rows_.size(); }
  bool takes_cursor(std::size_t index) override { return !rows_[index].is_gap; }
  bool matches(std::size_t index, Search& search) override {
    return is_match(rows_[index].node, search);
  }

  Row row(std::size_t index) override {
    const auto [node, is_gap] = rows_[index];
    const analysis::Statistics& statistics = tree_[node].statistics;
    const bool is_folded = !unfolded_[node] && has_children(node);
    Row row{.fields = fields_of(node, is_gap || is_heading(node)), .indent = guides(node, is_gap)};
    if (is_gap) return row;
    if (is_heading(node)) {
      row.name = {.text = content_.headings[node], .bold = true};
      if (is_folded) {
        row.suffix.add({fmt::format(" {} {}", glyphs().folded,
                                    count_of(tree_[node].children.size(), "path"))});
      }
      return row;
    }
    row.indent += is_folded || !has_siblings(node) ? "" : glyphs().horizontal;
    row.prefix = fmt::format("{}({}) ",
                             is_folded            ? glyphs().folded
                             : has_siblings(node) ? ""
                                                  : " ",
                             statistics.calls);
    if (node == kRoot) {
      row.name.text = program_name(recording_, program_);
      if (!has_children(node)) row.suffix.add({"  no call is left to show", Style::kWarning});
    } else {
      name_function(recording_, tree_[node].function, row);
    }
    row.name.bold = hot_[node];
    mark_estimates(statistics.estimated, row);
    if (columns_.gauges) row.share = share_of(weight(node), content_.whole);
    return row;
  }

  Line fields_of(Node node, bool blank) const {
    Line line;
    for (std::size_t index = 0; index < columns_.fields.size(); index++) {
      const Columns::Field& field = columns_.fields[index];
      if (!field.shown) continue;
      if (blank) {
        line.fit(line.width() + field.column.width + 2);
      } else if (columns_.values[index]) {
        line.append(cell_line(field.column, columns_.values[index](tree_[node])));
      } else {
        const std::uint64_t address = analysis::process_address(
            recording_.session(program_), recording_.scope().function(tree_[node].function),
            tree_[node].first.time);
        line.add({fmt::format("  {:{}x}", node == kRoot ? 0 : address, field.column.width)});
      }
    }
    return line.add({line.width() > 0 ? " :" : ""});
  }

  std::string guides(Node node, bool is_gap) const {
    std::vector<std::string_view> inside_out;
    for (Node each = node; each != kRoot; each = tree_[each].parent) {
      if (!has_siblings(each)) continue;
      const bool is_last = tree_[tree_[each].parent].children.back() == each;
      inside_out.push_back(each != node ? (is_last ? " " : glyphs().vertical)
                           : is_gap     ? glyphs().vertical
                           : is_last    ? glyphs().last_branch
                                        : glyphs().branch);
    }
    std::string text;
    for (auto guide = inside_out.rbegin(); guide != inside_out.rend(); ++guide) {
      text.append("  ").append(*guide);
    }
    return text;
  }

  Node current() const { return rows_[cursor()].node; }
  Nanos weight(Node node) const { return tree_[node].statistics.*content_.weight; }
  bool is_heading(Node node) const { return node < content_.headings.size(); }
  bool is_function(Node node) const { return node != kRoot && !is_heading(node); }
  bool is_match(Node node, Search& search) const {
    return is_function(node) && search.matches(tree_[node].function);
  }
  bool has_siblings(Node node) const {
    return is_function(node) && tree_[tree_[node].parent].children.size() > 1;
  }
  bool has_children(Node node) const {
    return !tree_[node].children.empty() ||
           (content_.inverter && content_.inverter->can_grow(node));
  }

  Node slowest_child(Node node) const {
    const std::vector<Node>& children = tree_[node].children;
    return *std::max_element(children.begin(), children.end(),
                             [&](Node a, Node b) { return weight(a) < weight(b); });
  }

  std::size_t row_of(Node node) const {
    return std::find_if(rows_.begin(), rows_.end(),
                        [&](const Entry& entry) { return entry.node == node && !entry.is_gap; }) -
           rows_.begin();
  }

  void sort_children(Node node) {
    if (node == kRoot && is_heading(node)) return;
    std::vector<Node>& children = tree_[node].children;
    std::sort(children.begin(), children.end(), [&](Node a, Node b) {
      return std::tuple(by_time_ ? weight(b) : 0, tree_[a].first, a) <
             std::tuple(by_time_ ? weight(a) : 0, tree_[b].first, b);
    });
  }

  void sort_all(bool by_time) {
    by_time_ = by_time;
    for (Node node = kRoot; node < tree_.size(); node++) sort_children(node);
    list_rows();
  }

  void set_unfolded(Node node, bool unfolded) {
    if (unfolded) return unfold(node);
    unfolded_[node] = false;
  }

  // The node itself ends up unfolded either way.
  void fold_below(Node top, bool unfolded, bool all_levels) {
    unfold(top);
    for (std::vector<Node> pending = tree_[top].children; !pending.empty();) {
      const Node node = pending.back();
      pending.pop_back();
      set_unfolded(node, unfolded);
      if (!all_levels) continue;
      pending.insert(pending.end(), tree_[node].children.begin(), tree_[node].children.end());
    }
  }

  void go_to(Node node) {
    for (Node above = node; above != kRoot;) unfolded_[above = tree_[above].parent] = true;
    list_rows();
    jump_to(row_of(node));
  }

  void go_to_sibling(Node node, bool next) {
    if (node == kRoot) return;
    const std::vector<Node>& siblings = tree_[tree_[node].parent].children;
    if (node == (next ? siblings.back() : siblings.front())) return;
    go_to(std::find(siblings.begin(), siblings.end(), node)[next ? 1 : -1]);
  }

  Recording& recording_;
  const std::size_t program_;
  const TreeColumns& columns_;
  const Content content_;
  CallTree& tree_;
  std::vector<bool> unfolded_, hot_;  // By node.
  bool by_time_ = false;              // Else siblings are in order of first call.
  std::vector<Entry> rows_;
};

}  // namespace

TreeColumns graph_window_columns(const std::optional<std::string>& fields) {
  TreeColumns columns;
  for (const GraphColumn& column : graph_columns(fields)) {
    const std::string_view name = column.header.substr(column.header.find_first_not_of(' '));
    columns.add({.header = std::string(name.substr(0, name.find_last_not_of(' ') + 1)),
                 .column = {.kind = RowTable::kDuration, .width = column.header.size()},
                 .shown = column.chosen,
                 .detail = column.detail},
                nullptr);
    if (column.duration == nullptr) continue;
    columns.values.back() = [duration = column.duration](const CallTree::Node& node) {
      return duration(node.statistics);
    };
  }
  return columns;
}

void add_rank_columns(TreeColumns& columns, bool shown) {
  columns.add({"RANK MIN", kTimeColumn, shown}, [](const auto& node) { return node.ranks.min; });
  columns.add({"RANK MEAN", kTimeColumn, shown}, [](const auto& node) { return node.ranks.mean; });
  columns.add({"RANK MAX", kTimeColumn, shown}, [](const auto& node) { return node.ranks.max; });
}

TreeColumns callers_window_columns() {
  TreeColumns columns;
  columns.add({"TOTAL TIME"}, [](const auto& node) { return node.statistics.total; });
  columns.add({"SELF TIME", kTimeColumn, true},
              [](const auto& node) { return node.statistics.self; });
  return columns;
}

std::unique_ptr<Window> graph_window(Recording& recording, std::size_t program,
                                     const TreeColumns& columns, std::size_t height) {
  TreeWindow::Content content{.tree = recording.tree(program, columns.detail())};
  content.whole = (*content.tree)[kRoot].statistics.total;
  auto window = std::make_unique<TreeWindow>(recording, program, columns, std::move(content));
  window->open_hot_path(kRoot, height);
  return window;
}

std::unique_ptr<Window> function_window(Recording& recording, std::size_t program,
                                        const TreeColumns& columns, const std::string& name) {
  const std::shared_ptr<const CallTree> whole = recording.tree(program, columns.detail());
  Node sample = kRoot + 1;
  while (sample < whole->size() && recording.name((*whole)[sample].function) != name) sample++;
  if (sample == whole->size()) return nullptr;

  analysis::FunctionNames& names = recording.names();
  const auto tree = std::make_shared<CallTree>();
  const Node backtraces = tree->append(kRoot, {});
  const Node callees = tree->append(kRoot, {});
  for (const Node node : outermost_nodes(*whole, names.id_of((*whole)[sample].function), names)) {
    add_backtrace(*whole, node, *tree, backtraces);
    tree->add(*whole, node, tree->child(callees, (*whole)[node].function, names), names);
  }
  auto window = std::make_unique<TreeWindow>(
      recording, program, columns,
      TreeWindow::Content{
          .tree = tree,
          .headings = {"=== Function Call Graph for '" + name + "' ===",
                       "========== Back-trace ==========", "========== Call Graph =========="},
          .whole = (*whole)[kRoot].statistics.total});
  const std::vector<Node>& ways = (*tree)[backtraces].children;
  if (ways.size() <= kFewBacktraces) window->unfold(backtraces);
  for (const Node way : ways) window->unfold(way);
  window->unfold(callees);
  window->open_hot_path((*tree)[callees].children.front(), SIZE_MAX);
  return window;
}

std::unique_ptr<Window> callers_window(Recording& recording, std::size_t program,
                                       const TreeColumns& columns) {
  TreeWindow::Content content{.tree = std::make_shared<CallTree>(),
                              .weight = &analysis::Statistics::self,
                              .source = recording.tree(program, Detail::kSums)};
  content.inverter =
      std::make_unique<analysis::Inverter>(*content.source, *content.tree, recording.names());
  content.whole = (*content.source)[kRoot].statistics.total;
  return std::make_unique<TreeWindow>(recording, program, columns, std::move(content));
}

Path path_of(Recording& recording, const CallTree& tree, Node node) {
  Path path;
  for (; node != kRoot; node = tree[node].parent) {
    path.push_back(recording.name(tree[node].function));
  }
  std::reverse(path.begin(), path.end());
  return path;
}

std::optional<Node> child_named(Recording& recording, const CallTree& tree, Node parent,
                                const std::string& name) {
  for (const Node child : tree[parent].children) {
    if (recording.name(tree[child].function) == name) return child;
  }
  return std::nullopt;
}

std::optional<Node> find_node(const CallTree& tree, Node from, bool forward,
                              const std::function<bool(Node)>& passes) {
  const std::vector<Node> order = tree.preorder();
  const std::optional<std::size_t> found =
      find_round(order.size(), std::find(order.begin(), order.end(), from) - order.begin(), forward,
                 [&](std::size_t index) { return passes(order[index]); });
  return found ? std::optional(order[*found]) : std::nullopt;
}

std::size_t count_nodes(const CallTree& tree, const std::function<bool(Node)>& passes) {
  std::size_t count = 0;
  for (Node node = kRoot; node < tree.size(); node++) count += passes(node) ? 1 : 0;
  return count;
}

std::string program_name(const Recording& recording, std::size_t program) {
  return displayable(file_name(recording.session(program).executable));
}

std::string program_summary(const Recording& recording, std::size_t program) {
  return fmt::format("{} ({})", recording.describe(program),
                     displayable(recording.session(program).executable));
}

double share_of(Nanos part, Nanos whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace mixtrace::views::tui
