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

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
