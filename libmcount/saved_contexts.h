// Tells how long the program may still jump back to what a setjmp or getcontext has saved.
//
// A context lasts until its buffer is filled again. Programs that handle errors so use the same few
// buffers over and over, while each coroutine or continuation has its own.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Sets Frame::is_saved and Frame::context of the open calls.
void note_saved_context(Thread& thread, std::uint64_t buffer, std::uint64_t stack_pointer);

// Call before a longjmp closes any call.
void note_jump(Thread& thread, std::uint64_t target);

// For a running call that has just got its frame.
void save_if_due(const Thread& thread, Frame& frame);

// For a frame that is_saved. False also if nothing is known.
bool is_in_lasting_context(const Frame& frame);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
