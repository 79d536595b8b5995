// A call tree in the text that flamegraph.pl reads: "main;work;nap 3".
#pragma once

#include <cstdint>
#include <functional>

#include "analysis/call_tree.h"
#include "views/common/output.h"

namespace mixtrace::views {

// Leaves out the root, and the nodes whose count is 0.
void write_folded_stacks(const analysis::CallTree& tree, analysis::FunctionNames& names,
                         const std::function<std::uint64_t(const analysis::CallTree::Node&)>& count,
                         Output& out);

}  // namespace mixtrace::views
