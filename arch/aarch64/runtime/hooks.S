// The hook. It *calls* the traced function, as arch/x86_64/runtime/hooks.S explains:
//
//   1. The function's entry branches to its stub, which pushes x16 and x17, points x17 at the
//      function's Site and branches here.
//   2. We move x30 and x19 into a Frame and point x19 at it. Stack arguments stay where they were.
//   3. We call the body through x30. It returns to us; we log the exit, restore both and return.
//
// Every register is preserved, the flags too: hand-written code keeps values even in x16 and x17
// across a local call. We sign no return address, so the body may sign the one that it gets.
// There is no red zone, and the stack pointer moves before anything is saved.
//
// The runtime takes a call's stack pointer to be 8 below the real one, as if the call had pushed
// its return address. So a callee's is always below its caller's, as on x86-64.
#include "arch/hook_abi/layout.h"
#include "arch/aarch64/runtime/frame.h"

#define THREAD(field) [x13, MIXTRACE_THREAD_##field]
#define FRAME(field, base) [base, MIXTRACE_FRAME_##field]
#define SCRATCH_SIZE 48

// DW_CFA_expression with DW_OP_breg19: the register is saved at an offset from x19.
#define CFI_X30_IN_FRAME .cfi_escape 0x10, 30, 2, 0x83, MIXTRACE_FRAME_RETURN
#define CFI_X19_IN_FRAME .cfi_escape 0x10, 19, 2, 0x83, MIXTRACE_FRAME_ANCHOR

.macro FUNCTION name
	.p2align 5
	.type \name, %function
\name:
	.cfi_startproc
.endm

// One that a stub branches to.
.macro HOOK name
FUNCTION mixtrace_hook_\name
	.cfi_def_cfa_offset 16
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

// Frees x13 to x15 and the flags, below what the stub has pushed.
.macro SAVE_SCRATCH
	stp x14, x15, [sp, -32]!
	.cfi_def_cfa_offset SCRATCH_SIZE
	mrs x14, nzcv
	stp x13, x14, [sp, 16]
.endm

.macro RESTORE_SCRATCH
	ldp x13, x14, [sp, 16]
	msr nzcv, x14
	ldp x14, x15, [sp], 32
	.cfi_def_cfa_offset 16
.endm

.macro RESTORE_SCRATCH_AND_LINKAGE
	RESTORE_SCRATCH
	ldp x16, x17, [sp], 16
	.cfi_def_cfa_offset 0
.endm

// Points x13 at the thread. The epoch is 0 in a forked child, and matches no latch.
.macro CLOSE_LATCH otherwise
	mrs x13, tpidr_el0
	adrp x14, :gottprel:mixtrace_thread
	ldr x14, [x14, :gottprel_lo12:mixtrace_thread]
	ldr x13, [x13, x14]
	adrp x14, mixtrace_fork_page
	ldr x14, [x14, :lo12:mixtrace_fork_page]
	ldr x15, THREAD(LATCH)
	cmp x14, x15
	b.ne \otherwise
	mov x14, sp
	str x14, THREAD(LATCH)
.endm

.macro OPEN_LATCH
	ldr x14, THREAD(IDLE)
	str x14, THREAD(LATCH)
.endm

// Stamps and publishes the record at x15, whose second word is x17.
.macro COMMIT_RECORD
	mrs x14, cntvct_el0
	stp x14, x17, [x15], 16
	str x15, THREAD(CURSOR)
	ldr x14, THREAD(RING)
	stlr x15, [x14]
.endm

// Fills the next frame and points x19 at it. Leaves the function's SiteInfo in x17.
.macro TAKE_FRAME
	ldr w14, THREAD(UNTIL_SAMPLE)
	sub w14, w14, 1
	str w14, THREAD(UNTIL_SAMPLE)
	tbnz w14, 31, give_up_entry
	ldr x14, THREAD(TOP)
	ldr x15, FRAME(GUARD, x14)
	add x16, sp, SCRATCH_SIZE - 8
	cmp x16, x15
	b.hs 8f
1:	ldr x15, FRAME(NEXT, x14)
	cbz x15, give_up_entry
	stp x30, x19, FRAME(RETURN, x15)
	ldp x14, x17, [x17, MIXTRACE_SITE_BODY]
	stp x14, x16, FRAME(BODY, x15)
	str x17, FRAME(INFO, x15)
	mov x19, x15
	CFI_X19_IN_FRAME
.endm

// The cold half of TAKE_FRAME: the stack is no deeper than at the innermost open call. That is in
// order only for a tail call from it, which still has its frame in x19.
.macro CHECK_TAIL_CALL
	.cfi_def_cfa_offset SCRATCH_SIZE
8:	ccmp x14, x19, 0, eq
	b.ne give_up_entry
	adr x15, .Lbegin
	cmp x30, x15
	adr x15, .Lend
	ccmp x30, x15, 2, hs
	b.lo 1b
	b give_up_entry
