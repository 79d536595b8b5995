// The functions that a compiler makes out of one in the source, as their symbols tell.
//
//   clone   A copy for some callers or processors: solve.constprop.0, solve.isra.0.
//   part    The rest of a function after a quick test, its *head*: solve.part.0. A caller either
//           calls the head, or has the head inlined and calls the part.
//   thunk   Adjusts `this` and goes on to a virtual function, unless that is inlined into it.
//   region  The body of an OpenMP construct. Its *owner* is the function that has the pragma.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mixtrace::symbols {

// Takes off the suffixes that end in a number. One like .cold could be the end of a Python name,
// so it goes only if the caller knows that the symbol is from an ELF file, and then a bare number
// goes too.
std::string_view without_clone_suffixes(std::string_view symbol, bool is_native = false);

bool is_split_part(std::string_view symbol);
// Whether a call of the part from `caller` is the rest of that same call, and no recursion.
bool is_head_of(std::string_view caller, std::string_view part);

bool is_thunk(std::string_view symbol);
// The symbol of the function that a thunk stands for.
std::optional<std::string> target_of_thunk(std::string_view symbol);

struct Region {
  std::string_view owner;   // Empty before clang 17, and for clang's tasks.
  std::string_view number;  // Counts the owner's regions; may be empty.
  std::string_view line;    // Only from region_symbol().
};
std::optional<Region> parse_region(std::string_view symbol);
// A made-up symbol for the region. `line` is 0 if unknown.
std::string region_symbol(std::string_view owner, unsigned line, unsigned number);
// Under -g, clang puts a region's code into a second function, which the first only calls.
bool is_region_body(std::string_view symbol);
// gfortran puts the code of a procedure with ENTRY statements into a function that all entries
// call, master.0.solve_. This gives solve_, or else the symbol as it is.
std::string_view without_master_prefix(std::string_view symbol);
// Either of these two kinds.
bool is_body(std::string_view symbol);
// Copies a task's variables, combines the results of a reduction, or the like.
bool is_openmp_helper(std::string_view symbol);

}  // namespace mixtrace::symbols
