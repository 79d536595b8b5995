#include "views/text/overhead.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "trace/text_fields.h"
#include "utils/text.h"
#include "views/common/format.h"

namespace mixtrace::views {
namespace {

using trace::Nanos;

constexpr std::size_t kMostCostRows = 12;
constexpr double kEnoughShare = 0.9;
constexpr Nanos kNegligible = 1'000'000;

struct CostRow {
  std::string name;
  std::uint64_t calls = 0;
  Nanos time = 0;
  std::vector<std::string> items;  // For -U.
};

double share(Nanos part, Nanos whole) {
  return std::min(static_cast<double>(part) / static_cast<double>(std::max<Nanos>(whole, 1)), 1.0);
}

std::string seconds(Nanos time) {
  return fmt::format("{:.3f} sec", static_cast<double>(time) / 1e9);
}

// To three digits, which is more than a sample can promise.
std::string roughly(std::uint64_t count) {
  std::uint64_t unit = 1;
  while (count / unit >= 1000) unit *= 10;
  return with_commas(count / unit * unit);
}

void add_once(std::vector<std::string>& items, std::string_view item) {
  if (std::find(items.begin(), items.end(), item) == items.end()) items.emplace_back(item);
}

// Ranks, overloads and the instances of a template each have entries of their own.
std::vector<CostRow> costliest_rows(const trace::Overhead& overhead) {
  std::map<std::string, CostRow> by_name;
  for (const trace::CostlyFunction& function : overhead.costliest) {
    CostRow& row = by_name.try_emplace(function.name, CostRow{function.name}).first->second;
    row.calls += function.calls;
    row.time += function.time;
    for (std::string_view rest = function.unpatch; !rest.empty();)
      add_once(row.items, trace::take_until(rest, ';'));
  }
  std::vector<CostRow> rows;
  rows.reserve(by_name.size());
  for (auto& [name, row] : by_name) rows.push_back(std::move(row));
  std::stable_sort(rows.begin(), rows.end(),
                   [](const CostRow& a, const CostRow& b) { return a.time > b.time; });
  std::size_t count = 0;
  for (Nanos sum = 0; count < std::min(rows.size(), kMostCostRows) &&
                      share(sum, overhead.in_hooks) < kEnoughShare;) {
    sum += rows[count++].time;
  }
  rows.resize(count);
  return rows;
}

std::string describe_functions(const trace::Overhead& overhead) {
  const std::vector<CostRow> rows = costliest_rows(overhead);
  if (overhead.in_hooks < kNegligible || rows.empty()) return {};
  std::string text =
      fmt::format("#\n# {:>10}  {:>5}  {:>15}  Function\n", "Hook time", "Share", "Calls");
  std::vector<std::string> items;
  Nanos removable = 0;
  for (const CostRow& row : rows) {
    text += fmt::format("# {}  {:4.0f}%  {:>15}  {}\n", duration_text(row.time, /*colour=*/false),
                        100 * share(row.time, overhead.in_hooks), roughly(row.calls),
                        printable(row.name));
    for (const std::string& item : row.items) add_once(items, item);
    if (!row.items.empty()) removable += row.time;
  }
  if (items.empty()) return text;
  text += fmt::format(
      "#\n# To record without these hooks, {:.0f}% of the time in all, add after -P:\n#  ",
      100 * share(removable, overhead.in_hooks));
  for (const std::string& item : items) text += " -U " + shell_word(printable(item));
  return text + "\n";
}

}  // namespace

std::string describe_overhead(const trace::RecordingEnd& end) {
  const trace::Overhead& overhead = end.overhead;
  if (overhead.recorder_time == 0) return {};
  const auto line = [](std::string_view label, const std::string& value) {
    return fmt::format("# {:<20}: {}\n", label, value);
  };
  const Nanos cost = overhead.in_hooks + overhead.recorder_time;
  const Nanos all = end.user_time + end.system_time + overhead.recorder_time;
  return line("tracing overhead",
              fmt::format("about {}, or {:.0f}% of the cpu time of program and recorder",
                          seconds(cost), 100 * share(cost, all))) +
         line("in hooks", fmt::format("about {} for {} calls", seconds(overhead.in_hooks),
                                      roughly(overhead.hooked_calls))) +
         (overhead.ticks == 0
              ? ""
              : line("ticks", with_commas(overhead.ticks) + ", which the estimate leaves out") +
                    line("resting hooks", with_commas(overhead.rested_hooks))) +
         line("in the recorder", seconds(overhead.recorder_time)) +
         line("program waited",
              fmt::format("{} to be prepared, {} for the trace to be written",
                          seconds(overhead.in_requests), seconds(overhead.at_full_rings))) +
         describe_functions(overhead);
}

}  // namespace mixtrace::views
