#include "views/table/table_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "views/common/fields.h"
#include "views/table/report_config.h"

namespace mixtrace::views {
namespace {

// `word` comes from split_words().
std::optional<std::size_t> find_column(const RowTable& table, std::string word) {
  std::replace(word.begin(), word.end(), '-', '_');
  for (const char* unit : {"", "_ns", "_bytes"}) {
    if (const std::optional<std::size_t> found = table.find_column(word + unit)) return found;
  }
  return std::nullopt;
}

std::string remedy_for_key(const RowTable& table) {
  std::vector<std::string_view> keys;
  for (const RowTable::Column& column : table.columns()) keys.push_back(column.key);
  return fmt::format("choose among {}", fmt::join(keys, ", "));
}

}  // namespace

std::vector<std::size_t> columns_to_sort_by(const RowTable& table,
                                            const std::vector<std::string>& options) {
  std::vector<std::size_t> keys;
  for (const std::string& option : options) {
    for (const std::string& word : split_words(option)) {
      const std::optional<std::size_t> column = find_column(table, word);
      if (!column) {
        throw SortKeyError("cannot sort by '" + word + "'", "this table has no such column",
                           remedy_for_key(table));
      }
      keys.push_back(*column);
    }
  }
  return keys;
}

std::vector<std::size_t> columns_to_show(const RowTable& table, std::string_view option,
                                         TableFormat format) {
  const bool adds = option.starts_with('+');
  std::vector<std::size_t> chosen;
  const auto choose = [&](std::size_t column) {
    if (std::count(chosen.begin(), chosen.end(), column) == 0) chosen.push_back(column);
  };
  const std::vector<RowTable::Column>& columns = table.columns();
  for (std::size_t column = 0; column < columns.size(); column++) {
    const bool is_default = format != TableFormat::kText || !columns[column].header.empty();
    if (option == "all" || (adds && is_default)) choose(column);
  }
  for (const std::string& word : split_words(option.substr(adds ? 1 : 0))) {
    if (option == "all") break;
    const std::optional<std::size_t> column = find_column(table, word);
    if (!column) {
      throw Error("cannot show the field '" + word + "'", "this table has no such column",
                  remedy_for_key(table));
    }
    choose(*column);
  }
  if (chosen.empty()) throw Error("cannot use -f", "it names no column", remedy_for_key(table));
  return chosen;
}

std::string rename_keys(std::string_view option, const std::map<std::string, std::string>& keys) {
  const bool adds = option.starts_with('+');
  std::vector<std::string> words = split_words(option.substr(adds ? 1 : 0));
  for (std::string& word : words) {
    if (const auto found = keys.find(word); found != keys.end()) word = found->second;
  }
  return fmt::format("{}{}", adds ? "+" : "", fmt::join(words, ","));
}

}  // namespace mixtrace::views
