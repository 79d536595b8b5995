// The hook. It *calls* the traced function, so no return address is swapped behind the back of the
// unwinder or the return predictor:
//
//   1. The function's entry jumps to its stub, which saves r11 at -8(%rsp), points r11 at the
//      function's Site and jumps here.
//   2. We move the return address and rbx into a Frame and point rbx at it. Stack arguments stay
//      where they were.
//   3. We call the body. It returns to us; we log the exit, restore rbx and return.
//
// Every register but the flags is preserved, since callers built with -fipa-ra rely on scratch
// registers. The C++ behind the slow paths uses general registers only. Temporaries live in the red
// zone, which is free at a function's entry and exit and which signal delivery skips.
//
// While a hook works, the thread's latch holds its stack pointer, so that a signal handler can tell.
// If that handler never returns, the runtime repairs the thread. For that, a call is always logged
// before its frame is pushed, and its frame popped before its exit is logged.
#include "arch/hook_abi/layout.h"
#include "arch/x86_64/runtime/clock.inc"

#define SAVED_R11 -8(%rsp)
#define SAVED_RAX -16(%rsp)
#define SAVED_RDX -24(%rsp)
#define SAVED_RCX -32(%rsp)

#define THREAD(field) MIXTRACE_THREAD_##field(%rcx)
#define FRAME(field, base) MIXTRACE_FRAME_##field(base)

// DW_CFA_expression with DW_OP_breg3: the register is saved at an offset from rbx.
#define CFI_RETURN_ADDRESS_IN_FRAME .cfi_escape 0x10, 16, 2, 0x73, MIXTRACE_FRAME_RETURN
#define CFI_RBX_IN_FRAME .cfi_escape 0x10, 3, 2, 0x73, MIXTRACE_FRAME_ANCHOR

.macro FUNCTION name
	.p2align 5
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro SAVE_SCRATCH
	mov %rax, SAVED_RAX
	mov %rdx, SAVED_RDX
	mov %rcx, SAVED_RCX
.endm

.macro RESTORE_SCRATCH
	mov SAVED_RAX, %rax
	mov SAVED_RDX, %rdx
	mov SAVED_RCX, %rcx
.endm

// Points rcx at the thread. The epoch is 0 in a forked child, and matches no latch.
.macro CLOSE_LATCH otherwise
	mov mixtrace_thread@gottpoff(%rip), %rcx
	mov %fs:(%rcx), %rcx
	mov mixtrace_fork_page(%rip), %rax
	cmp %rax, THREAD(LATCH)
	jne \otherwise
	mov %rsp, THREAD(LATCH)
.endm

.macro OPEN_LATCH
	mov THREAD(IDLE), %rax
	mov %rax, THREAD(LATCH)
.endm

// Stamps and publishes the record at r11.
.macro COMMIT_RECORD
	rdtsc
	mov %eax, (%r11)
	mov %edx, 4(%r11)
	add $16, %r11
	mov %r11, THREAD(CURSOR)
	mov THREAD(RING), %rax
	mov %r11, (%rax)
.endm

// Pays for the code that has run in this frame since the last hook. Sets the sign flag in debt.
.macro SPEND_CREDIT frame, scratch, scratch32
	movzbl FRAME(QUIETNESS, \frame), \scratch32
	sub $MIXTRACE_LOUD_COST, \scratch
	add \scratch, THREAD(CREDIT)
.endm

// Leaves the time in rax, and changes rdx.
.macro RENEW_TIME
	READ_CLOCK
	mov %rax, THREAD(LAST_TIME)
	movq $MIXTRACE_FULL_CREDIT, THREAD(CREDIT)
.endm

// Fills the next frame and points rbx at it. Leaves the function's SiteInfo in r11, and with
// `spend` the flags of SPEND_CREDIT.
.macro TAKE_FRAME spend
	subl $1, THREAD(UNTIL_SAMPLE)
	js give_up_entry
	mov THREAD(TOP), %rdx
	cmp FRAME(GUARD, %rdx), %rsp
	jae 8f
