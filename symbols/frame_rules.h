// How to get from an instruction to the caller of its function, for the common case in which the
// stack pointer and the frame pointer are all that it takes. Not thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "symbols/elf_file.h"

namespace mixtrace::symbols {

struct FrameRule {
  // The frame's address is the caller's stack pointer: one of the two registers plus an offset.
  bool from_frame_pointer = false;
  std::int32_t frame_offset = 0;
  // Where these are saved, from that address.
  std::int32_t return_offset = 0;
  std::optional<std::int32_t> frame_pointer_offset;
};

class FrameRules {
 public:
  explicit FrameRules(std::shared_ptr<const ElfFile> file);
  ~FrameRules();

  // Nothing for the outermost frame, a signal's, or one that takes more.
  std::optional<FrameRule> at(std::uint64_t address);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::symbols
