// Stand-ins for printf and its kin. They are in C, the one part of the runtime that is built with
// the floating-point registers: their variable arguments may be there.
#pragma once

#ifdef __cplusplus
#include <cstdint>
extern "C" {
#else
#include <stdbool.h>
#include <stdint.h>
#endif

#pragma GCC visibility push(hidden)
int mixtrace_on_fprintf(uint64_t stream, uint64_t format, ...);
int mixtrace_on_printf(uint64_t format, ...);
int mixtrace_on_checked_fprintf(uint64_t stream, uint64_t level, uint64_t format, ...);
int mixtrace_on_checked_printf(uint64_t level, uint64_t format, ...);

// `arguments` are those of the function that takes a va_list. Every supported ABI passes one by its
// address.
int mixtrace_print(bool has_stream, bool is_checked, uint64_t* arguments);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
