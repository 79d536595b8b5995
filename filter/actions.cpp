#include "filter/actions.h"

#include <strings.h>

#include <algorithm>
#include <cctype>

#include "utils/error.h"
#include "utils/scanning.h"
#include "utils/typed_values.h"

namespace mixtrace::filter {
namespace {

using protocol::Condition;
using protocol::FunctionRule;
using Flag = FunctionRule::Flag;

constexpr std::uint32_t kEverything = ~std::uint32_t{0};
constexpr std::uint32_t kDisplayFlags = Flag::kHide | Flag::kBacktrace | Flag::kColour;
constexpr std::uint32_t kRecordingFlags = Flag::kFinish | Flag::kRecover | Flag::kValues;
// What -F, -N, -C and -H take. They ignore the rest.
constexpr std::uint32_t kFilterFlags =
    Flag::kDepth | Flag::kTime | Flag::kSize | Flag::kCaller | Flag::kHide | Flag::kCondition;
constexpr std::uint32_t kConditionRegisters = 6;

struct NamedFlags {
  std::string_view name;
  std::uint32_t flags;
};

constexpr NamedFlags kPlainActions[] = {
    {"filter", Flag::kSelect},      {"notrace", Flag::kExclude},     {"caller", Flag::kCaller},
    {"hide", Flag::kHide},          {"trace", Flag::kTrace},         {"trace_on", Flag::kTraceOn},
    {"trace-on", Flag::kTraceOn},   {"traceon", Flag::kTraceOn},     {"trace_off", Flag::kTraceOff},
    {"trace-off", Flag::kTraceOff}, {"traceoff", Flag::kTraceOff},   {"finish", Flag::kFinish},
    {"recover", Flag::kRecover},    {"backtrace", Flag::kBacktrace},
};

// Those without flags are the starts of value words.
constexpr NamedFlags kClearable[] = {
    {"arg", 0},
    {"fparg", 0},
    {"retval", 0},
    {"callsite", 0},
    {"read", 0},
    {"auto-args", 0},
    {"filter", Flag::kSelect},
    {"notrace", Flag::kExclude},
    {"caller", Flag::kCaller},
    {"depth", Flag::kDepth},
    {"time", Flag::kTime},
    {"size", Flag::kSize},
    {"hide", Flag::kHide},
    {"trace", Flag::kTrace | Flag::kTraceOn | Flag::kTraceOff},
    {"finish", Flag::kFinish},
    {"recover", Flag::kRecover},
    {"color", Flag::kColour},
    {"backtrace", Flag::kBacktrace},
    {"if", Flag::kCondition},
};

// In lower case, and without blanks.
std::string normalised(std::string_view word) {
  std::string text;
  for (const unsigned char c : word) {
    if (std::isspace(c) == 0) text += static_cast<char>(std::tolower(c));
  }
  return text;
}

// Opposites replace each other.
void add_flags(FunctionRule& rule, std::uint32_t flags) {
  for (const std::uint32_t pair :
       {Flag::kSelect | Flag::kExclude, Flag::kTraceOn | Flag::kTraceOff}) {
    if ((flags & pair) != 0) rule.flags &= ~pair;
  }
  rule.flags |= flags;
}

void parse_condition_format(std::string_view& text, Condition& condition) {
  condition.is_signed = take_prefix(text, "d") || take_prefix(text, "i");
  if (!condition.is_signed && !take_prefix(text, "u") && !take_prefix(text, "x")) {
    throw BadValue{"a condition compares integers", "use the format d, i, u or x"};
  }
  if (const std::string_view bits = take_all_of(text, kDecimalDigits); !bits.empty()) {
    condition.bits = 8 << parse_name(bits, {"8", "16", "32", "64"});
  }
}

Condition parse_condition(std::string_view text) {
  constexpr const char* kExample = "write it like if:arg1==2, with == != < <= > >= or &";
  Condition condition;
  if (!take_prefix(text, "arg")) throw BadValue{"it names no integer argument", kExample};
  condition.argument = parse_number(take_all_of(text, kDecimalDigits), 1, kConditionRegisters);
  if (take_prefix(text, "/")) parse_condition_format(text, condition);

  constexpr std::pair<std::string_view, Condition::Comparison> kComparisons[] = {
      {"==", Condition::kEqual},       {"!=", Condition::kNotEqual},
      {"<=", Condition::kLessOrEqual}, {">=", Condition::kGreaterOrEqual},
      {"<", Condition::kLess},         {">", Condition::kGreater},
      {"&", Condition::kSharesBits}};
  for (const auto& [spelling, comparison] : kComparisons) {
    if (!take_prefix(text, spelling)) continue;
    const bool negative = take_prefix(text, "-");
    const std::uint64_t magnitude = parse_number(text, 0, UINT64_MAX);
    condition.comparison = comparison;
    condition.value = negative ? -magnitude : magnitude;
    return condition;
  }
  throw BadValue{"it has no comparison", kExample};
}

void parse_clear(std::string_view list, Actions& actions) {
  std::vector<std::string_view> names;
  for (const NamedFlags& clearable : kClearable) names.push_back(clearable.name);
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find('+', start), list.size());
    const NamedFlags& named = kClearable[parse_name(list.substr(start, end - start), names)];
    actions.cleared_flags |= named.flags;
    if (named.flags == 0) actions.cleared_words.push_back(named.name);
    start = end + 1;
  }
}

