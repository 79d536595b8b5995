// The call tree as a flame graph that hangs from its root, with the widest frames on the left.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "views/common/format.h"
#include "views/tui/windows.h"

namespace mixtrace::views::tui {
namespace {

class FlameWindow : public Window {
 public:
  FlameWindow(Recording& recording, std::size_t program, bool colour)
      : recording_(recording),
        program_(program),
        colour_(colour),
        owner_(recording.tree(program, Detail::kSums)),
        tree_(*owner_) {}

  std::string header() override {
    const analysis::Statistics& calls = tree_[cursor_].statistics;
    return fmt::format("  FLAME GRAPH : {} {:5.1f}%  ({}) {}", duration_text(calls.total, false),
                       100 * share_of(calls.total, total(CallTree::kRoot)), calls.calls,
                       name(cursor_));
  }

  std::vector<Line> body(Size size, Search& search) override {
    width_ = size.width;
    lay_out();
    const std::size_t depth = depth_of(cursor_);
    // One level more, so that it is plain whether there are callees.
    const std::size_t last = std::min(depth + 1, levels_.size() - 1);
    top_ = std::min(std::max(top_, last + 1 - std::min(last + 1, size.height)), depth);
    std::vector<Line> lines;
    for (std::size_t level = top_; level < std::min(levels_.size(), top_ + size.height); level++) {
      Line& line = lines.emplace_back();
      for (const Frame& frame : levels_[level]) {
        line.fit(frame.begin).add(draw(frame, level + (&frame - levels_[level].data()), search));
      }
    }
    return lines;
  }

  std::string summary() override { return program_summary(recording_, program_); }
  Position position() override { return {top_, depth_of(cursor_), levels_.size()}; }

  void press(const Key& key) override {
    const Node parent = cursor_ == CallTree::kRoot ? CallTree::kRoot : tree_[cursor_].parent;
    switch (key.code) {
      case Key::kUp:
      case Key::kWheelUp:
      case 'k':
      case 'u':
        cursor_ = parent;
        return;
      case Key::kDown:
      case Key::kWheelDown:
      case 'j':
      case 'l':
        if (const std::vector<Node> below = callees(cursor_); !below.empty()) cursor_ = below[0];
        return;
      case Key::kLeft:
      case Key::kRight:
        return step_sideways(key.code == Key::kRight);
      case 'n':
      case 'p':
        return step_among(callees(parent), key.code == 'n');
      case Key::kEnter:
        zoom_ = zoom_ == cursor_ ? CallTree::kRoot : cursor_;
        return;
      case Key::kBackspace:
        if (zoom_ != CallTree::kRoot) zoom_ = tree_[zoom_].parent;
        return;
      case Key::kHome:
        cursor_ = zoom_ = CallTree::kRoot;
        return;
      case Key::kEnd:
        while (!callees(cursor_).empty()) press({Key::kDown});
        return;
      case Key::kClick:
        return click(top_ + key.row, key.column);
      default:
        return;
    }
  }

  std::optional<FunctionId> function() override {
    return cursor_ == CallTree::kRoot ? std::nullopt : std::optional(tree_[cursor_].function);
  }
  Path path() override { return path_of(recording_, tree_, cursor_); }

  void reveal(const Path& path) override {
    cursor_ = CallTree::kRoot;
    for (const std::string& step : path) {
      const std::optional<Node> child = child_named(recording_, tree_, cursor_, step);
      if (!child) break;
      cursor_ = *child;
    }
  }

  std::optional<std::size_t> count_matches(Search& search) override {
    return count_nodes(tree_, [&](Node node) { return is_match(node, search); });
  }

  bool find(Search& search, bool forward) override {
    const std::optional<Node> found =
        find_node(tree_, cursor_, forward, [&](Node node) { return is_match(node, search); });
    if (found) {
      cursor_ = *found;
      zoom_ = CallTree::kRoot;
    }
    return found.has_value();
  }

 private:
  struct Frame {
    Node node;
    std::size_t begin, end;  // Columns.
    double start;            // Not rounded, so that errors do not add up.
  };

  Nanos total(Node node) const { return tree_[node].statistics.total; }
  bool is_match(Node node, Search& search) const {
    return node != CallTree::kRoot && search.matches(tree_[node].function);
  }

  std::string name(Node node) {
    if (node == CallTree::kRoot) return program_name(recording_, program_);
    const FunctionId id = tree_[node].function;
    return recording_.name(id) + (recording_.is_python(id) ? " [py]" : "");
  }

