// Calls each function of entries.S four times through a pointer, and prints what it gives.
#include <stdio.h>

// clang-format off
#define FUNCTIONS(X)                                                                       \
  X(with_adr) X(with_adrp) X(with_ldr_w) X(with_ldr_x) X(with_ldrsw) X(with_ldr_s)         \
  X(with_ldr_d) X(with_ldr_q) X(with_prfm) X(with_b) X(with_cbz) X(with_cbnz) X(with_tbz)  \
  X(with_tbnz) X(with_b_cond) X(with_bl) X(only_returns) X(loops_to_second)
// clang-format on
#define DECLARE(name) long name(long);
#define LIST(name) name,

FUNCTIONS(DECLARE)
long without_pad(long);

#ifdef CROWDED
char no_room_above[300 << 20];
#endif

int main(int argc, char** argv) {
  long (*volatile functions[])(long) = {FUNCTIONS(LIST)};
  const long numbers[] = {0, 1, 2, 1L << 33};
  if (argc > 1 && argv[1][0] != '\0') functions[0] = without_pad;
  for (size_t i = 0; i < sizeof functions / sizeof functions[0]; i++) {
    for (int j = 0; j < 4; j++) printf("%zu: %lx\n", i, functions[i](numbers[j]));
  }
  return without_pad(0) != 7;
}
