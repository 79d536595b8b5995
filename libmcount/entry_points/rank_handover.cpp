#include "libmcount/entry_points/rank_handover.h"

#include <elf.h>

#include "libmcount/intercepts/environment.h"
#include "libmcount/system.h"
#include "protocol/launchers.h"
#include "protocol/messages.h"

namespace mixtrace::runtime {
namespace {

const char* after_comma(const char* text) {
  while (*text != '\0' && *text++ != ',') {
  }
  return text;
}

bool is_new_rank(const char* launch, char** environment) {
  if (find_variable(protocol::kOpenMpiRank, environment) != nullptr ||
      find_variable(protocol::kPmiRank, environment) != nullptr ||
      find_variable(protocol::kPmiPortRank, environment) != nullptr) {
    return true;
  }
  // A batch script or an interactive shell has these too, and has passed them to `record`.
  const char* step = find_variable(protocol::kSlurmStep, environment);
  if (step == nullptr || find_variable(protocol::kSlurmRank, environment) == nullptr) return false;
  for (; *step != '\0' && *step == *launch; step++) launch++;
  return *step != '\0' || *launch != ',';
}

// As it was given to exec.
const char* program_path(char** environment) {
  const std::uint64_t path = auxiliary_value(AT_EXECFN, environment);
  return path != 0 ? reinterpret_cast<const char*>(path) : "";
}

bool is_launcher(const char* path) {
  const char* name = path;
  for (; *path != '\0'; path++) {
    if (*path == '/') name = path + 1;
  }
  return protocol::is_launcher_name(name);
}

}  // namespace

void hand_over_if_rank(int argc, char** argv, char** environment) {
  if (environment == nullptr) return;
  const char* socket = find_variable(protocol::kSocketVariable, environment);
  const char* preload = find_variable(kPreload, environment);
  if (socket == nullptr || preload == nullptr) return;
  const char* launch = after_comma(socket);
  if (*launch == '\0' || !is_new_rank(launch, environment)) return;
  const char* path = program_path(environment);
  if (is_launcher(path)) return;  // srun starts the daemons of mpirun as if they were ranks.

  constexpr std::size_t kOwnWords = 6;  // With the nulls that end both lists.
  std::size_t count = kOwnWords + argc;
  for (char** variable = environment; *variable != nullptr; variable++) count++;
  const auto words = static_cast<const char**>(map_private(count * sizeof(char*)));
  if (words == nullptr) return;
  const char** next = words;
  *next++ = protocol::kRankRecorderName;
  *next++ = launch;
  *next++ = preload;
  *next++ = path;
  for (int index = 0; index <= argc; index++) *next++ = argv[index];
  const char** variables = next;
  for (; *environment != nullptr; environment++) {
    if (value_of(protocol::kSocketVariable, *environment) == nullptr &&
        value_of(kPreload, *environment) == nullptr) {
      *next++ = *environment;
    }
  }
  system_call(SYS_execve, after_comma(after_comma(launch)), words, variables);
  unmap(words, count * sizeof(char*));
}

}  // namespace mixtrace::runtime
