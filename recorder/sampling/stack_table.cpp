#include "recorder/sampling/stack_table.h"

#include <utility>

namespace mixtrace::recorder {
namespace {

using trace::index_of;

constexpr std::size_t kMostRecentStacks = 1 << 16;
constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;

}  // namespace

std::size_t StackTable::Hash::operator()(const trace::StackNode& node) const {
  return index_of(node.parent) * kMixer + index_of(node.function);
}

std::size_t StackTable::Hash::operator()(const trace::SampledLine& line) const {
  return index_of(line.function) * kMixer + line.line;
}

trace::StackId StackTable::id_of(const trace::StackNode& node) {
  if (const auto known = stacks_.find(node); known != stacks_.end()) return known->second;
  const auto older = older_stacks_.find(node);
  const trace::StackId id = older != older_stacks_.end() ? older->second : writer_.add_stack(node);
  if (stacks_.size() == kMostRecentStacks) older_stacks_ = std::exchange(stacks_, {});
  stacks_.emplace(node, id);
  return id;
}

trace::StackId StackTable::stack_of(std::span<const ShownFrame> frames, std::vector<Step>& last) {
  last.resize(frames.size());
  trace::StackId id{};
  for (std::size_t depth = 0; depth < frames.size(); depth++) {
    const trace::StackNode node{id, frames[depth].function->id, frames[depth].is_traced};
    if (last[depth].node != node) last[depth] = {node, id_of(node)};
    id = last[depth].id;
  }
  return id;
}

trace::LineId StackTable::line_of(std::span<const ShownFrame> frames) {
  while (!frames.empty() && frames.back().file == nullptr) frames = frames.first(frames.size() - 1);
  if (frames.empty() || frames.back().line == 0) return {};
  const Frame& frame = frames.back();
  const auto [file, is_new_file] = files_.try_emplace(frame.file);
  if (is_new_file) file->second = writer_.add_source_file(*frame.file);
  const auto [line, is_new] = lines_.try_emplace({frame.function->id, file->second, frame.line});
  if (is_new) line->second = writer_.add_line(line->first);
  return line->second;
}

}  // namespace mixtrace::recorder
