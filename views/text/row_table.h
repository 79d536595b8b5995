// A table of typed values, printed as aligned text, as CSV, or as a JSON list of row objects.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "views/text/output.h"

namespace mixtrace::views {

enum class TableFormat : std::uint8_t { kText, kCsv, kJson };

class RowTable {
 public:
  // In CSV and JSON, durations are nanoseconds and sizes are bytes.
  enum Kind { kText, kNumber, kDuration, kBytes, kPercent };

  struct Column {
    std::string key;     // In CSV and JSON.
    std::string header;  // In text. Without one the column is left out there.
    Kind kind = kNumber;
  };

  // {} is blank, or null in JSON. Strings may be raw text from the trace, and fit any column.
  using Value = std::variant<std::monostate, std::int32_t, std::uint32_t, std::int64_t,
                             std::uint64_t, double, std::string>;

  explicit RowTable(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // One value for each column.
  void add(std::vector<Value> row);
  bool empty() const { return rows_.empty(); }

  void print(TableFormat format, Output& out) const;

 private:
  void print_text(Output& out) const;
  void print_csv(Output& out) const;
  void print_json(Output& out) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Value>> rows_;
};

// A CSV field from printable text.
std::string csv_text(std::string_view text);

}  // namespace mixtrace::views
