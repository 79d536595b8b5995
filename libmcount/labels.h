// Functions built with -finstrument-functions report their own address. Labels say which function
// of the trace that is.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

void add_labels(const protocol::Label* labels, std::size_t count);
void forget_labels(std::uint64_t begin, std::uint64_t end);

// All zero if none was added.
SiteInfo find_known_label(std::uint64_t address);

// Asks the recorder about an address that no plan has named.
SiteInfo find_label(std::uint64_t address);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
