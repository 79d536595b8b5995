// Says where a program was when it crashed, or was killed or interrupted.
#pragma once

#include <string>
#include <vector>

#include "protocol/messages.h"
#include "recorder/rings/ring_reader.h"
#include "recorder/services/code_places.h"

namespace mixtrace::recorder {

// "11: SIGSEGV (Segmentation fault)".
std::string describe_signal(int number);

struct CrashedProcess {
  int pid;  // As we see it.
  int own_pid;
  std::string name;
  const Image& image;
  std::vector<ThreadStack> stacks;
};

// The thread waits for us meanwhile, so its stack can be read.
std::string describe_crash(const protocol::Crash& crash, const CrashedProcess& process,
                           Registry& registry);

// The open traced calls. Threads that are in the same place are listed together.
std::string describe_stacks(const std::vector<ThreadStack>& stacks, Registry& registry);

}  // namespace mixtrace::recorder
