#pragma once

#include "utils/error.h"

namespace mixtrace::trace {

// A data directory cannot be made or opened. Scripts know this by its own exit status.
class DirectoryError : public Error {
 public:
  using Error::Error;
};

}  // namespace mixtrace::trace
