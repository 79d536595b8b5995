#include "views/html/page_topics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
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
constexpr std::uint32_t kMostLaneRows = 24;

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
      : LaneLayout(scope, kMostLaneRows), overview_(overview) {}

  void move_to(TopicFindings& findings) {
    for (const Info& info : lanes()) findings.lanes.push_back({info, {}});
    for (const auto& [place, bin] : bins_) findings.lanes[place.first].bins.push_back(bin);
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
                          std::string(interval.name), copy_of(interval.details)});
    if (intervals_.size() <= 2 * kMostMarks) return;
    std::nth_element(intervals_.begin(), intervals_.begin() + kMostMarks, intervals_.end(),
                     is_worthier);
    shortest_ = intervals_[kMostMarks].duration + 1;
    intervals_.resize(kMostMarks);
  }

  void put_instant(Lane lane, std::string_view name, Nanos time,
                   std::span<const Detail> details) override {
    mark_count_++;
    instants_.push_back({index_of(lane), 0, time, 0, true, std::string(name), copy_of(details)});
    if (instants_.size() > 2 * kMostInstants) thin_out_instants();
  }

  // Keeps one of each name in each column of time, so that neither late nor rare ones vanish.
  void thin_out_instants() {
    const Nanos whole = overview_.end - overview_.begin;
    instant_column_ = std::max(instant_column_, whole / kMostInstants + 1);
    for (;; instant_column_ *= 2) {
      std::set<std::tuple<std::uint32_t, Nanos, std::string>> seen;
      std::erase_if(instants_, [&](const Mark& mark) {
        return !seen.emplace(mark.lane, mark.begin / instant_column_, mark.name).second;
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

  static TopicFindings::Details copy_of(std::span<const Detail> details) {
    TopicFindings::Details copies;
    for (const auto& [name, value] : details) {
      const auto* real = std::get_if<double>(&value);
      if (value.index() != 0 && (real == nullptr || std::isfinite(*real)))
        copies.emplace_back(name, value);
    }
    return copies;
  }

  const analysis::Overview& overview_;
  std::vector<Mark> intervals_, instants_;
  std::map<std::pair<std::uint32_t, Nanos>, Bin> bins_;  // By lane and column.
  Nanos shortest_ = 0, instant_column_ = 0;
  std::uint64_t mark_count_ = 0;
};

void write_cell(Json& json, const RowTable::Column& column, const RowTable::Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return json.cell(value, column.kind);
  json.value(Json::Text{column.kind == RowTable::kPath ? shorten_path(*text, kLongestCell) : *text,
                        kLongestCell});
}

// With too many rows it keeps the first, or those with the longest bars.
std::vector<std::size_t> rows_to_keep(const TopicTable& table, std::size_t most) {
  const std::optional<std::size_t> gauge = table.rows.find_column(table.gauge);
  std::vector<std::size_t> places = table.rows.order_by(gauge, /*descending=*/true);
  places.resize(std::min(most, places.size()));
  std::sort(places.begin(), places.end());
  return places;
}

void write_table(const Draft& draft, Json& json, const TopicTable& table) {
  // By RowTable::Kind.
  constexpr std::string_view kKinds[] = {"text", "number",  "time", "bytes",     "percent",
                                         "rate", "real",    "path", "timestamp", "ordinal",
                                         "file", "percent", "text"};
  static_assert(std::size(kKinds) == RowTable::kSource + 1);
  const std::vector<RowTable::Column>& all = table.rows.columns();
  const std::vector<std::size_t> shown = table.rows.columns_for_people();
  json.field("name", table.name);
  json.field("title", table.title);
  json.field("gauge", table.gauge);
  json.field("isSequence", table.is_sequence);
  json.field("count", table.row_count());
  std::vector<std::string_view> keys;
  json.key("columns").table({"key", "title", "kind"}, [&] {
    for (const std::size_t index : shown) {
      json.row(keys.emplace_back(all[index].key), all[index].header, kKinds[all[index].kind]);
    }
  });
  json.key("rows").table(keys, [&] {
    for (const std::size_t place : rows_to_keep(table, draft.limit(kMostTableRows))) {
      json.list([&] {
        for (const std::size_t index : shown)
          write_cell(json, all[index], table.rows.rows()[place][index]);
      });
    }
  });
}

void write_sentences(Json& json, const std::vector<std::string>& all) {
  constexpr std::size_t kMostSentences = 20;
  json.list([&] {
    for (std::size_t at = 0; at < std::min(all.size(), kMostSentences); at++)
      json.value(Json::Text{all[at], kLongestCell});
    if (all.size() > kMostSentences)
      json.value(fmt::format("and {} more", all.size() - kMostSentences));
  });
}

void write_bins(const Draft& draft, Json& json, const std::vector<Bin>& bins) {
  const Nanos begin = draft.findings().overview.begin;
  const std::size_t stride = bins.size() / (draft.limit(kMostBins) + 1) + 1;
  for (std::size_t at = 0; at < bins.size(); at += stride) {
    Bin bin = bins[at];
    for (std::size_t next = at + 1; next < std::min(at + stride, bins.size()); next++) {
      fold_into(bin, bins[next]);
    }
    if (bin.least == bin.most) {
      json.row(bin.first - begin, bin.latest);
    } else {
      json.row(bin.first - begin, bin.latest, bin.least, bin.most);
    }
  }
}

// The row of an instant is -1.
void write_mark(Json& json, const Mark& mark, Nanos begin) {
  const Json::Body details = [&] {
    json.object([&] {
      for (const auto& [name, value] : mark.details) json.key(name).cell(value);
    });
  };
  json.row(std::max(mark.begin, begin) - begin, mark.duration,
           mark.is_instant ? -1 : static_cast<int>(mark.row), mark.name, details);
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

void write_topics(const Draft& draft, Json& json) {
  for (const TopicFindings::Section& section : draft.findings().topics.sections) {
    json.object([&] {
      json.field("name", section.topic->name);
      json.field("title", section.topic->title);
      json.field("about", section.topic->about);
      write_sentences(json.key("warnings"), section.report.warnings);
      write_sentences(json.key("notes"), section.report.notes);
      json.key("tables").list([&] {
        for (const TopicTable& table : section.report.tables) {
          if (!table.rows.empty()) json.object([&] { write_table(draft, json, table); });
        }
      });
    });
  }
}

void write_topic_lanes(const Draft& draft, Json& json) {
  const TopicFindings& topics = draft.findings().topics;
  const analysis::Overview& overview = draft.findings().overview;
  // The lane of the thread below which a topic's lane is drawn.
  const auto thread_of = [&](std::size_t lane) {
    const analysis::Task* task = topics.lanes[lane].info.task;
    return task == nullptr || task->streams.empty()
               ? analysis::Overview::kNoLane
               : overview.lane_of_stream[index_of(task->streams.front())];
  };
  std::vector<std::vector<const Mark*>> marks(topics.lanes.size());
  std::size_t drawn = 0;
  const auto draw = [&](const Mark& mark) {
    if (thread_of(mark.lane) == analysis::Overview::kNoLane) return;
    drawn++;
    marks[mark.lane].push_back(&mark);
  };
  for (std::size_t at = 0; at < topics.intervals.size() && drawn < draft.limit(kMostMarks); at++) {
    draw(topics.intervals[at]);
  }
  const std::size_t instants = std::min(topics.instants.size(), draft.limit(kMostInstants));
  for (std::size_t at = 0; at < instants; at++) {
    draw(topics.instants[at * topics.instants.size() / instants]);
  }
  const auto write_lane = [&](std::size_t index) {
    const TopicFindings::Lane& lane = topics.lanes[index];
    json.field("thread", thread_of(index));
    json.field("label", Json::Text{lane.info.name, 100});
    json.field("inBytes", lane.info.unit == LaneSink::Unit::kBytes);
    json.key("marks").table({"start", "time", "row", "text", "details"}, [&] {
      for (const Mark* mark : marks[index]) write_mark(json, *mark, overview.begin);
    });
    json.key("bins").table({"start", "latest", "least", "peak"},
                           [&] { write_bins(draft, json, lane.bins); });
  };
  constexpr std::size_t kMostTopicLanes = 2'048;
  std::size_t count = 0;
  json.key("rows").list([&] {
    for (std::size_t index = 0; index < topics.lanes.size(); index++) {
      if (thread_of(index) == analysis::Overview::kNoLane) continue;
      if (marks[index].empty() && topics.lanes[index].bins.empty()) continue;
      if (count++ < draft.limit(kMostTopicLanes)) json.object([&] { write_lane(index); });
    }
  });
  json.field("count", count);
  json.field("undrawn", topics.mark_count - drawn);
}

}  // namespace mixtrace::views::html
