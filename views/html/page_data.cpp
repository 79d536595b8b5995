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

// In preorder. The callees of a frame that do not fit become one frame, named -1.
void write_frames(Draft& draft, Json& json, const CallTree& tree, const std::vector<bool>& kept) {
  for (const CallTree::Index index : tree.preorder()) {
    if (!kept[index]) continue;
    const CallTree::Node& node = tree[index];
    if (index != CallTree::kRoot) {
      json.row(node.depth, draft.name_of(node.function), node.statistics.total,
               node.statistics.self, node.statistics.calls);
    }
    analysis::Statistics rest;
    for (const CallTree::Index child : node.children) {
      if (!kept[child]) rest.merge(tree[child].statistics);
    }
    if (rest.calls != 0 || rest.total != 0) json.row(node.depth + 1, -1, rest.total, 0, rest.calls);
  }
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
void write_strips(Json& json, const Overview& overview, const Overview::Lane& lane) {
  constexpr double kSteps = 26;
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
    json.row(sum, Json::Text{letters, Overview::kColumns});
  }
}

void write_arrows(const Draft& draft, Json& json) {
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
  const std::size_t count = std::min(transfers.size(), draft.limit(kMostArrows));
  json.field("count", transfers.size());
  json.key("rows").table({"sender", "sent", "receiver", "received"}, [&] {
    for (std::size_t at = 0; at < count; at++) {
      const analysis::Transfer& one = transfers[at * transfers.size() / count];
      json.row(lane_of(one.from), one.from.time - overview.begin, lane_of(one.to),
               one.to.time - overview.begin);
    }
  });
}

void write_slice(Draft& draft, Json& json, const Overview::Slice& slice) {
  std::string remark(ending_remark(slice.ending));
  if (slice.is_start_estimated) {
    remark = fmt::format("{}{}{}", kEstimatedStartRemark, remark.empty() ? "" : ", ", remark);
  } else if (remark.empty() && slice.origin != analysis::Origin::kCalled) {
    remark = fmt::format("entry: {}", entry_remark(slice.origin, false));
  }
  const Nanos begin = draft.findings().overview.begin;
  const Nanos start = std::max(slice.entered, begin) - begin;
  const std::uint32_t name = draft.name_of(slice.function);
  if (remark.empty()) return json.row(start, slice.duration, slice.depth, name);
  json.row(start, slice.duration, slice.depth, name, remark);
}

