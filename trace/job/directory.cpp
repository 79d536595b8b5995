#include "trace/job/directory.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/layout.h"
#include "trace/native/format.h"
#include "trace/native/native_reader.h"
#include "utils/environment.h"
#include "utils/files.h"
#include "utils/log.h"

namespace mixtrace::trace {
namespace {

constexpr std::string_view kUftraceMagic{"Ftrace!\0", 8};

// What either tracer writes, as extended shell patterns.
constexpr const char* kRecordedFiles =
    "@(info|task.txt|tables.dat|status.dat|events-+([0-9]).dat|default.opts|events.txt|kallsyms|"
    "array-task|kernel_header|?(perf-cpu|kernel-cpu)+([0-9]).dat|sid-+([0-9a-f]).map|*.sym|*.dbg)";

// Users write these, but they are parts of the trace and mean nothing without it.
bool is_annotation(const std::string& name) { return name == "note.txt" || name == "extern.dat"; }

bool belongs_to_trace(const std::string& directory, const std::string& name) {
  struct stat status {};
  return (is_annotation(name) || ::fnmatch(kRecordedFiles, name.c_str(), FNM_EXTMATCH) == 0) &&
         ::lstat((directory + "/" + name).c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

// With a trailing slash, lstat would follow a link and ".old" would land inside the directory.
std::string without_trailing_slashes(std::string path) {
  while (path.size() > 1 && (path.ends_with('/') || path.ends_with("/."))) path.pop_back();
  return path;
}

struct Contents {
  bool exists = false;
  std::vector<std::string> names;
  std::string user_file;        // The first name that is no part of a trace.
  std::vector<Contents> parts;  // The directories of a job.
  std::string part_name;        // Of one of those.
};

// Returns false for a name that has no meaning in a job directory.
bool add_job_part(const std::string& path, const std::string& name, Contents& job) {
  if (name == kJobFile) return true;
  const std::string inner = path + "/" + name;
  struct stat status {};
  if (::lstat(inner.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return false;
  const bool holds_notes = name == kFinishedDirectory;
  if (!holds_notes && !number_in_name(name, kRankPrefix) && !number_in_name(name, kLaunchPrefix)) {
    return false;
  }
  auto names = list_directory(inner);
  if (!names) return false;
  Contents part{.exists = true, .names = std::move(*names)};
  for (const std::string& file : part.names) {
    const bool is_ours = holds_notes
                             ? ::fnmatch("@(summary|threads|memory|+([0-9])?(.new))", file.c_str(),
                                         FNM_EXTMATCH) == 0
                             : belongs_to_trace(inner, file) || add_job_part(inner, file, part);
    if (!is_ours && part.user_file.empty()) part.user_file = file;
  }
  if (job.user_file.empty() && !part.user_file.empty()) job.user_file = name + "/" + part.user_file;
  part.part_name = name;
  job.parts.push_back(std::move(part));
  return true;
}

// Throws unless `path` is missing, an empty directory or a trace.
Contents inspect(const std::string& path, const std::string& action, const std::string& remedy) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) return {};
    throw DirectoryError(action, path + ": " + errno_text(errno), remedy);
  }
  if (S_ISLNK(status.st_mode)) throw DirectoryError(action, path + " is a symbolic link", remedy);
  if (!S_ISDIR(status.st_mode)) throw DirectoryError(action, path + " is not a directory", remedy);
  auto names = list_directory(path);
  if (!names) throw DirectoryError(action, path + ": " + errno_text(errno), remedy);

  Contents contents{.exists = true, .names = std::move(*names)};
  const auto has = [&](const char* name) {
    return std::binary_search(contents.names.begin(), contents.names.end(), name);
  };
  const bool holds_job = is_job(path);
  for (const std::string& name : contents.names) {
    if (belongs_to_trace(path, name) || (holds_job && add_job_part(path, name, contents))) continue;
    if (contents.user_file.empty()) contents.user_file = name;
  }
  if (holds_job) return contents;
  // uftrace writes `info` last, so a killed one leaves none. But it also drops default.opts into
  // directories that it refuses, which makes that file alone no proof.
  const bool unfinished_uftrace = !has("info") && has("default.opts") &&
                                  (has("task.txt") || contents.names.size() == 1) &&
                                  contents.user_file.empty();
  if (!contents.names.empty() && !unfinished_uftrace && format_of(path) == Format::kForeign) {
    throw DirectoryError(action, path + " exists and is not a trace", remedy);
  }
  return contents;
}

Contents inspect_for_removal(const std::string& path, const std::string& action) {
  Contents contents = inspect(path, action, "move it away, or choose another directory with -d");
  if (!contents.user_file.empty()) {
    throw DirectoryError(action,
                         path + " holds " + contents.user_file + ", which is no part of a trace",
                         "move that away, or choose another directory with -d");
  }
  return contents;
}

void remove_contents(const std::string& path, Contents contents) {
  if (!contents.exists) return;
  const std::string prefix = path + "/";
  for (const Contents& part : contents.parts) remove_contents(prefix + part.part_name, part);
  // These go last, so that what an interruption leaves is still known as a trace.
  std::partition(contents.names.begin(), contents.names.end(), [](const std::string& name) {
    return name != native::kInfoFile && name != kJobFile;
  });
  for (const std::string& name : contents.names) {
    const std::string file = prefix + name;
    if (::unlink(file.c_str()) != 0 && errno != ENOENT) {
      throw DirectoryError("cannot delete " + file, errno_text(errno), "delete it by hand");
    }
    if (is_annotation(name)) log::warn("deleted " + file + " together with its trace");
  }
  if (::rmdir(path.c_str()) != 0) {
    throw DirectoryError("cannot delete " + path, errno_text(errno), "delete it by hand");
  }
}

void rotate(const std::string& path, const std::string& action) {
  if (file_name(path) == "." || file_name(path) == "..") {
    throw DirectoryError(action, "it holds a trace, which cannot be renamed under this name",
                         "give the directory's own name to -d");
  }
  const std::string old = path + ".old";
  Contents old_contents = inspect_for_removal(old, action);
  const auto move = [&](const std::string& from, const std::string& to) {
    if (::rename(from.c_str(), to.c_str()) != 0) {
      throw DirectoryError(action, "cannot rename " + from + ": " + errno_text(errno),
                           "choose another directory with -d");
    }
  };
  // Nothing is deleted before the trace has proved movable, which a mount point is not.
  const std::string aside = old + "-" + std::to_string(::getpid());
  move(path, aside);
  try {
    remove_contents(old, std::move(old_contents));
    move(aside, old);
  } catch (const DirectoryError&) {
    move(aside, path);
    throw;
  }
}

}  // namespace

Format format_of(const std::string& directory) {
  const std::string start = read_prefix(directory + "/" + native::kInfoFile, 32);
  if (start.starts_with(native::kMagic)) return Format::kNative;
  return start.starts_with(kUftraceMagic) ? Format::kUftrace : Format::kForeign;
}

std::unique_ptr<Reader> open_trace(const std::string& directory, const OpenOptions& options) {
  const std::string action = kCannotOpen + directory;
  const std::string remedy = "record a trace first, or name its directory with -d";
  const auto names = list_directory(directory);
  // Readers open files as they need them, and must find them from any working directory.
  const std::string path = names ? real_path(directory) : "";
  if (!names || path.empty()) throw DirectoryError(action, errno_text(errno), remedy);
  if (names->empty()) throw DirectoryError(action, "the directory is empty", remedy);
  if (!InputFile(directory + "/info") && errno != ENOENT) {
    throw DirectoryError(action, "its info file: " + errno_text(errno), remedy);
  }
  switch (format_of(directory)) {
    case Format::kNative:
      return native::open_reader(path, options);
    case Format::kUftrace:
      if (options.open_uftrace) return options.open_uftrace(path);
      throw DirectoryError(action, "it is a recording of uftrace", "record with mixtrace");
    case Format::kForeign:
      break;
  }
  throw DirectoryError(action, "it is not a trace, as it has no info file of mixtrace or uftrace",
                       remedy);
}

void prepare_directory(const std::string& path) {
  const std::string directory = without_trailing_slashes(path);
  const std::string action = "cannot record into " + directory;
  const Contents contents = inspect(directory, action, "choose another directory with -d");
  if (contents.exists && contents.names.empty()) return;
  if (contents.exists) rotate(directory, action);
  if (::mkdir(directory.c_str(), 0777) != 0) {
    throw DirectoryError(
        action, errno_text(errno),
        errno == ENOENT ? "create its parent directory first" : "choose another directory with -d");
  }
}

}  // namespace mixtrace::trace
