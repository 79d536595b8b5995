#include "cmds/options/command_line.h"

#include <span>

#include "cmds/options/option_file.h"
#include "cmds/options/option_table.h"
#include "utils/error.h"
#include "utils/typed_values.h"
#include "views/script/script.h"

namespace mixtrace::cmds {
namespace {

constexpr int kMostOptionFiles = 64;
constexpr const char* kSeeHelp = "see --help";

// The words of a command line or of an option file, sorted but not yet understood.
struct Sentence {
  const Command* command = nullptr;
  std::vector<Use> uses;
  std::vector<std::string> operands;
};

struct LongName {
  std::string_view name;
  const Option* option;
};

std::vector<LongName> long_names() {
  std::vector<LongName> names;
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) {
      names.push_back({option.name, &option});
      if (!option.alias.empty()) names.push_back({option.alias, &option});
    }
  }
  return names;
}

Error unknown_option(const std::string& spelling, std::string_view as_long_name) {
  std::vector<std::string_view> names;
  for (const LongName& known : long_names()) names.push_back(known.name);
  const auto guess = as_long_name.size() > 2 ? nearest(as_long_name, names) : std::nullopt;
  return {"cannot use " + spelling, "there is no such option",
          guess ? "did you mean --" + std::string(*guess) + "?" : kSeeHelp};
}

// By its whole name, or by a prefix that no other option has.
const Option& find_long(std::string_view typed) {
  const Option* found = nullptr;
  std::vector<std::string_view> candidates;
  for (const auto& [name, option] : long_names()) {
    if (name == typed) return *option;
    if (typed.empty() || !name.starts_with(typed) || option == found) continue;
    found = option;
    candidates.push_back(name);
  }
  const std::string spelling = "--" + std::string(typed);
  if (found == nullptr) throw unknown_option(spelling, typed);
  if (candidates.size() > 1) {
    throw Error("cannot use " + spelling, "it is ambiguous",
                "did you mean " + either_of(candidates, "--") + "?");
  }
  return *found;
}

const Option* find_short(char letter) {
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) {
      if (option.letter == letter) return &option;
    }
  }
  return nullptr;
}

class Scanner {
 public:
  explicit Scanner(std::span<const std::string> words) : rest_(words) {}

  Sentence scan() && {
    while (!rest_.empty()) {
      const std::string& word = rest_.front();
      if (word == "--") {
        take();
        break;
      }
      if (word.starts_with("--")) {
        scan_long(take());
      } else if (word.starts_with('-') && word != "-") {
        scan_short(take());
      } else if (sentence_.command == nullptr && find_command(word) != nullptr) {
        sentence_.command = find_command(take());
      } else if (sentence_.command != nullptr && sentence_.command->id == kMerge) {
        sentence_.operands.push_back(take());  // Options may follow them.
      } else {
        break;
      }
    }
    sentence_.operands.insert(sentence_.operands.end(), rest_.begin(), rest_.end());
    return std::move(sentence_);
  }

 private:
  const std::string& take() {
    const std::string& word = rest_.front();
    rest_ = rest_.subspan(1);
    return word;
  }

  // `attached` is a value in the same word as the option.
  void add(const Option& option, const std::string& spelling, std::optional<std::string> attached) {
    if (option.value.empty() && attached) {
      throw Error("cannot use " + spelling + "=" + *attached, spelling + " takes no value");
    }
    if (!option.value.empty() && !attached) {
      if (rest_.empty()) {
        throw Error("cannot use " + spelling, "it needs a value",
                    "write " + spelling + " " + std::string(option.value));
      }
      attached = take();
    }
    sentence_.uses.push_back({&option, spelling, attached.value_or("")});
  }

  void scan_long(const std::string& word) {
    const std::size_t equals = word.find('=');
    const Option& option = find_long(std::string_view(word).substr(0, equals).substr(2));
    add(option, "--" + std::string(option.name),
        equals == word.npos ? std::nullopt : std::optional(word.substr(equals + 1)));
  }

  void scan_short(const std::string& word) {
    for (std::size_t i = 1; i < word.size(); ++i) {
      const std::string spelling{'-', word[i]};
      const Option* option = find_short(word[i]);
      if (option == nullptr) {
        throw unknown_option(word == spelling ? word : std::string(spelling).append(" in " + word),
                             word.substr(1));
      }
      if (!option->value.empty() && i + 1 < word.size()) {
        add(*option, spelling, word.substr(i + 1));
        return;
      }
      add(*option, spelling, std::nullopt);
    }
  }

