// The options that ask for the kernel's side of a recording.
#pragma once

#include <cstdint>
#include <vector>

#include "filter/config.h"

namespace mixtrace::recorder {

struct KernelConfig {
  bool default_events = true;             // Not --no-event.
  bool switches = true;                   // Not --no-sched.
  std::uint32_t depth = 0;                // -K. With 0 no function is traced.
  std::uint64_t buffer_size = 0;          // --kernel-buffer
  std::vector<filter::RuleOption> rules;  // Those for @kernel.
};

// Moves the items for @kernel from `rules` to `kernel`. Throws Error.
void take_kernel_rules(std::vector<filter::RuleOption>& rules, KernelConfig& kernel);

}  // namespace mixtrace::recorder
