#include "probes/all_probes.h"

namespace mixtrace::probes {

// Each is defined in probes/NAME/probe.cpp.
#define MIXTRACE_PROBE(name) Probe describe_##name();
#include "probes/list.inc"
#undef MIXTRACE_PROBE

std::span<const Probe> all_probes() {
  static const Probe probes[] = {
#define MIXTRACE_PROBE(name) describe_##name(),
#include "probes/list.inc"
#undef MIXTRACE_PROBE
  };
  return probes;
}

}  // namespace mixtrace::probes
