// How the stand-ins of --track=async report. Any text may be null.
#pragma once

#include "probes/async/wire.h"
#include "protocol/ring.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::async {

using protocol::AsyncKind;
using protocol::AsyncOutcome;
using protocol::AsyncRecord;

void log(protocol::Ticks time, AsyncRecord record, const char* name = nullptr,
         const char* error = nullptr);

// These two start an operation now, and add the call path. The first also adds the caller's line.
void log_start(AsyncRecord record, const char* name = nullptr);
void log_insertion(AsyncRecord record, const char* name, const char* file, const char* function);

// The thread may have waited for the recorder since `entered`.
void log_pause(protocol::Ticks entered);

}  // namespace mixtrace::runtime::async
#pragma GCC visibility pop
