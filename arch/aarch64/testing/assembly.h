// The bodies of the test programs' functions in assembly, and what else is not portable in them.
#pragma once

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>

#define FOREIGN_CONVENTION __attribute__((aarch64_vector_pcs))

#define CHANGE_NOTHING "nop; ret"
// Gives 511, the sum of the scratch registers, after a call to `harmless`.
#define SUM_REGISTERS                                                               \
  "stp x29, x30, [sp, -16]!; mov x0, 340\n"                                         \
  ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18; mov x\\n, \\n; .endr\n"    \
  "bl harmless\n"                                                                   \
  ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18; add x0, x0, x\\n; .endr\n" \
  "ldp x29, x30, [sp], 16; ret"

#define COMPARE_WITH_TEN "cmp x0, 10; ret"
#define RETURN_CARRY "str x30, [sp, -16]!; bl is_below_ten; cset x0, lo; ldr x30, [sp], 16; ret"

#define LOAD_AND_ADD_ONE ".cfi_startproc; ldr w0, [x0]; add w0, w0, 1; ret; .cfi_endproc"
#define COUNT_DOWN_FROM_ENTRY "0: subs w0, w0, 1; b.gt 0b; ret"

// Saves the stack pointer at its first argument, and goes on with the second.
#define SWITCH_STACK                                                                     \
  "sub sp, sp, 96\n"                                                                     \
  ".irp n, 19,20,21,22,23,24,25,26,27,28,29,30; str x\\n, [sp, 8 * (\\n - 19)]; .endr\n" \
  "mov x2, sp; str x2, [x0]; mov sp, x1\n"                                               \
  ".irp n, 19,20,21,22,23,24,25,26,27,28,29,30; ldr x\\n, [sp, 8 * (\\n - 19)]; .endr\n" \
  "add sp, sp, 96; ret"
// In words below the top of a new stack: where a switch to it starts, and finds its return address.
enum { NEW_STACK_DEPTH = 12, NEW_STACK_RETURN = 1 };

// These make no call.
#define READ_SYSTEM_REGISTER(name)                   \
  ({                                                 \
    unsigned long long value;                        \
    __asm__ volatile("mrs %0, " name : "=r"(value)); \
    value;                                           \
  })
#define READ_COUNTER() READ_SYSTEM_REGISTER("cntvct_el0")
#define COUNTS_PER_MS() (READ_SYSTEM_REGISTER("cntfrq_el0") / 1000)
// Sets the bool `kept` if the flags have outlived the system call.
#define SLEEP_IN_PLACE(time, kept)                                                      \
  __asm__ volatile("mov x0, %1; cmp x0, x0; mov x1, 0; mov x8, %2; svc 0; cset %w0, eq" \
                   : "=r"(kept)                                                         \
                   : "r"(time), "i"(SYS_nanosleep)                                      \
                   : "x0", "x1", "x8", "cc", "memory")

#define BREAKPOINT() __asm__ volatile("brk 0")
#define ILLEGAL_INSTRUCTION() __asm__ volatile(".inst 0")
// A division by zero gives zero here.
#define DIVIDE(number, zero) ((zero) != 0 ? (number) / (zero) : raise(SIGFPE))
