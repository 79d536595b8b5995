#pragma once

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// If a launcher under `record` has just started this process as a rank, replaces it with that
// rank's recorder: see protocol/launchers.h. Else, or if that fails, returns.
void hand_over_if_rank(int argc, char** argv, char** environment);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
