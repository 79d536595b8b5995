// The agent lets the user change the filters while the program runs. It lives in the recorder,
// which shares the rules with the program, so a change is in force as soon as it has been answered.
//
// Its socket and its messages are uftrace's, so either tool's client will do.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "filter/config.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

struct FilterChange {
  std::optional<bool> tracing;
  std::optional<std::uint32_t> max_depth;
  std::optional<std::uint64_t> min_duration_ns;
  std::optional<filter::PatternLanguage> language;  // Of the patterns from here on.
  std::vector<filter::RuleOption> rules;            // -F, -N, -C and -T, to add to the old ones.
};

class Agent {
 public:
  // Runs on the agent's own thread. It throws Error to refuse a change.
  using Apply = std::function<void(const FilterChange&)>;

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
void send_to_agent(int pid, const FilterChange& change);

}  // namespace mixtrace::recorder
