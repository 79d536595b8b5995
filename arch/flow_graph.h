// What one function's control flow says about where time can pass unseen. The same on every
// architecture.
#pragma once

#include <cstdint>
#include <vector>

namespace mixtrace::planner {

class FlowGraph {
 public:
  static constexpr std::uint32_t kNowhere = ~std::uint32_t{0};

  // An instruction. The first is the entry.
  struct Node {
    std::uint32_t next = kNowhere, branch = kNowhere;
    bool leaves = false;          // For the caller, or for another function that returns there.
    bool takes_tripwire = false;  // It alone can be replaced by a jump.
  };

  // An edge that closes a cycle. Every cycle has one.
  struct BackEdge {
    std::uint32_t from, to;
  };

  void clear() { nodes_.clear(); }
  void add(const Node& node) { nodes_.push_back(node); }
  // Comes before the questions below, which are about nodes that the entry leads to.
  void analyse();

  const std::vector<BackEdge>& back_edges() const { return back_edges_; }
  // Whether each call of the function that returns has run it.
  bool is_certain(std::uint32_t node) const { return marks_[node].is_certain; }
  // Those that each pass of the loop runs. None if the loop has several entrances.
  std::vector<std::uint32_t> on_every_pass(BackEdge loop) const;
  // A node outside all loops that control must pass on its way here, and that some calls avoid.
  std::uint32_t tripwire_before(std::uint32_t node) const;

 private:
  struct Marks {
    std::uint32_t rank = kNowhere;  // In an order in which only back edges lead backwards.
    std::uint32_t dominator = kNowhere;
    std::uint32_t earliest_header = kNowhere;  // The least rank that it can get back to.
    std::uint8_t edges_followed = 0;
    bool is_seen = false, is_certain = false;
  };

  void rank_nodes();
  std::uint32_t common_dominator(std::uint32_t first, std::uint32_t second) const;

  std::vector<Node> nodes_;
  std::vector<Marks> marks_;
  std::vector<std::uint32_t> latest_first_, path_;
  std::vector<BackEdge> back_edges_;
};

}  // namespace mixtrace::planner
