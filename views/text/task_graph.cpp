#include "views/text/task_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/task_report.h"
#include "utils/parallel.h"
#include "utils/text.h"
#include "views/common/caveats.h"
#include "views/common/fields.h"
#include "views/common/format.h"

namespace mixtrace::views {
namespace {

using analysis::TaskRow;

struct TaskField {
  FieldName id;
  std::string_view header;  // As wide as the column.
  std::string (*text)(const TaskRow&, bool colour);
};

constexpr TaskField kTaskGraphFields[] = {
    {{"total-time", "total"},
     "TOTAL TIME",
     [](const TaskRow& row, bool colour) { return duration_text(row.lifetime, colour); }},
    {{"self-time", "self"},
     " SELF TIME",
     [](const TaskRow& row, bool colour) {
       return duration_text(row.lifetime - std::min(row.off_cpu, row.lifetime), colour);
     }},
    {{"tid"},
     "   TID   ",
     [](const TaskRow& row, bool /*colour*/) { return fmt::format("[{:7}]", row.task->tid); }},
};

struct TaskNode {
  const TaskRow* row = nullptr;
  std::vector<std::size_t> children;
};

// The first node stands for no task: its children are those without a traced parent.
std::vector<TaskNode> arrange(const trace::Reader& reader, std::vector<TaskRow>& rows,
                              trace::Nanos min_lifetime) {
  std::stable_sort(rows.begin(), rows.end(), [](const TaskRow& a, const TaskRow& b) {
    return a.task->start < b.task->start;
  });
  std::vector<TaskNode> nodes(1);
  // The latest with each rank and id.
  std::map<std::pair<std::int32_t, std::int32_t>, std::size_t> processes;
  for (const TaskRow& row : rows) {
    const analysis::Task& task = *row.task;
    const std::size_t parent =
        processes[{task.rank, task.is_process() ? task.parent_pid : task.pid}];
    // The children of a task that is left out move up to its parent.
    const bool is_shown = row.lifetime >= min_lifetime;
    if (task.is_process()) processes[{task.rank, task.pid}] = is_shown ? nodes.size() : parent;
    if (!is_shown) continue;
    nodes[parent].children.push_back(nodes.size());
    nodes.push_back({.row = &row});
  }
  if (!reader.metadata().oddities.lists_tasks_as_recorded) return nodes;
  for (TaskNode& node : nodes) {
    std::stable_sort(node.children.begin(), node.children.end(), [&](std::size_t a, std::size_t b) {
      return nodes[a].row->task->streams.front() < nodes[b].row->task->streams.front();
    });
  }
  return nodes;
}

// The fields are blank without a task.
void print_row(const std::vector<TaskField>& fields, const TaskRow* row, const std::string& lines,
               Output& out) {
  for (const TaskField& field : fields) {
    out.write("  ");
    out.write(row != nullptr ? field.text(*row, out.colour())
                             : std::string(field.header.size(), ' '));
  }
  out.write(fmt::format("{}{}{}\n", fields.empty() ? "" : " : ", lines,
                        row != nullptr ? printable(row->task->name) : ""));
}

void print_family(const std::vector<TaskNode>& nodes, const TaskNode& root,
                  const std::vector<TaskField>& fields, Output& out) {
  struct Level {
    const TaskNode* parent;
    std::size_t next_child;
    std::size_t indent_size;
  };

  print_row(fields, root.row, "", out);
  std::string indent;
  std::vector<Level> levels{{&root, 0, 0}};
  while (!levels.empty()) {
    Level& level = levels.back();
    const std::vector<std::size_t>& siblings = level.parent->children;
    if (level.next_child == siblings.size()) {
      levels.pop_back();
      continue;
    }
    const std::size_t place = level.next_child++;
    const TaskNode& node = nodes[siblings[place]];
    indent.resize(level.indent_size);
    if (node.row->task->is_process()) {
      print_row(fields, nullptr, indent + " |    ", out);
      print_row(fields, node.row, indent + " +----", out);
      indent += place + 1 < siblings.size() ? " |    " : "      ";
      levels.push_back({&node, 0, indent.size()});
    } else {
      if (place > 0 && nodes[siblings[place - 1]].row->task->is_process()) {
        print_row(fields, nullptr, indent + " | ", out);
      }
      print_row(fields, node.row, indent + " +-", out);
    }
  }
}

}  // namespace

void task_graph(const trace::Reader& reader, const GraphConfig& config, Output& out) {
  const std::vector<TaskField> fields = choose_fields(kTaskGraphFields, config.fields, "all");
  // This view is about tasks, not calls: -t judges their lifetimes.
  const analysis::Scope scope(reader,
                              {.tids = config.selection.tids,
                               .range = config.selection.range,
                               .samples = config.selection.samples},
                              std::nullopt, *config.team);
  std::vector<TaskRow> rows = analysis::report_tasks(scope, usable_cpus());
  const std::vector<TaskNode> nodes =
      arrange(reader, rows,
              std::max<trace::Nanos>(config.selection.min_duration, scope.has_range() ? 1 : 0));

  out.write("========== TASK GRAPH ==========\n");
  for (const TaskField& field : fields) {
    out.write(fmt::format("{} {}", &field == &fields.front() ? '#' : ' ', field.header));
  }
  if (!fields.empty()) out.write("   TASK NAME\n");
  for (const std::size_t root : nodes.front().children) {
    print_family(nodes, nodes[root], fields, out);
  }
  out.write("\n");
  finish_view(scope, {}, out);
}

}  // namespace mixtrace::views
