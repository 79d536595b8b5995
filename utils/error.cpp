#include "utils/error.h"

#include <system_error>

namespace mixtrace {

std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace mixtrace
