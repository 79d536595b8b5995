// The protocol of uftrace's agent, by which a client changes the filters of a running program.
//
// The client sends kQuery, a kSet for each setting, and kClose. The agent answers each with kOk or
// kFailed. A message is a Header and a body, in the byte order of the host.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "filter/config.h"

namespace mixtrace::compat {

struct FilterChange {
  std::optional<bool> tracing;
  std::optional<std::uint32_t> max_depth;
  std::optional<std::uint64_t> min_duration_ns;
  std::optional<filter::PatternLanguage> language;  // Of the patterns from here on.
  std::vector<filter::RuleOption> rules;            // -F, -N, -C and -T, to add to the old ones.
};

namespace agent {

inline constexpr const char* kDirectory = "/tmp/uftrace";
std::string socket_path(int pid);

enum Type : std::uint16_t { kClose = 200, kQuery = 201, kSet = 203, kOk = 204, kFailed = 205 };

struct Header {
  static constexpr std::uint16_t kMagic = 0xface;
  static constexpr std::uint32_t kLargestBody = 1 << 20;

  bool is_valid() const { return magic == kMagic && length <= kLargestBody; }

  std::uint16_t magic = kMagic;
  std::uint16_t type = 0;
  std::uint32_t length = 0;
};

struct Message {
  // With its header.
  std::string framed() const;

  std::uint16_t type;
  std::string body;
};

// All that a client sends to make the change. Throws Error.
std::vector<Message> encode(const FilterChange& change);

// The agent's side. `apply` throws Error to refuse a change.
Message answer(const Message& request, const std::function<void(const FilterChange&)>& apply);

}  // namespace agent

}  // namespace mixtrace::compat
