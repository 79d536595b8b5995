// This process's variables, and the lookups that depend on them or on its working directory.
#pragma once

#include <string>
#include <vector>

namespace mixtrace {

// Empty if it is not set.
std::string variable(const char* name);

// Where a program of this name may be, in the order of PATH.
std::vector<std::string> places_on_path(const std::string& name);

// Absolute, and without symbolic links. Empty on failure, and errno tells why.
std::string real_path(const std::string& path);

}  // namespace mixtrace
