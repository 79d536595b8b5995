// Tells which Python files have been installed, and so are not the user's own.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace mixtrace::recorder {

// Paths are absolute. Not thread-safe.
class InstalledCode {
 public:
  bool contains(const std::string& path, std::string_view standard_library);

 private:
  const std::set<std::string>& entries_installed_in(const std::filesystem::path& directory);

  std::map<std::filesystem::path, std::set<std::string>> entries_;
};

// Whether the file belongs to Python itself, and not to a package that was installed for it.
bool is_in_standard_library(std::string_view path, std::string_view standard_library);

bool is_below(std::string_view path, std::string_view directory);
std::string without_links(const std::string& path);

}  // namespace mixtrace::recorder
