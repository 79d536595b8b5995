#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mixtrace::cmds {

// Splits an option file into words at white space. Quotes keep a word together, and a # at the
// start of a word comments out the rest of its line. `path` is for errors.
std::vector<std::string> split_option_file(std::string_view text, const std::string& path);

// Throws Error if it cannot be read.
std::vector<std::string> read_option_file(const std::string& path);

}  // namespace mixtrace::cmds
