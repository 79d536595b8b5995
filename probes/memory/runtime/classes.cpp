#include "probes/memory/runtime/classes.h"

#include "probes/memory/wire.h"

namespace mixtrace::runtime::memory {
namespace {

using namespace protocol::memory;
using Level = OpenClasses::Level;

Level innermost_level() {
  const OpenClasses& open = open_classes;
  if (open.depth == 0) return {};
  return open
      .levels[(open.depth < OpenClasses::kMostDepth ? open.depth : OpenClasses::kMostDepth) - 1];
}

// Returns the parent if the whole name would be too long.
Level level_inside(Level parent, const char* name, std::size_t size) {
  if (name == nullptr || size == 0 || *name == '\0') {
    name = "(unnamed)";
    size = ~std::size_t{0};
  }
  char* const whole = open_classes.name;
  std::uint32_t end = parent.size;
  if (end != 0 && end < OpenClasses::kLongestName) whole[end++] = kClassSeparator;
  for (std::size_t i = 0; i < size && name[i] != '\0'; i++) {
    if (end == OpenClasses::kLongestName) return parent;
    whole[end++] = name[i];
  }
  return {Tracker::text(whole, end), end};
}

}  // namespace

constinit thread_local OpenClasses open_classes{};

std::uint64_t begin_class(const CallSite& site, const char* name, std::size_t size) {
  if (!is_tracked(protocol::kMemoryTrack)) return 0;
  OpenClasses& open = open_classes;
  const Level parent = innermost_level();
  Level level = parent;
  // Without a tracker it still counts as a level, or its end would be taken for its parent's.
  const Tracker tracker(site);
  if (tracker && open.depth < OpenClasses::kMostDepth) level = level_inside(parent, name, size);
  if (tracker && level.size == parent.size)
    Tracker::process_tally(kClassTrouble, {}).add(kNestedTooDeep, 1);
  if (open.depth < OpenClasses::kMostDepth) open.levels[open.depth] = level;
  open.current = level.text;
  return ++open.depth;
}

void end_class(const CallSite& site, std::uint64_t handle) {
  if (!is_tracked(protocol::kMemoryTrack)) return;
  OpenClasses& open = open_classes;
  const std::uint64_t depth = handle != 0 ? handle : open.depth;
  if (depth == 0 || depth > open.depth) {
    if (const Tracker tracker(site); tracker)
      Tracker::process_tally(kClassTrouble, {}).add(kEndsWithoutBegin, 1);
    return;
  }
  open.depth = static_cast<std::uint32_t>(depth - 1);
  open.current = innermost_level().text;
}

}  // namespace mixtrace::runtime::memory
