#include "analysis/split_parts.h"

#include <algorithm>
#include <unordered_map>

#include "symbols/generated_symbols.h"

namespace mixtrace::analysis {

SplitParts::SplitParts(const trace::Metadata& metadata) : functions_(metadata.functions) {
  for (std::size_t index = 0; index < functions_.size(); index++) {
    if (!symbols::is_split_part(functions_[index].symbol)) continue;
    is_part_.resize(index);
    is_part_.push_back(1);
  }
}

void SplitParts::join(trace::Chunk& chunk) const {
  const auto is_open_part = [&](const trace::OpenCall& call) {
    return is_part(index_of(call.function));
  };
  if (is_part_.empty() || (std::ranges::none_of(chunk.open_at_start, is_open_part) &&
                           std::ranges::none_of(chunk.events, [&](const auto& event) {
                             return is_part(event.value);
                           }))) {
    return;
  }

  struct Open {
    std::uint32_t function = 0;
    bool is_joined = false;
  };
  std::vector<Open> stack(1);
  std::unordered_map<std::uint64_t, bool> verdicts;  // By caller and part.
  const auto enter = [&](std::uint32_t function) {
    bool is_joined = false;
    if (is_part(function)) {
      const std::uint32_t caller = stack.back().function;
      const auto [entry, is_new] = verdicts.try_emplace(std::uint64_t{caller} << 32 | function);
      if (is_new)
        entry->second = symbols::is_head_of(functions_[caller].symbol, functions_[function].symbol);
      is_joined = entry->second;
    }
    stack.push_back({function, is_joined});
    return is_joined;
  };

  std::size_t kept = 0;
  for (const trace::OpenCall& call : chunk.open_at_start) {
    if (!enter(index_of(call.function))) chunk.open_at_start[kept++] = call;
  }
  chunk.open_at_start.resize(kept);
  kept = 0;
  for (const trace::Event& event : chunk.events) {
    bool is_joined = false;
    if (trace::is_entry(event.kind)) {
      is_joined = enter(event.value);
    } else if (trace::is_exit(event.kind) && stack.size() > 1) {
      is_joined = stack.back().is_joined;
      stack.pop_back();
    }
    if (!is_joined) chunk.events[kept++] = event;
  }
  chunk.events.resize(kept);
}

}  // namespace mixtrace::analysis