// The action that the option stands for.
std::uint32_t own_flag(RuleOption::Kind kind) {
  switch (kind) {
    case RuleOption::kFilter:
      return Flag::kSelect;
    case RuleOption::kNotrace:
      return Flag::kExclude;
    case RuleOption::kCaller:
      return Flag::kCaller;
    case RuleOption::kHide:
      return Flag::kHide;
    default:
      return 0;
  }
}

void parse_action(RuleOption::Kind kind, const std::string& typed, Actions& actions) {
  const std::string text = normalised(typed);
  std::string_view word = text;
  FunctionRule& rule = actions.added;
  const auto* plain = std::find_if(std::begin(kPlainActions), std::end(kPlainActions),
                                   [&](const NamedFlags& action) { return action.name == word; });
  if (plain != std::end(kPlainActions)) {
    add_flags(rule, plain->flags);
  } else if (take_prefix(word, "depth=")) {
    rule.depth = parse_number(word, 0, protocol::kLargestMaxDepth);
    rule.flags |= Flag::kDepth;
  } else if (take_prefix(word, "time=")) {
    rule.min_duration = parse_time(word);
    rule.flags |= Flag::kTime;
  } else if (take_prefix(word, "size=")) {
    rule.min_size = parse_number(word, 0, UINT32_MAX);
    rule.flags |= Flag::kSize;
  } else if (take_prefix(word, "color=")) {
    rule.colour = static_cast<protocol::NameColour>(
        parse_name(word, {"red", "green", "blue", "yellow", "magenta", "cyan", "bold", "gray"}));
    rule.flags |= Flag::kColour;
  } else if (take_prefix(word, "if:")) {
    rule.condition = parse_condition(word);
    rule.flags |= Flag::kCondition;
  } else if (take_prefix(word, "clear=")) {
    parse_clear(word, actions);
  } else if (word == "clear" && kind == RuleOption::kTrigger) {
    actions.cleared_flags = kEverything;
    actions.cleared_words = {""};
  } else if (word == "clear" && (kind == RuleOption::kFilter || kind == RuleOption::kNotrace)) {
    // A function has one filter, which selects it or excludes it.
    actions.cleared_flags |= Flag::kSelect | Flag::kExclude | Flag::kCondition;
  } else if (word == "clear") {
    actions.cleared_flags |= own_flag(kind) | (kind == RuleOption::kHide ? 0U : Flag::kCondition);
  } else {
    actions.value_words.push_back(typed);
    rule.flags |= Flag::kValues;
  }
}

std::uint32_t flags_of(Phase phase) {
  if (phase == Phase::kRecording) return ~kDisplayFlags;
  if (phase == Phase::kRawDump)
    return ~(kRecordingFlags | Flag::kCaller | Flag::kTime | Flag::kSize);
  return phase == Phase::kAnalysis ? ~kRecordingFlags : kDisplayFlags;
}

}  // namespace

void Actions::apply_to(FunctionRule& rule) const {
  rule.flags &= ~cleared_flags;
  add_flags(rule, added.flags);
  if (added.has(Flag::kDepth)) rule.depth = added.depth;
  if (added.has(Flag::kTime)) rule.min_duration = added.min_duration;
  if (added.has(Flag::kSize)) rule.min_size = added.min_size;
  if (added.has(Flag::kColour)) rule.colour = added.colour;
  if (added.has(Flag::kCondition)) rule.condition = added.condition;
}

bool Actions::clears(std::string_view value_word) const {
  return std::any_of(cleared_words.begin(), cleared_words.end(), [&](std::string_view start) {
    return value_word.size() >= start.size() &&
           ::strncasecmp(value_word.data(), start.data(), start.size()) == 0;
  });
}

const char* option_name(RuleOption::Kind kind) {
  constexpr const char* kNames[] = {"-F", "-N", "-C", "-H", "-T", "-L"};
  return kNames[kind];
}

Actions parse_actions(RuleOption::Kind kind, const Item& item, Phase phase) {
  Actions actions;
  for (const std::string& word : item.actions) {
    try {
      parse_action(kind, word, actions);
    } catch (const BadValue& bad) {
      throw Error("cannot use '" + word + "' in " + option_name(kind) + " '" + item.text + "'",
                  bad.cause, bad.remedy);
    }
  }
  if (kind != RuleOption::kTrigger) {
    actions.added.flags &= kFilterFlags;
    if (actions.cleared_flags == 0 && actions.cleared_words.empty()) {
      actions.added.flags |= own_flag(kind);
    }
  }
  actions.added.flags &= flags_of(phase);
  if (!actions.added.has(Flag::kValues)) actions.value_words.clear();
  return actions;
}

}  // namespace mixtrace::filter
