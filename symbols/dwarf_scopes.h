// The nesting of DWARF's entries, for the readers in this folder. libdw knows only an entry's
// children, and its own searches walk a whole unit for each question. These classes index the
// children of an entry when they first pass through it, and touch no others. Not thread-safe.
#pragma once

#include <elfutils/libdw.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace mixtrace::symbols {

// Damaged DWARF can nest without end, or refer to itself.
inline constexpr int kMaxScopeDepth = 128;

template <class Visit>
void for_each_range(Dwarf_Die& die, Visit visit) {
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
    if (start != 0 && start < end) visit(start, end);  // The linker leaves discarded code at 0.
  }
}

// A class, a struct or a union.
bool is_class(Dwarf_Die& die);

// Whether the entry was declared in a unit of that language.
bool is_fortran(Dwarf_Die die);

class InlinedCalls {
 public:
  // The DW_TAG_inlined_subroutine entries inside `function` that hold the address, outermost first.
  std::vector<Dwarf_Die> at(Dwarf_Die function, std::uint64_t address);

 private:
  struct Range {
    std::uint64_t start, end;
    Dwarf_Die call;
  };

  static void collect(Dwarf_Die& scope, std::vector<Range>& ranges, int depth);

  // The calls that a function or an inlined call makes itself, by start. The key is its entry.
  std::unordered_map<const void*, std::vector<Range>> calls_;
};

class FunctionNames {
 public:
  // The function's mangled name. GCC gives none to a function that other files cannot call, so that
  // gets the name which the simple style of demangling would make of its symbol.
  std::string of(Dwarf_Die function) { return of(function, 0); }
  // A symbol for a Fortran procedure, with its module and hosts. An OpenMP region gets its owner's.
  std::string of_procedure(Dwarf_Die procedure);

 private:
  std::string of(Dwarf_Die function, int depth);
  const std::vector<Dwarf_Die>& children_of(Dwarf_Die scope);
  std::vector<Dwarf_Die> scopes_around(Dwarf_Die die);
  std::size_t lambdas_before(Dwarf_Die lambda, Dwarf_Die scope, int depth);
  std::string name_of_lambda(Dwarf_Die lambda, Dwarf_Die scope);

  std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
};

}  // namespace mixtrace::symbols
