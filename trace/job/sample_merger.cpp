#include "trace/job/sample_merger.h"

#include <bit>
#include <functional>
#include <string>

#include "trace/directory_error.h"
#include "trace/limits.h"

namespace mixtrace::trace {
namespace {

// Ids have 24 bits.
std::uint64_t key_of(const StackNode& node) {
  return std::uint64_t{index_of(node.parent)} << 24 | index_of(node.function);
}
std::uint64_t key_of(const SourceFile& file) { return std::hash<std::string>()(file.path); }
std::uint64_t key_of(const SampledLine& line) {
  return std::uint64_t{line.line} << 24 | index_of(line.function);
}

}  // namespace

template <typename Row>
std::uint32_t& SampleMerger::UniqueRows<Row>::slot_of(const Row& row) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  std::size_t index = key_of(row) * kGoldenRatio >> (64 - std::countr_zero(slots_.size()));
  while (slots_[index] != 0 && rows_[slots_[index]] != row) {
    index = (index + 1) & (slots_.size() - 1);
  }
  return slots_[index];
}

template <typename Row>
std::uint32_t SampleMerger::UniqueRows<Row>::find_or_add(const Row& row) {
  if (slots_.size() < 2 * rows_.size()) {
    slots_.assign(std::bit_ceil(4 * rows_.size()), 0);
    for (std::uint32_t id = 1; id < rows_.size(); id++) slot_of(rows_[id]) = id;
  }
  std::uint32_t& slot = slot_of(row);
  if (slot != 0) return slot;
  if (rows_.size() >= kMaxIds) {
    throw DirectoryError("cannot read the job", "its ranks have too many different stacks",
                         "choose fewer with --rank");
  }
  slot = static_cast<std::uint32_t>(rows_.size());
  rows_.push_back(row);
  return slot;
}

SampleMap SampleMerger::add(const SampleTables& part, const FunctionMap& functions) {
  SampleMap map{std::vector<StackId>(part.stacks.size()), std::vector<LineId>(part.lines.size())};
  for (std::size_t id = 1; id < part.stacks.size(); id++) {
    const auto& [parent, function, is_traced] = part.stacks[id];
    map.stacks[id] = StackId{
        stacks_.find_or_add({map.stacks[index_of(parent)], functions(function), is_traced})};
  }
  std::vector<SourceFileId> files(part.files.size());
  for (std::size_t id = 1; id < part.files.size(); id++) {
    files[id] = SourceFileId{files_.find_or_add(part.files[id])};
  }
  for (std::size_t id = 1; id < part.lines.size(); id++) {
    const auto& [function, file, line] = part.lines[id];
    map.lines[id] = LineId{lines_.find_or_add({functions(function), files[index_of(file)], line})};
  }
  return map;
}

}  // namespace mixtrace::trace
