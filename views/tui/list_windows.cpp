// The windows that are plain lists: tables of functions, text, and the menu of sessions.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "trace/text_fields.h"
#include "utils/parallel.h"
#include "views/tui/windows.h"

namespace mixtrace::views::tui {
namespace {

constexpr std::size_t kMessageWidth = 78;
constexpr std::size_t kSidewaysStep = 16;

struct Table {
  std::vector<FunctionId> functions;  // One for each row.
  std::function<RowTable::Value(std::size_t row, std::size_t field)> cell, order;
  std::function<double(std::size_t row)> share;
  std::function<analysis::Estimates(std::size_t row)> estimated;
  std::string summary;
};

template <typename Row>
Table table_of(const std::shared_ptr<const std::vector<Row>>& rows, const ColumnsOf<Row>& columns) {
  Table table{
      .cell = [rows, &columns](std::size_t row,
                               std::size_t field) { return columns.values[field]((*rows)[row]); },
      .order = [rows, &columns](std::size_t row,
                                std::size_t field) { return columns.orders[field]((*rows)[row]); }};
  for (const Row& row : *rows) table.functions.push_back(row.function);
  return table;
}

class TableWindow : public ListWindow {
 public:
  TableWindow(Recording& recording, Columns& columns, Table table)
      : recording_(recording),
        columns_(columns),
        table_(std::move(table)),
        order_(table_.functions.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    sort();
  }

  std::string header() override {
    std::string text;
    for (const std::size_t field : shown_fields()) {
      text += cell_header(columns_.fields[field], field == sort_key());
    }
    return text + (sort_key() >= columns_.fields.size() ? " *" : "  ") + "FUNCTION";
  }

  std::string summary() override { return table_.summary; }

  void press(const Key& key) override {
    if (key.code != 's') return ListWindow::press(key);
    const std::vector<std::size_t> shown = shown_fields();
    if (shown.empty()) return;
    const auto next = std::upper_bound(shown.begin(), shown.end(), sort_key());
    sort_by(next == shown.end() ? shown.front() : *next);
  }

  void click_header(std::size_t column) override {
    std::size_t end = 0;
    for (const std::size_t field : shown_fields()) {
      end += columns_.fields[field].column.width + 2;
      if (column < end) return sort_by(field);
    }
    sort_by(columns_.fields.size());
  }

  void rearrange() override {
    if (sort_key() < columns_.fields.size() && !columns_.fields[sort_key()].shown) press({'s'});
  }

  std::optional<FunctionId> function() override {
    return order_.empty() ? std::nullopt : std::optional(function_at(cursor()));
  }
  Path path() override {
    return order_.empty() ? Path() : Path{recording_.name(function_at(cursor()))};
  }

  void reveal(const Path& path) override {
    for (std::size_t index = 0; index < order_.size() && !path.empty(); index++) {
      if (recording_.name(function_at(index)) == path.back()) return jump_to(index);
    }
  }

 private:
  std::size_t row_count() override { return order_.size(); }
  bool matches(std::size_t index, Search& search) override {
    return search.matches(function_at(index));
  }

  Row row(std::size_t index) override {
    Row row{.prefix = "  "};
    for (const std::size_t field : shown_fields()) {
      row.fields.append(
          cell_line(columns_.fields[field].column, table_.cell(order_[index], field)));
    }
    name_function(recording_, function_at(index), row);
    mark_estimates(table_.estimated(order_[index]), row);
    if (columns_.gauges) row.share = table_.share(order_[index]);
    return row;
  }

  FunctionId function_at(std::size_t index) const { return table_.functions[order_[index]]; }
  std::size_t sort_key() const { return columns_.sort_keys.front(); }

  std::vector<std::size_t> shown_fields() const {
    std::vector<std::size_t> shown;
    for (std::size_t field = 0; field < columns_.fields.size(); field++) {
      if (columns_.fields[field].shown) shown.push_back(field);
    }
    return shown;
  }

  void sort_by(std::size_t field) {
    columns_.sort_keys = {field};
    sort();
  }

  void sort() {
    std::sort(order_.begin(), order_.end(), [&](std::size_t a, std::size_t b) {
      for (const std::size_t key : columns_.sort_keys) {
        if (key >= columns_.fields.size()) break;
        const RowTable::Value first = table_.order(a, key), second = table_.order(b, key);
        if (first != second) return is_less(second, first);
      }
      return recording_.names().of(table_.functions[a]) <
             recording_.names().of(table_.functions[b]);
    });
  }

  Recording& recording_;
  Columns& columns_;
  const Table table_;
  std::vector<std::size_t> order_;  // The table's rows as they are shown.
};

class TextWindow : public ListWindow {
 public:
  TextWindow(std::string header, std::string summary, const Captured& content)
      : header_(std::move(header)), summary_(std::move(summary)) {
    for (std::string_view rest = content.messages; !rest.empty();) {
      for (std::string& row : wrap(displayable(trace::take_until(rest, '\n')), kMessageWidth)) {
        rows_.push_back({std::move(row), Style::kWarning});
      }
      if (rest.empty()) rows_.emplace_back();
    }
    for (std::string_view rest = content.text; !rest.empty();) {
      std::string row(trace::take_until(rest, '\n'));
      std::replace(row.begin(), row.end(), '\t', ' ');
      rows_.push_back({displayable(row)});
    }
    for (const Span& row : rows_) widest_ = std::max(widest_, width_of(row.text));
  }

  std::string header() override {
    return header_ + (widest_ > width_ ? "   (Left and Right scroll)" : "");
  }
  std::string summary() override { return summary_; }

