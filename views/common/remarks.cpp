#include "views/common/remarks.h"

namespace mixtrace::views {

std::string_view entry_remark(analysis::Origin origin, bool is_start_estimated) {
  using analysis::Origin;
  if (origin == Origin::kCalled) return is_start_estimated ? "estimated" : "";
  if (origin == Origin::kResumed) return is_start_estimated ? "resumed, estimated" : "resumed";
  return origin == Origin::kForked ? "before fork" : "earlier";
}

std::string_view ending_remark(analysis::Ending ending) {
  using analysis::Ending;
  switch (ending) {
    case Ending::kReturned:
      return {};
    case Ending::kEstimated:
      return "estimated";
    case Ending::kAbandoned:
      return "left without returning";
    case Ending::kUnfinished:
      return "unfinished";
    case Ending::kPastRange:
      return "later";
    case Ending::kReplaced:
      return "exec";
    case Ending::kCutOff:
      return "records lost";
    case Ending::kUnrecorded:
    case Ending::kOutOfView:
      return "tracing off";
  }
  return {};
}

}  // namespace mixtrace::views
