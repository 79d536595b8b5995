// The agent lets the user change the filters while the program runs. It lives in the recorder,
// which shares the rules with the program, so a change is in force as soon as it has been answered.
//
// Its socket and its messages are uftrace's (compat/wire/agent.h), so either tool's client will do.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "compat/wire/agent.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

class Agent {
 public:
  // Runs on the agent's own thread. It throws Error to refuse a change.
  using Apply = std::function<void(const compat::FilterChange&)>;

  // Listens for as long as it lives. Throws Error.
  Agent(int pid, Apply apply);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent();

 private:
  void run() const;

  const std::string path_;
  const Apply apply_;
  UniqueFd listening_, stop_;
  std::thread thread_;
};

// Throws Error unless an agent could listen, so that it can be asked before the program starts.
void prepare_agent_directory();

// Returns once the change is in force. Throws Error.
void send_to_agent(int pid, const compat::FilterChange& change);

}  // namespace mixtrace::recorder
