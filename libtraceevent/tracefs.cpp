#include "libtraceevent/tracefs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>

#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::kernel {
namespace {

constexpr const char* kCannotTrace = "cannot trace the kernel";
constexpr std::string_view kInstancePrefix = "mixtrace-";
constexpr ino_t kFirstPidNamespace = 0xeffffffc;  // PROC_PID_INIT_INO

// System calls, page faults and interrupts. A name that this kernel lacks is passed over.
constexpr const char* kEntrances[] = {"__*_sys_*", "handle_mm_fault", "__sysvec_*",
                                      "__common_interrupt", "generic_handle_domain_irq"};
// What lies around the entrances, and would take up the first levels of depth.
constexpr const char* kDispatchers[] = {"x64_sys_call",        "invoke_syscall*",
                                        "do_el0_svc",          "el0_svc_common*",
                                        "do_syscall_64",       "syscall_*_work",
                                        "syscall_trace_*",     "syscall_exit_to_user_mode*",
                                        "exit_to_user_mode_*", "fpregs_assert_state_consistent"};

Error refusal(const std::string& path, int error) {
  const char* remedy = "";
  if (error == EACCES || error == EPERM) remedy = "run as root, or get write access to tracefs";
  if (error == EROFS) remedy = "mount tracefs for writing";
  if (error == ENOMEM) remedy = "choose a smaller --kernel-buffer";
  return {kCannotTrace, path + ": " + errno_text(error), remedy};
}

std::string find_tracefs() {
  std::string found;
  if (FILE* mounts = ::setmntent("/proc/self/mounts", "re")) {
    while (const mntent* mount = ::getmntent(mounts)) {
      const std::string_view type = mount->mnt_type;
      if (type == "debugfs" && found.empty()) found = std::string(mount->mnt_dir) + "/tracing";
      if (type != "tracefs") continue;
      found = mount->mnt_dir;
      break;
    }
    ::endmntent(mounts);
  }
  if (!found.empty()) return found;
  throw Error(kCannotTrace, "tracefs is not mounted",
              "as root, run `mount -t tracefs nodev /sys/kernel/tracing`");
}

std::vector<std::string> words_in(const std::string& path) {
  const std::optional<std::string> text = read_file(path);
  if (!text) throw refusal(path, errno);
  std::vector<std::string> words;
  std::istringstream stream(*text);
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

std::vector<std::filesystem::path> entries_of(const std::string& directory) {
  std::error_code ignored;
  return {std::filesystem::directory_iterator(directory, ignored), {}};
}

// The kernel refuses to remove one whose buffers are being read.
void remove_abandoned(const std::string& instances, bool (*is_running)(int)) {
  for (const std::filesystem::path& path : entries_of(instances)) {
    const std::string name = path.filename();
    if (!name.starts_with(kInstancePrefix)) continue;
    char* end = nullptr;
    const auto pid = static_cast<int>(std::strtol(name.c_str() + kInstancePrefix.size(), &end, 10));
    if (pid > 0 && *end == '\0' && (pid == ::getpid() || !is_running(pid))) ::rmdir(path.c_str());
  }
}

std::string make_instance(bool (*is_running)(int)) {
  const std::string instances = find_tracefs() + "/instances";
  // The ids that tracefs takes and gives would be those of other processes.
  if (struct stat status{};
      ::stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != kFirstPidNamespace) {
    throw Error(kCannotTrace, "tracefs does not know the process ids of this PID namespace",
                "share the host's, as with `docker run --pid=host`");
  }
  remove_abandoned(instances, is_running);
  std::string path = fmt::format("{}/{}{}", instances, kInstancePrefix, ::getpid());
  if (::mkdir(path.c_str(), 0700) != 0) throw refusal(instances, errno);
  return path;
}

const char* clock_name(clockid_t clock) {
  if (clock == CLOCK_MONOTONIC) return "mono";
  if (clock == CLOCK_MONOTONIC_RAW) return "mono_raw";
  if (clock == CLOCK_BOOTTIME) return "boot";
  throw Error(kCannotTrace, "it does not have this clock", "leave --clock out");
}

}  // namespace

std::vector<std::string> list_tracepoints() {
  return words_in(find_tracefs() + "/available_events");
}

TraceInstance::Directory::~Directory() { ::rmdir(path.c_str()); }

TraceInstance::TraceInstance(int pid, clockid_t clock, std::uint64_t buffer_size,
                             bool (*is_running)(int))
    : directory_{make_instance(is_running)},
      pid_(pid),
      page_size_(static_cast<std::size_t>(::sysconf(_SC_PAGESIZE))),
      decoder_(page_size_, sizeof(long)) {
  set("tracing_on", "0");
  // If we are killed, closing this file ends the tracing and frees the buffers.
  set("options/disable_on_free", "1");
  free_on_close_ =
      UniqueFd(::open((directory_.path + "/free_buffer").c_str(), O_WRONLY | O_CLOEXEC));
  set("trace_clock", clock_name(clock));
  if (buffer_size != 0) set("buffer_size_kb", std::to_string((buffer_size + 1023) / 1024));
  try_to_set("buffer_percent", "20", 0);
  set("options/event-fork", "1");
  set("set_event_pid", std::to_string(pid));
}

bool TraceInstance::try_to_set(const std::string& file, std::string_view value, int flags) const {
  const UniqueFd fd(::open((directory_.path + '/' + file).c_str(), O_WRONLY | O_CLOEXEC | flags));
  return fd && write_all(fd.get(), std::string(value) + '\n');
}

void TraceInstance::set(const std::string& file, std::string_view value) const {
  if (!try_to_set(file, value, 0)) throw refusal(directory_.path + '/' + file, errno);
}

void TraceInstance::add_format(const std::string& system, const std::string& name) {
  const std::string path =
      fmt::format("{}/../../events/{}/{}/format", directory_.path, system, name);
  const std::optional<std::string> format = read_file(path);
  if (!format) throw refusal(path, errno);
  decoder_.add_format(system, *format);
  needs_symbols_ |= format->find("%ps") != format->npos || format->find("%pS") != format->npos;
}

void TraceInstance::enable_tracepoint(const std::string& name) {
  const std::string system = name.substr(0, name.find(':')), event = name.substr(system.size() + 1);
  add_format(system, event);
  set(fmt::format("events/{}/{}/enable", system, event), "1");
}

void TraceInstance::enable_functions(bool nested) {
  const auto offers_graph = [](const std::string& directory) {
    const std::vector<std::string> tracers = words_in(directory + "/available_tracers");
    return std::count(tracers.begin(), tracers.end(), "function_graph") != 0;
  };
  if (!offers_graph(directory_.path)) {
    const bool is_too_old = offers_graph(directory_.path + "/../..");
    throw Error("cannot trace kernel functions",
                is_too_old ? "this kernel has function_graph only in the system's own buffer"
                           : "this kernel has no function_graph tracer",
                std::string(is_too_old ? "boot Linux 6.10 or later"
                                       : "boot one with CONFIG_FUNCTION_GRAPH_TRACER") +
                    ", or use tracepoints, as in -E 'syscalls:.*@kernel'");
  }
  add_format("ftrace", "funcgraph_entry");
  add_format("ftrace", "funcgraph_exit");
  needs_symbols_ = true;
  set("options/function-fork", "1");
  set("set_ftrace_pid", std::to_string(pid_));
  if (nested) {
    for (const char* name : kDispatchers) try_to_set("set_ftrace_notrace", name, O_APPEND);
  } else {
    for (const char* name : kEntrances) try_to_set("set_ftrace_filter", name, O_APPEND);
  }
  if (try_to_set("current_tracer", "function_graph", 0)) return;
  if (errno != ENOSPC) throw refusal(directory_.path + "/current_tracer", errno);
  throw Error("cannot trace kernel functions",
              "the kernel runs function_graph for 16 tracers at most",
              "give -k to fewer ranks on each node");
}

void TraceInstance::start() {
  if (needs_symbols_) decoder_.add_symbols(read_file("/proc/kallsyms").value_or(""));
  for (const std::filesystem::path& cpu : entries_of(directory_.path + "/per_cpu")) {
    UniqueFd pipe(::open((cpu / "trace_pipe_raw").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!pipe && errno == ENODEV) continue;  // It has never been online.
    if (!pipe) throw refusal(cpu, errno);
    pipes_.push_back(std::move(pipe));
    cpu_directories_.push_back(cpu);
  }
  const std::string kilobytes = read_file(directory_.path + "/buffer_size_kb").value_or("");
  pages_in_buffer_ = std::strtoull(kilobytes.c_str(), nullptr, 10) * 1024 / page_size_;
  set("tracing_on", "1");
}

void TraceInstance::stop() { try_to_set("tracing_on", "0", 0); }

std::vector<int> TraceInstance::descriptors() const {
  std::vector<int> all;
  all.reserve(pipes_.size());
  for (const UniqueFd& pipe : pipes_) all.push_back(pipe.get());
  return all;
}

void TraceInstance::drain(const std::function<void(const TraceRecord&)>& visit) {
  std::string page(page_size_, '\0');
  for (const UniqueFd& pipe : pipes_) {
    // Enough for all that was there at the start, though the kernel may write faster than we read.
    for (std::size_t count = 0; count < 2 * pages_in_buffer_ + 8; count++) {
      const ssize_t size = ::read(pipe.get(), page.data(), page.size());
      if (size <= 0) break;
      decoder_.decode(std::string_view(page).substr(0, size), visit);
    }
  }
}

std::uint64_t TraceInstance::lost() const {
  std::uint64_t total = 0;
  for (const std::string& cpu : cpu_directories_) {
    const std::string text = read_file(cpu + "/stats").value_or("");
    for (const std::string_view key : {"\noverrun:", "\ncommit overrun:", "\ndropped events:"}) {
      const std::size_t place = text.find(key);
      if (place != text.npos) total += std::strtoull(&text[place + key.size()], nullptr, 10);
    }
  }
  return total;
}

}  // namespace mixtrace::kernel
