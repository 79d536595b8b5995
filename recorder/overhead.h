// Estimates what a recording has cost, and names the functions to leave out of the next.
#pragma once

#include "recorder/clock.h"
#include "recorder/module_service.h"
#include "recorder/record.h"
#include "recorder/ring_reader.h"
#include "trace/model.h"

namespace mixtrace::recorder {

// Once the program has ended.
trace::Overhead estimate_overhead(const Config& config, const RingTotals& rings, const Clock& clock,
                                  const protocol::ControlPage& control, ModuleService& modules);

}  // namespace mixtrace::recorder
