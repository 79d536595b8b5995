#include "cmds/options/filter_options.h"

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstring>
#include <string>

#include "trace/text_fields.h"
#include "utils/typed_values.h"

namespace mixtrace::cmds {
namespace {

std::optional<analysis::TimeBound> parse_bound(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  if (text.empty()) return std::nullopt;
  const bool is_elapsed = std::isalpha(static_cast<unsigned char>(text.back())) != 0;
  return analysis::TimeBound{parse_time(std::string(text) + (is_elapsed ? "" : "s")), is_elapsed};
}

int parse_signal(std::string_view typed) {
  std::string upper(typed);
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  std::string_view name = upper;
  if (!name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) != 0) {
    return static_cast<int>(parse_number(name, 1, SIGRTMAX));
  }
  if (name.starts_with("SIG")) name.remove_prefix(3);
  const auto offset = [&] {
    return static_cast<int>(name.size() > 5 ? parse_number(name.substr(6), 0, SIGRTMAX - SIGRTMIN)
                                            : 0);
  };
  if (name == "RTMIN" || name.starts_with("RTMIN+")) return SIGRTMIN + offset();
  if (name == "RTMAX" || name.starts_with("RTMAX-")) return SIGRTMAX - offset();

  std::vector<std::string_view> names;
  for (int number = 1; number < SIGRTMIN; number++) {
    const char* known = ::sigabbrev_np(number);
    if (known != nullptr && name == known) return number;
    if (known != nullptr) names.emplace_back(known);
  }
  if (name == "IO") return SIGIO;
  const auto guess = nearest(name, names);
  throw BadValue{"'" + std::string(typed) + "' is not a signal",
                 guess ? "did you mean SIG" + std::string(*guess) + "?" : "see `kill -l`"};
}

protocol::SignalAction parse_signal_action(std::string_view word) {
  using enum protocol::SignalAction;
  std::string name(word);
  std::replace(name.begin(), name.end(), '-', '_');
  if (name == "traceon" || name == "traceoff") name.insert(5, "_");
  return parse_choice<protocol::SignalAction>(
      name, {{"trace_on", kTraceOn}, {"trace_off", kTraceOff}, {"finish", kFinish}});
}

}  // namespace

void set_time_filter(Options& options, std::string_view value) {
  options.settings.min_duration = options.selection.min_duration = parse_time(value);
  options.selection.min_duration_is_saved = false;
}

void set_time_range(Options& options, std::string_view value) {
  const std::size_t tilde = value.find('~');
  if (tilde == value.npos) throw BadValue{"it has no ~", "write it like 1ms~2ms, 1ms~ or ~2ms"};
  const analysis::TimeRange range{parse_bound(value.substr(0, tilde)),
                                  parse_bound(value.substr(tilde + 1))};
  if (range.from && range.to && range.from->is_elapsed == range.to->is_elapsed &&
      range.from->time > range.to->time) {
    throw BadValue{"it ends before it starts", "put the earlier time first"};
  }
  if ((options.command_id() & kAnalysis) == 0) return;
  options.selection.range = range.from || range.to ? std::optional(range) : std::nullopt;
}

void set_initial_tracing(Options& options, std::string_view value) {
  const std::optional<bool> on = parse_on_off(value);
  options.settings.tracing = options.selection.starts_tracing =
      on ? *on : parse_name(value, {"on", "off"}) == 0;
}

void add_signal_triggers(Options& options, std::string_view value) {
  do {
    std::string_view item = trace::take_until(value, ';');
    const int number = parse_signal(trace::take_until(item, '@'));
    if (number == SIGKILL || number == SIGSTOP || (number > SIGSYS && number < SIGRTMIN)) {
      throw BadValue{"that signal cannot be caught", "take another, such as SIGUSR1"};
    }
    do {
      options.record.signal_actions[number] = parse_signal_action(trace::take_until(item, ','));
    } while (!item.empty());
  } while (!value.empty());
}

}  // namespace mixtrace::cmds
