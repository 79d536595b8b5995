// `dump --uftrace`.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <vector>

#include "compat/write/uftrace_writer.h"
#include "trace/directory_error.h"
#include "trace/job/directory.h"
#include "utils/log.h"
#include "views/common/format.h"
#include "views/common/steps.h"
#include "views/export/dump.h"

namespace mixtrace::views {
namespace {

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return ::stat(a.c_str(), &first) == 0 && ::stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

// These go into a note, since a -t in default.opts would hide the calls that a trigger has kept.
std::string describe_time_filters(const analysis::Scope& scope) {
  std::string text;
  if (const trace::Nanos least =
          std::max(scope.metadata().start.time_filter, scope.min_duration())) {
    text += fmt::format("calls shorter than {} are left out\n", duration_words(least));
  }
  if (scope.min_cpu_time() > 0) {
    text += fmt::format("calls with less than {} on the CPU are left out\n",
                        duration_words(scope.min_cpu_time()));
  }
  return text;
}

}  // namespace

void dump_uftrace(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  std::string target = config.uftrace_directory;
  while (target.size() > 1 && (target.ends_with('/') || target.ends_with("/."))) target.pop_back();
  if (is_same_file(target, config.directory) || is_same_file(target + ".old", config.directory)) {
    throw trace::DirectoryError("cannot export to " + target,
                                "that would replace the trace that is being read",
                                "give --uftrace another directory");
  }
  const analysis::Scope scope(reader, config.selection);
  trace::prepare_directory(target);
  Shown shown;
  const std::vector<std::string> omissions = compat::write_uftrace(
      scope, {config.uftrace_directory, config.arguments, describe_time_filters(scope)},
      [&](const auto& write) { shown = for_each_step(scope, out, write); });
  finish_view(scope, shown, out);
  for (const std::string& text : omissions) log::warn(text);
}

}  // namespace mixtrace::views
