// The bodies of the test programs' functions in assembly, and what else is not portable in them.
#pragma once

#include <sys/syscall.h>
#include <time.h>

#define FOREIGN_CONVENTION __attribute__((ms_abi))

#define CHANGE_NOTHING "nopl 0(%rax,%rax); nopl 0(%rax); ret"
// Gives 511, the sum of the scratch registers, after a call to `harmless`.
#define SUM_REGISTERS                                                       \
  "mov $1, %eax; mov $2, %ecx; mov $4, %edx; mov $8, %esi; mov $16, %edi\n" \
  "mov $32, %r8d; mov $64, %r9d; mov $128, %r10d; mov $256, %r11d\n"        \
  "call harmless\n"                                                         \
  ".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11; add %\\r, %rax; .endr; ret"

#define COMPARE_WITH_TEN "nopl 0(%rax,%rax); cmp $10, %rdi; ret"
#define RETURN_CARRY "mov $0, %eax; call is_below_ten; adc $0, %eax; ret"

#define LOAD_AND_ADD_ONE ".cfi_startproc; mov (%rdi), %eax; add $1, %eax; ret; .cfi_endproc"
#define COUNT_DOWN_FROM_ENTRY "0: dec %edi; jg 0b; nop; nop; ret"

// Saves the stack pointer at its first argument, and goes on with the second.
#define SWITCH_STACK                                                   \
  "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n" \
  "mov %rsp, (%rdi); mov %rsi, %rsp\n"                                 \
  "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret"
// In words below the top of a new stack: where a switch to it starts, and finds its return address.
enum { NEW_STACK_DEPTH = 8, NEW_STACK_RETURN = 2 };

// These make no call. The counter is at most this fast.
#define READ_COUNTER() __builtin_ia32_rdtsc()
#define COUNTS_PER_MS() 5000000ULL
// Sets the bool `kept` if the flags have outlived the system call.
#define SLEEP_IN_PLACE(time, kept)                                                \
  do {                                                                            \
    long number = SYS_nanosleep;                                                  \
    __asm__ volatile("cmp %0, %0; mov %4, %%eax; syscall; setz %1; mov $0, %%eax" \
                     : "+a"(number), "=d"(kept)                                   \
                     : "D"(time), "S"(0), "i"(SYS_nanosleep)                      \
                     : "rcx", "r11", "memory");                                   \
  } while (0)

#define BREAKPOINT() __asm__ volatile("int3")
#define ILLEGAL_INSTRUCTION() __builtin_trap()
#define DIVIDE(number, zero) ((number) / (zero))
