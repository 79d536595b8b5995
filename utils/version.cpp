#include "utils/version.h"

namespace mixtrace {

const char* version() { return MIXTRACE_VERSION; }

}  // namespace mixtrace
