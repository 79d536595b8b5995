#pragma once

#include "utils/error.h"

namespace mixtrace::trace {

inline constexpr const char* kCannotOpen = "cannot open record data: ";

// A data directory cannot be made or opened. Scripts know this by its own exit status.
class DirectoryError : public Error {
 public:
  using Error::Error;
};

}  // namespace mixtrace::trace
