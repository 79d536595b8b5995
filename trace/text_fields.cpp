#include "trace/text_fields.h"

#include <fmt/core.h>

namespace mixtrace::trace {

std::string seconds_text(Nanos time) {
  return fmt::format("{}.{:09}", time / kNanosPerSecond, time % kNanosPerSecond);
}

}  // namespace mixtrace::trace
