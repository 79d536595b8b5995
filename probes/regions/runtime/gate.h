// The runtime's end of include/mixtrace.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "libmcount/system.h"

MIXTRACE_EXPORT std::uint64_t mixtrace_annotate(std::uint32_t operation, const char* name,
                                                std::size_t name_size, const char* file,
                                                std::uint32_t line, std::uint64_t value);
