// Writes a table for python/mixtrace/_stream.py, in batches, so that neither side needs it whole.
//
//   the header   NAME:TYPE for each column, with commas between, and a line feed. TYPE is i for an
//                integer, o for one that is -1 where there is none, and s for text.
//   a batch      the number of texts and of rows; each text, as its size and its bytes; the rows
//
// All numbers are of 64 bits, in this machine's order. A text in a row is its index in the batch.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "views/common/output.h"

namespace mixtrace::python {

class RowWriter {
 public:
  static constexpr std::int64_t kNone = -1;

  RowWriter(views::Output& out, std::string_view columns) : out_(out) {
    out_.write(columns);
    out_.write("\n");
  }

  template <typename... Cells>
  void add(const Cells&... cells) {
    (add_cell(cells), ...);
    if (++rows_ == kRowsPerBatch) flush();
  }

  // Call it after the last row.
  void flush() {
    write_number(texts_.size());
    write_number(rows_);
    for (const std::string_view text : texts_) {
      write_number(text.size());
      out_.write(text);
    }
    for (const std::int64_t cell : cells_) write_number(cell);
    texts_.clear();
    indices_.clear();
    cells_.clear();
    rows_ = 0;
  }

 private:
  static constexpr std::size_t kRowsPerBatch = 8192;

  void write_number(std::uint64_t number) {
    out_.write({reinterpret_cast<const char*>(&number), sizeof number});
  }

  void add_cell(std::int64_t number) { cells_.push_back(number); }
  void add_cell(std::string_view text) {
    auto known = indices_.find(text);
    if (known == indices_.end()) {
      known = indices_.emplace(text, texts_.size()).first;
      texts_.push_back(known->first);
    }
    cells_.push_back(known->second);
  }

  views::Output& out_;
  std::map<std::string, std::int64_t, std::less<>> indices_;
  std::vector<std::string_view> texts_;  // The keys of indices_, in order of index.
  std::vector<std::int64_t> cells_;
  std::size_t rows_ = 0;
};

}  // namespace mixtrace::python
