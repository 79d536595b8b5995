// What users add to a trace of either format once it is recorded.
#pragma once

#include <string>

#include "trace/reader.h"

namespace mixtrace::trace {

// note.txt, and extern.dat with the function that names its events.
void read_user_files(const std::string& directory, Metadata& metadata);

}  // namespace mixtrace::trace
