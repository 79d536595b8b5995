#include "libmcount/intercepts/environment.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "libmcount/bindings.h"
#include "libmcount/process.h"
#include "libmcount/ticks/tick_signal.h"

#pragma weak _r_debug

namespace mixtrace::runtime {
namespace {

using protocol::SystemBinding;
using Environment = char* const*;

// The stack of a child of posix_spawn has little more room than this.
constexpr std::size_t kMostStackBytes = 16 << 10;

constinit const char* runtime_name = nullptr;  // As in LD_PRELOAD. Null while nothing is hidden.
constinit char* socket_entry = nullptr;

const char* skip_prefix(const char* prefix, const char* text) {
  for (; *prefix != '\0'; prefix++, text++) {
    if (*prefix != *text) return nullptr;
  }
  return text;
}

char* copy_text(char* to, const char* text) {
  while ((*to = *text++) != '\0') to++;
  return to;
}

// The original may not last: programs reuse that memory for their title.
char* lasting_copy(const char* first, const char* second) {
  auto* text = static_cast<char*>(allocate(string_length(first) + string_length(second) + 1));
  if (text != nullptr) copy_text(copy_text(text, first), second);
  return text;
}

const char* own_name() {
  for (const link_map* map = _r_debug.r_map; map != nullptr; map = map->l_next) {
    if (map->l_ld == _DYNAMIC) return map->l_name;
  }
  return nullptr;
}

// Calls `exec` with our variables added. It may run in a child of vfork, so it changes no state.
template <typename Exec>
int with_variables(Environment environment, Exec exec) {
  const MaskForExec mask;
  if (runtime_name == nullptr || !recorder_listens() ||
      system_call(SYS_faccessat, AT_FDCWD, runtime_name, R_OK) != 0) {
    return exec(environment);
  }
  std::size_t count = 0, preload_at = 0;
  const char* theirs = nullptr;
  for (; environment != nullptr && environment[count] != nullptr; count++) {
    // Another recorder has taken over.
    if (value_of(protocol::kSocketVariable, environment[count]) != nullptr)
      return exec(environment);
    if (const char* value = value_of(kPreload, environment[count])) {
      theirs = value;
      preload_at = count;
    }
  }

  const std::size_t list_size = (count + 3) * sizeof(char*);
  const std::size_t size = list_size + sizeof kPreload + string_length(runtime_name) + 2 +
                           (theirs != nullptr ? string_length(theirs) : 0);
  void* memory = size <= kMostStackBytes ? __builtin_alloca(size) : map_private(size);
  if (memory == nullptr) return exec(environment);
  auto** list = static_cast<char**>(memory);
  char* preload = static_cast<char*>(memory) + list_size;
  char* end = copy_text(copy_text(copy_text(preload, kPreload), "="), runtime_name);
  for (std::size_t i = 0; i < count; i++) list[i] = environment[i];
  list[count] = preload;
  list[count + 1] = socket_entry;
  list[count + 2] = nullptr;
  if (theirs != nullptr) {
    copy_text(copy_text(end, ":"), theirs);
    list[preload_at] = preload;
    list[count] = const_cast<char*>(protocol::kFillerEntry);
  }
  const int result = exec(list);
  if (size > kMostStackBytes) unmap(memory, size);
  return result;
}

template <typename Function>
Function* real(SystemBinding which, Function* /*stand_in*/) {
  return bound<Function*>(protocol::binding(which));
}

int on_execve(const char* path, char* const* arguments, Environment environment) {
  return with_variables(environment, [&](Environment full) {
    return real(SystemBinding::kExecve, on_execve)(path, arguments, full);
  });
}

int on_execveat(int directory, const char* path, char* const* arguments, Environment environment,
                int flags) {
  return with_variables(environment, [&](Environment full) {
    return real(SystemBinding::kExecveat, on_execveat)(directory, path, arguments, full, flags);
  });
}

int on_fexecve(int fd, char* const* arguments, Environment environment) {
  const auto exec = [&](Environment full) {
    return real(SystemBinding::kFexecve, on_fexecve)(fd, arguments, full);
  };
  return environment != nullptr ? with_variables(environment, exec) : exec(nullptr);  // An error.
}

MIXTRACE_STAND_IN(protocol::binding(SystemBinding::kExecve), on_execve);
MIXTRACE_STAND_IN(protocol::binding(SystemBinding::kExecveat), on_execveat);
MIXTRACE_STAND_IN(protocol::binding(SystemBinding::kFexecve), on_fexecve);

}  // namespace

const char* value_of(const char* name, const char* entry) {
  const char* rest = skip_prefix(name, entry);
  return rest != nullptr && *rest == '=' ? rest + 1 : nullptr;
}

const char* find_variable(const char* name, char** environment) {
  for (; environment != nullptr && *environment != nullptr; environment++) {
    if (const char* value = value_of(name, *environment)) return value;
  }
  return nullptr;
}

std::uint64_t auxiliary_value(std::uint64_t type, char** environment) {
  while (*environment != nullptr) environment++;
  while (*environment == nullptr) environment++;  // The loader may have removed some variables.
  for (const auto* entry = reinterpret_cast<const Elf64_auxv_t*>(environment);
       entry->a_type != AT_NULL; entry++) {
    if (entry->a_type == type) return entry->a_un.a_val;
  }
  return 0;
}

void hide_variables(char** environment) {
  const char* name = real(SystemBinding::kExecve, on_execve) != nullptr ? own_name() : nullptr;
  char** preload = nullptr;
  char** end = environment;
  for (; *end != nullptr; end++) {
    if (value_of(kPreload, *end) != nullptr) preload = end;
    if (value_of(protocol::kSocketVariable, *end) != nullptr) socket_entry = lasting_copy(*end, "");
  }
  // A launcher in between may have rearranged the list, and then we leave it as it is.
  const char* rest = name != nullptr && preload != nullptr
                         ? skip_prefix(name, value_of(kPreload, *preload))
                         : nullptr;
  if (rest == nullptr || (*rest != '\0' && *rest != ':') || socket_entry == nullptr) return;
  char* theirs = *rest == ':' ? lasting_copy("LD_PRELOAD=", rest + 1) : nullptr;
  if (*rest == ':' && theirs == nullptr) return;
  *preload = theirs;
  runtime_name = name;

  char** kept = environment;
  for (char** entry = environment; entry != end; entry++) {
    if (*entry != nullptr && value_of(protocol::kSocketVariable, *entry) == nullptr &&
        skip_prefix(protocol::kFillerEntry, *entry) == nullptr) {
      *kept++ = *entry;
    }
  }
  for (char** unused = kept; unused != end; unused++) *unused = nullptr;
  // Some programs find the auxiliary vector by walking past the list. Two words make an entry.
  if (end - kept == 2) kept[1] = reinterpret_cast<char*>(AT_IGNORE);
}

}  // namespace mixtrace::runtime
