// The data of the HTML page, which the scripts in page/ read.
//
// A page must be small enough to mail, whatever the size of the trace. So the analyses run once,
// and their results are kept as Findings. A Draft then writes the largest items of each part, up to
// a limit. If the data is still too long, page.cpp halves all limits and writes a new Draft.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/function_names.h"
#include "analysis/function_report.h"
#include "analysis/heavy_paths.h"
#include "analysis/overview.h"
#include "analysis/rank_report.h"
#include "analysis/waits/waits.h"
#include "views/html/json.h"
#include "views/html/page_listings.h"
#include "views/html/page_topics.h"

namespace mixtrace::views::html {

inline constexpr std::size_t kMostLanes = 512;
inline constexpr std::size_t kMostSlices = 100'000;
inline constexpr std::size_t kMostFrames = 12'000, kMostFramesOfRank = 2'000;

struct Flame {
  analysis::CallTree tree;    // Paths that cannot be among the widest may be folded already.
  analysis::PathCount count;  // With those.
};

Flame make_flame(const analysis::Scope& scope, analysis::FunctionNames& names,
                 std::size_t most_frames, unsigned workers);
Flame whole_flame(analysis::CallTree tree);

// All that the page is made from, before folding.
struct Findings {
  const analysis::Scope& scope;
  analysis::FunctionNames& names;
  std::vector<analysis::FunctionRow> functions;
  Flame flame;                                   // Of all sessions.
  std::map<std::int32_t, Flame> flames_by_rank;  // If there are few.
  Flame memory_flame;
  analysis::Overview overview;
  std::vector<analysis::RankRow> imbalance;  // Of self times. Empty with fewer than two ranks.
  analysis::MessageLog messages;
  std::vector<analysis::Traffic> traffic;
  analysis::WaitReport waits;
  TopicFindings topics;
  ListingFindings listings;
  std::vector<std::string> caveats;
};

// One attempt at the data. Each part keeps its largest items, and says what it has folded.
class Draft {
 public:
  // All limits are divided by `divisor`.
  Draft(const Findings& findings, std::size_t divisor) : findings_(findings), divisor_(divisor) {}

  const Findings& findings() const { return findings_; }
  std::size_t limit(std::size_t most) const { return most / divisor_ + (most < divisor_ ? 1 : 0); }

  // The function's place in the list that write_names() writes, after all other parts.
  std::uint32_t name_of(trace::FunctionId function);
  void write_names(Json& json) const;

 private:
  const Findings& findings_;
  const std::size_t divisor_;
  std::unordered_map<analysis::NameId, std::uint32_t> places_;
  std::vector<trace::FunctionId> named_;
};

// Each writes the fields of one part, into an object that is open.
void write_functions(Draft& draft, Json& json);
void write_timeline(Draft& draft, Json& json);
void write_imbalance(Draft& draft, Json& json);
void write_matrix(Draft& draft, Json& json);
void write_waits(Draft& draft, Json& json);
// Into a list.
void write_flames(Draft& draft, Json& json);

}  // namespace mixtrace::views::html