  std::size_t depth_of(Node node) const {
    std::size_t depth = 0;
    for (; node != CallTree::kRoot; node = tree_[node].parent) depth++;
    return depth;
  }

  std::vector<Node> callees(Node node) const {
    std::vector<Node> nodes = tree_[node].children;
    std::sort(nodes.begin(), nodes.end(),
              [&](Node a, Node b) { return std::pair(total(b), a) < std::pair(total(a), b); });
    return nodes;
  }

  bool is_drawn(Node node) const {
    const std::size_t depth = depth_of(node);
    return depth < levels_.size() &&
           std::any_of(levels_[depth].begin(), levels_[depth].end(),
                       [&](const Frame& frame) { return frame.node == node; });
  }

  // Zooms as it must for the cursor to be seen.
  void lay_out() {
    lay_out_zoomed();
    if (is_drawn(cursor_)) return;
    zoom_ = tree_[cursor_].parent;
    lay_out_zoomed();
    if (is_drawn(cursor_)) return;
    zoom_ = cursor_;
    lay_out_zoomed();
  }

  void lay_out_zoomed() {
    levels_.assign(depth_of(zoom_) + 1, {});
    Node node = zoom_;
    for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
      level->push_back({std::exchange(node, tree_[node].parent), 0, width_, 0});
    }
    const double scale = share_of(width_, total(zoom_));
    for (std::vector<Frame> next;; levels_.push_back(std::exchange(next, {}))) {
      for (const Frame& caller : levels_.back()) {
        double start = caller.start;
        for (const Node callee : callees(caller.node)) {
          const double extent = scale * static_cast<double>(total(callee));
          const auto begin = static_cast<std::size_t>(std::lround(start));
          const auto end = std::min<std::size_t>(std::lround(start + extent), caller.end);
          if (extent < 0.5) break;
          if (begin < end) next.push_back({callee, begin, end, start});
          start += extent;
        }
      }
      if (next.empty()) return;
    }
  }

  Span draw(const Frame& frame, std::size_t shade, Search& search) {
    const Style kind = frame.node == CallTree::kRoot ? Style::kPlain
                                                     : recording_.style(tree_[frame.node].function);
    const auto shaded = [&](Style first, std::size_t shades) {
      return static_cast<Style>(static_cast<std::size_t>(first) + shade % shades);
    };
    const Style style = is_match(frame.node, search) ? Style::kFlameMatch
                        : kind == Style::kPython     ? shaded(Style::kFlamePython, 2)
                        : kind == Style::kEvent      ? Style::kFlameEvent
                                                     : shaded(Style::kFlame, 4);
    // Without colour, brackets show where a frame ends.
    const std::size_t width = frame.end - frame.begin;
    if (width == 1) return {colour_ ? " " : "|", style, false, frame.node == cursor_};
    const std::size_t room = width - (colour_ ? 1 : 2);
    std::string label = room < 3 ? "" : shorten(name(frame.node), room);
    label.append(room - width_of(label), ' ');
    return {colour_ ? " " + label : "[" + label + "]", style, false, frame.node == cursor_};
  }

  void step_among(const std::vector<Node>& nodes, bool next) {
    const auto place = std::find(nodes.begin(), nodes.end(), cursor_);
    if (place == nodes.end() || cursor_ == (next ? nodes.back() : nodes.front())) return;
    cursor_ = place[next ? 1 : -1];
  }

  void step_sideways(bool right) {
    std::vector<Node> nodes;
    for (const Frame& frame : levels_[depth_of(cursor_)]) nodes.push_back(frame.node);
    step_among(nodes, right);
  }

  void click(std::size_t level, std::size_t column) {
    if (level >= levels_.size()) return;
    for (const Frame& frame : levels_[level]) {
      if (column < frame.begin || column >= frame.end) continue;
      if (std::exchange(cursor_, frame.node) == frame.node) press({Key::kEnter});
    }
  }

  Recording& recording_;
  const std::size_t program_;
  const bool colour_;
  const std::shared_ptr<const CallTree> owner_;
  const CallTree& tree_;
  Node zoom_ = CallTree::kRoot;  // Fills the width, as its callers do.
  Node cursor_ = CallTree::kRoot;
  std::size_t width_ = 0, top_ = 0;
  std::vector<std::vector<Frame>> levels_;
};

}  // namespace

std::unique_ptr<Window> flame_window(Recording& recording, std::size_t program, bool colour) {
  return std::make_unique<FlameWindow>(recording, program, colour);
}

}  // namespace mixtrace::views::tui