// `rows` are longest first.
template <typename Row, typename WriteRow>
void write_times(const Draft& draft, Json& json, const std::vector<Row>& rows,
                 const std::vector<std::string_view>& fields, const WriteRow& write_row) {
  Nanos total = 0;
  for (const Row& row : rows) total += row.time;
  json.object([&] {
    json.field("total", total);
    json.field("count", rows.size());
    json.key("rows").table(fields, [&] {
      for (const Row& row : std::span(rows).first(std::min(rows.size(), draft.limit(kMostJobRows))))
        write_row(row);
    });
  });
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

std::uint32_t Draft::name_of(trace::FunctionId id) {
  const auto [entry, is_new] = places_.try_emplace(findings_.names.id_of(id), places_.size());
  if (is_new) named_.push_back(id);
  return entry->second;
}

void Draft::write_names(Json& json) const {
  json.table({"text", "kind", "source"}, [&] {
    for (const trace::FunctionId id : named_) {
      const trace::Function& function = findings_.scope.function(id);
      json.row(findings_.names.of(id), static_cast<int>(analysis::code_kind(function)),
               source_location(function));
    }
  });
}

void write_flames(Draft& draft, Json& json) {
  const Findings& findings = draft.findings();
  const auto add = [&](const Flame& flame, std::size_t most, std::string_view label,
                       bool in_bytes = false) {
    const std::vector<bool> kept = widest_nodes(flame.tree, draft.limit(most));
    const std::uint64_t drawn = std::count(kept.begin(), kept.end(), true) - 1;
    json.object([&] {
      json.field("label", label);
      json.field("inBytes", in_bytes);
      json.field("total", flame.tree[CallTree::kRoot].statistics.total);
      json.field("paths", flame.count.paths);
      json.field("isCounted", flame.count.is_exact);
      json.field("folded", flame.count.paths - drawn);
      json.key("rows").table({"depth", "name", "value", "self", "calls"},
                             [&] { write_frames(draft, json, flame.tree, kept); });
    });
  };
  add(findings.flame, kMostFrames, findings.imbalance.empty() ? "all" : "all ranks");
  for (const auto& [rank, flame] : findings.flames_by_rank) {
    add(flame, kMostFramesOfRank, fmt::format("rank {}", rank));
  }
  if (!findings.memory_flame.tree[CallTree::kRoot].statistics.empty())
    add(findings.memory_flame, kMostFrames, "allocated bytes", /*in_bytes=*/true);
}

void write_functions(Draft& draft, Json& json) {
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
  std::uint64_t calls = 0;
  for (const Row& row : all) {
    if (draft.findings().scope.function(row.function).kind != trace::FunctionKind::kOffCpu)
      calls += row.statistics.calls;
  }
  json.field("count", all.size());
  json.field("calls", calls);
  json.key("rows").table({"name", "total", "self", "calls", "mean", "max"}, [&] {
    for (const std::size_t place : chosen) {
      const analysis::Statistics& sums = all[place].statistics;
      json.row(draft.name_of(all[place].function), all[place].total_time(), sums.self, sums.calls,
               sums.total_average(), sums.total_spread.max);
    }
  });
}

void write_timeline(Draft& draft, Json& json) {
  const analysis::Scope& scope = draft.findings().scope;
  const Overview& overview = draft.findings().overview;
  const std::size_t count = std::min(overview.slices.size(), draft.limit(kMostSlices));
  std::vector<std::vector<const Overview::Slice*>> slices(overview.lanes.size());
  for (const Overview::Slice& slice : std::span(overview.slices).first(count))
    slices[slice.lane].push_back(&slice);
  const auto write_lane = [&](std::size_t index) {
    const analysis::Task& task = *overview.lanes[index].task;
    json.field("label", Json::Text{thread_label(task), 100});
    json.field("rank", task.rank);
    json.field("first", task.is_process());
    json.key("kinds").table({"time", "shares"},
                            [&] { write_strips(json, overview, overview.lanes[index]); });
    json.key("slices").table({"start", "time", "depth", "name", "remark"}, [&] {
      for (const Overview::Slice* slice : slices[index]) write_slice(draft, json, *slice);
    });
  };
  json.field("zero", scope.reader().time_zero());
  json.field("begin", overview.begin);
  json.field("duration", overview.end - overview.begin);
  json.field("columnWidth", overview.column_width);
  json.field("threads", scope.tasks().size());
  json.field("tooShort", overview.calls - overview.too_deep - count);
  json.field("shortest", count > 0 ? overview.slices[count - 1].duration : 0);
  json.field("tooDeep", overview.too_deep);
  json.field("mostLevels", Overview::kMostLevels);
  json.key("lanes").list([&] {
    for (std::size_t index = 0; index < slices.size(); index++)
      json.object([&] { write_lane(index); });
  });
  json.key("arrows").object([&] { write_arrows(draft, json); });
}

void write_imbalance(Draft& draft, Json& json) {
  const std::vector<analysis::RankRow>& all = draft.findings().imbalance;
  const auto excess = [](const analysis::RankRow& row) { return row.max - row.mean; };
  json.field("count", all.size());
  json.key("rows").table({"name", "min", "mean", "max", "minRank", "maxRank"}, [&] {
    for (const std::size_t place : largest(all, draft.limit(kMostJobRows), excess)) {
      const analysis::RankRow& row = all[place];
      json.row(draft.name_of(row.function), row.min, row.mean, row.max, row.min_rank, row.max_rank);
    }
  });
}

void write_matrix(Draft& draft, Json& json) {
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
  json.key("blocks").table({"first", "last"}, [&] {
    for (std::size_t at = 0; at < ranks.size(); at += block)
      json.row(ranks[at], ranks[std::min(at + block, ranks.size()) - 1]);
  });
  json.key("squares").table({"from", "to", "count", "bytes"}, [&] {
    for (const auto& [place, sum] : sums) json.row(place.first, place.second, sum.count, sum.bytes);
  });
  json.field("unmatched", unmatched);
  json.field("outside", outside);
}

void write_waits(Draft& draft, Json& json) {
  const analysis::WaitReport& report = draft.findings().waits;
  const std::vector<std::string>& names = report.names;
  write_times(draft, json.key("waits"), report.rows,
              {"time", "rank", "call", "caller", "kind", "causeRank", "cause"},
              [&](const analysis::WaitReport::Row& row) {
                json.row(row.time, row.rank, names[row.function], names[row.caller],
                         wait_kind_name(row.kind), row.cause_rank, names[row.cause_function]);
              });
  const auto by_function = [&](const analysis::WaitReport::PathRow& row) {
    json.row(row.time, row.rank, names[row.function]);
  };
  write_times(draft, json.key("causes"), sum_by_cause(report), {"time", "rank", "name"},
              by_function);
  write_times(draft, json.key("path"), report.path, {"time", "rank", "name"}, by_function);
}

}  // namespace mixtrace::views::html