  std::span<const std::string> rest_;
  Sentence sentence_;
};

// A file's options come after those of the command line, but its command and program yield.
void follow_option_files(Sentence& sentence) {
  int files = 0;
  for (std::size_t i = 0; i < sentence.uses.size(); ++i) {
    if (!sentence.uses[i].option->has(kNamesOptionFile)) continue;
    const std::string path = sentence.uses[i].value;
    if (++files > kMostOptionFiles) {
      throw Error("cannot read the option file " + path,
                  "more than " + std::to_string(kMostOptionFiles) + " are named",
                  "check that none includes itself");
    }
    const std::vector<std::string> words = read_option_file(path);
    Sentence more;
    try {
      more = Scanner(words).scan();
    } catch (const Error& error) {
      throw Error(path, error.what());
    }
    if (sentence.command == nullptr) sentence.command = more.command;
    if (sentence.operands.empty()) sentence.operands = std::move(more.operands);
    sentence.uses.insert(sentence.uses.end(), more.uses.begin(), more.uses.end());
  }
}

// A line that means the same and names no option file, as a pipe can be read only once.
std::vector<std::string> spell_out(const std::string& own_name, const Sentence& sentence) {
  std::vector<std::string> words{own_name};
  if (sentence.command != nullptr) words.emplace_back(sentence.command->name);
  for (const Use& use : sentence.uses) {
    if (use.option->has(kNamesOptionFile)) continue;
    words.push_back(use.spelling);
    if (!use.option->value.empty()) words.push_back(use.value);
  }
  words.emplace_back("--");
  words.insert(words.end(), sentence.operands.begin(), sentence.operands.end());
  return words;
}

void apply(const Use& use, Options& options) {
  options.uses.push_back(use);
  if (use.option->topic != nullptr) options.topics.push_back(use.option->topic);
  try {
    use.option->apply(options, use.value);
  } catch (const BadValue& bad) {
    throw Error("cannot use '" + use.value + "' for " + use.spelling, bad.cause, bad.remedy);
  }
}

void apply_saved_options(const std::string& path, Options& options) {
  const std::vector<std::string> words = read_option_file(path);
  try {
    for (const Use& use : Scanner(words).scan().uses) {
      if (use.option->commands != kAllCommands && !use.option->has(kReachesOutside))
        apply(use, options);
    }
  } catch (const Error& error) {
    throw Error(path, error.what());
  }
  options.selection.min_duration_is_saved = true;
}

void check_contradictions(const Options& options) {
  if ((options.command_id() & kRecording) != 0 && !options.selection.library_calls &&
      options.record.library_calls == planner::LibraryCalls::kNested) {
    throw Error("cannot use --nest-libcall with --no-libcall", "they contradict each other",
                "leave one out");
  }
}

// Those of the script's "uftrace-option:" comment, if the command records.
void apply_script_options(Options& options) {
  const bool records = (options.command_id() & kRecording) != 0 ||
                       (options.command_id() == kScript && options.keep_recording);
  if (!options.script || !records) return;
  const std::string path = *options.script;
  const std::vector<std::string> words = split_option_file(views::script_option_line(path), path);
  try {
    const Sentence sentence = Scanner(words).scan();
    for (const Use& use : sentence.uses) apply(use, options);
    check_contradictions(options);
  } catch (const Error& error) {
    throw Error(path, error.what());
  }
}

}  // namespace

std::vector<Use> scan_options(const std::vector<std::string>& words) {
  Sentence sentence = Scanner(std::span(words).subspan(1)).scan();
  follow_option_files(sentence);
  return std::move(sentence.uses);
}

Options parse_command_line(const std::vector<std::string>& words, const std::string& saved_file) {
  Options options;
  if (words.size() < 2) {
    options.request = Options::Request::kUsage;
    return options;
  }
  Sentence sentence = Scanner(std::span(words).subspan(1)).scan();
  follow_option_files(sentence);

  options.command = sentence.command;
  options.operands = sentence.operands;
  for (const std::string& word : words) options.command_line += word + ' ';
  options.command_line.pop_back();
  options.words = spell_out(words.front(), sentence);
  if (!saved_file.empty()) apply_saved_options(saved_file, options);
  for (const Use& use : sentence.uses) apply(use, options);
  if (options.request != Options::Request::kRun) return options;
  check_contradictions(options);
  apply_script_options(options);
  return options;
}

}  // namespace mixtrace::cmds
