#include "views/html/page_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <queue>
#include <set>
#include <span>
#include <utility>

#include "views/common/escape.h"
#include "views/common/format.h"
#include "views/common/mpi_words.h"
#include "views/export/thread_steps.h"

namespace mixtrace::views::html {
namespace {

using analysis::CallTree;
using analysis::Overview;
using trace::index_of;
using trace::Nanos;

constexpr std::size_t kMostFlameLevels = 128;
constexpr std::size_t kFewPaths = 30'000;
constexpr std::size_t kMostFunctions = 5'000;
constexpr std::size_t kMostArrows = 20'000;
constexpr std::size_t kMostJobRows = 200;
constexpr std::size_t kMostMatrixRows = 64;

// For each node, whether it is among the `most` widest that hang together.
std::vector<bool> widest_nodes(const CallTree& tree, std::size_t most) {
  std::vector<bool> kept(tree.size());
  std::priority_queue<std::pair<Nanos, CallTree::Index>> candidates;
  candidates.emplace(0, CallTree::kRoot);
  for (std::size_t count = 0; count <= most && !candidates.empty(); count++) {
    const CallTree::Index index = candidates.top().second;
    candidates.pop();
    kept[index] = true;
    if (tree[index].depth == kMostFlameLevels) continue;
    for (const CallTree::Index child : tree[index].children) {
      if (tree[child].function == analysis::kFolded) continue;
      candidates.emplace(tree[child].statistics.total, child);
    }
  }
  return kept;
}

// Rows in preorder. The callees of a frame that do not fit become one frame, named -1.
std::string flame_json(Draft& draft, const Flame& flame, std::size_t most, const std::string& label,
                       bool in_bytes) {
  const CallTree& tree = flame.tree;
  const std::vector<bool> kept = widest_nodes(tree, most);
  List rows;
  for (const CallTree::Index index : tree.preorder()) {
    if (!kept[index]) continue;
    const CallTree::Node& node = tree[index];
    if (index != CallTree::kRoot) {
      rows.add(fmt::format("[{},{},{},{},{}]", node.depth, draft.name_of(node.function),
                           node.statistics.total, node.statistics.self, node.statistics.calls));
    }
    analysis::Statistics rest;
    for (const CallTree::Index child : node.children) {
      if (!kept[child]) rest.merge(tree[child].statistics);
    }
    if (rest.calls == 0 && rest.total == 0) continue;
    rows.add(fmt::format("[{},-1,{},0,{}]", node.depth + 1, rest.total, rest.calls));
  }
  const std::uint64_t drawn = std::count(kept.begin(), kept.end(), true) - 1;
  return fmt::format(
      R"({{"label":{},"inBytes":{},"total":{},"paths":{},"isCounted":{},"folded":{},"rows":{}}})",
      json_string(label), in_bytes, tree[CallTree::kRoot].statistics.total, flame.count.paths,
      flame.count.is_exact, flame.count.paths - drawn, rows.json());
}

// The places of the `most` rows for which `size` is largest, in that order.
template <typename Row, typename Size>
std::vector<std::size_t> largest(const std::vector<Row>& rows, std::size_t most, const Size& size) {
  std::vector<std::size_t> places(rows.size());
  std::iota(places.begin(), places.end(), 0);
  std::stable_sort(places.begin(), places.end(),
                   [&](std::size_t a, std::size_t b) { return size(rows[a]) > size(rows[b]); });
  places.resize(std::min(most, places.size()));
  return places;
}

// For each kind of code, a letter for each column: from '@' for none of its time to '@' + 26 for
// all.
std::string strips_json(const Overview& overview, const Overview::Lane& lane) {
  constexpr double kSteps = 26;
  List strips;
  for (std::size_t kind = 0; kind < analysis::kCodeKinds; kind++) {
    std::string letters;
    Nanos sum = 0;
    for (std::size_t column = 0; column < Overview::kColumns; column++) {
      const Nanos time = lane.times[kind * Overview::kColumns + column];
      const double share = static_cast<double>(time) / static_cast<double>(overview.column_width);
      letters += static_cast<char>('@' + std::lround(std::min(share, 1.0) * kSteps));
      sum += time;
    }
    letters.erase(letters.find_last_not_of('@') + 1);
    strips.add(fmt::format(R"({{"time":{},"shares":"{}"}})", sum, letters));
  }
  return strips.json();
}

std::string arrows_json(const Draft& draft) {
  const Findings& findings = draft.findings();
  const Overview& overview = findings.overview;
  const auto lane_of = [&](const analysis::Transfer::End& end) {
    return overview.lane_of_stream[index_of(end.stream)];
  };
  const auto is_shown = [&](const analysis::Transfer::End& end) {
    return lane_of(end) != Overview::kNoLane && end.time >= overview.begin &&
           is_in_view(findings.scope, end.time);
  };
  ScratchVector<analysis::Transfer> transfers = analysis::list_transfers(findings.messages);
  std::erase_if(transfers,
                [&](const auto& one) { return !is_shown(one.from) || !is_shown(one.to); });
  List rows;
  const std::size_t count = std::min(transfers.size(), draft.limit(kMostArrows));
  for (std::size_t at = 0; at < count; at++) {
    const analysis::Transfer& one = transfers[at * transfers.size() / count];
    rows.add(fmt::format("[{},{},{},{}]", lane_of(one.from), one.from.time - overview.begin,
                         lane_of(one.to), one.to.time - overview.begin));
  }
  return fmt::format(R"({{"count":{},"rows":{}}})", transfers.size(), rows.json());
}

// A table of times, of which `describe` gives the other fields. `rows` are longest first.
template <typename Row, typename Describe>
std::string times_json(const Draft& draft, const std::vector<Row>& rows, const Describe& describe) {
  List list;
  Nanos total = 0;
  for (std::size_t at = 0; at < rows.size(); at++) {
    total += rows[at].time;
    if (at < draft.limit(kMostJobRows)) {
      list.add(fmt::format("[{},{},{}]", rows[at].time, rows[at].rank, describe(rows[at])));
    }
  }
  return fmt::format(R"({{"total":{},"count":{},"rows":{}}})", total, rows.size(), list.json());
}

}  // namespace

Flame whole_flame(CallTree tree) {
  const std::size_t paths = tree.size() - 1;
  return {std::move(tree), {paths}};
}

Flame make_flame(const analysis::Scope& scope, analysis::FunctionNames& names,
                 std::size_t most_frames, unsigned workers) {
  const auto has_folded = [](const CallTree& tree) {
    return std::ranges::any_of(tree, [](auto& node) { return node.function == analysis::kFolded; });
  };
  // Most traces have few enough paths, and need only this walk.
  if (CallTree all = build_whole_tree(scope, names, {.most_paths = kFewPaths}, workers);
      !has_folded(all)) {
    return whole_flame(std::move(all));
  }
  // Twice as many, since the weights of sampled frames are rough.
  const analysis::HeavyPaths heavy(scope, names, 2 * most_frames, kMostFlameLevels, workers);
  Flame flame = whole_flame(build_whole_tree(scope, names, {.only = &heavy}, workers));
  if (has_folded(flame.tree)) {
    flame.count = {std::max(flame.count.paths, heavy.count().paths), heavy.count().is_exact};
  }
  return flame;
}

std::string json_string(std::string_view text, std::size_t longest) {
  const bool is_cut = text.size() > longest;
  while (is_cut && longest > 0 && (text[longest] & 0xc0) == 0x80) longest--;  // Inside a character.
  std::string json = "\"";
  for (const char letter : json_text(text.substr(0, longest))) {
    // Both "</script" and "<!--" would change how the browser reads the rest of the page.
    if (letter == '<') {
      json += "\\u003c";
    } else {
      json += letter;
    }
  }
  return json + (is_cut ? "…\"" : "\"");
}

std::uint32_t Draft::name_of(trace::FunctionId id) {
  const auto [entry, is_new] = places_.try_emplace(findings_.names.id_of(id), places_.size());
  if (is_new) {
    const trace::Function& function = findings_.scope.function(id);
    names_.add(fmt::format("[{},{},{}]", json_string(findings_.names.of(id)),
                           static_cast<int>(analysis::code_kind(function)),
                           json_string(source_location(function))));
  }
  return entry->second;
}

std::string flames_json(Draft& draft) {
  const Findings& findings = draft.findings();
  List flames;
  const auto add = [&](const Flame& flame, std::size_t most, const std::string& label,
                       bool in_bytes = false) {
    flames.add(flame_json(draft, flame, draft.limit(most), label, in_bytes));
  };
  add(findings.flame, kMostFrames, findings.imbalance.empty() ? "all" : "all ranks");
  for (const auto& [rank, flame] : findings.flames_by_rank) {
    add(flame, kMostFramesOfRank, fmt::format("rank {}", rank));
  }
  if (!findings.memory_flame.tree[CallTree::kRoot].statistics.empty())
    add(findings.memory_flame, kMostFrames, "allocated bytes", /*in_bytes=*/true);
  return flames.json();
}

std::string functions_json(Draft& draft) {
  using Row = analysis::FunctionRow;
  const std::vector<Row>& all = draft.findings().functions;
  const std::size_t most = draft.limit(kMostFunctions);
  std::set<std::size_t> chosen;
  for (const auto& places :
       {largest(all, most, [](const Row& row) { return row.total_time(); }),
        largest(all, most, [](const Row& row) { return row.statistics.self; }),
        largest(all, most, [](const Row& row) { return row.statistics.calls; })}) {
    chosen.insert(places.begin(), places.end());
  }
  List rows;
  for (const std::size_t place : chosen) {
    const analysis::Statistics& sums = all[place].statistics;
    rows.add(fmt::format("[{},{},{},{},{},{}]", draft.name_of(all[place].function),
                         all[place].total_time(), sums.self, sums.calls, sums.total_average(),
                         sums.total_spread.max));
  }
  std::uint64_t calls = 0;
  for (const Row& row : all) {
    if (draft.findings().scope.function(row.function).kind != trace::FunctionKind::kOffCpu)
      calls += row.statistics.calls;
  }
  return fmt::format(R"({{"count":{},"calls":{},"rows":{}}})", all.size(), calls, rows.json());
}

std::string timeline_json(Draft& draft) {
  const Overview& overview = draft.findings().overview;
  const std::size_t count = std::min(overview.slices.size(), draft.limit(kMostSlices));
  std::vector<List> slices(overview.lanes.size());
  for (const Overview::Slice& slice : std::span(overview.slices).first(count)) {
    std::string remark(ending_remark(slice.ending));
    if (slice.is_start_estimated) {
      remark = fmt::format("{}{}{}", kEstimatedStartRemark, remark.empty() ? "" : ", ", remark);
    } else if (remark.empty() && slice.origin != analysis::Origin::kCalled) {
      remark = fmt::format("entry: {}", entry_remark(slice.origin, false));
    }
    slices[slice.lane].add(
        fmt::format("[{},{},{},{}{}]", std::max(slice.entered, overview.begin) - overview.begin,
                    slice.duration, slice.depth, draft.name_of(slice.function),
                    remark.empty() ? "" : fmt::format(",{}", json_string(remark))));
  }
  List lanes;
  for (std::size_t index = 0; index < overview.lanes.size(); index++) {
    const analysis::Task& task = *overview.lanes[index].task;
    lanes.add(fmt::format(R"({{"label":{},"rank":{},"first":{},"kinds":{},"slices":{}}})",
                          json_string(thread_label(task), 100), task.rank, task.is_process(),
                          strips_json(overview, overview.lanes[index]), slices[index].json()));
  }
  const std::uint64_t too_short = overview.calls - overview.too_deep - count;
  return fmt::format(
      R"({{"zero":{},"begin":{},"duration":{},"columnWidth":{},"threads":{},"tooShort":{},)"
      R"("shortest":{},"tooDeep":{},"mostLevels":{},"lanes":{},"arrows":{}}})",
      draft.findings().scope.reader().time_zero(), overview.begin, overview.end - overview.begin,
      overview.column_width, draft.findings().scope.tasks().size(), too_short,
      count > 0 ? overview.slices[count - 1].duration : 0, overview.too_deep, Overview::kMostLevels,
      lanes.json(), arrows_json(draft));
}

std::string imbalance_json(Draft& draft) {
  const std::vector<analysis::RankRow>& all = draft.findings().imbalance;
  List rows;
  for (const std::size_t place : largest(all, draft.limit(kMostJobRows),
                                         [](const auto& row) { return row.max - row.mean; })) {
    const analysis::RankRow& row = all[place];
    rows.add(fmt::format("[{},{},{},{},{},{}]", draft.name_of(row.function), row.min, row.mean,
                         row.max, row.min_rank, row.max_rank));
  }
  return fmt::format(R"({{"count":{},"rows":{}}})", all.size(), rows.json());
}

std::string matrix_json(const Draft& draft) {
  const analysis::MessageLog& messages = draft.findings().messages;
  const std::vector<analysis::Traffic>& traffic = draft.findings().traffic;
  std::set<std::int32_t> seen;
  std::uint64_t unmatched = 0, outside = 0;
  for (const analysis::RankLog& log : messages.logs) seen.insert(log.summary.rank);
  for (const analysis::Traffic& row : traffic) {
    unmatched += row.unmatched_sends + row.unmatched_receives;
    if (row.from < 0 || row.to < 0) {
      outside += row.count;
    } else {
      seen.insert({row.from, row.to});
    }
  }
  const std::vector<std::int32_t> ranks(seen.begin(), seen.end());
  const std::size_t block = (ranks.size() + kMostMatrixRows - 1) / kMostMatrixRows;
  const auto block_of = [&](std::int32_t rank) {
    return (std::lower_bound(ranks.begin(), ranks.end(), rank) - ranks.begin()) / block;
  };
  std::map<std::pair<std::size_t, std::size_t>, analysis::Traffic> sums;
  for (const analysis::Traffic& row : traffic) {
    if (row.from < 0 || row.to < 0 || row.count == 0) continue;
    analysis::Traffic& sum = sums[{block_of(row.from), block_of(row.to)}];
    sum.count += row.count;
    sum.bytes += row.bytes;
  }
  List blocks, cells;
  for (std::size_t at = 0; at < ranks.size(); at += block) {
    blocks.add(fmt::format("[{},{}]", ranks[at], ranks[std::min(at + block, ranks.size()) - 1]));
  }
  for (const auto& [place, sum] : sums) {
    cells.add(fmt::format("[{},{},{},{}]", place.first, place.second, sum.count, sum.bytes));
  }
  return fmt::format(R"({{"blocks":{},"cells":{},"unmatched":{},"outside":{}}})", blocks.json(),
                     cells.json(), unmatched, outside);
}

std::string waits_json(const Draft& draft) {
  const analysis::WaitReport& report = draft.findings().waits;
  const auto name = [&](const auto& row) { return json_string(report.names[row.function]); };
  const auto wait = [&](const analysis::WaitReport::Row& row) {
    return fmt::format("{},{},{},{},{}", name(row), json_string(report.names[row.caller]),
                       json_string(wait_kind_name(row.kind)), row.cause_rank,
                       json_string(report.names[row.cause_function]));
  };
  return fmt::format(
      R"({{"waits":{},"causes":{},"path":{}}})", times_json(draft, report.rows, wait),
      times_json(draft, sum_by_cause(report), name), times_json(draft, report.path, name));
}

}  // namespace mixtrace::views::html
