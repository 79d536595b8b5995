// A test program holds several scenarios, and its argument names the one to run.
#pragma once

#include <stdio.h>
#include <string.h>

#ifdef __clang__
#define TRACED __attribute__((noinline))
#else
#define TRACED __attribute__((noipa))
#endif

// Keeps a function from being optimised away, and the call before it from becoming a jump.
#define BARRIER() __asm__ volatile("" ::: "memory")

// Makes an empty function large enough to hook.
#define FILLER() __asm__ volatile("nop; nop; nop; nop; nop")

// Its body comes from testing/assembly.h, of which each folder in arch/ has one.
#define ASSEMBLY_FUNCTION(name, body)                                                          \
  __asm__(".text\n.p2align 2\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" body \
          "\n.size " #name ", . - " #name "\n")

#define SCENARIO(name)                           \
  if (argc > 1 && strcmp(argv[1], #name) == 0) { \
    name();                                      \
    return 0;                                    \
  }
