#include "planner/values/library_signatures.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <ctime>
#include <map>

#include "trace/text_fields.h"

namespace mixtrace::planner {
namespace {

using trace::take_until;

// The formats of the parameters and of the result, and the functions that have them. A variadic
// function has its fixed part only. As in uftrace, functions that return their first argument
// show no result. "int" is d32, "id" is i32, "mode" is o32, and a name in capitals is an enum.
struct Family {
  std::string_view parameters, result, names;
};

// clang-format off
constexpr Family kFamilies[] = {
    // Memory.
    {"u", "p", "malloc valloc pvalloc"},
    {"u u", "p", "calloc memalign aligned_alloc"},
    {"p u", "p", "realloc"},
    {"p u u", "p", "reallocarray"},
    {"p u u", "int", "posix_memalign"},
    {"p", "", "free"},
    {"p", "int", "brk"},
    {"d", "p", "sbrk"},
    {"p u MMAP_PROT MMAP_FLAG int d", "p", "mmap mmap64"},
    {"p u", "int", "munmap"},
    {"p u MMAP_PROT", "int", "mprotect"},
    {"p u MADVISE", "int", "madvise"},
    {"p u POSIX_MADVISE", "int", "posix_madvise"},
    // Strings.
    {"s", "u", "strlen"},
    {"s u", "u", "strnlen"},
    {"s s", "u", "strspn strcspn"},
    {"s s", "int", "strcmp strcasecmp strcoll"},
    {"s s u", "int", "strncmp strncasecmp"},
    {"p s", "", "strcpy"},
    {"p s u", "", "strncpy"},
    {"s s", "s", "strcat strstr strcasestr strpbrk strtok"},
    {"s s u", "s", "strncat"},
    {"s s p", "s", "strtok_r"},
    {"p s", "s", "strsep"},
    {"s", "s", "strdup basename __xpg_basename dirname"},
    {"s u", "s", "strndup"},
    {"s c", "s", "strchr strrchr strchrnul"},
    {"p p u", "", "memcpy memmove"},
    {"p int u", "", "memset"},
    {"p p u", "int", "memcmp"},
    {"p int u", "p", "memchr memrchr"},
    {"p int", "p", "rawmemchr"},
    {"s", "int", "atoi"},
    {"s", "d", "atol atoll"},
    {"s", "f64", "atof"},
    {"s p int", "d", "strtol strtoll __isoc23_strtol __isoc23_strtoll"},
    {"s p int", "u", "strtoul strtoull __isoc23_strtoul __isoc23_strtoull"},
    {"s p", "f64", "strtod"},
    {"s p", "f32", "strtof"},
    {"p u u p", "", "qsort"},
    {"p u u p p", "", "qsort_r"},
    {"p p u u p", "p", "bsearch"},
    {"int p s", "int", "getopt getopt_long getopt_long_only"},
    {"s", "", "textdomain"},
    {"s s", "", "bindtextdomain"},
    {"s", "s", "gettext"},
    {"s s", "s", "dgettext"},
    {"s s int", "s", "dcgettext"},
    {"LOCALE s", "s", "setlocale"},
    // stdio.
    {"s", "int", "printf puts"},
    {"p s", "int", "fprintf sprintf"},
    {"int s", "int", "dprintf"},
    {"p u s", "int", "snprintf"},
    {"c", "int", "putchar"},
    {"c p", "int", "fputc putc"},
    {"s p", "int", "fputs"},
    {"", "c", "getchar"},
    {"p", "c", "fgetc getc"},
    {"c p", "c", "ungetc"},
    {"p int p", "s", "fgets"},
    {"p u u p", "u", "fread fwrite"},
    {"s s", "p", "fopen fopen64"},
    {"int s", "p", "fdopen"},
    {"s s p", "p", "freopen"},
    {"p", "int", "fclose fflush feof ferror fileno"},
    {"p d SEEK_WHENCE", "int", "fseek"},
    {"p", "d", "ftell"},
    // Files.
    {"s OPEN_FLAG", "int", "open open64"},
    {"int s OPEN_FLAG", "int", "openat openat64"},
    {"s mode", "int", "creat creat64 chmod mkdir"},
    {"int mode", "int", "fchmod"},
    {"mode", "mode", "umask"},
    {"int", "int", "close fsync fdatasync dup isatty"},
    {"int int", "int", "dup2"},
    {"int p u", "d", "read write"},
    {"int p u d", "d", "pread pread64 pwrite pwrite64"},
    {"int FCNTL_CMD", "int", "fcntl fcntl64"},
    {"int d SEEK_WHENCE", "d", "lseek lseek64"},
    {"int FALLOC_MODE d d", "int", "fallocate fallocate64"},
    {"int d d POSIX_FADVISE", "int", "posix_fadvise posix_fadvise64"},
    {"s ACCESS_FLAG", "int", "access"},
    {"s p", "int", "stat stat64 lstat lstat64"},
    {"int p", "int", "fstat fstat64"},
    {"s id id", "int", "chown lchown"},
    {"int id id", "int", "fchown"},
    {"s", "int", "unlink rmdir chdir"},
    {"int s int", "int", "unlinkat"},
    {"s", "p", "opendir"},
    {"p", "int", "closedir"},
    {"p u", "s", "getcwd"},
    {"int u d", "int", "ioctl"},
    // Processes.
    {"", "id", "fork vfork getpid getppid gettid getuid geteuid getgid getegid"},
    {"s s", "int", "execl execlp execle"},
    {"s", "int", "execv execvp execve execvpe"},
    {"p", "id", "wait"},
    {"id p int", "id", "waitpid"},
    {"int", "", "exit _exit"},
    {"id", "int", "setuid seteuid setgid setegid"},
    {"id id", "int", "setreuid setregid"},
    {"id id id", "int", "setresuid setresgid"},
    {"s", "s", "getenv"},
    {"s s int", "int", "setenv"},
    {"s", "int", "unsetenv"},
    {"PRCTL_OP u u u u", "int", "prctl"},
    {"d", "d", "syscall"},
    {"s DLOPEN_FLAG", "p", "dlopen"},
    {"d s DLOPEN_FLAG", "p", "dlmopen"},
    {"p s", "p", "dlsym"},
    {"p s s", "p", "dlvsym"},
    {"p", "int", "dlclose"},
    {"", "s", "dlerror"},
    {"", "int", "setjmp _setjmp sigsetjmp __sigsetjmp getcontext"},
    // Threads and signals.
    {"p p p p", "int", "pthread_create"},
    {"d p", "int", "pthread_join"},
    {"d", "int", "pthread_detach pthread_cancel"},
    {"d SIGNAL", "int", "pthread_kill"},
    {"p", "", "pthread_exit"},
    {"p p", "int", "pthread_once pthread_mutex_init pthread_cond_wait"},
    {"p", "int", "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock "
                 "pthread_mutex_destroy pthread_cond_signal pthread_cond_broadcast"},
    {"p p p", "int", "pthread_cond_timedwait"},
    {"id SIGNAL", "int", "kill"},
    {"SIGNAL", "int", "raise"},
    {"SIGNAL p", "d", "signal"},
    {"SIGNAL p p", "int", "sigaction"},
    {"p", "int", "sigemptyset sigfillset"},
    {"p SIGNAL", "int", "sigaddset sigdelset sigismember"},
    {"SIGMASK p p", "int", "sigprocmask pthread_sigmask"},
    // Network and time.
    {"SOCKET_DOMAIN SOCKET_TYPE int", "int", "socket"},
    {"int p d", "int", "bind connect"},
    {"int p p", "int", "accept"},
    {"int p p SOCKET_FLAG", "int", "accept4"},
    {"s", "p", "gethostbyname"},
    {"p d SOCKET_DOMAIN", "p", "gethostbyaddr"},
    {"s s p p", "int", "getaddrinfo"},
    {"p", "", "freeaddrinfo"},
    {"s", "d", "inet_addr inet_network"},
    {"s p", "int", "inet_aton"},
    {"d", "s", "inet_ntoa"},
    {"SOCKET_DOMAIN s p", "int", "inet_pton"},
    {"SOCKET_DOMAIN p p d", "s", "inet_ntop"},
    {"int p p p p", "int", "select"},
    {"int p p p p p", "int", "pselect"},
    {"p d int", "int", "poll"},
    {"p d p p", "int", "ppoll"},
    {"int", "int", "epoll_create epoll_create1"},
    {"int EPOLL_OP int p", "int", "epoll_ctl"},
    {"int p int int", "int", "epoll_wait"},
    {"int p int int p", "int", "epoll_pwait"},
    {"u", "u", "sleep"},
    {"u", "int", "usleep"},
    {"p p", "int", "nanosleep"},
    {"CLOCKID_T p", "int", "clock_gettime clock_settime clock_getres"},
    // Every form of operator new and operator delete, by how their symbols start.
    {"u", "x", "_Znw _Zna"},
    {"x", "", "_Zdl _Zda"},
};

#define N(constant) {#constant, constant}

// The names are those that users of uftrace can give to the e format.
std::vector<trace::Enum> make_enums() {
  return {
      {"uft_mmap_prot", {N(PROT_NONE), N(PROT_READ), N(PROT_WRITE), N(PROT_EXEC)}},
      {"uft_mmap_flag", {N(MAP_SHARED), N(MAP_PRIVATE), N(MAP_FIXED), N(MAP_ANON), N(MAP_GROWSDOWN),
        N(MAP_DENYWRITE), N(MAP_EXECUTABLE), N(MAP_LOCKED), N(MAP_NORESERVE), N(MAP_POPULATE),
        N(MAP_NONBLOCK), N(MAP_STACK), N(MAP_HUGETLB), N(MAP_SYNC), N(MAP_FIXED_NOREPLACE)}},
      {"uft_madvise", {N(MADV_NORMAL), N(MADV_RANDOM), N(MADV_SEQUENTIAL), N(MADV_WILLNEED),
        N(MADV_DONTNEED), N(MADV_FREE), N(MADV_REMOVE), N(MADV_DONTFORK), N(MADV_DOFORK),
        N(MADV_MERGEABLE), N(MADV_UNMERGEABLE), N(MADV_HUGEPAGE), N(MADV_NOHUGEPAGE),
        N(MADV_DONTDUMP), N(MADV_DODUMP), N(MADV_WIPEONFORK), N(MADV_KEEPONFORK), N(MADV_HWPOISON)}},
      {"uft_posix_madvise", {N(POSIX_MADV_NORMAL), N(POSIX_MADV_RANDOM), N(POSIX_MADV_SEQUENTIAL),
        N(POSIX_MADV_WILLNEED), N(POSIX_MADV_DONTNEED)}},
      {"uft_posix_fadvise", {N(POSIX_FADV_NORMAL), N(POSIX_FADV_RANDOM), N(POSIX_FADV_SEQUENTIAL),
        N(POSIX_FADV_WILLNEED), N(POSIX_FADV_DONTNEED), N(POSIX_FADV_NOREUSE)}},
      {"uft_locale", {N(LC_CTYPE), N(LC_NUMERIC), N(LC_TIME), N(LC_COLLATE), N(LC_MONETARY),
        N(LC_MESSAGES), N(LC_ALL), N(LC_PAPER), N(LC_NAME), N(LC_ADDRESS), N(LC_TELEPHONE),
        N(LC_MEASUREMENT), N(LC_IDENTIFICATION)}},
      {"uft_seek_whence", {N(SEEK_SET), N(SEEK_CUR), N(SEEK_END), N(SEEK_DATA), N(SEEK_HOLE)}},
      {"uft_open_flag", {N(O_RDONLY), N(O_WRONLY), N(O_RDWR), N(O_CREAT), N(O_EXCL), N(O_NOCTTY),
        N(O_TRUNC), N(O_APPEND), N(O_NONBLOCK), N(O_DSYNC), N(O_ASYNC), N(O_DIRECT), N(O_DIRECTORY),
        N(O_NOFOLLOW), N(O_NOATIME), N(O_CLOEXEC), N(O_SYNC), N(O_PATH), N(O_TMPFILE)}},
      {"uft_fcntl_cmd", {N(F_DUPFD), N(F_GETFD), N(F_SETFD), N(F_GETFL), N(F_SETFL), N(F_GETLK),
        N(F_SETLK), N(F_SETLKW), N(F_SETOWN), N(F_GETOWN), N(F_SETSIG), N(F_GETSIG), N(F_SETOWN_EX),
        N(F_GETOWN_EX), N(F_OFD_GETLK), N(F_OFD_SETLK), N(F_OFD_SETLKW), N(F_SETLEASE),
        N(F_GETLEASE), N(F_NOTIFY), N(F_DUPFD_CLOEXEC), N(F_SETPIPE_SZ), N(F_GETPIPE_SZ),
        N(F_ADD_SEALS), N(F_GET_SEALS)}},
      {"uft_falloc_mode", {N(FALLOC_FL_KEEP_SIZE), N(FALLOC_FL_PUNCH_HOLE), N(FALLOC_FL_NO_HIDE_STALE),
        N(FALLOC_FL_COLLAPSE_RANGE), N(FALLOC_FL_ZERO_RANGE), N(FALLOC_FL_INSERT_RANGE),
        N(FALLOC_FL_UNSHARE_RANGE)}},
      {"uft_access_flag", {N(F_OK), N(X_OK), N(W_OK), N(R_OK)}},
      {"uft_dlopen_flag", {N(RTLD_LOCAL), N(RTLD_LAZY), N(RTLD_NOW), N(RTLD_NOLOAD), N(RTLD_DEEPBIND),
        N(RTLD_GLOBAL), N(RTLD_NODELETE)}},
      {"uft_prctl_op", {N(PR_SET_PDEATHSIG), N(PR_GET_PDEATHSIG), N(PR_GET_DUMPABLE),
        N(PR_SET_DUMPABLE), N(PR_GET_UNALIGN), N(PR_SET_UNALIGN), N(PR_GET_KEEPCAPS),
        N(PR_SET_KEEPCAPS), N(PR_GET_FPEMU), N(PR_SET_FPEMU), N(PR_GET_FPEXC), N(PR_SET_FPEXC),
        N(PR_GET_TIMING), N(PR_SET_TIMING), N(PR_SET_NAME), N(PR_GET_NAME), N(PR_GET_ENDIAN),
        N(PR_SET_ENDIAN), N(PR_GET_SECCOMP), N(PR_SET_SECCOMP), N(PR_CAPBSET_READ),
        N(PR_CAPBSET_DROP), N(PR_GET_TSC), N(PR_SET_TSC), N(PR_GET_SECUREBITS), N(PR_SET_SECUREBITS),
        N(PR_SET_TIMERSLACK), N(PR_GET_TIMERSLACK), N(PR_TASK_PERF_EVENTS_DISABLE),
        N(PR_TASK_PERF_EVENTS_ENABLE), N(PR_MCE_KILL), N(PR_MCE_KILL_GET), N(PR_SET_MM),
        N(PR_SET_CHILD_SUBREAPER), N(PR_GET_CHILD_SUBREAPER), N(PR_SET_NO_NEW_PRIVS),
        N(PR_GET_NO_NEW_PRIVS), N(PR_GET_TID_ADDRESS), N(PR_SET_THP_DISABLE), N(PR_GET_THP_DISABLE),
        N(PR_SET_FP_MODE), N(PR_GET_FP_MODE), N(PR_CAP_AMBIENT), N(PR_SET_PTRACER)}},
      {"uft_signal", {{"SIGNULL", 0}, N(SIGHUP), N(SIGINT), N(SIGQUIT), N(SIGILL), N(SIGTRAP),
        N(SIGABRT), N(SIGBUS), N(SIGFPE), N(SIGKILL), N(SIGUSR1), N(SIGSEGV), N(SIGUSR2), N(SIGPIPE),
        N(SIGALRM), N(SIGTERM), N(SIGSTKFLT), N(SIGCHLD), N(SIGCONT), N(SIGSTOP), N(SIGTSTP),
        N(SIGTTIN), N(SIGTTOU), N(SIGURG), N(SIGXCPU), N(SIGXFSZ), N(SIGVTALRM), N(SIGPROF),
        N(SIGWINCH), N(SIGPOLL), N(SIGPWR), N(SIGSYS), N(SIGRTMIN), N(SIGRTMAX)}},
      {"uft_sigmask", {N(SIG_BLOCK), N(SIG_UNBLOCK), N(SIG_SETMASK)}},
      {"uft_socket_domain", {N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_AX25), N(AF_IPX),
        N(AF_APPLETALK), N(AF_NETROM), N(AF_BRIDGE), N(AF_ATMPVC), N(AF_X25), N(AF_INET6), N(AF_ROSE),
        N(AF_DECnet), N(AF_NETBEUI), N(AF_SECURITY), N(AF_KEY), N(AF_NETLINK), N(AF_PACKET),
        N(AF_ASH), N(AF_ECONET), N(AF_ATMSVC), N(AF_RDS), N(AF_SNA), N(AF_IRDA), N(AF_PPPOX),
        N(AF_WANPIPE), N(AF_LLC), N(AF_IB), N(AF_MPLS), N(AF_CAN), N(AF_TIPC), N(AF_BLUETOOTH),
        N(AF_IUCV), N(AF_RXRPC), N(AF_ISDN), N(AF_PHONET), N(AF_IEEE802154), N(AF_CAIF), N(AF_ALG),
        N(AF_NFC), N(AF_VSOCK), N(AF_KCM), N(AF_QIPCRTR), N(AF_SMC), N(AF_XDP)}},
      {"uft_socket_type", {N(SOCK_STREAM), N(SOCK_DGRAM), N(SOCK_RAW), N(SOCK_RDM), N(SOCK_SEQPACKET),
        N(SOCK_DCCP), N(SOCK_PACKET), N(SOCK_NONBLOCK), N(SOCK_CLOEXEC)}},
      {"uft_socket_flag", {N(SOCK_NONBLOCK), N(SOCK_CLOEXEC)}},
      {"uft_epoll_op", {N(EPOLL_CTL_ADD), N(EPOLL_CTL_DEL), N(EPOLL_CTL_MOD)}},
      {"uft_clockid_t", {N(CLOCK_REALTIME), N(CLOCK_MONOTONIC), N(CLOCK_PROCESS_CPUTIME_ID),
        N(CLOCK_THREAD_CPUTIME_ID), N(CLOCK_MONOTONIC_RAW), N(CLOCK_REALTIME_COARSE),
        N(CLOCK_MONOTONIC_COARSE), N(CLOCK_BOOTTIME), N(CLOCK_REALTIME_ALARM), N(CLOCK_BOOTTIME_ALARM),
        N(CLOCK_TAI)}},
  };
}
// clang-format on

#undef N

trace::ValueSpec make_spec(const std::string& name, std::string_view word) {
  const bool is_enum = word[0] >= 'A' && word[0] <= 'Z';
  std::string format(word == "int" ? "d32" : word == "id" ? "i32" : word == "mode" ? "o32" : word);
  for (char& c : format) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  trace::ValueSpec spec =
      trace::parse_spec(fmt::format("{}/{}{}", name, is_enum ? "e:uft_" : "", format),
                        sizeof(void*))
          .value_or(trace::ValueSpec{});
  if (is_enum) spec.declared_size = sizeof(int);
  return spec;
}

std::map<std::string_view, const Family*> index_families() {
  std::map<std::string_view, const Family*> families;
  for (const Family& family : kFamilies) {
    for (std::string_view names = family.names; !names.empty();) {
      families[take_until(names, ' ')] = &family;
    }
  }
  return families;
}

}  // namespace

Specs library_signature(std::string_view symbol) {
  static const std::map<std::string_view, const Family*> families = index_families();
  const auto found = families.find(symbol.starts_with("_Z") ? symbol.substr(0, 4) : symbol);
  if (found == families.end()) return {};
  const Family& family = *found->second;
  Specs specs;
  for (std::string_view words = family.parameters; !words.empty();) {
    specs.arguments.push_back(
        make_spec(fmt::format("arg{}", specs.arguments.size() + 1), take_until(words, ' ')));
  }
  if (!family.result.empty()) specs.result.push_back(make_spec("retval", family.result));
  return specs;
}

const trace::Enum* library_enum(std::string_view name) {
  static const std::vector<trace::Enum> enums = [] {
    std::vector<trace::Enum> all = make_enums();
    for (trace::Enum& type : all) type.sort();
    return all;
  }();
  for (const trace::Enum& type : enums) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

}  // namespace mixtrace::planner
