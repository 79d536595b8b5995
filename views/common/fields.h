// The grammar of -f, which all views share.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mixtrace::views {

struct FieldName {
  std::string_view name;
  std::string_view alias = {};
  bool is_in_all = true;  // "all" keeps to the columns that uftrace has.
};

// The words of a list such as "Total_Avg, call", in the spelling "total-avg" and "call".
std::vector<std::string> split_words(std::string_view list);

// Whether `option` chooses a field by its own name, and not through "all".
bool names_field(const std::optional<std::string>& option, std::string_view name);

// For each of `known`, whether it is chosen by `option`: "a,b", "+a,b", "none" or "all".
// Throws Error for a field that is not known.
std::vector<bool> choose_field_names(const std::vector<FieldName>& known,
                                     const std::optional<std::string>& option,
                                     std::string_view defaults);

// The chosen entries of a table whose entries have a FieldName `id`, in the order of the table.
template <typename Field, std::size_t kCount>
std::vector<Field> choose_fields(const Field (&table)[kCount],
                                 const std::optional<std::string>& option,
                                 std::string_view defaults) {
  std::vector<FieldName> known;
  for (const Field& field : table) known.push_back(field.id);
  const std::vector<bool> is_chosen = choose_field_names(known, option, defaults);
  std::vector<Field> chosen;
  for (std::size_t index = 0; index < kCount; index++) {
    if (is_chosen[index]) chosen.push_back(table[index]);
  }
  return chosen;
}

}  // namespace mixtrace::views
