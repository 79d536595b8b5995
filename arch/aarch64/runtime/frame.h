// What the stubs, the assembly and the runtime agree on, beyond arch/hook_abi/layout.h.
#pragma once

// A site is followed by one instruction that takes x16 and x17 off the stack, and then its body.
#define MIXTRACE_SITE_OWN_BODY 20

#define MIXTRACE_SAVED_SIZE 192  // Of machine::EntryRegisters.

// Bits of mixtrace_vector_units.
#define MIXTRACE_HAS_SVE 0
#define MIXTRACE_HAS_SME 1
