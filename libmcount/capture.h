// Records what goes with a call that is kept: its values, call site, counters and watch points.
// Only the general hook and compiled-in calls come here.
#pragma once

#include "libmcount/process.h"
#include "protocol/capture.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Null unless some option asks for any of this.
inline const protocol::EventSettings* event_settings() {
  return property_of<protocol::EventSettings>(0, protocol::FunctionProperty::kCapture);
}

// The frame is filled in. `registers` is null where the program's are gone: in compiled-in calls,
// and at the exit of a call that is being unwound.
void capture_before_entry(Thread& thread, const Frame& frame,
                          const machine::EntryRegisters* registers);
void capture_after_entry(Thread& thread, Frame& frame);
void capture_before_exit(Thread& thread, Frame& frame, const machine::EntryRegisters* registers,
                         Ticks now);
// For the second return of a setjmp, which has no frame.
void capture_result(Thread& thread, std::uint32_t function, int result);

// Where a call's values are all that sets it apart, these do what the keep-all hook does, and add
// the values. They return null or false, having changed nothing, if the call needs the slow path.
Frame* begin_call_with_values(Thread& thread, const protocol::Site& site,
                              machine::EntryRegisters& registers);
bool end_call_with_values(Thread& thread, Frame& frame, const machine::EntryRegisters& registers);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
