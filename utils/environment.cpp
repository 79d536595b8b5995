#include "utils/environment.h"

#include <climits>
#include <cstdlib>

#include "utils/scanning.h"

namespace mixtrace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> places_on_path(const std::string& name) {
  const char* value = std::getenv("PATH");
  std::vector<std::string> places;
  for (std::string_view rest = value != nullptr ? value : "/bin:/usr/bin"; !rest.empty();) {
    const std::string_view directory = take_until(rest, ':');
    if (!directory.empty()) places.push_back(std::string(directory) + '/' + name);
  }
  return places;
}

std::string real_path(const std::string& path) {
  char resolved[PATH_MAX];
  return ::realpath(path.c_str(), resolved) != nullptr ? resolved : "";
}

}  // namespace mixtrace