.endm

// Calls the body in x30, and then puts the real return address back there.
//
// An unwinder looks up the byte before a return address. Only that byte has the personality, so a
// thread that is cancelled at any instruction here is not taken for a call being unwound.
.macro CALL_BODY
	.byte 0xc0, 0x03, 0x3f  // blr x30, but for its last byte
	.cfi_endproc
	.cfi_startproc
	.cfi_personality 0x1b, mixtrace_personality
	CFI_X30_IN_FRAME
	CFI_X19_IN_FRAME
	.byte 0xd6
	.cfi_endproc
	.cfi_startproc
	CFI_X30_IN_FRAME
	CFI_X19_IN_FRAME
	ldr x30, FRAME(RETURN, x19)
	.cfi_same_value 30
	stp x16, x17, [sp, -16]!
	.cfi_def_cfa_offset 16
	SAVE_SCRATCH
.endm

.macro LOAD_BODY
	RESTORE_SCRATCH_AND_LINKAGE
	CFI_X30_IN_FRAME
	ldr x30, FRAME(BODY, x19)
.endm

// Pushes the frame, runs the function, and checks that its frame is still the innermost and may
// serve the next call.
.macro RUN_FUNCTION
	str x19, THREAD(TOP)
	OPEN_LATCH
	LOAD_BODY
	CALL_BODY
	CLOSE_LATCH slow_exit
	ldr x14, THREAD(TOP)
	cmp x14, x19
	b.ne give_up_exit
	ldrb w14, FRAME(IS_SAVED, x19)
	cbnz w14, give_up_exit
.endm

.macro POP_FRAME
	ldr x14, FRAME(PARENT, x19)
	str x14, THREAD(TOP)
	ldr x19, FRAME(ANCHOR, x19)
	.cfi_restore 19
.endm

.macro RETURN
	OPEN_LATCH
	RESTORE_SCRATCH_AND_LINKAGE
	ret
.endm

// Completes a machine::EntryRegisters at the stack pointer.
.macro SAVE_ALL x8_at_entry
	stp x0, x1, [sp, SCRATCH_SIZE - MIXTRACE_SAVED_SIZE]!
	.cfi_def_cfa_offset MIXTRACE_SAVED_SIZE
	stp x2, x3, [sp, 16]
	stp x4, x5, [sp, 32]
	stp x6, x7, [sp, 48]
	stp x8, x9, [sp, 64]
	stp x10, x11, [sp, 80]
	stp x12, x18, [sp, 96]
	stp \x8_at_entry, x19, [sp, 112]
	stp x29, x30, [sp, 128]
	.cfi_offset 19, 120 - MIXTRACE_SAVED_SIZE
	.cfi_offset 29, 128 - MIXTRACE_SAVED_SIZE
	.cfi_offset 30, 136 - MIXTRACE_SAVED_SIZE
	add x29, sp, 128
.endm

// Undoes SAVE_ALL, and leaves the verdict in x14 and x15. The copy of the return address goes, or
// machine::holds_return_address() might find it.
.macro RESTORE_ALL
	mov x14, x0
	mov x15, x1
	ldp x29, x30, [sp, 128]
	ldr x19, [sp, 120]
	.cfi_restore 19
	.cfi_restore 29
	.cfi_same_value 30
	str xzr, [sp, 136]
	ldp x12, x18, [sp, 96]
	ldp x10, x11, [sp, 80]
	ldp x8, x9, [sp, 64]
	ldp x6, x7, [sp, 48]
	ldp x4, x5, [sp, 32]
	ldp x2, x3, [sp, 16]
	ldp x0, x1, [sp], MIXTRACE_SAVED_SIZE - SCRATCH_SIZE
	.cfi_def_cfa_offset SCRATCH_SIZE
.endm

// Goes on at x16, whose old value is lost. Any call to an exported function may do that.
.macro LEAVE_THROUGH_X16
	add sp, sp, 16
	.cfi_def_cfa_offset 0
	br x16
.endm

	.text
	.globl mixtrace_hooks_begin, mixtrace_hooks_end, mixtrace_hook_table
	.hidden mixtrace_hooks_begin, mixtrace_hooks_end, mixtrace_hook_table
	.p2align 2
mixtrace_hooks_begin:
.Lbegin:
	brk 0

HOOK keep_all
	SAVE_SCRATCH
	CLOSE_LATCH slow_entry
	ldp x14, x15, THREAD(CURSOR)
	cmp x14, x15
	b.hs give_up_entry
	TAKE_FRAME
	ldr x15, THREAD(CURSOR)
	COMMIT_RECORD
	RUN_FUNCTION
	ldp x15, x14, THREAD(CURSOR)
	cmp x15, x14
	b.hs give_up_exit
	POP_FRAME
	mov x17, MIXTRACE_RECORD_EXIT << 32
	COMMIT_RECORD
	RETURN
	CHECK_TAIL_CALL
