// Leaves the cycle counter in rax, and changes rdx.
.macro READ_CLOCK
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
.endm
