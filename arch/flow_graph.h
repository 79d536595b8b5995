// Finds where time can pass unseen in one function, for planner/pruning.h. Straight code ends soon,
// so only a cycle can take long, and a cycle that passes a hooked call is seen at every pass. The
// graph has one node for each instruction, and is the same on every architecture.
//
//   entry --> test ---------------------> return
//               '--> setup --> body --'
//                               ^---'
//
// Here `body` is a loop without calls. Some calls of the function avoid `setup`, and all that reach
// the loop pass it, so `setup` is the place for a tripwire.
#pragma once

#include <cstdint>
#include <span>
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
    bool is_call = false;         // Of a function that is known, which may have a hook.
  };

  // Calls that may lie on a cycle together have one `loop`, from 1 on, and places from 0 to 63.
  struct LoopCall {
    std::uint32_t node, loop, place;
    std::uint64_t successors;  // The places of those that can come next.
  };

  void clear() { nodes_.clear(); }
  std::uint32_t add(const Node& node) {
    nodes_.push_back(node);
    return static_cast<std::uint32_t>(nodes_.size() - 1);
  }
  // One more place that `node` can go to.
  void add_case(std::uint32_t node, std::uint32_t target);
  // Comes before the questions below, which are about nodes that the entry leads to.
  void analyse();

  // Every cycle has one of these nodes, or else one of the calls.
  const std::vector<std::uint32_t>& loops_without_calls() const { return loops_without_calls_; }
  const std::vector<LoopCall>& loop_calls() const { return loop_calls_; }
  bool is_reached(std::uint32_t node) const { return marks_[node].is_seen; }
  bool can_return() const { return can_return_; }
  // Whether each call of the function that returns has run it.
  bool is_certain(std::uint32_t node) const { return marks_[node].is_certain; }
  // A node outside all loops that control must pass on its way here, and that some calls avoid.
  std::uint32_t tripwire_before(std::uint32_t node) const;

 private:
  // An edge that closes a cycle. Every cycle has one.
  struct BackEdge {
    std::uint32_t from, to;
  };

  // What control can come to from a node before it has passed a call, as bits of its loop.
  struct Reach {
    std::uint64_t calls = 0, back_edges = 0;

    friend bool operator==(const Reach&, const Reach&) = default;
  };

  struct Marks {
    std::uint32_t rank = kNowhere;  // In an order in which only back edges lead backwards.
    std::uint32_t dominator = kNowhere;
    std::uint32_t earliest_header = kNowhere;  // The least rank that it can get back to.
    Reach reach;
    std::uint8_t edges_followed = 0;
    bool is_seen = false, is_certain = false;
  };

  void rank_nodes();
  void find_dominators();
  void find_loops();
  void analyse_loop(std::span<const BackEdge> edges, std::uint32_t last_rank);
  std::uint32_t common_dominator(std::uint32_t first, std::uint32_t second) const;

  std::vector<Node> nodes_;
  std::vector<Marks> marks_;
  std::vector<std::uint32_t> latest_first_, path_;
  std::vector<BackEdge> back_edges_;
  std::vector<std::uint32_t> loops_without_calls_;
  std::vector<LoopCall> loop_calls_;
  bool can_return_ = false;
};

}  // namespace mixtrace::planner
