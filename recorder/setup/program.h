// Finds the program that the user named, and tells whether it can be traced.
#pragma once

#include <string>
#include <vector>

#include "planner/files/module_file.h"
#include "recorder/setup/config.h"

namespace mixtrace::recorder {

struct Hindrance {
  std::string cause;
  std::string remedy;
  bool is_fatal = true;  // Else `record` warns and goes on.
};

struct Program {
  std::string path;                     // To run.
  std::string real_path;                // Without symbolic links.
  planner::ModuleFile* file = nullptr;  // Null for a script, or if it cannot be read.
  std::vector<Hindrance> hindrances;
  bool is_launcher = false;  // Of MPI ranks, which are traced in its place.
};

// Throws Error if there is no such program.
Program examine_program(const Config& config, planner::ModuleFiles& files);

// Whether the program is a script that Python runs, and Python is to be traced.
bool is_python_script(const Config& config);

// The path of libmcount. Throws Error.
std::string find_runtime(const Config& config);

}  // namespace mixtrace::recorder
