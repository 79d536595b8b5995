// What the HTML page shows of regions, memory and other topics.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "analysis/overview.h"
#include "views/table/lane_layout.h"

namespace mixtrace::views::html {

class Draft;
class Json;

struct TopicFindings {
  struct Section {
    const Topic* topic;
    TopicReport report;
  };
  using Details = std::vector<std::pair<std::string, RowTable::Value>>;
  // An interval, or an instant.
  struct Mark {
    std::uint32_t lane = 0, row = 0;
    trace::Nanos begin = 0, duration = 0;
    bool is_instant = false;
    std::string name;
    Details details;
  };
  // The samples of a counter within one narrow column of time.
  struct Bin {
    trace::Nanos first = 0, last = 0;
    double least = 0, most = 0, latest = 0;
  };
  struct Lane {
    LaneLayout::Info info;
    std::vector<Bin> bins;  // By time.
  };

  std::vector<Section> sections;
  std::vector<Lane> lanes;
  std::vector<Mark> intervals;  // The longest first.
  std::vector<Mark> instants;
  std::uint64_t mark_count = 0;
};

TopicFindings find_topics(Topics topics, const analysis::Scope& scope,
                          analysis::FunctionNames& names, const analysis::Overview& overview);

void write_topics(const Draft& draft, Json& json);
void write_topic_lanes(const Draft& draft, Json& json);

}  // namespace mixtrace::views::html
