// Fills every vector register, calls a function that changes none, and compares them.
#include <pthread.h>
#include <sys/auxv.h>

#include "tests/programs/scenario.h"

#define ALL "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define NEON(operation, base) ".irp n, " ALL "; " operation " q\\n, [" base ", 16 * \\n]; .endr\n"
#define SVE(operation, base)                                                  \
  ".irp n, " ALL "; " operation " z\\n, [" base                               \
  ", \\n + 2, mul vl]; .endr\n"                                               \
  ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; " operation " p\\n, [" base \
  ", \\n, mul vl]; .endr\n"
// From x0 to x1. It gives the bytes that it has stored.
#define AROUND_CALL(start, registers, size, stop)                            \
  ".arch_extension sve\n"                                                    \
  "stp x29, x30, [sp, -80]!; stp d8, d9, [sp, 16]; stp d10, d11, [sp, 32]\n" \
  "stp d12, d13, [sp, 48]; stp d14, d15, [sp, 64]\n" start registers(        \
      "ldr", "x0") "bl harmless\n" registers("str", "x1") size stop          \
      "ldp d12, d13, [sp, 48]; ldp d14, d15, [sp, 64]\n"                     \
      "ldp d8, d9, [sp, 16]; ldp d10, d11, [sp, 32]; ldp x29, x30, [sp], 80; ret"
#define SVE_SIZE "rdvl x0, 17; lsl x0, x0, 1\n"

typedef size_t Copier(const char* from, char* to);
Copier neon, sve, streaming;
ASSEMBLY_FUNCTION(harmless, "nop; ret");
ASSEMBLY_FUNCTION(neon, AROUND_CALL("", NEON, "mov x0, 512\n", ""));
ASSEMBLY_FUNCTION(sve, AROUND_CALL("", SVE, SVE_SIZE, ""));
ASSEMBLY_FUNCTION(streaming,
                  AROUND_CALL(".inst 0xd503437f\n", SVE, SVE_SIZE, ".inst 0xd503427f\n"));

// In a new thread, whose first hook makes system calls.
static void* compare(void* copier) {
  static char from[34 * 256], to[sizeof from];
  for (int round = 0; round < 2000; round++) {
    for (size_t i = 0; i < sizeof from; i += 7) from[i] = (char)(i + round);
    if (memcmp(from, to, ((Copier*)copier)(from, to)) != 0) return copier;
  }
  return NULL;
}

int main(int argc, char** argv) {
  Copier* copier = neon;
  if (argc > 1 && strcmp(argv[1], "sve") == 0) copier = getauxval(AT_HWCAP) & HWCAP_SVE ? sve : 0;
  if (argc > 1 && strcmp(argv[1], "sme") == 0)
    copier = getauxval(AT_HWCAP2) >> 23 & 1 ? streaming : 0;
  if (copier == NULL) return 77;
  pthread_t thread;
  void* failed = NULL;
  pthread_create(&thread, NULL, compare, (void*)copier);
  pthread_join(thread, &failed);
  return failed != NULL;
}
