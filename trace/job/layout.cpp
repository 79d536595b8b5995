#include "trace/job/layout.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <glob.h>

#include <algorithm>
#include <cerrno>

#include "trace/input_file.h"
#include "trace/text_fields.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::trace {
namespace {

constexpr std::string_view kJobMagic = "mixtrace-job 1\n";
constexpr std::size_t kMaxJobFileSize = 4096;

std::string job_file(const std::string& directory) { return directory + "/" + kJobFile; }

// Each letter of `escaped` that stands for itself gets a backslash.
std::string substitute(std::string_view pattern, std::string_view rank, std::string_view host,
                       std::string_view escaped) {
  std::string text;
  while (!pattern.empty()) {
    if (take_prefix(pattern, "%r")) {
      text += rank;
    } else if (take_prefix(pattern, "%h")) {
      text += host;
    } else if (take_prefix(pattern, "%%")) {
      text += '%';
    } else {
      if (escaped.find(pattern.front()) != escaped.npos) text += '\\';
      text += pattern.front();
      pattern.remove_prefix(1);
    }
  }
  return text;
}

}  // namespace

std::optional<JobIdentity> read_job_file(const std::string& directory) {
  const std::string content = read_prefix(job_file(directory), kMaxJobFileSize);
  std::string_view text = content;
  if (!text.ends_with('\n') || !take_prefix(text, kJobMagic) || !take_prefix(text, "run:")) {
    return std::nullopt;
  }
  const std::string_view run = take_until(text, '\n');
  if (!take_prefix(text, "launch:")) return std::nullopt;
  return JobIdentity{std::string(run), std::string(take_until(text, '\n'))};
}

bool create_job_file(const std::string& directory, const JobIdentity& identity) {
  const std::string path = job_file(directory);
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) return false;
  if (write_all(file.get(), fmt::format("{}run:{}\nlaunch:{}\n", kJobMagic, printable(identity.run),
                                        printable(identity.launch)))) {
    return true;
  }
  const int cause = errno;
  ::unlink(path.c_str());
  errno = cause;
  return false;
}

bool is_job(const std::string& directory) {
  std::string buffer;
  const InputFile file(job_file(directory));
  if (!file) return false;
  const std::string_view start = file.read(0, kJobMagic.size(), buffer);
  // An empty file of that name among the user's own proves nothing.
  return start == kJobMagic ||
         (start.empty() && list_directory(directory) == std::vector<std::string>{kJobFile});
}

std::string rank_directory(const std::string& job, std::int32_t rank) {
  return fmt::format("{}/{}{}", job, kRankPrefix, rank);
}

std::string launch_directory(const std::string& job, std::int32_t launch) {
  return launch == 1 ? job : fmt::format("{}/{}{}", job, kLaunchPrefix, launch);
}

std::optional<std::int32_t> number_in_name(std::string_view name, std::string_view prefix) {
  if (!take_prefix(name, prefix)) return std::nullopt;
  const auto number = parse_number<std::int32_t>(name);
  return number >= 0 && std::to_string(*number) == name ? number : std::nullopt;
}

std::vector<std::int32_t> list_numbered(const std::string& directory, std::string_view prefix) {
  std::vector<std::int32_t> numbers;
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    if (const auto number = number_in_name(name, prefix)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

bool is_pattern(std::string_view directory) {
  return substitute(directory, "", "", "") != substitute(directory, "0", "0", "");
}

std::string expand_pattern(std::string_view directory, std::int32_t rank, std::string_view host) {
  if (!is_pattern(directory)) return std::string(directory);
  return substitute(directory, std::to_string(rank), host, "");
}

std::vector<std::string> match_pattern(std::string_view directory) {
  glob_t found{};
  ::glob(substitute(directory, "[0-9]*", "*", "*?[\\").c_str(), 0, nullptr, &found);
  std::vector<std::string> jobs(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  std::erase_if(jobs, [&](const std::string& path) {
    return (path.ends_with(".old") && !directory.ends_with(".old")) || !is_job(path);
  });
  return jobs;
}

}  // namespace mixtrace::trace
