#include <fmt/format.h>

#include <set>

#include "cmds/manual/manual.h"

namespace mixtrace::cmds {
namespace {

// Both scripts find the command word as the parser does, by stepping over options and their values.
constexpr const char* kBash =
    R"sh(# bash completion for mixtrace. Generated from its table of options.

_mixtrace_takes_value() {{
  case $1 in
    {valued}) return 0 ;;
  esac
  return 1
}}

_mixtrace() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} command='' option='' words='' kind='' word i
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${{COMP_WORDS[i]}}
    if [[ -n $option ]]; then
      # bash also cuts words at = : and @.
      [[ $word == [=:@] || ${{COMP_WORDS[i + 1]}} == [=:@]* ]] || option=''
    elif [[ $word == -* && $word != -- ]]; then
      if _mixtrace_takes_value "$word"; then option=$word; fi
    elif [[ -z $command && " {commands} " == *" $word "* ]]; then
      command=$word
    else
      kind='file'
      break
    fi
  done
  [[ -n $option && $current == = ]] && current=''

  if [[ -n $kind ]]; then
    :
  elif [[ -n $option ]]; then
    case ${{command:-live}}:$option in
{values}    esac
  elif [[ $current == -* ]]; then
    case ${{command:-live}} in
{options}    esac
  else
    [[ -n $command ]] || words='{commands}'
    case ${{command:-live}} in
      {running}) [[ -z $current ]] || kind='command' ;;&
      {with_paths}) [[ -z $command && -z $current ]] || kind=${{kind:-file}} ;;
    esac
    [[ $current == */* && -n $kind ]] && kind='file'
  fi

  mapfile -t COMPREPLY < <(
    compgen -W "$words" -- "$current"
    [[ -z $kind ]] || compgen -A "$kind" -- "$current"
  )
  if [[ $kind == file || $kind == directory ]]; then compopt -o filenames 2>/dev/null; fi
  return 0
}}

complete -F _mixtrace mixtrace uftrace
)sh";

constexpr const char* kZsh = R"sh(#compdef mixtrace uftrace
# zsh completion for mixtrace. Generated from its table of options.

_mixtrace_program() {{
  if (( CURRENT == 1 && is_first )); then
    local -a known=(
{described}    )
    _describe -t subcommands command known
  fi
  _normal
}}

local command=live i is_first=1
local -a specs
for (( i = 2; i < CURRENT; i++ )); do
  case $words[i] in
    ({valued}) (( i++ )) ;;
    (--) break ;;
    (-*) ;;
    ({commands})
      command=$words[i]
      words[i]=()
      (( CURRENT--, is_first = 0 ))
      break ;;
    (*) break ;;
  esac
done

case $command in
{cases}esac
_arguments -s -S $specs
)sh";

bool runs_program(const Command& command) { return command.operands.starts_with("PROGRAM"); }
bool takes_paths(const Command& command) {
  return runs_program(command) || command.operands.find("DIR") != command.operands.npos ||
         command.operands.find("ARG") != command.operands.npos;
}

template <typename Predicate>
std::string command_names(std::string_view separator, const Predicate& is_wanted) {
  std::vector<std::string_view> names;
  for (const Command& command : all_commands()) {
    if (is_wanted(command)) names.push_back(command.name);
  }
  return fmt::format("{}", fmt::join(names, separator));
}

std::string command_names(std::string_view separator) {
  return command_names(separator, [](const Command& /*command*/) { return true; });
}

std::vector<std::string> spellings_of(const Option& option) {
  std::vector<std::string> spellings{"--" + std::string(option.name)};
  if (!option.alias.empty()) spellings.push_back("--" + std::string(option.alias));
  if (option.letter != 0) spellings.push_back({'-', option.letter});
  return spellings;
}

// As a pattern of `case`.
std::string options_with_values() {
  std::vector<std::string> all;
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) {
      if (option.value.empty()) continue;
      for (const std::string& spelling : spellings_of(option)) all.push_back(spelling);
    }
  }
  return fmt::format("{}", fmt::join(all, "|"));
}

// For between single quotes, with a backslash before each of `special`.
std::string zsh_text(std::string_view text, std::string_view special = "[]:\\") {
  std::string quoted;
  for (const char letter : text) {
    if (special.find(letter) != special.npos) quoted += '\\';
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted;
}

std::string zsh_specs(const Option& option, const Command& command) {
  const std::vector<std::string> choices = choices_of(option, command);
  const std::string action = option.value == "DIR"    ? "_files -/"
                             : option.value == "FILE" ? "_files"
                             : option.value == "HOST" ? "_hosts"
                             : option.value == "PID"  ? "_pids"
                             : choices.empty()        ? " "
                                               : fmt::format("({})", fmt::join(choices, " "));
  std::string text;
  for (const std::string& spelling : spellings_of(option)) {
    text += fmt::format("    '*{}", spelling);
    if (!option.value.empty()) text += spelling.starts_with("--") ? '=' : '+';
    text += '[' + zsh_text(option.help) + ']';
    if (!option.value.empty()) text += fmt::format(":{}:{}", zsh_text(option.value, ":"), action);
    text += "'\n";
  }
  return text;
}

}  // namespace

std::string bash_completion() {
  std::set<std::string> values;
  std::string options;
  for (const Command& command : all_commands()) {
    std::vector<std::string> all;
    for (const Option* option : options_of(command)) {
      const std::vector<std::string> choices = choices_of(*option, command);
      for (const std::string& spelling : spellings_of(*option)) {
        all.push_back(spelling);
        if (option->value == "DIR" || option->value == "FILE") {
          values.insert(fmt::format("      *:{}) kind='{}' ;;\n", spelling,
                                    option->value == "DIR" ? "directory" : "file"));
        } else if (!choices.empty()) {
          values.insert(fmt::format("      {}:{}) words='{}' ;;\n", command.name, spelling,
                                    fmt::join(choices, " ")));
        }
      }
    }
    options += fmt::format("      {}) words='{}' ;;\n", command.name, fmt::join(all, " "));
  }
  return fmt::format(kBash, fmt::arg("valued", options_with_values()),
                     fmt::arg("commands", command_names(" ")),
                     fmt::arg("running", command_names("|", runs_program)),
                     fmt::arg("with_paths", command_names("|", takes_paths)),
                     fmt::arg("values", fmt::join(values, "")), fmt::arg("options", options));
}

std::string zsh_completion() {
  std::string described;
  std::string cases;
  for (const Command& command : all_commands()) {
    described += fmt::format("      '{}:{}'\n", command.name, zsh_text(command.help, ""));
    cases += fmt::format("  ({}) specs=(\n", command.name);
    for (const Option* option : options_of(command)) cases += zsh_specs(*option, command);
    if (runs_program(command)) {
      cases += "    '(-)*::program:_mixtrace_program'\n";
    } else if (takes_paths(command)) {
      cases += "    '*:operand:_files'\n";
    }
    cases += "  ) ;;\n";
  }
  return fmt::format(kZsh, fmt::arg("valued", options_with_values()),
                     fmt::arg("commands", command_names("|")), fmt::arg("described", described),
                     fmt::arg("cases", cases));
}

}  // namespace mixtrace::cmds
