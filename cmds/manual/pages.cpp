#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "cmds/manual/manual.h"
#include "cmds/options/options.h"
#include "trace/text_fields.h"
#include "utils/typed_values.h"
#include "utils/version.h"

namespace mixtrace::cmds {
namespace {

struct Prose {
  std::string_view command;
  std::string_view description;
  std::string_view examples;  // One a line.
};

// clang-format off
constexpr Prose kProse[] = {
    {"record",
     "Runs PROGRAM with its threads and child processes, and writes the trace to the data directory. "
     "An earlier trace there moves to DIR.old. A program built with -pg or -finstrument-functions is "
     "traced as it is; any other needs -P. The exit status is the program's.",
     "mixtrace record -P. -t 1ms ./app\nmixtrace record -P. -F solve -D 3 -A 'solve@arg1/i32' ./app"},
    {"replay",
     "Prints each call with its duration and thread, indented by depth. Calls that were still open "
     "when the trace ended are listed last.",
     "mixtrace replay -t 10us -N 'std::'\nmixtrace replay -f +time --format=html -o calls.html"},
    {"live",
     "Records PROGRAM into a temporary directory, replays it, and removes the directory. It takes the "
     "options of record and of replay.",
     "mixtrace -P. -D 2 ./app"},
    {"report",
     "Prints one row for each function: its total time, its self time without callees, and its calls. "
     "With --diff, each column is the other recording's value minus this one's.",
     "mixtrace report -s self\nmixtrace report -d before.data --diff after.data --diff-policy percent"},
    {"graph",
     "Prints one tree in which the calls of a name under one caller share a node. With FUNCTION, it "
     "prints that function's callers and its own tree. Options go before FUNCTION.",
     "mixtrace graph -D 3 solve"},
    {"info",
     "Prints the command, the machine, the exit status and the resource use of a recording, and what "
     "it lacks.",
     "mixtrace info --task"},
    {"dump",
     "Prints the records thread by thread, or exports the calls that pass the filters to another tool.",
     "mixtrace dump --format=chrome -o trace.json\nmixtrace dump --uftrace old-format.data"},
    {"script",
     "Calls uftrace_begin, uftrace_entry, uftrace_exit, uftrace_event and uftrace_end in the Python "
     "(.py) or Lua (.lua) script that -S names. Each is optional, and all but the last get a context "
     "with tid, depth, timestamp, address and name. A global list UFTRACE_FUNCS limits the functions.",
     "mixtrace script -S count.py\nmixtrace script -S count.lua --record -P. ./app"},
    {"recv",
     "Stores what `record --host` sends, from mixtrace or uftrace, in the directory of -d, until it "
     "gets SIGINT or SIGTERM. It listens on loopback unless given --bind. The protocol has neither "
     "authentication nor encryption.",
     "mixtrace recv -d traces --bind 0.0.0.0"},
};

constexpr const char* kValues = R"(.SH VALUES
.TP
.I N
A C integer, such as 12 or 0x10.
.TP
.I TIME
A number with ns (the default), us, ms, s, m or h, in any case.
.TP
.I SIZE
A number with B (the default), K, M, G or T, in powers of 1024.
.TP
.I PATTERN
A whole name, or else a regular expression.
@MODULE confines it to a library, and ; joins several.
.SH EXIT STATUS
.TP
.B 0
Success.
.TP
.B 1
An error.
.TP
.B 255
The data directory or a script cannot be opened, or a sort key is unknown.
.PP
Once a program has run, its own status is passed on: its exit code, or 128 + N for signal N.
.SH ENVIRONMENT
.TP
.B PAGER
Pages the output on a terminal.
.TP
.B NO_COLOR
Turns colour off.
.TP
.B TMPDIR
Holds the recordings that are not kept.
)";
// clang-format on

std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '-':
        escaped += "\\-";
        break;
      case '\\':
        escaped += "\\e";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string heading(std::string_view title) {
  std::string upper(title);
  std::transform(upper.begin(), upper.end(), upper.begin(),
                 [](unsigned char letter) { return std::toupper(letter); });
  return roff(upper);
}

std::string option_entry(const Option& option, const Command& command) {
  std::string text = ".TP\n";
  if (option.letter != 0) text += fmt::format("\\fB\\-{}\\fR, ", option.letter);
  text += fmt::format("\\fB\\-\\-{}\\fR", roff(option.name));
  if (!option.alias.empty()) text += fmt::format(", \\fB\\-\\-{}\\fR", roff(option.alias));
  if (!option.value.empty()) text += fmt::format("=\\fI{}\\fR", roff(option.value));
  text += '\n' + roff(option.help) + ".\n";
  const std::vector<std::string> choices = choices_of(option, command);
  const auto is_mentioned = [&](const std::string& word) {
    return option.help.find(word) != option.help.npos;
  };
  if (!std::all_of(choices.begin(), choices.end(), is_mentioned)) {
    text += roff(fmt::format("One of: {}.", fmt::join(choices, ", "))) + '\n';
  }
  return text;
}

// Those that `is_wanted` picks, by group.
template <typename Predicate>
std::string option_sections(const Command& command, const Predicate& is_wanted) {
  std::string text = ".SH OPTIONS\n";
  for (const OptionGroup& group : option_groups()) {
    std::string entries;
    for (const Option& option : group.options) {
      if (is_wanted(option)) entries += option_entry(option, command);
    }
    if (!entries.empty()) text += ".SS " + roff(group.title) + '\n' + entries;
  }
  return text;
}

std::string page_start(const std::string& name, std::string_view summary,
                       const std::string& synopsis) {
  return fmt::format(
      ".TH {} 1 \"\" \"mixtrace {}\" \"mixtrace manual\"\n.nh\n.ad l\n"
      ".SH NAME\n{} \\- {}\n.SH SYNOPSIS\n{}\n.SH DESCRIPTION\n",
      heading(name), version(), roff(name), roff(summary), synopsis);
}

std::string examples_section(std::string_view examples) {
  std::string text = ".SH EXAMPLES\n.nf\n";
  while (!examples.empty()) text += roff(trace::take_until(examples, '\n')) + '\n';
  return text + ".fi\n";
}

std::string command_page(const Command& command) {
  const Prose* prose = std::find_if(std::begin(kProse), std::end(kProse), [&](const Prose& each) {
    return each.command == command.name;
  });
  const bool has_prose = prose != std::end(kProse);
  std::string text = page_start("mixtrace-" + std::string(command.name), command.help,
                                fmt::format("\\fBmixtrace {}\\fR [\\fIOPTION\\fR...] \\fI{}\\fR",
                                            command.name, roff(command.operands)));
  text += has_prose ? roff(prose->description) + '\n' : roff(command.help) + ".\n";
  text += option_sections(
      command, [&](const Option& option) { return (option.commands & command.id) != 0; });
  if (has_prose) text += examples_section(prose->examples);
  return text + ".SH SEE ALSO\n.BR mixtrace (1)\n";
}

std::string overview_page() {
  std::string text = page_start("mixtrace", "a function-call tracer for C++, Python and MPI",
                                "\\fBmixtrace\\fR [\\fICOMMAND\\fR] [\\fIOPTION\\fR...] "
                                "[\\fIPROGRAM\\fR [\\fIARG\\fR...]]");
  text +=
      "Records the function calls of a program, and shows where its time went.\n"
      "It takes the commands and options of uftrace, prints the same layouts, and reads its "
      "recordings.\nEvery command accepts every option, and ignores those without a meaning for "
      "it.\n"
      "Options end at the first word that is neither an option nor the command.\n.SH COMMANDS\n";
  for (const Command& command : all_commands()) {
    text += fmt::format(".TP\n.BR mixtrace\\-{} (1)\n{}.\n", command.name, roff(command.help));
  }
  text += option_sections(all_commands().front(),
                          [](const Option& option) { return option.commands == kAllCommands; });
  return text + kValues + examples_section("mixtrace record -P. -t 1ms ./app\nmixtrace report");
}

}  // namespace

std::string manual_page(const Command* command) {
  return command != nullptr ? command_page(*command) : overview_page();
}

std::vector<const Option*> options_of(const Command& command) {
  std::vector<const Option*> options;
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) {
      if ((option.commands & command.id) != 0) options.push_back(&option);
    }
  }
  return options;
}

// The parser is asked, so that no second list of words has to be kept true.
std::vector<std::string> choices_of(const Option& option, const Command& command) {
  const auto objection = [&](std::string_view value) -> std::optional<BadValue> {
    Options scratch{.command = &command};
    try {
      option.apply(scratch, value);
    } catch (const BadValue& bad) {
      return bad;
    } catch (const Error&) {
      return BadValue{};
    }
    return std::nullopt;
  };
  if (option.value.empty()) return {};
  std::vector<std::string> choices = objection("?").value_or(BadValue{}).choices;
  std::erase_if(choices, [&](const std::string& word) { return objection(word).has_value(); });
  return choices;
}

}  // namespace mixtrace::cmds
