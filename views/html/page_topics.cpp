#include "views/html/page_topics.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <variant>

#include "views/html/page_data.h"

namespace mixtrace::views::html {
namespace {

using trace::index_of;
using trace::Nanos;
using Mark = TopicFindings::Mark;
using Bin = TopicFindings::Bin;

constexpr std::size_t kMostTableRows = 2'000, kLongestCell = 1'000;
constexpr std::size_t kMostMarks = 30'000, kMostInstants = 5'000, kMostBins = 4'000;
constexpr std::uint32_t kMostRows = 24;

bool is_worthier(const Mark& a, const Mark& b) {
  return std::tie(b.duration, a.begin) < std::tie(a.duration, b.begin);
}

void fold_into(Bin& bin, const Bin& more) {
  bin.least = std::min(bin.least, more.least);
  bin.most = std::max(bin.most, more.most);
  bin.first = std::min(bin.first, more.first);
  if (more.last < bin.last) return;
  bin.last = more.last;
  bin.latest = more.latest;
}

class Collector final : public LaneLayout {
 public:
  Collector(const analysis::Scope& scope, const analysis::Overview& overview)
      : LaneLayout(scope, kMostRows), overview_(overview) {}

  void move_to(TopicFindings& findings) {
    for (const Info& info : lanes()) findings.tracks.push_back({info, {}});
    for (const auto& [place, bin] : bins_) findings.tracks[place.first].bins.push_back(bin);
    std::sort(intervals_.begin(), intervals_.end(), is_worthier);
    findings.intervals = std::move(intervals_);
    if (instants_.size() > kMostInstants) thin_out_instants();
    findings.instants = std::move(instants_);
    findings.mark_count = mark_count_ + crowded_out();
  }

 private:
  void put_interval(Lane lane, const Interval& interval) override {
    mark_count_++;
    const Nanos duration = interval.end - interval.begin;
    if (duration < shortest_) return;
    intervals_.push_back({index_of(lane), interval.row, interval.begin, duration, false,
                          std::string(interval.name), details_json(interval.details)});
    if (intervals_.size() <= 2 * kMostMarks) return;
    std::nth_element(intervals_.begin(), intervals_.begin() + kMostMarks, intervals_.end(),
                     is_worthier);
    shortest_ = intervals_[kMostMarks].duration + 1;
    intervals_.resize(kMostMarks);
  }

  void put_instant(Lane lane, std::string_view name, Nanos time,
                   std::span<const Detail> details) override {
    mark_count_++;
    instants_.push_back(
        {index_of(lane), 0, time, 0, true, std::string(name), details_json(details)});
    if (instants_.size() > 2 * kMostInstants) thin_out_instants();
  }

  // Keeps one of each name in each column of time, so that neither late nor rare ones vanish.
  void thin_out_instants() {
    const Nanos whole = overview_.end - overview_.begin;
    instant_column_ = std::max(instant_column_, whole / kMostInstants + 1);
    for (;; instant_column_ *= 2) {
      std::set<std::tuple<std::uint32_t, Nanos, std::string>> seen;
      std::erase_if(instants_, [&](const Mark& mark) {
        return !seen.emplace(mark.track, mark.begin / instant_column_, mark.name).second;
      });
      if (instants_.size() <= kMostInstants || instant_column_ > whole) break;
    }
    instants_.resize(std::min(instants_.size(), kMostInstants));
  }

  void put_sample(Lane lane, Nanos time, double value) override {
    time = std::clamp(time, overview_.begin, overview_.end);
    const Nanos width = (overview_.end - overview_.begin) / kMostBins + 1;
    const Bin one{time, time, value, value, value};
    const auto [entry, is_new] =
        bins_.try_emplace({index_of(lane), (time - overview_.begin) / width}, one);
    if (!is_new) fold_into(entry->second, one);
  }

  static std::string details_json(std::span<const Detail> details) {
    List pairs;
    for (const Detail& detail : details) {
      const auto* words = std::get_if<std::string>(&detail.value);
      const std::string value = words != nullptr ? json_string(*words) : number_text(detail.value);
      if (!value.empty()) pairs.add(fmt::format("[{},{}]", json_string(detail.name), value));
    }
    return pairs.json();
  }

