#include "recorder/rings/renamings.h"

namespace mixtrace::recorder {

void Renamings::add(const trace::Renaming& renaming) {
  constexpr std::uint64_t kMostWrittenAtOnce = 10'000;
  if (count_++ < kMostWrittenAtOnce) return writer_.add_renaming(renaming);
  trace::Renaming& latest = unwritten_[renaming.tid];
  if (renaming.time >= latest.time) latest = renaming;
}

void Renamings::flush() {
  for (const auto& [tid, renaming] : unwritten_) writer_.add_renaming(renaming);
  unwritten_.clear();
}

}  // namespace mixtrace::recorder
