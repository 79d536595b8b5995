#include "cmds/options/tracks.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "probes/all_probes.h"
#include "utils/typed_values.h"

namespace mixtrace::cmds {
namespace {

// By the number of the track.
std::vector<std::string_view> listed_track_names() {
  std::map<protocol::Track, std::string_view> by_track;
  for (const probes::Probe& probe : probes::all_probes()) {
    if (probe.plan.track) by_track[*probe.plan.track] = probe.track_names.front();
  }
  std::vector<std::string_view> names;
  names.reserve(by_track.size());
  for (const auto& [track, name] : by_track) names.push_back(name);
  return names;
}

std::optional<protocol::Track> find_track(std::string_view name) {
  for (const probes::Probe& probe : probes::all_probes()) {
    if (std::ranges::count(probe.track_names, name) != 0) return probe.plan.track;
  }
  return std::nullopt;
}

}  // namespace

std::string_view track_help() {
  static const std::string help =
      fmt::format("Also record these: {}", fmt::join(listed_track_names(), ", "));
  return help;
}

void add_tracks(Options& options, std::string_view list) {
  const std::vector<std::string_view> listed = listed_track_names();
  for (std::size_t end = 0; end != list.npos; list.remove_prefix(std::min(end + 1, list.size()))) {
    end = list.find(',');
    std::string_view name = list.substr(0, end);
    name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
    name = name.substr(0, name.find_last_not_of(' ') + 1);
    std::optional<protocol::Track> track = find_track(name);
    if (!track) track = find_track(listed[parse_name(name, listed)]);  // In any case, or an error.
    if (track) options.record.tracks.add(*track);
  }
}

std::span<const planner::ProbePlan* const> all_plans() {
  static const std::vector<const planner::ProbePlan*> plans = [] {
    std::vector<const planner::ProbePlan*> all;
    for (const probes::Probe& probe : probes::all_probes()) all.push_back(&probe.plan);
    return all;
  }();
  return plans;
}

}  // namespace mixtrace::cmds
