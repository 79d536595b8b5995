// The kinds of window. Each needs its recording and its columns for as long as it lives.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/rank_report.h"
#include "views/table/topic.h"
#include "views/text/commands.h"
#include "views/tui/recording.h"
#include "views/tui/window.h"

namespace mixtrace::views::tui {

using TreeColumns = ColumnsOf<CallTree::Node>;

// Those that take options throw Error for bad ones.
TreeColumns graph_window_columns(const std::optional<std::string>& fields);
void add_rank_columns(TreeColumns& columns, bool shown);
TreeColumns callers_window_columns();
ColumnsOf<ReportRow> report_window_columns(const ReportConfig& config);
ColumnsOf<analysis::RankRow> ranks_window_columns();

// `height` tells how much may be unfolded at first.
std::unique_ptr<Window> graph_window(Recording& recording, std::size_t program,
                                     const TreeColumns& columns, std::size_t height);
// Null if the program has no call of that name.
std::unique_ptr<Window> function_window(Recording& recording, std::size_t program,
                                        const TreeColumns& columns, const std::string& name);
std::unique_ptr<Window> callers_window(Recording& recording, std::size_t program,
                                       const TreeColumns& columns);
std::unique_ptr<Window> flame_window(Recording& recording, std::size_t program, bool colour);

std::unique_ptr<Window> report_window(Recording& recording, ColumnsOf<ReportRow>& columns,
                                      const std::string& directory);
std::unique_ptr<Window> ranks_window(Recording& recording, ColumnsOf<analysis::RankRow>& columns);

// Starts at the program's first thread, or else at the slowest call of a function.
std::unique_ptr<Window> replay_window(Recording& recording, std::size_t program,
                                      std::optional<FunctionId> slowest_of);

// Null if no sample lies in a function of that name.
std::unique_ptr<Window> lines_window(Recording& recording, const std::string& name);

// Shows a dialog, with a title and paragraphs.
using Tell = std::function<void(const std::string&, const std::vector<std::string>&)>;
std::unique_ptr<Window> topic_window(Recording& recording, const Topic& topic, Tell tell);

std::unique_ptr<Window> text_window(std::string header, std::string summary,
                                    const Captured& content);

struct MenuEntry {
  std::string text, summary;
  std::function<void()> choose;
};
std::unique_ptr<Window> menu_window(std::string header, std::vector<MenuEntry> entries,
                                    std::size_t cursor);

// What the windows on a tree share.
using Node = CallTree::Index;
Path path_of(Recording& recording, const CallTree& tree, Node node);
std::optional<Node> child_named(Recording& recording, const CallTree& tree, Node parent,
                                const std::string& name);
std::optional<Node> find_node(const CallTree& tree, Node from, bool forward,
                              const std::function<bool(Node)>& passes);
std::size_t count_nodes(const CallTree& tree, const std::function<bool(Node)>& passes);
std::string program_name(const Recording& recording, std::size_t program);
std::string program_summary(const Recording& recording, std::size_t program);
double share_of(Nanos part, Nanos whole);

}  // namespace mixtrace::views::tui
