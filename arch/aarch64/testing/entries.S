// Every instruction that depends on its own address, first in a function. Each takes a number in
// x0 and gives one. `filler` leaves room for a far patch.
.macro FUNCTION name
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
#ifdef __ARM_FEATURE_BTI_DEFAULT
	bti c
#endif
.endm

.macro END name, filler=2
	.rept \filler
	add x0, x0, 1
	.endr
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

.macro LITERAL name, load, then:vararg
FUNCTION \name
	\load, literal
	\then
END \name
.endm

.macro BRANCH name, branch:vararg
FUNCTION \name
	\branch 1f
	add x0, x0, 100
	add x0, x0, 1000
1:
END \name
.endm

	.text
	.p2align 4
literal:
	.quad 0x1122334488776655, 0x0102030405060708

FUNCTION with_adr
	adr x1, literal
	ldr x0, [x1, 8]
END with_adr

FUNCTION with_adrp
	adrp x1, literal
	ldr x0, [x1, :lo12:literal]
END with_adrp

	LITERAL with_ldr_w, "ldr w1", add x0, x0, x1
	LITERAL with_ldr_x, "ldr x1", add x0, x0, x1
	LITERAL with_ldrsw, "ldrsw x1", add x0, x0, x1
	LITERAL with_ldr_s, "ldr s1", fmov x0, d1
	LITERAL with_ldr_d, "ldr d1", fmov x0, d1
	LITERAL with_ldr_q, "ldr q1", fmov x0, v1.d[1]
	LITERAL with_prfm, "prfm pldl1keep", add x0, x0, 7

	BRANCH with_b, b
	BRANCH with_cbz, cbz x0,
	BRANCH with_cbnz, cbnz w0,
	BRANCH with_tbz, tbz x0, 33,
	BRANCH with_tbnz, tbnz w0, 1,

FUNCTION with_b_cond
	cmp x0, 2
	b.lt 1f
	add x0, x0, 100
1:
END with_b_cond

FUNCTION with_bl
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset 30, -8
	mov x29, sp
	bl with_cbz
	ldp x29, x30, [sp], 16
END with_bl

// No far patch fits these two.
FUNCTION only_returns
END only_returns, filler=0

FUNCTION loops_to_second
	and x1, x0, 7
1:	add x0, x0, 3
	subs x1, x1, 1
	b.gt 1b
END loops_to_second

// In a guarded page only a direct call may come here.
	.globl without_pad
	.type without_pad, %function
without_pad:
	.cfi_startproc
	add x0, x0, 5
END without_pad

#ifdef __ARM_FEATURE_BTI_DEFAULT
// Debian 12's start files have no landing pads, and would keep the program from being guarded.
FUNCTION _start
	.cfi_undefined 30
	mov x5, x0
	adr x0, main
	ldr x1, [sp]
	add x2, sp, 8
	mov x3, 0
	mov x4, 0
	mov x6, sp
	bl __libc_start_main
END _start

	.section .note.gnu.property, "a"
	.p2align 3
	.word 4, 16, 5  // NT_GNU_PROPERTY_TYPE_0
	.asciz "GNU"
	.word 0xc0000000, 4, 3, 0  // BTI and PAC
#endif

	.section .note.GNU-stack, "", %progbits
