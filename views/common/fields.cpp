#include "views/common/fields.h"

#include <algorithm>
#include <cctype>

#include "utils/error.h"

namespace mixtrace::views {

std::vector<std::string> split_words(std::string_view list) {
  std::vector<std::string> words(1);
  for (const char letter : list) {
    if (letter == ',' || letter == ' ') {
      words.emplace_back();
    } else {
      words.back() +=
          letter == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  std::erase(words, "");
  return words;
}

bool names_field(const std::optional<std::string>& option, std::string_view name) {
  if (!option) return false;
  const std::vector<std::string> words =
      split_words(option->substr(option->starts_with('+') ? 1 : 0));
  return std::count(words.begin(), words.end(), name) > 0;
}

std::vector<bool> choose_field_names(const std::vector<FieldName>& known,
                                     const std::optional<std::string>& option,
                                     std::string_view defaults) {
  std::string list = option.value_or("+");
  if (list.starts_with('+')) list.replace(0, 1, std::string(defaults) + ",");

  std::vector<bool> chosen(known.size());
  for (const std::string& word : split_words(list)) {
    const auto field = std::find_if(known.begin(), known.end(), [&](const FieldName& candidate) {
      return candidate.name == word || candidate.alias == word;
    });
    if (field != known.end()) {
      chosen[field - known.begin()] = true;
    } else if (word == "all") {
      for (std::size_t index = 0; index < known.size(); index++) {
        if (known[index].is_in_all) chosen[index] = true;
      }
    } else if (word != "none") {
      std::string remedy = "use none, all, or some of";
      for (const FieldName& valid : known) (remedy += ' ') += valid.name;
      throw Error("bad value for -f", "there is no field '" + word + "'", remedy);
    }
  }
  return chosen;
}

}  // namespace mixtrace::views
