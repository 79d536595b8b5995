#include "probes/io/runtime/formatted_output.h"

#include <stdarg.h>

// The body of a function whose fixed arguments are listed, and end in `format`.
#define PRINT(has_stream, is_checked, ...)                              \
  va_list list;                                                         \
  va_start(list, format);                                               \
  uint64_t arguments[] = {__VA_ARGS__, (uint64_t)&list};                \
  const int result = mixtrace_print(has_stream, is_checked, arguments); \
  va_end(list);                                                         \
  return result

int mixtrace_on_fprintf(uint64_t stream, uint64_t format, ...) {
  PRINT(true, false, stream, format);
}

int mixtrace_on_printf(uint64_t format, ...) { PRINT(false, false, format); }

int mixtrace_on_checked_fprintf(uint64_t stream, uint64_t level, uint64_t format, ...) {
  PRINT(true, true, stream, level, format);
}

int mixtrace_on_checked_printf(uint64_t level, uint64_t format, ...) {
  PRINT(false, true, level, format);
}
