// Files for working data that is too large for memory.
#pragma once

#include <string>

#include "utils/unique_fd.h"

namespace mixtrace {

// $TMPDIR or /var/tmp, since /tmp is often memory itself.
std::string scratch_directory();

// A new file there, without a name. If that fails, errno tells why.
UniqueFd open_scratch_file();

}  // namespace mixtrace