1:	mov FRAME(NEXT, %rdx), %rax
	test %rax, %rax
	jz give_up_entry
	.if \spend
	SPEND_CREDIT %rdx, %rdx, %edx
	.endif
	mov (%rsp), %rdx
	mov %rdx, FRAME(RETURN, %rax)
	mov %rbx, FRAME(ANCHOR, %rax)
	mov MIXTRACE_SITE_BODY(%r11), %rdx
	mov %rdx, FRAME(BODY, %rax)
	mov %rsp, FRAME(GUARD, %rax)
	mov MIXTRACE_SITE_INFO(%r11), %r11
	mov %r11, FRAME(INFO, %rax)
	mov %rax, %rbx
	CFI_RBX_IN_FRAME
.endm

// The cold half of TAKE_FRAME: the stack is no deeper than at the innermost open call. That is in
// order only for a tail call from it, which still has its frame in rbx.
.macro CHECK_TAIL_CALL
8:	jne give_up_entry
	cmp %rdx, %rbx
	jne give_up_entry
	lea mixtrace_hooks_begin(%rip), %rax
	neg %rax
	add (%rsp), %rax
	cmp $(mixtrace_hooks_end - mixtrace_hooks_begin), %rax
	jb 1b
	jmp give_up_entry
.endm

// Calls the body, and then puts the real return address back on the stack.
//
// An unwinder looks up the byte before a return address. Only that byte has the personality, so a
// thread that is cancelled at any other instruction here is not taken for a call being unwound.
.macro CALL_BODY
	add $8, %rsp
	.cfi_def_cfa_offset 0
	CFI_RETURN_ADDRESS_IN_FRAME
	.byte 0xff, 0x53  // call *FRAME(BODY, %rbx), but for its displacement
	.cfi_endproc
	.cfi_startproc
	.cfi_personality 0x1b, mixtrace_personality
	.cfi_def_cfa_offset 0
	CFI_RETURN_ADDRESS_IN_FRAME
	CFI_RBX_IN_FRAME
	.byte MIXTRACE_FRAME_BODY
	.cfi_endproc
	.cfi_startproc
	.cfi_def_cfa_offset 0
	CFI_RETURN_ADDRESS_IN_FRAME
	CFI_RBX_IN_FRAME
	push FRAME(RETURN, %rbx)
	.cfi_def_cfa_offset 8
	.cfi_offset 16, -8
	SAVE_SCRATCH
.endm

// Pushes the frame, runs the function, and checks that its frame is still the innermost and may
// serve the next call.
.macro RUN_FUNCTION
	mov %rbx, THREAD(TOP)
	OPEN_LATCH
	RESTORE_SCRATCH
	mov SAVED_R11, %r11
	CALL_BODY
	CLOSE_LATCH slow_exit
	cmp THREAD(TOP), %rbx
	jne give_up_exit
	cmpb $0, FRAME(IS_SAVED, %rbx)
	jne give_up_exit
.endm

.macro POP_FRAME
	mov FRAME(PARENT, %rbx), %rax
	mov %rax, THREAD(TOP)
	mov FRAME(ANCHOR, %rbx), %rbx
	.cfi_restore 3
.endm

// Forgets the innermost held call; rdx is the end of the array.
.macro DROP_HELD_CALL
	sub $16, %rdx
	movl $0, 8(%rdx)
	mov %rdx, THREAD(HELD)
.endm

.macro RETURN
	OPEN_LATCH
	RESTORE_SCRATCH
	ret
.endm

// Completes a machine::EntryRegisters at rbp + 8 from the red zone down, and aligns the stack.
.macro SAVE_ALL
	lea -32(%rsp), %rsp
	.cfi_adjust_cfa_offset 32
	.irp register, rsi, rdi, r8, r9, r10, rbx, rbp
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	.cfi_offset 3, -88
	.cfi_offset 6, -96
	mov %rsp, %rbp
	.cfi_def_cfa_register 6
	and $-16, %rsp
.endm

// Undoes SAVE_ALL, but leaves the scratch registers in the red zone.
.macro RESTORE_ALL
	mov %rbp, %rsp
	.cfi_def_cfa_register 7
	.irp register, rbp, rbx, r10, r9, r8, rdi, rsi
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	lea 32(%rsp), %rsp
	.cfi_adjust_cfa_offset -32
	.cfi_restore 3
	.cfi_restore 6