  std::vector<Line> body(Size size, Search& search) override {
    width_ = size.width;
    return ListWindow::body(size, search);
  }

  void press(const Key& key) override {
    if (key.code == Key::kRight && left_ + width_ < widest_) left_ += kSidewaysStep;
    if (key.code == Key::kLeft && left_ > 0) left_ -= kSidewaysStep;
    ListWindow::press(key);
  }

 private:
  std::size_t row_count() override { return rows_.size(); }
  bool matches(std::size_t index, Search& search) override {
    return search.matches(rows_[index].text);
  }

  Row row(std::size_t index) override {
    const std::string_view text = rows_[index].text;
    return {.name = {std::string(text.substr(start_of(text, left_).size())), rows_[index].style}};
  }

  const std::string header_, summary_;
  std::vector<Span> rows_;
  std::size_t widest_ = 0, width_ = 0, left_ = 0;
};

class MenuWindow : public ListWindow {
 public:
  MenuWindow(std::string header, std::vector<MenuEntry> entries)
      : header_(std::move(header)), entries_(std::move(entries)) {}

  using ListWindow::jump_to;

  std::string header() override { return header_; }
  std::string summary() override { return entries_[cursor()].summary; }

  void press(const Key& key) override {
    key.code == Key::kEnter ? entries_[cursor()].choose() : ListWindow::press(key);
  }

 private:
  std::size_t row_count() override { return entries_.size(); }
  Row row(std::size_t index) override { return {.name = {entries_[index].text}}; }
  bool matches(std::size_t index, Search& search) override {
    return search.matches(entries_[index].text);
  }

  const std::string header_;
  const std::vector<MenuEntry> entries_;
};

}  // namespace

ColumnsOf<ReportRow> report_window_columns(const ReportConfig& config) {
  const FieldChoice<ReportRow> choice = choose_function_fields(config);
  const std::span<const ReportField<ReportRow>> all = all_function_fields();
  ColumnsOf<ReportRow> columns;
  for (const ReportField<ReportRow>& key : choice.sort_keys) {
    columns.sort_keys.push_back(std::ranges::find(all, key.key, &ReportField<ReportRow>::key) -
                                all.begin());
  }
  for (const ReportField<ReportRow>& field : all) {
    std::string header(field.header == "Calls" ? "Call" : field.header);
    for (char& letter : header) letter = static_cast<char>(std::toupper(letter));
    columns.add({std::move(header), field.column(), choice.has(field.id.name), field.detail},
                field.value, field.order);
  }
  return columns;
}

ColumnsOf<analysis::RankRow> ranks_window_columns() {
  const RowTable::Column narrow{.width = 7};
  ColumnsOf<analysis::RankRow> columns;
  columns.add({"RANK MIN", kTimeColumn, true}, [](const auto& row) { return row.min; });
  columns.add({"RANK MEAN", kTimeColumn, true}, [](const auto& row) { return row.mean; });
  columns.add({"RANK MAX", kTimeColumn, true}, [](const auto& row) { return row.max; });
  columns.sort_keys = {columns.fields.size() - 1};
  columns.add({"MAX-MEAN", kTimeColumn, true}, [](const auto& row) { return row.max - row.mean; });
  columns.add({"SLOWEST", narrow, true}, [](const auto& row) {
    return static_cast<std::uint64_t>(std::max(row.max_rank, 0));
  });
  columns.add({"RANKS", narrow}, [](const auto& row) { return row.ranks; });
  return columns;
}

std::unique_ptr<Window> report_window(Recording& recording, ColumnsOf<ReportRow>& columns,
                                      const std::string& directory) {
  const auto rows = recording.functions(columns.detail());
  Table table = table_of(rows, columns);
  table.share = [rows, &columns, whole = recording.time_in_calls()](std::size_t row) {
    const std::size_t key = columns.sort_keys.front();
    const std::string_view header =
        key < columns.fields.size() ? std::string_view(columns.fields[key].header) : "";
    const ReportRow& shown = (*rows)[row];
    if (header == "CPU TIME") return share_of(shown.cpu_time(), whole);
    return share_of(header.starts_with("SELF") ? shown.statistics.self : shown.total_time(), whole);
  };
  table.estimated = [rows](std::size_t row) { return (*rows)[row].statistics.estimated; };
  table.summary = fmt::format("{} ({} sessions, {} functions)", displayable(directory),
                              recording.scope().metadata().sessions.size(), rows->size());
  return std::make_unique<TableWindow>(recording, columns, std::move(table));
}

std::unique_ptr<Window> ranks_window(Recording& recording, ColumnsOf<analysis::RankRow>& columns) {
  const auto rows = std::make_shared<const std::vector<analysis::RankRow>>(report_ranks(
      recording.scope(), recording.names(), analysis::RankTime::kTotal, usable_cpus()));
  Table table = table_of(rows, columns);
  table.share = [rows, whole = recording.time_in_calls()](std::size_t row) {
    return share_of((*rows)[row].sum, whole);
  };
  table.estimated = [rows](std::size_t row) { return (*rows)[row].estimated; };
  table.summary = "the total time of each function in one rank";
  return std::make_unique<TableWindow>(recording, columns, std::move(table));
}

std::unique_ptr<Window> text_window(std::string header, std::string summary,
                                    const Captured& content) {
  return std::make_unique<TextWindow>(std::move(header), std::move(summary), content);
}

std::unique_ptr<Window> menu_window(std::string header, std::vector<MenuEntry> entries,
                                    std::size_t cursor) {
  auto window = std::make_unique<MenuWindow>(std::move(header), std::move(entries));
  window->jump_to(cursor);
  return window;
}

}  // namespace mixtrace::views::tui
