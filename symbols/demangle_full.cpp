// The full style of C++ names, by libiberty. Its own protection is to refuse all symbols over 1 kB,
// which real programs have, and it still lets short ones take exponential time. So that is turned
// off, and the stack, the parser's backtracking and the size of the tree are bounded here.
#include <pthread.h>

#include <cstdlib>
#include <deque>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "symbols/demangle_styles.h"
#include "symbols/iberty.h"

namespace mixtrace::symbols {
namespace {

using Node = demangle_component;

constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
constexpr std::size_t kMaxSymbolSize = 1 << 17;
constexpr std::size_t kMaxSizeOnOwnStack = 1024;
constexpr std::size_t kMaxExpandedNodes = 1 << 19;
constexpr std::size_t kMaxScopeCopies = 1 << 16;  // Of 16 bytes each, on the stack.

// In a conversion operator's type, the parser reads the arguments of a template parameter twice,
// and those nested in them four times.
bool backtracks_too_much(std::string_view symbol) {
  constexpr int kMaxDoublings = 10;
  int doublings = 0;
  for (std::size_t at = symbol.find("cv"); (at = symbol.find("_I", at)) != std::string_view::npos;
       at++) {
    if (symbol[symbol.find_last_not_of("0123456789", at - 1)] == 'T') doublings++;
  }
  return doublings > kMaxDoublings;
}

std::pair<Node*, Node*> children(const Node& node) {
  switch (node.type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
      return {};
    case DEMANGLE_COMPONENT_CTOR:
      return {node.u.s_ctor.name, nullptr};
    case DEMANGLE_COMPONENT_DTOR:
      return {node.u.s_dtor.name, nullptr};
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
      return {node.u.s_extended_operator.name, nullptr};
    case DEMANGLE_COMPONENT_FIXED_TYPE:
      return {node.u.s_fixed.length, nullptr};
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
      return {node.u.s_unary_num.sub, nullptr};
    default:
      return {node.u.s_binary.left, node.u.s_binary.right};
  }
}

// Back-references make nodes shared, and the printer visits a node once for each path to it. It
// also reserves stack for each pair of a template and a reference to a template parameter.
bool is_printable(Node* root) {
  std::vector<Node*> pending{root};
  std::size_t nodes = 0, templates = 0, references = 0;
  std::unordered_map<const Node*, int> visits;  // The printer counts a node at most twice.
  for (; !pending.empty(); nodes++) {
    if (nodes > kMaxExpandedNodes) return false;
    const Node* node = pending.back();
    pending.pop_back();
    const auto [left, right] = children(*node);
    if (left != nullptr) pending.push_back(left);
    if (right != nullptr) pending.push_back(right);

    const bool is_template = node->type == DEMANGLE_COMPONENT_TEMPLATE;
    const bool is_reference = (node->type == DEMANGLE_COMPONENT_REFERENCE ||
                               node->type == DEMANGLE_COMPONENT_RVALUE_REFERENCE) &&
                              left != nullptr && left->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM;
    if ((is_template || is_reference) && ++visits[node] <= 2)
      (is_template ? templates : references)++;
  }
  return templates * references <= kMaxScopeCopies;
}

// The printer recurses along a list of template arguments and gives up at a depth of 1024, which an
// index sequence can exceed. A list of shorter lists prints the same, unless a template parameter
// refers to an argument by its position. The new nodes go into `groups`.
void group_long_lists(Node* root, std::deque<Node>& groups) {
  constexpr std::size_t kGroupSize = 256;
  std::unordered_set<Node*> seen{nullptr};
  std::vector<Node*> lists;
  for (std::vector<Node*> pending{root}; !pending.empty();) {
    Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    if (node->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM) return;
    if (node->type == DEMANGLE_COMPONENT_TEMPLATE_ARGLIST) lists.push_back(node);
    const auto [left, right] = children(*node);
    pending.insert(pending.end(), {left, right});
  }
  for (Node* list : lists) {  // Heads come before their tails.
    Node* last = list;
    for (std::size_t i = 1; i < kGroupSize && last != nullptr; i++) last = last->u.s_binary.right;
    if (last == nullptr || last->u.s_binary.right == nullptr) continue;
    list->u.s_binary.left = &groups.emplace_back(*list);
    list->u.s_binary.right = std::exchange(last->u.s_binary.right, nullptr);
  }
}

std::optional<std::string> parse_and_print(const std::string& symbol) {
  void* memory = nullptr;
  Node* root = cplus_demangle_v3_components(symbol.c_str(), kOptions, &memory);
  const std::unique_ptr<void, void (*)(void*)> owner(memory, std::free);
  if (root == nullptr || !is_printable(root)) return std::nullopt;
  std::deque<Node> groups;
  if (symbol.size() > kMaxSizeOnOwnStack) group_long_lists(root, groups);
  return NameCollector::collect([&](demangle_callbackref append, void* name) {
    return cplus_demangle_print_callback(kOptions, root, append, name);
  });
}

// The parser may recurse once for each letter. Pages of the stack that stay unused cost nothing.
std::optional<std::string> parse_and_print_on_large_stack(const std::string& symbol) {
  struct Job {
    const std::string& symbol;
    std::optional<std::string> name;
  } job{symbol};
  const auto run = [](void* argument) -> void* {
    Job& own = *static_cast<Job*>(argument);
    own.name = parse_and_print(own.symbol);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (4 << 20) + 512 * symbol.size());
  pthread_t thread;
  if (pthread_create(&thread, &attributes, run, &job) == 0) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return std::move(job.name);
}

}  // namespace

std::optional<std::string> full_cxx_name(std::string_view symbol) {
  if (symbol.size() > kMaxSymbolSize || backtracks_too_much(symbol)) return std::nullopt;
  const std::string terminated(symbol);
  return symbol.size() <= kMaxSizeOnOwnStack ? parse_and_print(terminated)
                                             : parse_and_print_on_large_stack(terminated);
}

}  // namespace mixtrace::symbols
