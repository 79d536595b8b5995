// The table that every report is made of: typed values under named columns. It prints as aligned
// text, as CSV, or as a JSON list of row objects. uftrace_layout.h has a second style of the first
// two.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "views/common/output.h"

namespace mixtrace::views {

enum class TableFormat : std::uint8_t { kText, kCsv, kJson };

class RowTable {
 public:
  // In CSV and JSON, durations are nanoseconds and sizes are bytes.
  enum Kind {
    kText,
    kNumber,
    kDuration,
    kBytes,
    kPercent,
    kRate,       // Bytes a second.
    kReal,       // A double, with all its digits in CSV and JSON.
    kPath,       // Functions from the outermost down. The end matters most.
    kTimestamp,  // On the trace's clock.
    kOrdinal,    // A number that names something, such as a rank or a line.
    kFile,       // A source file. People see it without its folders.
    kDeviation,  // A percentage of a mean. Unlike other ratios, it is 0 for a row that is missing.
    kSource,     // "tree.c:7". It describes the row, and --diff keeps it.
  };
  static constexpr std::string_view kPathSeparator = " > ";

  struct Column {
    std::string key;     // In CSV and JSON.
    std::string header;  // In text. Without one the column is left out there.
    Kind kind = kNumber;
    // A text or an ordinal that does not tell which row it is, so --diff leaves it out.
    bool is_remark = false;
    // Only in uftrace's layout, whose columns do not grow with their numbers.
    std::size_t width = 10;
    bool is_centred = false;

    bool is_percentage() const { return kind == kPercent || kind == kDeviation; }
    bool is_text() const {
      return kind == kText || kind == kPath || kind == kFile || kind == kSource;
    }
    bool is_best_descending() const { return !is_text() && kind != kTimestamp && kind != kOrdinal; }
  };

  static Column remark(Column column) {
    column.is_remark = true;
    return column;
  }

  // {} is blank, or null in JSON. Strings may be raw text from the trace, and fit any column.
  using Value = std::variant<std::monostate, std::int32_t, std::uint32_t, std::int64_t,
                             std::uint64_t, double, std::string>;

  // Hands rows to a visitor one by one, where they are too many to hold.
  using Source = std::function<void(const std::function<void(const std::vector<Value>&)>&)>;

  explicit RowTable(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // One value for each column.
  void add(std::vector<Value> row);
  bool empty() const { return rows_.empty(); }

  const std::vector<Column>& columns() const { return columns_; }
  const std::vector<std::vector<Value>>& rows() const { return rows_; }
  std::optional<std::size_t> find_column(std::string_view key) const;
  // Those with a header and, unless there is no row, a value.
  std::vector<std::size_t> columns_for_people() const;

  // The places of the rows. Equal ones keep their order, as all do without a column.
  std::vector<std::size_t> order_by(std::optional<std::size_t> column, bool descending) const;
  void sort_by(std::size_t column, bool descending);
  void keep_first(std::size_t rows);
  // In this order. One that has no header gets its key as one.
  void keep_columns(const std::vector<std::size_t>& chosen);
  // Takes the header from each column that has no value.
  void hide_blank_columns();

  void print(TableFormat format, Output& out) const;
  // Without the header.
  void print_csv_rows(Output& out) const;

 private:
  void print_text(Output& out) const;
  void print_json(Output& out) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Value>> rows_;
};

// Printable, for people.
std::string cell_text(RowTable::Kind kind, const RowTable::Value& value, bool colour = false);
// For programs. Empty for what is no number.
std::string number_text(const RowTable::Value& value, RowTable::Kind kind = RowTable::kReal);
// 0 for what is no number.
double magnitude(const RowTable::Value& value);
// The order of -s: blanks come first, then numbers, then text.
bool is_less(const RowTable::Value& a, const RowTable::Value& b);
// Leaves out outer functions, but never the last, until at most `longest` bytes remain.
std::string shorten_path(std::string_view path, std::size_t longest);

// A CSV field from printable text.
std::string csv_text(std::string_view text);

}  // namespace mixtrace::views
