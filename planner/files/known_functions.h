// What the names of system and compiler functions tell us.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "protocol/plan.h"

namespace mixtrace::planner {

// mcount and its like, which -pg calls.
bool is_profiling_call(std::string_view name);
// What -finstrument-functions calls at each entry.
inline constexpr std::string_view kReportedEntry = "__cyg_profile_func_enter";

// Start-up code that the linker adds to every file. It is neither hooked nor counted.
bool is_boilerplate(std::string_view name);
// The hook relies on these, so it cannot be in them.
bool is_unwinder_internal(std::string_view name);
// Calls of the compiler's own making, which users do not expect in a trace.
bool is_hidden_library_call(std::string_view name);

// The SiteInfo flags of a function that returns twice or looks at its caller; else 0.
std::uint8_t caller_flags(std::string_view name);

// Those of them in the C library that first return as any function does.
std::span<const std::string_view> functions_with_plain_returns();

// A bound on the instructions of a C library function. One that aborts counts as short, as no time
// filter applies to a call that is open at a crash.
std::optional<std::uint32_t> bounded_library_cost(std::string_view name);

// Of the C library: its work follows a count of bytes, and it calls nothing.
bool has_size_as_third_argument(std::string_view name);

struct SystemIntercept {
  std::string_view name;
  protocol::Intercept intercept = protocol::Intercept::kNone;
  protocol::Hook hook = protocol::Hook::kGeneral;
};
// In the C library.
std::span<const SystemIntercept> system_intercepts();

// Of the C library, and at once.
bool ends_program(std::string_view name);

bool is_c_library(std::string_view soname);
bool is_thread_library(std::string_view soname);  // Part of libc from glibc 2.34 on.
bool is_mpi_launcher(std::string_view program_name);

}  // namespace mixtrace::planner
