// A function's symbol as a trace stores it.
//
// Most symbols say all that is needed to name their function. For the others, the recorder appends
// what it has learnt from the file, each name after a tab, and demangle() shows these instead:
//
//   .omp_outlined..3 <tab> _ZN3sim4stepEv._omp_line.6     sim::step::omp_region:6
//   inner.1 <tab> fortran:ocean::advect::inner            ocean::advect::inner
//   kinetic <tab> kinetic <tab> magnetic                  kinetic or magnetic
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/demangle.h"

namespace mixtrace::symbols {

// As in the ELF file.
inline std::string_view linker_symbol(std::string_view stored) {
  return stored.substr(0, stored.find('\t'));
}

std::string stored_symbol(std::string_view symbol, std::span<const std::string> names);
// A made-up symbol for a procedure. Its module and hosts come first in `name`, each before "::".
std::string fortran_symbol(std::string_view name);

struct SourceName {
  std::string text;
  std::size_t owner_size = 0;  // Of an OpenMP region: how much of `text` names its owner.
  bool is_fortran = false;
};

// Several if the linker has folded identical functions into one.
std::vector<SourceName> source_names(std::string_view stored, DemangleStyle style);
// A quick test: if so, there is one source name, of C or C++, and it is what demangle() gives.
bool is_ordinary_symbol(std::string_view stored);

}  // namespace mixtrace::symbols