END mixtrace_hook_keep_all

// Holds the entry, and forgets the call if it was short and has not been logged since.
HOOK timed
	SAVE_SCRATCH
	CLOSE_LATCH slow_entry
	TAKE_FRAME
	mrs x14, cntvct_el0
	ldr x15, THREAD(HELD)
	stp x14, x17, [x15], 16
	stp x15, x14, THREAD(HELD)
	RUN_FUNCTION
	mrs x14, cntvct_el0
	str x14, THREAD(LAST_TIME)
	ldr x15, THREAD(HELD)
	ldr x16, [x15, -16]!
	ldr x17, THREAD(MIN_DURATION)
	sub x14, x14, x16
	cmp x16, 1  // protocol::kLogged
	ccmp x14, x17, 2, ne
	b.hs give_up_exit
	POP_FRAME
	str wzr, [x15, 8]
	str x15, THREAD(HELD)
	RETURN
	CHECK_TAIL_CALL
END mixtrace_hook_timed

HOOK general
	SAVE_SCRATCH
	b slow_entry
give_up_entry:
	OPEN_LATCH
slow_entry:
	SAVE_ALL x8
	mov x19, x17
	mov x0, sp
	mov x1, x17
	bl mixtrace_enter  // Gives the frame or null, and the body.
	mov x17, x19
	RESTORE_ALL
	cbnz x14, 2f
	add x16, x17, MIXTRACE_SITE_OWN_BODY
	cmp x16, x15
	b.ne 1f
	sub x16, x16, 4
	RESTORE_SCRATCH
	br x16
	.cfi_def_cfa_offset SCRATCH_SIZE
1:	mov x16, x15  // A stand-in.
	RESTORE_SCRATCH
	LEAVE_THROUGH_X16
	.cfi_def_cfa_offset SCRATCH_SIZE
2:	mov x19, x14
	CFI_X19_IN_FRAME
	LOAD_BODY
	str x8, FRAME(BODY, x19)  // The function need not keep it, and its result may be wanted.
	CALL_BODY
	b slow_exit
give_up_exit:
	OPEN_LATCH
slow_exit:
	mov x14, x19
	ldr x15, FRAME(BODY, x19)
	ldr x19, FRAME(ANCHOR, x19)
	.cfi_restore 19
leave_frame:
	SAVE_ALL x15
	mov x0, x14
	mov x1, sp
	bl mixtrace_leave  // Gives _Unwind_Resume or null, and the exception.
	RESTORE_ALL
	cbnz x14, 3f
	RESTORE_SCRATCH_AND_LINKAGE
	ret
	.cfi_def_cfa_offset SCRATCH_SIZE
3:	mov x0, x15  // As if the caller had called it in place of the function.
	mov x16, x14
	RESTORE_SCRATCH
	LEAVE_THROUGH_X16
END mixtrace_hook_general
// A mark's stub has called this, so x30 points into that stub.
	.globl mixtrace_mark_return
	.hidden mixtrace_mark_return
FUNCTION mixtrace_mark_return
	stp x16, x17, [sp, -16]!
	.cfi_def_cfa_offset 16
	SAVE_SCRATCH
	add x15, x30, 4
	ldr w14, [x15]
	add x15, x15, x14
	ldp x30, x14, [x15]
	mov x15, x8
	b leave_frame
END mixtrace_mark_return

mixtrace_hooks_end:
.Lend:

HOOK unrecorded
	ldr x16, [x17, MIXTRACE_SITE_BODY]
	LEAVE_THROUGH_X16
END mixtrace_hook_unrecorded

// Each of these is an ordinary function that gets the site as one more argument.
.macro STAND_IN name, register
HOOK \name
	mov \register, x17
	add sp, sp, 16
	.cfi_def_cfa_offset 0
	b mixtrace_\name
END mixtrace_hook_\name
.endm

	STAND_IN sigaction, x3
	STAND_IN sigaltstack, x2
	STAND_IN unwind_backtrace, x2

// Calls to these become NOPs. Any that remain must change no register.
	.globl mcount, _mcount
	.type _mcount, %function
FUNCTION mcount
_mcount:
	ret
END mcount

// The counter is always read, so one routine serves every call under a time filter. No plan has a
// tripwire.
	.section .data.rel.ro, "aw"
	.p2align 3
mixtrace_hook_table:
	.quad mixtrace_hook_keep_all, mixtrace_hook_timed, mixtrace_hook_timed, mixtrace_hook_timed
	.quad mixtrace_hook_timed, 0, mixtrace_hook_general
	.quad mixtrace_hook_wait_begin, mixtrace_hook_wait_end, mixtrace_hook_unrecorded
	.quad mixtrace_hook_sigaction, mixtrace_hook_sigaltstack, mixtrace_hook_unwind_backtrace

	.section .note.GNU-stack, "", %progbits
