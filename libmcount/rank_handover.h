#pragma once

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// The value in `variable`, which is NAME=VALUE; null if it has another name.
const char* value_of(const char* name, const char* variable);

// If a launcher under `record` has just started this process as a rank, replaces it with that
// rank's recorder: see protocol/launchers.h. Else, or if that fails, returns.
void hand_over_if_rank(int argc, char** argv, char** environment);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