  const analysis::Overview& overview_;
  std::vector<Mark> intervals_, instants_;
  std::map<std::pair<std::uint32_t, Nanos>, Bin> bins_;  // By track and column.
  Nanos shortest_ = 0, instant_column_ = 0;
  std::uint64_t mark_count_ = 0;
};

std::string cell_json(const RowTable::Column& column, const RowTable::Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) {
    const std::string number = number_text(value, column.kind);
    return number.empty() ? "null" : number;
  }
  if (column.kind != RowTable::kPath) return json_string(*text, kLongestCell);
  return json_string(shorten_path(*text, kLongestCell), kLongestCell);
}

// With too many rows it keeps the first, or those with the longest bars.
std::vector<std::size_t> rows_to_keep(const TopicTable& table, std::size_t most) {
  const std::optional<std::size_t> gauge = table.rows.find_column(table.gauge);
  std::vector<std::size_t> places = table.rows.order_by(gauge, /*descending=*/true);
  places.resize(std::min(most, places.size()));
  std::sort(places.begin(), places.end());
  return places;
}

std::string table_json(const Draft& draft, const TopicTable& table) {
  // By RowTable::Kind.
  constexpr const char* kKinds[] = {"text", "number", "time",      "bytes",   "percent", "rate",
                                    "real", "path",   "timestamp", "ordinal", "file"};
  const std::vector<RowTable::Column>& all = table.rows.columns();
  const std::vector<std::size_t> shown = table.rows.columns_for_people();
  List columns, rows;
  for (const std::size_t index : shown) {
    columns.add(fmt::format(R"([{},{},"{}"])", json_string(all[index].key),
                            json_string(all[index].header), kKinds[all[index].kind]));
  }
  for (const std::size_t place : rows_to_keep(table, draft.limit(kMostTableRows))) {
    List cells;
    for (const std::size_t index : shown) {
      cells.add(cell_json(all[index], table.rows.rows()[place][index]));
    }
    rows.add(cells.json());
  }
  return fmt::format(
      R"({{"name":{},"title":{},"gauge":{},"isSequence":{},"count":{},"columns":{},"rows":{}}})",
      json_string(table.name), json_string(table.title), json_string(table.gauge),
      table.is_sequence, table.row_count(), columns.json(), rows.json());
}

std::string bins_json(const Draft& draft, const std::vector<Bin>& bins) {
  const Nanos begin = draft.findings().overview.begin;
  const std::size_t stride = bins.size() / (draft.limit(kMostBins) + 1) + 1;
  List rows;
  for (std::size_t at = 0; at < bins.size(); at += stride) {
    Bin bin = bins[at];
    for (std::size_t next = at + 1; next < std::min(at + stride, bins.size()); next++) {
      fold_into(bin, bins[next]);
    }
    rows.add(bin.least == bin.most ? fmt::format("[{},{}]", bin.first - begin, bin.latest)
                                   : fmt::format("[{},{},{},{}]", bin.first - begin, bin.latest,
                                                 bin.least, bin.most));
  }
  return rows.json();
}

}  // namespace

TopicFindings find_topics(Topics topics, const analysis::Scope& scope,
                          analysis::FunctionNames& names, const analysis::Overview& overview) {
  TopicFindings findings;
  for (const Topic* topic : topics_in(topics, scope.reader())) {
    TopicReport report = topic->report({scope, names, {}, kMostTableRows});
    if (report.refusal) report.warnings.emplace_back(report.refusal->what());
    findings.sections.push_back({topic, std::move(report)});
  }
  Collector collector(scope, overview);
  collector.draw_topics(topics, names);
  collector.move_to(findings);
  return findings;
}

std::string topics_json(const Draft& draft) {
  constexpr std::size_t kMostSentences = 20;
  const auto sentences = [&](const std::vector<std::string>& all) {
    List list;
    for (std::size_t at = 0; at < std::min(all.size(), kMostSentences); at++) {
      list.add(json_string(all[at], kLongestCell));
    }
    if (all.size() > kMostSentences) {
      list.add(json_string(fmt::format("and {} more", all.size() - kMostSentences)));
    }
    return list.json();
  };
  List sections;
  for (const auto& [topic, report] : draft.findings().topics.sections) {
    List tables;
    for (const TopicTable& table : report.tables) {
      if (!table.rows.empty()) tables.add(table_json(draft, table));
    }
    sections.add(
        fmt::format(R"({{"name":{},"title":{},"about":{},"warnings":{},"notes":{},"tables":{}}})",
                    json_string(topic->name), json_string(topic->title), json_string(topic->about),
                    sentences(report.warnings), sentences(report.notes), tables.json()));
  }
  return sections.json();
}

std::string tracks_json(const Draft& draft) {
  const TopicFindings& topics = draft.findings().topics;
  const analysis::Overview& overview = draft.findings().overview;
  const auto lane_of = [&](const TopicFindings::Track& track) {
    const analysis::Task* task = track.info.task;
    return task == nullptr || task->streams.empty()
               ? analysis::Overview::kNoLane
               : overview.lane_of_stream[index_of(task->streams.front())];
  };
  std::vector<List> marks(topics.tracks.size());
  std::vector<bool> has_marks(topics.tracks.size());
  std::size_t drawn = 0;
  const auto draw = [&](const Mark& mark) {
    if (lane_of(topics.tracks[mark.track]) == analysis::Overview::kNoLane) return;
    drawn++;
    has_marks[mark.track] = true;
    marks[mark.track].add(fmt::format(
        "[{},{},{},{},{}]", std::max(mark.begin, overview.begin) - overview.begin, mark.duration,
        mark.is_instant ? -1 : static_cast<int>(mark.row), json_string(mark.name), mark.details));
  };
  for (std::size_t at = 0; at < topics.intervals.size() && drawn < draft.limit(kMostMarks); at++) {
    draw(topics.intervals[at]);
  }
  const std::size_t instants = std::min(topics.instants.size(), draft.limit(kMostInstants));
  for (std::size_t at = 0; at < instants; at++) {
    draw(topics.instants[at * topics.instants.size() / instants]);
  }
  constexpr std::size_t kMostTracks = 2'048;
  List tracks;
  std::size_t count = 0;
  for (std::size_t index = 0; index < topics.tracks.size(); index++) {
    const TopicFindings::Track& track = topics.tracks[index];
    if (lane_of(track) == analysis::Overview::kNoLane) continue;
    if (!has_marks[index] && track.bins.empty()) continue;
    if (count++ >= draft.limit(kMostTracks)) continue;
    tracks.add(fmt::format(R"({{"lane":{},"label":{},"inBytes":{},"marks":{},"bins":{}}})",
                           lane_of(track), json_string(track.info.name, 100),
                           track.info.unit == LaneSink::Unit::kBytes, marks[index].json(),
                           bins_json(draft, track.bins)));
  }
  return fmt::format(R"({{"count":{},"undrawn":{},"rows":{}}})", count, topics.mark_count - drawn,
                     tracks.json());
}

}  // namespace mixtrace::views::html
