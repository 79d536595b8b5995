#include "compat/wire/agent.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "filter/item.h"
#include "utils/error.h"
#include "utils/log.h"

namespace mixtrace::compat::agent {
namespace {

using filter::PatternLanguage;
using filter::RuleOption;

enum Setting : std::int32_t {
  kTracing = 1,
  kDepth = 2,
  kThreshold = 4,
  kLanguage = 8,
  kFilters = 16,
  kCallers = 32,
  kTriggers = 64,
  kAllSettings = 127,
};

// Numbered from 1.
constexpr PatternLanguage kLanguages[] = {PatternLanguage::kSimple, PatternLanguage::kRegex,
                                          PatternLanguage::kGlob};

template <typename T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename T>
T take_value(std::string_view& bytes) {
  T value{};
  if (bytes.size() < sizeof value) throw Error("cannot read a message", "it is too short");
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

// Among the filters, a leading ! stands for -N.
void decode_rules(std::int32_t setting, std::string_view text, FilterChange& change) {
  for (const filter::Item& item : filter::parse_items("-p", text.substr(0, text.find('\0')))) {
    const bool excludes = setting == kFilters && item.text.starts_with('!');
    const RuleOption::Kind kind = setting == kTriggers  ? RuleOption::kTrigger
                                  : setting == kCallers ? RuleOption::kCaller
                                  : excludes            ? RuleOption::kNotrace
                                                        : RuleOption::kFilter;
    change.rules.push_back({kind, item.text.substr(excludes ? 1 : 0)});
  }
}

FilterChange decode(std::string_view body) {
  const auto in_range = [&](std::uint32_t largest) {
    const auto number = take_value<std::uint32_t>(body);
    if (number < 1 || number > largest) throw Error("cannot use a value", "it is out of range");
    return number;
  };
  FilterChange change;
  const auto setting = take_value<std::int32_t>(body);
  if (setting == kTracing) {
    change.tracing = take_value<std::int32_t>(body) != 0;
  } else if (setting == kDepth) {
    change.max_depth = in_range(protocol::kLargestMaxDepth);
  } else if (setting == kThreshold) {
    change.min_duration_ns = take_value<std::uint64_t>(body);
  } else if (setting == kLanguage) {
    change.language = kLanguages[in_range(std::size(kLanguages)) - 1];
  } else if (setting == kFilters || setting == kCallers || setting == kTriggers) {
    decode_rules(setting, body, change);
  } else {
    throw Error("cannot use option number " + std::to_string(setting), "there is none");
  }
  return change;
}

}  // namespace

std::string socket_path(int pid) { return fmt::format("{}/{}.socket", kDirectory, pid); }

std::string Message::framed() const {
  return bytes_of(Header{.type = type, .length = static_cast<std::uint32_t>(body.size())}) + body;
}

// Tracing goes off first and on last, so that no call is recorded under half of the change.
std::vector<Message> encode(const FilterChange& change) {
  std::vector<Message> messages{{kQuery, ""}};
  const auto add = [&](Setting setting, const std::string& value) {
    messages.push_back({kSet, bytes_of(setting) + value});
  };
  if (change.tracing == false) add(kTracing, bytes_of<std::int32_t>(0));
  if (change.max_depth) add(kDepth, bytes_of(*change.max_depth));
  if (change.min_duration_ns) add(kThreshold, bytes_of(*change.min_duration_ns));
  if (change.language) {
    const auto* found = std::find(std::begin(kLanguages), std::end(kLanguages), *change.language);
    add(kLanguage, bytes_of(static_cast<std::int32_t>(found - kLanguages + 1)));
  }
  for (const RuleOption& rule : change.rules) {
    std::string items;
    for (const filter::Item& item : filter::parse_items("-p", rule.value)) {
      if (!items.empty()) items += ';';
      if (rule.kind == RuleOption::kNotrace) items += '!';
      items += item.text;
    }
    add(rule.kind == RuleOption::kTrigger  ? kTriggers
        : rule.kind == RuleOption::kCaller ? kCallers
                                           : kFilters,
        items + '\0');
  }
  if (change.tracing == true) add(kTracing, bytes_of<std::int32_t>(1));
  messages.push_back({kClose, ""});
  return messages;
}

Message answer(const Message& request, const std::function<void(const FilterChange&)>& apply) {
  if (request.type == kQuery) return {kOk, bytes_of(kAllSettings)};
  if (request.type == kClose) return {kOk, ""};
  if (request.type != kSet) return {kFailed, bytes_of<std::int32_t>(ENOTSUP)};
  try {
    apply(decode(request.body));
    return {kOk, ""};
  } catch (const Error& error) {
    log::warn(std::string("the agent has refused a change: ") + error.what());
    return {kFailed, bytes_of<std::int32_t>(EINVAL)};
  }
}

}  // namespace mixtrace::compat::agent
