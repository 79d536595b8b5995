#include "recorder/services/installed_code.h"

#include <algorithm>
#include <fstream>

namespace mixtrace::recorder {
namespace {

namespace fs = std::filesystem;

// Where a distribution keeps Python code outside its package directories.
constexpr std::string_view kSystemDirectories[] = {"/etc", "/usr/lib", "/usr/lib64", "/usr/libexec",
                                                   "/usr/share"};

bool is_in_package_directory(std::string_view path) {
  return path.find("/site-packages/") != std::string::npos ||
         path.find("/dist-packages/") != std::string::npos;
}

}  // namespace

// Links are followed in the directory alone. An editable install may link a package's directory to
// its source, while uv and Spack link each installed file to their own stores.
bool InstalledCode::contains(const std::string& path, std::string_view standard_library) {
  const fs::path directory = without_links(fs::path(path).parent_path());
  const fs::path file = directory / fs::path(path).filename();
  const auto holds_file = [&](std::string_view place) { return is_below(file.native(), place); };
  if (is_in_package_directory(file.native()) || is_in_standard_library(path, standard_library) ||
      holds_file(standard_library) || std::ranges::any_of(kSystemDirectories, holds_file)) {
    return true;
  }
  for (fs::path entry = file; entry.has_relative_path(); entry = entry.parent_path()) {
    if (entries_installed_in(entry.parent_path()).contains(entry.filename())) return true;
  }
  return false;
}

// `pip install --target` fills any directory, and lists the files in NAME.dist-info/RECORD there.
const std::set<std::string>& InstalledCode::entries_installed_in(const fs::path& directory) {
  const auto [known, is_new] = entries_.try_emplace(directory);
  if (!is_new) return known->second;
  // The program waits meanwhile, and a directory of results on a cluster can be huge.
  constexpr int kMostEntries = 2000;
  std::error_code error;
  fs::directory_iterator entry(directory, error);
  for (int count = 0; count < kMostEntries && entry != fs::directory_iterator();
       count++, entry.increment(error)) {
    if (entry->path().extension() != ".dist-info") continue;
    std::ifstream record(entry->path() / "RECORD");
    for (std::string line; std::getline(record, line);)
      known->second.insert(line.substr(0, line.find_first_of("/,")));
  }
  return known->second;
}

bool is_in_standard_library(std::string_view path, std::string_view standard_library) {
  return is_below(path, standard_library) && !is_in_package_directory(path);
}

bool is_below(std::string_view path, std::string_view directory) {
  if (directory == "/") return path.starts_with('/');
  return !directory.empty() && path.starts_with(directory) &&
         path.substr(directory.size()).starts_with('/');
}

std::string without_links(const std::string& path) {
  std::error_code error;
  const std::string real = fs::weakly_canonical(path, error);
  return error ? path : real;
}

}  // namespace mixtrace::recorder
