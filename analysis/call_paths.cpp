#include "analysis/call_paths.h"

#include <map>
#include <string_view>

#include "analysis/path_collector.h"
#include "analysis/sampled_paths.h"

namespace mixtrace::analysis {

std::vector<trace::SessionId> tree_sessions(const trace::Metadata& metadata, Ranks ranks) {
  const std::vector<trace::Session>& sessions = metadata.sessions;
  if (ranks == Ranks::kOneTree) return std::vector<trace::SessionId>(sessions.size());
  std::map<std::string_view, std::uint32_t> lowest;
  for (std::uint32_t index = 0; index < sessions.size(); index++) {
    if (sessions[index].rank == trace::kNoRank) continue;
    std::uint32_t& known = lowest.try_emplace(sessions[index].executable, index).first->second;
    if (sessions[index].rank < sessions[known].rank) known = index;
  }
  std::vector<trace::SessionId> trees;
  for (std::uint32_t index = 0; index < sessions.size(); index++) {
    const bool shares = ranks == Ranks::kTogether && sessions[index].rank != trace::kNoRank;
    trees.push_back(trace::SessionId{shares ? lowest[sessions[index].executable] : index});
  }
  return trees;
}

std::vector<CallPath> collect_call_paths(const Scope& scope, FunctionNames& names,
                                         const PathOptions& options, unsigned workers) {
  const Team& team = scope.team();
  SharedNames shared_names(names);
  std::vector<CallPath> own =
      scope.has_samples()
          ? collect_sampled_paths(scope, names, options, workers, team)
          : run_collectors<PathCollector>(scope, shared_names, options, workers, team).take_paths();
  if (team.size() == 1 || options.ranks == Ranks::kOwnApart) return own;
  PathCollector all(scope, shared_names, options);
  for (const auto& paths : team.all_gather_items(own)) all.merge(paths);
  return all.take_paths();
}

}  // namespace mixtrace::analysis
