// The files of page/ as one text, which CMake makes. The title and the data go between its parts.
#pragma once

#include <string_view>

namespace mixtrace::views::html {

extern const std::string_view kBeforeTitle, kBeforeData, kAfterData;

}  // namespace mixtrace::views::html
