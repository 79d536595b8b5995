// A system call keeps only the low 128 bits of each SVE register, clears the predicates, and ends
// SME's streaming mode. A hooked function may have arguments in all of these, so they wait on the
// stack. Nothing else in the runtime can change them.
#include "arch/aarch64/runtime/frame.h"

#define SVCR s3_3_c4_c2_2
#define START_STREAMING .inst 0xd503437f  // smstart sm

	.arch_extension sve

.macro EACH_REGISTER operation
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
	\operation z\n, [sp, \n + 3, mul vl]
	.endr
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
	\operation p\n, [sp, \n, mul vl]
	.endr
.endm

// Takes the six arguments, and then the number.
	.text
	.p2align 4
	.globl mixtrace_system_call
	.hidden mixtrace_system_call
	.type mixtrace_system_call, %function
mixtrace_system_call:
	.cfi_startproc
	mov x8, x6
	adrp x9, mixtrace_vector_units
	ldr w9, [x9, :lo12:mixtrace_vector_units]
	mov x10, 0
	tbz w9, MIXTRACE_HAS_SME, 1f
	mrs x10, SVCR  // Bit 0: streaming.
	tbnz x10, 0, 2f
1:	tbnz w9, MIXTRACE_HAS_SVE, 2f
	svc 0
	ret

2:	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset 29, -16
	.cfi_offset 30, -8
	mov x29, sp
	.cfi_def_cfa_register 29
	addvl sp, sp, -32
	addvl sp, sp, -3  // Room for 24 predicates.
	EACH_REGISTER str
	tbnz x10, 0, 3f
	rdffr p0.b
	str p0, [sp, 16, mul vl]
	svc 0
	ldr p0, [sp, 16, mul vl]
	wrffr p0.b
	b 4f
3:	mrs x11, fpsr  // A change of mode sets all of its flags.
	svc 0
	START_STREAMING
	msr fpsr, x11
4:	EACH_REGISTER ldr
	mov sp, x29
	ldp x29, x30, [sp], 16
	.cfi_def_cfa 31, 0
	.cfi_restore 29
	.cfi_same_value 30
	ret
	.cfi_endproc
	.size mixtrace_system_call, . - mixtrace_system_call

	.bss
	.p2align 2
	.globl mixtrace_vector_units
	.hidden mixtrace_vector_units
mixtrace_vector_units:
	.zero 4

	.section .note.GNU-stack, "", %progbits
