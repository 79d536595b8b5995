#pragma once

namespace mixtrace {

// As packaging/version prints it. A function, so that a new commit recompiles one file only.
const char* version();

}  // namespace mixtrace
