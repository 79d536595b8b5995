// How a call began or ended, in a word or two. Empty for a plain call, and a plain return.
#pragma once

#include <string_view>

#include "analysis/call.h"

namespace mixtrace::views {

std::string_view origin_remark(analysis::Origin origin);
std::string_view ending_remark(analysis::Ending ending);

}  // namespace mixtrace::views
