// The stubs to which marked calls return, and the hooks around system calls. The file of this name
// for x86-64 explains both.
#include "arch/hook_abi/layout.h"

	.text

	.globl mixtrace_marks_begin, mixtrace_marks_end
	.hidden mixtrace_marks_begin, mixtrace_marks_end
	.p2align 4
	.type mixtrace_marks_begin, %function
mixtrace_marks_begin:
	.cfi_startproc
	.cfi_personality 0x1b, mixtrace_personality
	// DW_CFA_expression: x30 is saved at p + *(uint32_t*)p, where p is (x30 & MASK) + 12. The mask
	// also takes off a signature.
	.cfi_escape 0x10, 30, 18, 0x8e, 0, 0x0e, 0xf0, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0
	.cfi_escape 0x1a, 0x23, 12, 0x12, 0x94, 4, 0x22
	.set .Lnumber, 0
	.rept MIXTRACE_MARK_COUNT
	nop
	bl mixtrace_mark_return
	brk 0
	.long mixtrace_mark_slots + MIXTRACE_MARK_SIZE * .Lnumber - .
	.set .Lnumber, .Lnumber + 1
	.endr
	.cfi_endproc
mixtrace_marks_end:
	.size mixtrace_marks_begin, . - mixtrace_marks_begin

// The stub has pushed x16 and x30, and has put the address in the program at which it stands into
// x16. Each hook keeps all other registers and the flags, and points x13 at the thread.
#define PUSHED 48

.macro WAIT_HOOK name
	.globl mixtrace_hook_\name
	.hidden mixtrace_hook_\name
	.p2align 5
	.type mixtrace_hook_\name, %function
mixtrace_hook_\name:
	.cfi_startproc
	.cfi_signal_frame
	.cfi_return_column 16
	.cfi_def_cfa_offset 16
	.cfi_offset 30, -8
	stp x14, x15, [sp, -32]!
	.cfi_def_cfa_offset PUSHED
	mrs x14, nzcv
	stp x13, x14, [sp, 16]
	mrs x13, tpidr_el0
	adrp x14, :gottprel:mixtrace_thread
	ldr x14, [x14, :gottprel_lo12:mixtrace_thread]
	ldr x13, [x13, x14]
.endm

.macro END_WAIT_HOOK name
	ldp x13, x14, [sp, 16]
	msr nzcv, x14
	ldp x14, x15, [sp], 32
	.cfi_def_cfa_offset 16
	ret
	.cfi_endproc
	.size mixtrace_hook_\name, . - mixtrace_hook_\name
.endm

.macro UNLESS_LATCH_IS_OPEN label
	adrp x14, mixtrace_fork_page
	ldr x14, [x14, :lo12:mixtrace_fork_page]
	ldr x15, [x13, MIXTRACE_THREAD_LATCH]
	cmp x14, x15
	b.ne \label
.endm

// Fills in a machine::StackRegisters. `pushed` is how far the stack pointer is below the program's.
.macro STORE_STACK_REGISTERS base, offset, pushed
	add x14, sp, \pushed
	ldr x15, [x14, -8]
	stp x16, x14, [\base, \offset]
	stp x29, x19, [\base, \offset + 16]
	str x15, [\base, \offset + 32]
.endm

	.globl mixtrace_waits_begin, mixtrace_waits_end
	.hidden mixtrace_waits_begin, mixtrace_waits_end
mixtrace_waits_begin:

WAIT_HOOK wait_begin
	UNLESS_LATCH_IS_OPEN 1f
	ldr x13, [x13, MIXTRACE_THREAD_RING]
	str x0, [x13, MIXTRACE_WAIT_OVERWRITTEN]
	STORE_STACK_REGISTERS x13, MIXTRACE_WAIT_REGISTERS, PUSHED
	add x13, x13, MIXTRACE_WAIT_SINCE
	ldr x14, [x13]
	cbnz x14, 1f
	mrs x14, cntvct_el0
	stlr x14, [x13]
1:
END_WAIT_HOOK wait_begin

#define SAVED 176

WAIT_HOOK wait_end
	adrp x14, mixtrace_counter_may_fault
	ldrb w14, [x14, :lo12:mixtrace_counter_may_fault]
	cbnz w14, 2f
	mrs x14, cntvct_el0
	ldr x15, [x13, MIXTRACE_THREAD_NEXT_LOOK]
	cmp x14, x15
	b.hs 2f
	UNLESS_LATCH_IS_OPEN 3f
	ldr x15, [x13, MIXTRACE_THREAD_RING]
	ldr x14, [x15, MIXTRACE_WAIT_SINCE]
	cbz x14, 3f
	str xzr, [x15, MIXTRACE_WAIT_SINCE]
	mrs x15, cntvct_el0
	sub x14, x15, x14
	ldr x15, [x13, MIXTRACE_THREAD_WAITED]
	add x15, x15, x14
	str x15, [x13, MIXTRACE_THREAD_WAITED]
	b 3f
2:	sub sp, sp, SAVED
	.cfi_def_cfa_offset PUSHED + SAVED
	STORE_STACK_REGISTERS sp, 0, PUSHED + SAVED
	.cfi_offset 16, -(PUSHED + SAVED)
	str x30, [sp, 40]
	stp x0, x1, [sp, 48]
	stp x2, x3, [sp, 64]
	stp x4, x5, [sp, 80]
	stp x6, x7, [sp, 96]
	stp x8, x9, [sp, 112]
	stp x10, x11, [sp, 128]
	stp x12, x17, [sp, 144]
	str x18, [sp, 160]
	mov x0, sp
	bl mixtrace_end_wait
	ldp x14, x30, [sp, 32]
	str x14, [sp, PUSHED + SAVED - 8]  // A mark may have changed the program's link register.
	ldp x0, x1, [sp, 48]
	ldp x2, x3, [sp, 64]
	ldp x4, x5, [sp, 80]
	ldp x6, x7, [sp, 96]
	ldp x8, x9, [sp, 112]
	ldp x10, x11, [sp, 128]
	ldp x12, x17, [sp, 144]
	ldr x18, [sp, 160]
	ldr x16, [sp], SAVED
	.cfi_def_cfa_offset PUSHED
	.cfi_same_value 16
3:
END_WAIT_HOOK wait_end

mixtrace_waits_end:

	.section .note.GNU-stack, "", %progbits
