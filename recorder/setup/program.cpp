#include "recorder/setup/program.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "planner/files/known_functions.h"
#include "planner/planner.h"
#include "planner/probe_plan.h"
#include "planner/python_interpreter.h"
#include "recorder/system/proc_files.h"
#include "utils/environment.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {
namespace {

bool is_regular_file(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool is_runnable(const std::string& path) {
  return is_regular_file(path) && ::access(path.c_str(), X_OK) == 0;
}

// A bare name means what it means to a shell. Only if PATH lacks it, it is the file here.
std::string find_program(const std::string& name) {
  if (name.find('/') == std::string::npos) {
    for (const std::string& path : places_on_path(name)) {
      if (is_runnable(path)) return path;
    }
  }
  if (is_regular_file(name)) return name;
  throw Error("cannot run " + name,
              ::access(name.c_str(), F_OK) == 0 ? "it is not a file" : "there is no such program",
              "give the path of an executable, such as ./app");
}

bool is_script(const std::string& path) {
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char start[2] = {};
  return fd && ::read(fd.get(), start, sizeof start) == sizeof start && start[0] == '#' &&
         start[1] == '!';
}

// The loader ignores LD_PRELOAD for a program that gains privileges.
bool gains_privileges(const std::string& path) {
  struct stat status {};
  struct statvfs volume {};
  if (::stat(path.c_str(), &status) != 0) return false;
  if (::statvfs(path.c_str(), &volume) == 0 && (volume.f_flag & ST_NOSUID) != 0) return false;
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid()) ||
         (::getuid() != 0 && ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

bool asks_for_patches(const Config& config) {
  const auto& patches = config.filters.patches;
  return std::any_of(patches.begin(), patches.end(),
                     [](const auto& option) { return option.kind == filter::PatchOption::kPatch; });
}

bool asks_for_probe(const Config& config, const symbols::ElfFile& file) {
  return std::ranges::any_of(config.probes, [&](const planner::ProbePlan* probe) {
    return probe->is_asked_for_by != nullptr && probe->is_asked_for_by(file);
  });
}

void examine_elf(const Config& config, bool insists, Program& program) {
  const symbols::ElfFile& elf = program.file->elf();
  if (elf.machine() != planner::native_machine()) {
    program.hindrances.push_back(
        {"it is built for another kind of processor", "record it on a machine of that kind"});
  } else if (elf.interpreter().empty() && elf.soname().empty()) {
    program.hindrances.push_back(
        {"it is statically linked, so the tracer's runtime cannot be loaded into it",
         "link it without -static", !config.force});
  } else if (gains_privileges(program.path)) {
    program.hindrances.push_back(
        {"it is setuid or setgid, or has capabilities, so the loader will not load the tracer's "
         "runtime into it",
         "trace a copy of the file, or record as its owner", !config.force});
  } else if (!insists && !planner::is_instrumented(elf) && !asks_for_probe(config, elf) &&
             !(config.python && planner::uses_python(elf))) {
    program.hindrances.push_back(
        {"there is nothing to trace, as it was not built with -pg or -finstrument-functions",
         "add -P. to trace all its functions, or --force for its library calls alone"});
  }
}

}  // namespace

Program examine_program(const Config& config, planner::ModuleFiles& files) {
  if (config.command.empty())
    throw Error("cannot record", "no program was given",
                "name one, as in `mixtrace record -P. ./app`");
  Program program{.path = find_program(config.program_path.value_or(config.command[0]))};
  program.real_path = real_path(program.path);
  if (program.real_path.empty()) program.real_path = program.path;
  const bool insists = config.force || config.library_calls == planner::LibraryCalls::kNested ||
                       asks_for_patches(config) || config.tracks.any();
  if (!is_runnable(program.path)) {
    program.hindrances.push_back(
        {"you have no permission to execute it", "run `chmod +x " + program.path + "`"});
  }
  program.is_launcher = planner::is_mpi_launcher(file_name(program.path)) ||
                        planner::is_mpi_launcher(file_name(program.real_path));
  if (program.is_launcher) return program;
  if (::access(program.path.c_str(), R_OK) != 0) {
    program.hindrances.push_back(
        {"you have no permission to read it", "ask its owner for read permission"});
  } else if (is_script(program.path)) {
    if (!insists && !is_python_script(config))
      program.hindrances.push_back(
          {"it is a script", "add -P. or --force to trace the programs that it starts"});
  } else {
    try {
      program.file = &files.open(program.real_path);
      examine_elf(config, insists, program);
    } catch (const Error& error) {
      program.hindrances.push_back(
          {error.what(), "if it is a script, give it a #! line or name its interpreter"});
    }
  }
  return program;
}

bool is_python_script(const Config& config) {
  return config.python && !config.command.empty() &&
         planner::leads_to_python(find_program(config.program_path.value_or(config.command[0])));
}

std::string find_runtime(const Config& config) {
  const std::string own = executable_of(::getpid());
  const std::string usual = own.substr(0, own.rfind('/')) + "/../lib/mixtrace/libmcount.so";
  // Scripts written for uftrace name the directory of its runtime, which is no use to us.
  for (const std::string& path : {config.runtime_directory + "/mixtrace/libmcount.so", usual}) {
    if (is_regular_file(path) && (path == usual || !config.runtime_directory.empty()))
      return real_path(path);
  }
  throw Error("cannot find the tracer's runtime", usual + " is missing",
              "run `make` again, or name the directory that holds mixtrace/libmcount.so with "
              "--libmcount-path");
}

}  // namespace mixtrace::recorder
