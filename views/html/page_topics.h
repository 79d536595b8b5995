// What the HTML page shows of regions, memory and other topics.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/overview.h"
#include "views/table/lane_layout.h"

namespace mixtrace::views::html {

class Draft;

struct TopicFindings {
  struct Section {
    const Topic* topic;
    TopicReport report;
  };
  // An interval, or an instant.
  struct Mark {
    std::uint32_t track = 0, row = 0;
    trace::Nanos begin = 0, duration = 0;
    bool is_instant = false;
    std::string name;
    std::string details;  // As JSON.
  };
  // The samples of a counter within one narrow column of time.
  struct Bin {
    trace::Nanos first = 0, last = 0;
    double least = 0, most = 0, latest = 0;
  };
  struct Track {
    LaneLayout::Info info;
    std::vector<Bin> bins;  // By time.
  };

  std::vector<Section> sections;
  std::vector<Track> tracks;
  std::vector<Mark> intervals;  // The longest first.
  std::vector<Mark> instants;
  std::uint64_t mark_count = 0;
};

TopicFindings find_topics(Topics topics, const analysis::Scope& scope,
                          analysis::FunctionNames& names, const analysis::Overview& overview);

std::string topics_json(const Draft& draft);
std::string tracks_json(const Draft& draft);

}  // namespace mixtrace::views::html
