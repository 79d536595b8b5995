// Branch target identification (BTI): in a guarded page, an indirect branch must land on a pad.
#pragma once

#include "symbols/elf_file.h"

namespace mixtrace::planner {

// Whether the loader guards the file's code, on a processor that can.
bool asks_for_guarded_pages(const symbols::ElfFile& file);

}  // namespace mixtrace::planner