.endm

	.text
	.globl mixtrace_hooks_begin, mixtrace_hooks_end, mixtrace_hook_table
	.hidden mixtrace_hooks_begin, mixtrace_hooks_end, mixtrace_hook_table
mixtrace_hooks_begin:
	int3

FUNCTION mixtrace_hook_keep_all
	SAVE_SCRATCH
	CLOSE_LATCH slow_entry
	mov THREAD(CURSOR), %rax
	cmp THREAD(LIMIT), %rax
	jae give_up_entry
	TAKE_FRAME spend=0
	mov THREAD(CURSOR), %rax
	mov %r11, 8(%rax)
	mov %rax, %r11
	COMMIT_RECORD
	RUN_FUNCTION
	mov THREAD(CURSOR), %rdx
	cmp THREAD(LIMIT), %rdx
	jae give_up_exit
	POP_FRAME
	mov %r11, SAVED_R11
	mov %rdx, %r11
	movl $0, 8(%r11)
	movl $MIXTRACE_RECORD_EXIT, 12(%r11)
	COMMIT_RECORD
	mov SAVED_R11, %r11
	RETURN
	CHECK_TAIL_CALL
END mixtrace_hook_keep_all

// Holds the entry, with a time that is recent enough.
.macro ENTER_STAMPED
	SAVE_SCRATCH
	CLOSE_LATCH slow_entry
	TAKE_FRAME spend=1
	mov THREAD(LAST_TIME), %rax
	jns 2f
	RENEW_TIME
2:	mov THREAD(HELD), %rdx
	mov %rax, (%rdx)
	mov %r11, 8(%rdx)
	lea 16(%rdx), %r11
	mov %r11, THREAD(HELD)
	cmpq $0, -16(%rdx)
	jne 4f
3:	mov %rax, -16(%rdx)  // Wrappers that have waited for a time take this one.
	sub $16, %rdx
	cmpq $0, -16(%rdx)
	je 3b
4:
.endm

// Forgets the call if it was short. rax is the time, and rdx the end of the held calls. A time that
// serves on credit may be old, so the slow path decides from half the threshold on. A logged call
// looks ancient, so its exit is logged too.
.macro LEAVE_IF_SHORT
	sub -16(%rdx), %rax
	add %rax, %rax
	cmp THREAD(MIN_DURATION), %rax
	jae give_up_exit
.endm

.macro FORGET_CALL
	POP_FRAME
	DROP_HELD_CALL
	RETURN
.endm

// A site of this hook has a quietness only once it dozes; see libmcount/resting.h.
FUNCTION mixtrace_hook_timed
	cmpb $0, MIXTRACE_SITE_QUIETNESS(%r11)
	jne mixtrace_hook_wrapper
	ENTER_STAMPED
	RUN_FUNCTION
	RENEW_TIME
	mov THREAD(HELD), %rdx
	LEAVE_IF_SHORT
	FORGET_CALL
	CHECK_TAIL_CALL
END mixtrace_hook_timed

FUNCTION mixtrace_hook_quiet
	ENTER_STAMPED
	RUN_FUNCTION
	SPEND_CREDIT %rbx, %rax, %eax
	mov THREAD(LAST_TIME), %rax
	jns 5f
	RENEW_TIME
5:	mov THREAD(HELD), %rdx
	LEAVE_IF_SHORT
	FORGET_CALL
	CHECK_TAIL_CALL
END mixtrace_hook_quiet

// A wrapper begins at the first time that a callee takes. If none takes any, it was short.
FUNCTION mixtrace_hook_wrapper
	SAVE_SCRATCH
	CLOSE_LATCH slow_entry
	TAKE_FRAME spend=1
	mov THREAD(HELD), %rdx
	movq $0, (%rdx)
	mov %r11, 8(%rdx)
	add $16, %rdx
	mov %rdx, THREAD(HELD)
	RUN_FUNCTION
	mov THREAD(HELD), %rdx
	SPEND_CREDIT %rbx, %rax, %eax
	cmpq $0, -16(%rdx)
	je 6f
	mov THREAD(LAST_TIME), %rax
	cmpq $0, THREAD(CREDIT)
	jns 5f
	RENEW_TIME
	mov THREAD(HELD), %rdx
5:	LEAVE_IF_SHORT
6:	FORGET_CALL
	CHECK_TAIL_CALL
END mixtrace_hook_wrapper

