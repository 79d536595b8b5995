// What each architecture's hooks.S defines.
#pragma once

#include <cstdint>

// NOLINTBEGIN(bugprone-dynamic-static-initializers)
extern "C" {
// In the order of protocol::Hook.
[[gnu::visibility("hidden")]] extern const std::uint64_t mixtrace_hook_table[];
// Hooked functions return to addresses between these two.
[[gnu::visibility("hidden")]] extern const char mixtrace_hooks_begin[], mixtrace_hooks_end[];

// The stubs of marked calls, and the hooks around system calls.
[[gnu::visibility("hidden")]] extern const char mixtrace_marks_begin[], mixtrace_marks_end[];
[[gnu::visibility("hidden")]] extern const char mixtrace_waits_begin[], mixtrace_waits_end[];
}
// NOLINTEND(bugprone-dynamic-static-initializers)
