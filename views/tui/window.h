// What fills the screen between the header and the status row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "views/table/row_table.h"
#include "views/tui/line.h"
#include "views/tui/recording.h"
#include "views/tui/terminal.h"

namespace mixtrace::views::tui {

// A substring that is looked for. The empty one matches nothing.
class Search {
 public:
  Search() = default;
  Search(std::string text, Recording& recording) : text_(std::move(text)), recording_(&recording) {}

  const std::string& text() const { return text_; }
  bool matches(std::string_view text) const;
  bool matches(FunctionId function);

 private:
  std::string text_;
  Recording* recording_ = nullptr;
  std::vector<std::optional<bool>> by_function_;
};

inline const RowTable::Column kTimeColumn{.kind = RowTable::kDuration};

// The columns that a window can show. They outlive it, as windows go when the filters change.
struct Columns {
  struct Field {
    std::string header;
    RowTable::Column column = kTimeColumn;
    bool shown = false;
    Detail detail = Detail::kSums;
  };

  std::vector<Field> fields;
  bool gauges = true;                  // The percentages and bars.
  std::vector<std::size_t> sort_keys;  // Into `fields`; beyond them means the name.

  Detail detail() const;
};

// And how to get each of them from a row.
template <typename Row>
struct ColumnsOf : Columns {
  using Getter = std::function<RowTable::Value(const Row&)>;
  std::vector<Getter> values, orders;  // To show, and to sort by.

  void add(Field field, Getter value, Getter order = nullptr) {
    fields.push_back(std::move(field));
    orders.push_back(order ? std::move(order) : value);
    values.push_back(std::move(value));
  }
};

// Two blanks and the value.
Line cell_line(const RowTable::Column& column, const RowTable::Value& value);
// As wide as that, with a star before the header of a sorted column.
std::string cell_header(const Columns::Field& field, bool is_sorted);

// Names from the outermost caller down. Unlike ids, they hold for any filters and ranks.
using Path = std::vector<std::string>;

// A time in a thread. It holds likewise.
struct Instant {
  std::int32_t rank = 0, tid = 0;
  Nanos time = 0;
};

struct SourceLine {
  std::string file;
  std::uint32_t line = 0;
};

class Window {
 public:
  struct Position {
    std::size_t top = 0, cursor = 0, size = 0;
  };

  virtual ~Window() = default;

  virtual std::string header() = 0;
  // At most size.height rows.
  virtual std::vector<Line> body(Size size, Search& search) = 0;
  // For the status row, where that has no source line to show.
  virtual std::string summary() = 0;
  virtual Position position() = 0;

  // Comes after body(), from whose top the row of a click counts.
  virtual void press(const Key& key) = 0;
  virtual void click_header(std::size_t /*column*/) {}
  // After a change of its columns.
  virtual void rearrange() {}

  // Under the cursor.
  virtual std::optional<FunctionId> function() { return std::nullopt; }
  // Whether body() had no room for all of its name.
  virtual bool shortened_function() const { return true; }
  // The row under the cursor, if it holds recorded values. The screen may cut those off.
  virtual std::string values_row() { return {}; }
  virtual std::optional<SourceLine> source_line() { return std::nullopt; }
  virtual Path path() { return {}; }
  virtual std::optional<Instant> instant() { return std::nullopt; }
  virtual std::string table_name() const { return {}; }  // In a window of several.
  // Each goes as near to it as possible.
  virtual void choose_table(const std::string& /*name*/) {}
  virtual void reveal(const Path& /*path*/) {}
  virtual void seek(const Instant& /*instant*/) {}

  // None if it would take too long.
  virtual std::optional<std::size_t> count_matches(Search& search) = 0;
  // Goes to the next match, around the end if need be. Returns whether there is one.
  virtual bool find(Search& search, bool forward) = 0;
};

// The next index below `size` that passes, starting beside `from` and going round once.
std::optional<std::size_t> find_round(std::size_t size, std::size_t from, bool forward,
                                      const std::function<bool(std::size_t)>& passes);

// Rows that scroll, with a cursor on one of them.
class ListWindow : public Window {
 public:
  std::vector<Line> body(Size size, Search& search) override;
  Position position() override { return {top_, cursor_, row_count()}; }
  void press(const Key& key) override;
  bool shortened_function() const override { return shortened_; }
  std::optional<std::size_t> count_matches(Search& search) override;
  bool find(Search& search, bool forward) override;

 protected:
  struct Row {
    Line fields;
    std::string indent;  // Slides to the left when the cursor is deep.
    std::string prefix;
    Span name;
    bool is_function = false;  // Then the name is shortened to fit.
    Line suffix;
    std::optional<double> share;  // From 0 to 1.
  };

  virtual std::size_t row_count() = 0;
  virtual Row row(std::size_t index) = 0;
  virtual bool matches(std::size_t index, Search& search) = 0;
  virtual bool takes_cursor(std::size_t /*index*/) { return true; }

  // The name, told apart if it is one of Python's.
  static void name_function(Recording& recording, FunctionId function, Row& row);
  static void mark_estimates(const analysis::Estimates& estimates, Row& row);

  std::size_t cursor() const { return cursor_; }
  // To the nearest row that takes it.
  void move_to(std::size_t index);
  // Likewise, and centres the row if it is not on the screen.
  void jump_to(std::size_t index);

 private:
  void scroll(bool down, std::size_t rows);

  std::size_t cursor_ = 0, top_ = 0, height_ = 1;
  bool centres_ = false;
  bool shortened_ = false;
};

}  // namespace mixtrace::views::tui
