// Joins the sample tables of several traces. Equal stacks, source files and lines get one id.
#pragma once

#include <cstdint>
#include <vector>

#include "trace/job/function_map.h"
#include "trace/samples.h"

namespace mixtrace::trace {

// The merged ids, by a part's own.
struct SampleMap {
  std::vector<StackId> stacks;
  std::vector<LineId> lines;
};

class SampleMerger {
 public:
  explicit SampleMerger(SampleTables& merged)
      : stacks_(merged.stacks), files_(merged.files), lines_(merged.lines) {}

  // Throws DirectoryError if a table gets too large.
  SampleMap add(const SampleTables& part, const FunctionMap& functions);

 private:
  // A hash table with open addressing: thousands of ranks each look up thousands of stacks.
  template <typename Row>
  class UniqueRows {
   public:
    explicit UniqueRows(std::vector<Row>& rows) : rows_(rows) {}
    std::uint32_t find_or_add(const Row& row);

   private:
    std::uint32_t& slot_of(const Row& row);

    std::vector<Row>& rows_;
    std::vector<std::uint32_t> slots_;  // Ids, or 0 where free. At most half are taken.
  };

  UniqueRows<StackNode> stacks_;
  UniqueRows<SourceFile> files_;
  UniqueRows<SampledLine> lines_;
};

}  // namespace mixtrace::trace
