#pragma once

#include <functional>
#include <memory>
#include <string>

#include "symbols/elf_file.h"

namespace mixtrace::symbols {

// The first separate debug file that belongs to `file` and is `useful`, or null. Looks where gdb
// does, by build id and then by .gnu_debuglink, and never on the network.
std::shared_ptr<const ElfFile> find_debug_file(const ElfFile& file,
                                               const std::function<bool(const ElfFile&)>& useful,
                                               const std::string& debug_root = "/usr/lib/debug");

}  // namespace mixtrace::symbols
