// The stubs to which marked calls return, and the hooks around system calls.
#include "arch/hook_abi/layout.h"
#include "arch/x86_64/runtime/clock.inc"

	.text

// A marked call's return address points at the `call` of its stub. The unwinder looks up the byte
// before that, the nop. One unwind rule serves all stubs, as each has at its end the distance to its
// slot, whose first word is the real return address.
	.globl mixtrace_marks_begin, mixtrace_marks_end
	.hidden mixtrace_marks_begin, mixtrace_marks_end
	.p2align 4
	.type mixtrace_marks_begin, @function
mixtrace_marks_begin:
	.cfi_startproc
	.cfi_personality 0x1b, mixtrace_personality
	.cfi_def_cfa_offset 0
	// DW_CFA_expression: rip is saved at p + *(uint32_t*)p, where p is (rip & ~15) + 12.
	.cfi_escape 0x10, 16, 11, 0x80, 0, 0x09, 0xf0, 0x1a, 0x23, 12, 0x12, 0x94, 4, 0x22
	.set .Lnumber, 0
	.rept MIXTRACE_MARK_COUNT
	.fill MIXTRACE_MARK_RETURN, 1, 0x90
	call mixtrace_mark_return
	.fill 7 - MIXTRACE_MARK_RETURN, 1, 0xcc
	.long mixtrace_mark_slots + MIXTRACE_MARK_SIZE * .Lnumber - .
	.set .Lnumber, .Lnumber + 1
	.endr
	.cfi_endproc
mixtrace_marks_end:
	.size mixtrace_marks_begin, . - mixtrace_marks_begin

// A system call destroys rcx and r11, so both hooks may use those. They get in rcx the address in
// the program at which they stand, and so look to an unwinder like a signal at that address. The
// code around them may have data in the red zone, and in the flags.
.macro WAIT_HOOK name
	.globl mixtrace_hook_\name
	.hidden mixtrace_hook_\name
	.p2align 5
	.type mixtrace_hook_\name, @function
mixtrace_hook_\name:
	.cfi_startproc
	.cfi_signal_frame
	.cfi_def_cfa_offset 0
	.cfi_register 16, 2
	lea -128(%rsp), %rsp
	.cfi_def_cfa_offset 128
	pushfq
	.cfi_adjust_cfa_offset 8
	PUSH_ALL r11, rax, rdx
	mov mixtrace_thread@gottpoff(%rip), %r11
	mov %fs:(%r11), %r11
.endm

.macro END_WAIT_HOOK name, destination
	POP_ALL rdx, rax, r11
	popfq
	.cfi_adjust_cfa_offset -8
	lea 128(%rsp), %rsp
	.cfi_def_cfa_offset 0
	jmp *%\destination
	.cfi_endproc
	.size mixtrace_hook_\name, . - mixtrace_hook_\name
.endm

.macro PUSH_ALL registers:vararg
	.irp register, \registers
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
.endm

.macro POP_ALL registers:vararg
	.irp register, \registers
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
.endm

// The ring is this thread's, of this process, only while the latch is open.
.macro UNLESS_LATCH_IS_OPEN label
	mov mixtrace_fork_page(%rip), %rdx
	cmp %rdx, MIXTRACE_THREAD_LATCH(%r11)
	jne \label
.endm

	.globl mixtrace_waits_begin, mixtrace_waits_end
	.hidden mixtrace_waits_begin, mixtrace_waits_end
mixtrace_waits_begin:

// Fills in the thread's protocol::Wait, and goes on to the system call at rcx.
WAIT_HOOK wait_begin
	UNLESS_LATCH_IS_OPEN 1f
	mov MIXTRACE_THREAD_RING(%r11), %r11
	mov %rax, MIXTRACE_WAIT_OVERWRITTEN(%r11)
	mov %rcx, MIXTRACE_WAIT_REGISTERS(%r11)
	lea 160(%rsp), %rax
	mov %rax, MIXTRACE_WAIT_REGISTERS + 8(%r11)
	mov %rbp, MIXTRACE_WAIT_REGISTERS + 16(%r11)
	mov %rbx, MIXTRACE_WAIT_REGISTERS + 24(%r11)
	cmpq $0, MIXTRACE_WAIT_SINCE(%r11)  // If a signal has interrupted a wait, its handler's join it.
	jne 1f
	READ_CLOCK
	mov %rax, MIXTRACE_WAIT_SINCE(%r11)
1:
END_WAIT_HOOK wait_begin, rcx

// Adds the wait to the thread's sum, or has the runtime look at the stack. Goes on at r11.
WAIT_HOOK wait_end
	cmpb $0, mixtrace_counter_may_fault(%rip)
	jne 2f
	READ_CLOCK
	cmp MIXTRACE_THREAD_NEXT_LOOK(%r11), %rax
	jae 2f
	UNLESS_LATCH_IS_OPEN 3f
	mov MIXTRACE_THREAD_RING(%r11), %rdx
	cmpq $0, MIXTRACE_WAIT_SINCE(%rdx)
	je 3f
	sub MIXTRACE_WAIT_SINCE(%rdx), %rax
	add %rax, MIXTRACE_THREAD_WAITED(%r11)
	movq $0, MIXTRACE_WAIT_SINCE(%rdx)
	jmp 3f
2:	lea 160(%rsp), %rax
	PUSH_ALL rsi, rdi, r8, r9, r10
	PUSH_ALL rax, rbx, rbp, rax, rcx  // A machine::StackRegisters.
	.cfi_offset 6, -224
	.cfi_offset 16, -240
	mov %rsp, %rbp
	.cfi_def_cfa_register 6
	mov %rsp, %rdi
	and $-16, %rsp
	call mixtrace_end_wait
	mov %rbp, %rsp
	.cfi_def_cfa_register 7
	POP_ALL rcx, rax, rbp
	.cfi_restore 6
	POP_ALL rax, rax, r10, r9, r8, rdi, rsi
	.cfi_register 16, 2
3:
END_WAIT_HOOK wait_end, r11

mixtrace_waits_end:

	.section .note.GNU-stack, "", @progbits
