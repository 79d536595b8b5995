#include "utils/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "utils/environment.h"

namespace mixtrace {

std::string scratch_directory() {
  const std::string chosen = variable("TMPDIR");
  return chosen.empty() ? "/var/tmp" : chosen;
}

UniqueFd open_scratch_file() {
  std::string path = scratch_directory() + "/mixtrace-XXXXXX";
  UniqueFd file(::mkostemp(path.data(), O_CLOEXEC));
  if (file) ::unlink(path.c_str());
  return file;
}

}  // namespace mixtrace
