#include "recorder/system/proc_files.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <sstream>
#include <thread>

#include "trace/input_file.h"
#include "utils/environment.h"
#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

// The rest of the first line that starts with `key`, after the separator and any blanks.
std::string value_of(const std::string& text, const std::string& key, char separator) {
  const std::size_t start = ('\n' + text).find('\n' + key);
  if (start == std::string::npos) return {};
  const std::string line = first_line(std::string_view(text).substr(start));
  const std::size_t value = line.find_first_not_of(" \t", line.find(separator) + 1);
  return value == std::string::npos ? std::string() : line.substr(value);
}

// The letter in a task's status file; 0 if there is none.
char state_in(const std::string& status) { return value_of(status, "State", ':')[0]; }

bool is_alive(char state) { return state != 0 && state != 'Z' && state != 'X'; }

// All of /proc/cpuinfo takes long on a large machine.
std::string start_of_file(const char* path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path, "re"), std::fclose);
  char block[512];
  return file ? std::string(block, std::fread(block, 1, sizeof block, file.get())) : std::string();
}

// A process in the middle of exec has no environment for a moment.
std::string environment_of(int pid) {
  constexpr int kAttempts = 20;
  for (int attempt = 0; attempt < kAttempts; attempt++) {
    const std::optional<std::string> environment = read_file(fmt::format("/proc/{}/environ", pid));
    if (!environment || !environment->empty()) return environment.value_or("");
    if (read_file(fmt::format("/proc/{}/cmdline", pid)) != "" || executable_of(pid).empty()) {
      return read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return {};
}

}  // namespace

std::string path_seen_by(int pid, const std::string& path) {
  if (path.empty()) return {};
  for (const std::string_view own : {"/proc/self/", "/dev/"}) {
    const std::string_view rest = std::string_view(path).substr(std::min(own.size(), path.size()));
    if (path.starts_with(own) && rest.starts_with("fd/"))
      return fmt::format("/proc/{}/{}", pid, rest);
  }
  if (path.starts_with('/')) return path;
  return real_path(fmt::format("/proc/{}/cwd/{}", pid, path));
}

std::string mapped_file(int pid, std::uint64_t address) {
  const std::string maps = read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
  for (std::size_t at = 0; at < maps.size();) {
    const std::string line = first_line(std::string_view(maps).substr(at));
    at += line.size() + 1;
    char* rest = nullptr;
    const std::uint64_t begin = std::strtoull(line.c_str(), &rest, 16);
    if (*rest != '-' || address < begin || address >= std::strtoull(rest + 1, nullptr, 16))
      continue;
    const std::size_t path = line.find('/');
    if (path == std::string::npos) break;
    if (line.ends_with(" (deleted)"))
      return fmt::format("/proc/{}/map_files/{}", pid, line.substr(0, line.find(' ')));
    return line.substr(path);
  }
  return {};
}

std::string executable_of(int pid) {
  char path[PATH_MAX];
  const ssize_t size = ::readlink(fmt::format("/proc/{}/exe", pid).c_str(), path, sizeof path);
  return size > 0 ? std::string(path, size) : std::string();
}

int parent_of(int pid) {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  return std::atoi(value_of(status, "PPid", ':').c_str());
}

bool is_running(int pid) {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const char state = state_in(status);
  // A first thread that has ended is a zombie while the others go on.
  return is_alive(state) || (state != 0 && value_of(status, "Threads", ':') != "1");
}

bool is_thread_running(int pid, int tid) {
  return is_alive(
      state_in(read_file(fmt::format("/proc/{}/task/{}/status", pid, tid)).value_or("")));
}

bool is_stopped(int pid) {
  return state_in(read_file(fmt::format("/proc/{}/status", pid)).value_or("")) == 'T';
}

std::vector<int> threads_of(int pid) {
  std::vector<int> tids;
  for (const std::string& name : trace::list_directory(fmt::format("/proc/{}/task", pid))
                                     .value_or(std::vector<std::string>())) {
    tids.push_back(std::atoi(name.c_str()));
  }
  return tids;
}

std::vector<int> processes_with_variable(std::string_view variable, int eldest,
                                         bool pids_may_have_wrapped) {
  std::vector<int> pids;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir("/proc"), ::closedir);
  const std::string load = read_file("/proc/loadavg").value_or("");
  pids_may_have_wrapped |= std::atoi(load.c_str() + load.rfind(' ') + 1) < eldest;
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const int pid = std::atoi(entry->d_name);
    struct stat status {};
    if (pid <= (pids_may_have_wrapped ? 0 : eldest) || pid == ::getpid() ||
        ::fstatat(::dirfd(listing.get()), entry->d_name, &status, 0) != 0 ||
        status.st_uid != ::geteuid()) {
      continue;
    }
    if (environment_of(pid).find(variable) != std::string::npos) pids.push_back(pid);
  }
  return pids;
}

trace::SystemInfo describe_system() {
  trace::SystemInfo system;
  system.cpu = value_of(start_of_file("/proc/cpuinfo"), "model name", ':');
  system.cpu_count =
      fmt::format("{} / {} (online / possible)", ::get_nprocs(), ::get_nprocs_conf());
  if (struct sysinfo state{}; ::sysinfo(&state) == 0) {
    const double gigabytes = static_cast<double>(state.mem_unit) / (1 << 30);
    system.memory = fmt::format("{:.1f} / {:.1f} GB (free / total)",
                                static_cast<double>(state.freeram) * gigabytes,
                                static_cast<double>(state.totalram) * gigabytes);
    const auto load = [&](int index) {
      return static_cast<double>(state.loads[index]) / (1 << SI_LOAD_SHIFT);
    };
    system.load =
        fmt::format("{:.2f} / {:.2f} / {:.2f} (1 / 5 / 15 min)", load(0), load(1), load(2));
  }
  if (utsname names{}; ::uname(&names) == 0) {
    system.kernel = fmt::format("{} {}", names.sysname, names.release);
    system.hostname = names.nodename;
  }
  system.distro = value_of(read_file("/etc/os-release").value_or(""), "PRETTY_NAME", '=');
  system.perf_event_paranoid = first_line(start_of_file("/proc/sys/kernel/perf_event_paranoid"));
  system.kptr_restrict = first_line(start_of_file("/proc/sys/kernel/kptr_restrict"));
  system.boot_id = first_line(start_of_file("/proc/sys/kernel/random/boot_id"));
  // Its offsets say all about a time namespace, whereas its number may be used again.
  std::istringstream offsets(start_of_file("/proc/self/timens_offsets"));
  for (std::string word; offsets >> word;) {
    system.time_namespace += (system.time_namespace.empty() ? "" : " ") + word;
  }
  return system;
}

}  // namespace mixtrace::recorder
