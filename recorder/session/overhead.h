// Estimates what a recording has cost, and names the functions to leave out of the next.
#pragma once

#include "recorder/rings/ring_reader.h"
#include "recorder/services/code_places.h"
#include "recorder/setup/config.h"
#include "recorder/system/clock.h"
#include "trace/model.h"

namespace mixtrace::recorder {

// Once the program has ended.
trace::Overhead estimate_overhead(const Config& config, const RingTotals& rings, const Clock& clock,
                                  const protocol::ControlPage& control, Registry& registry);

}  // namespace mixtrace::recorder
