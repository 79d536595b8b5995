#pragma once

#include <span>

#include "probes/probe.h"

namespace mixtrace::probes {

std::span<const Probe> all_probes();

}  // namespace mixtrace::probes