FUNCTION mixtrace_hook_general
	SAVE_SCRATCH
	jmp slow_entry
give_up_entry:
	OPEN_LATCH
slow_entry:
	SAVE_ALL
	lea 8(%rbp), %rdi
	mov %r11, %rsi
	call mixtrace_enter  // Gives the frame or null in rax, and the body in rdx.
	RESTORE_ALL
	test %rax, %rax
	jnz 1f
	mov %rdx, -40(%rsp)
	RESTORE_SCRATCH
	mov SAVED_R11, %r11
	jmp *-40(%rsp)
1:	mov %rax, %rbx
	CFI_RBX_IN_FRAME
	RESTORE_SCRATCH
	mov SAVED_R11, %r11
	CALL_BODY
	jmp slow_exit
give_up_exit:
	OPEN_LATCH
slow_exit:
	mov %r11, SAVED_R11
	mov %rbx, %rax
	mov FRAME(ANCHOR, %rbx), %rbx
	.cfi_restore 3
leave_frame:
	SAVE_ALL
	mov %rax, %rdi
	lea 8(%rbp), %rsi
	call mixtrace_leave  // Gives _Unwind_Resume or null in rax, and the exception in rdx.
	RESTORE_ALL
	test %rax, %rax
	jnz 2f
	RESTORE_SCRATCH
	mov SAVED_R11, %r11
	ret
2:	mov %rdx, %rdi  // As if the caller had called it in place of the function.
	jmp *%rax
END mixtrace_hook_general
// A mark's stub has called this, so the stub's address stands where the return address belongs.
	.globl mixtrace_mark_return
	.hidden mixtrace_mark_return
FUNCTION mixtrace_mark_return
	SAVE_SCRATCH
	mov %r11, SAVED_R11
	mov (%rsp), %rax
	and $-MIXTRACE_MARK_SIZE, %rax
	mov 12(%rax), %edx
	lea 12(%rax, %rdx), %rax
	mov (%rax), %rdx
	mov %rdx, (%rsp)
	mov MIXTRACE_MARK_FRAME(%rax), %rax
	jmp leave_frame
END mixtrace_mark_return

mixtrace_hooks_end:

// Called from the middle of a function, so it keeps the flags too.
FUNCTION mixtrace_hook_tripwire
	push %rcx
	.cfi_adjust_cfa_offset 8
	mov mixtrace_thread@gottpoff(%rip), %rcx
	mov %fs:(%rcx), %rcx
	mov THREAD(TOP), %rcx
	jrcxz 1f
	movb $0, FRAME(QUIETNESS, %rcx)
1:	pop %rcx
	.cfi_adjust_cfa_offset -8
	ret
END mixtrace_hook_tripwire

// Stand-ins replace exported functions, whose callers keep nothing in r11.
FUNCTION mixtrace_hook_unrecorded
	jmp *MIXTRACE_SITE_BODY(%r11)
END mixtrace_hook_unrecorded

// Each of these is an ordinary function that gets the site as one more argument.
.macro STAND_IN name, register
FUNCTION mixtrace_hook_\name
	mov %r11, %\register
	jmp mixtrace_\name
END mixtrace_hook_\name
.endm

	STAND_IN sigaction, rcx
	STAND_IN sigaltstack, rdx
	STAND_IN unwind_backtrace, rdx

// Calls to these become NOPs. Any that remain must change no register.
	.globl mcount, _mcount, __fentry__
	.type _mcount, @function
	.type __fentry__, @function
FUNCTION mcount
_mcount:
__fentry__:
	ret
END mcount

	.section .data.rel.ro, "aw"
	.p2align 3
mixtrace_hook_table:
	.quad mixtrace_hook_keep_all, mixtrace_hook_timed, mixtrace_hook_quiet, mixtrace_hook_wrapper
	.quad mixtrace_hook_timed  // The stub of a sized call has looked at the size.
	.quad mixtrace_hook_tripwire, mixtrace_hook_general
	.quad mixtrace_hook_wait_begin, mixtrace_hook_wait_end, mixtrace_hook_unrecorded
	.quad mixtrace_hook_sigaction, mixtrace_hook_sigaltstack, mixtrace_hook_unwind_backtrace

	.section .note.GNU-stack, "", @progbits
