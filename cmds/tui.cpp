#include "views/tui/tui.h"

#include <cstdlib>
#include <functional>
#include <span>
#include <string_view>

#include "cmds/options/command_line.h"
#include "cmds/options/option_file.h"
#include "cmds/options/topics.h"
#include "cmds/options/version.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "utils/environment.h"
#include "utils/error.h"

namespace mixtrace::cmds {
namespace {

constexpr const char* kCannotFilter = "cannot use these filters";

// So that split_option_file() gives the word back.
std::string as_word(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n\v\f\r'\"#") == word.npos) return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\"'\"'" : std::string(1, letter);
  return text + "'";
}

std::string filters_among(const std::vector<std::string>& words) {
  std::string text;
  for (const Use& use : scan_options(words)) {
    if (!use.option->has(kIsFilter)) continue;
    text += (text.empty() ? "" : " ") + use.spelling;
    if (!use.option->value.empty()) text += " " + as_word(use.value);
  }
  return text;
}

analysis::Selection parse_filters(const std::string& directory, const std::string& text) {
  std::vector<std::string> words;
  try {
    words = split_option_file(text, "");
  } catch (const Error&) {
    throw Error(kCannotFilter, "a quote never ends", "close it");
  }
  words.insert(words.begin(), {"mixtrace", "tui"});
  for (const Use& use : scan_options(words)) {
    if (use.option->has(kIsFilter)) continue;
    throw Error(kCannotFilter, use.spelling + " is not a filter",
                use.option->has(kChoosesRanks) ? "the key K chooses a rank" : "leave it out");
  }
  words.insert(words.begin() + 2, {"-d", directory});
  Options options = with_saved_options(parse_command_line(words));
  if (!options.operands.empty()) {
    throw Error(kCannotFilter, "'" + options.operands.front() + "' is not an option",
                "to keep only that function, write -F " + as_word(options.operands.front()));
  }
  return std::move(options.selection);
}

}  // namespace

int run_tui(const Options& options) {
  const std::string directory = directory_to_read(options);
  views::tui::browse({.directory = directory,
                      .version = version_text(),
                      .open =
                          [&](const trace::RankSet& ranks, const analysis::Selection& selection) {
                            Options changed = options;
                            changed.ranks = ranks;
                            changed.selection = selection;
                            return trace::open_job(directory, job_options(changed));
                          },
                      .ranks = options.ranks,
                      .topics = all_topics(),
                      .selection = options.selection,
                      .filters = filters_among(options.words),
                      .parse_filters = std::bind_front(parse_filters, directory),
                      .starts_on_report = options.with_report,
                      .fields = options.fields,
                      .sort_keys = options.report.sort_keys,
                      .colour = options.colour.value_or(variable("NO_COLOR").empty())});
  return 0;
}

}  // namespace mixtrace::cmds
