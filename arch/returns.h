// Finds the instructions by which a function returns. A function that must see its real return
// address cannot be called by the hook, so an intercept on each of those tells of its end.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "symbols/elf_file.h"
#include "symbols/unwind_table.h"

namespace mixtrace::planner {

// With the bytes around it that a jump displaces.
struct ReturnSite {
  std::uint64_t address = 0;
  std::uint32_t before = 0;
  std::uint32_t size = 0;  // Of all that the jump may overwrite.

  std::uint64_t begin() const { return address - before; }
  std::uint64_t end() const { return begin() + size; }
};

struct Returns {
  std::vector<ReturnSite> sites;
  std::vector<std::uint64_t> tail_slots;  // The import slots through which it jumps on.
};

struct ReturnSearch {
  // Whether the returns of a function that it jumps on to may be intercepted too.
  std::function<bool(std::uint64_t entry)> may_follow;
  // It is known to have no table of cases, so an indirect jump leaves it.
  bool has_no_jump_table = false;
};

// Nothing unless all of them can take a jump.
std::optional<Returns> find_returns(const symbols::ElfFile& file, const symbols::UnwindTable& table,
                                    std::uint64_t entry, const ReturnSearch& search);

}  // namespace mixtrace::planner
