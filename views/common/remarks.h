// How a call began or ended, in a word or two. Empty for a plain call, and a plain return.
#pragma once

#include <string_view>

#include "analysis/call.h"

namespace mixtrace::views {

// Where remarks on the entry and on the exit share one place.
inline constexpr std::string_view kEstimatedStartRemark = "estimated start";

std::string_view entry_remark(analysis::Origin origin, bool is_start_estimated);
std::string_view ending_remark(analysis::Ending ending);

}  // namespace mixtrace::views
