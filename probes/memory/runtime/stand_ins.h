// For mappings that are not made through a function with a stand-in of --track=mem.
#pragma once

#include "libmcount/probe_kit/call_path.h"
#include "libmcount/probe_kit/stand_ins.h"
#include "probes/memory/wire.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::memory {

using MappingFunction = Word (*)(Word, Word, Word, Word, Word, Word);

// Whether the call serves another that is being observed.
bool is_nested(const CallSite& site);

// Calls `function`, which acts as mmap, munmap or mremap, with six arguments.
Word observe_mapping(protocol::memory::Shape shape, const CallSite& site, const Word* arguments,
                     MappingFunction function);

}  // namespace mixtrace::runtime::memory
#pragma GCC visibility pop
