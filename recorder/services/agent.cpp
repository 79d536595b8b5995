#include "recorder/services/agent.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "filter/item.h"
#include "recorder/system/connection.h"
#include "utils/error.h"
#include "utils/log.h"

namespace mixtrace::recorder {
namespace {

using filter::PatternLanguage;
using filter::RuleOption;

constexpr const char* kDirectory = "/tmp/uftrace";
constexpr std::uint16_t kMagic = 0xface;
constexpr std::uint32_t kLargestMessage = 1 << 20;
constexpr std::size_t kMostClients = 64;
// For the rest of a message that has begun, and for an answer.
constexpr timeval kAgentPatience{.tv_sec = 2, .tv_usec = 0};
constexpr timeval kClientPatience{.tv_sec = 60, .tv_usec = 0};

enum Type : std::uint16_t { kClose = 200, kQuery = 201, kSet = 203, kOk = 204, kFailed = 205 };

enum Setting : std::int32_t {
  kTracing = 1,
  kDepth = 2,
  kThreshold = 4,
  kLanguage = 8,
  kFilters = 16,
  kCallers = 32,
  kTriggers = 64,
  kAllSettings = 127,
};

// Numbered from 1.
constexpr PatternLanguage kLanguages[] = {PatternLanguage::kSimple, PatternLanguage::kRegex,
                                          PatternLanguage::kGlob};

struct Header {
  std::uint16_t magic = kMagic;
  std::uint16_t type = 0;
  std::uint32_t length = 0;
};

struct Message {
  std::uint16_t type;
  std::string body;
};

template <typename T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename T>
T take_value(std::string_view& bytes) {
  T value{};
  if (bytes.size() < sizeof value) throw Error("cannot read a message", "it is too short");
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

void send_message(const Connection& connection, const Message& message) {
  const Header header{.type = message.type,
                      .length = static_cast<std::uint32_t>(message.body.size())};
  const std::string bytes = bytes_of(header) + message.body;
  connection.send_bytes(bytes.data(), bytes.size());
}

Message receive_message(const Connection& connection) {
  const auto header = connection.receive<Header>();
  if (header.magic != kMagic || header.length > kLargestMessage) throw PeerGone();
  Message message{header.type, std::string(header.length, '\0')};
  connection.receive_bytes(message.body.data(), message.body.size());
  return message;
}

std::string socket_path(int pid) { return fmt::format("{}/{}.socket", kDirectory, pid); }

// Calls bind or connect.
bool use_address(int (*call)(int, const sockaddr*, socklen_t), int fd, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return call(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool is_same_user(int fd) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

void set_patience(int fd, const timeval& patience) {
  ::setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  ::setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

// Among the filters, a leading ! stands for -N.
void decode_rules(std::int32_t setting, std::string_view text, FilterChange& change) {
  for (const filter::Item& item : filter::parse_items("-p", text.substr(0, text.find('\0')))) {
    const bool excludes = setting == kFilters && item.text.starts_with('!');
    const RuleOption::Kind kind = setting == kTriggers  ? RuleOption::kTrigger
                                  : setting == kCallers ? RuleOption::kCaller
                                  : excludes            ? RuleOption::kNotrace
                                                        : RuleOption::kFilter;
    change.rules.push_back({kind, item.text.substr(excludes ? 1 : 0)});
  }
}

FilterChange decode(std::string_view body) {
  const auto in_range = [&](std::uint32_t largest) {
    const auto number = take_value<std::uint32_t>(body);
    if (number < 1 || number > largest) throw Error("cannot use a value", "it is out of range");
    return number;
  };
  FilterChange change;
  const auto setting = take_value<std::int32_t>(body);
  if (setting == kTracing) {
    change.tracing = take_value<std::int32_t>(body) != 0;
  } else if (setting == kDepth) {
    change.max_depth = in_range(protocol::kLargestMaxDepth);
  } else if (setting == kThreshold) {
    change.min_duration_ns = take_value<std::uint64_t>(body);
  } else if (setting == kLanguage) {
    change.language = kLanguages[in_range(std::size(kLanguages)) - 1];
  } else if (setting == kFilters || setting == kCallers || setting == kTriggers) {
    decode_rules(setting, body, change);
  } else {
    throw Error("cannot use option number " + std::to_string(setting), "there is none");
  }
  return change;
}

// Tracing goes off first and on last, so that no call is recorded under half of the change.
std::vector<Message> encode(const FilterChange& change) {
  std::vector<Message> messages;
  const auto add = [&](Setting setting, const std::string& value) {
    messages.push_back({kSet, bytes_of(setting) + value});
  };
  if (change.tracing == false) add(kTracing, bytes_of<std::int32_t>(0));
  if (change.max_depth) add(kDepth, bytes_of(*change.max_depth));
  if (change.min_duration_ns) add(kThreshold, bytes_of(*change.min_duration_ns));
  if (change.language) {
    const auto* found = std::find(std::begin(kLanguages), std::end(kLanguages), *change.language);
    add(kLanguage, bytes_of(static_cast<std::int32_t>(found - kLanguages + 1)));
  }
  for (const RuleOption& rule : change.rules) {
    std::string items;
    for (const filter::Item& item : filter::parse_items("-p", rule.value)) {
      if (!items.empty()) items += ';';
      if (rule.kind == RuleOption::kNotrace) items += '!';
      items += item.text;
    }
    add(rule.kind == RuleOption::kTrigger  ? kTriggers
        : rule.kind == RuleOption::kCaller ? kCallers
                                           : kFilters,
        items + '\0');
  }
  if (change.tracing == true) add(kTracing, bytes_of<std::int32_t>(1));
  return messages;
}

// Answers one message. Returns whether more may come.
bool serve(int fd, const Agent::Apply& apply) {
  const Connection connection(fd, 0);
  try {
    const Message request = receive_message(connection);
    Message answer{kOk, request.type == kQuery ? bytes_of(kAllSettings) : ""};
    try {
      if (request.type == kSet) apply(decode(request.body));
    } catch (const Error& error) {
      log::warn(std::string("the agent has refused a change: ") + error.what());
      answer = {kFailed, bytes_of<std::int32_t>(EINVAL)};
    }
    if (request.type != kSet && request.type != kQuery && request.type != kClose) {
      answer = {kFailed, bytes_of<std::int32_t>(ENOTSUP)};
    }
    send_message(connection, answer);
    return request.type != kClose;
  } catch (const PeerGone&) {
    return false;
  }
}

}  // namespace

// All users share it, like /tmp itself.
void prepare_agent_directory() {
  const std::string what = fmt::format("cannot start the agent in {}", kDirectory);
  if (::mkdir(kDirectory, 0700) == 0) ::chmod(kDirectory, 01777);
  struct stat status {};
  if (::lstat(kDirectory, &status) == 0 && !S_ISDIR(status.st_mode)) {
    throw Error(what, "that is not a directory", "move it away");
  }
  if (::access(kDirectory, W_OK | X_OK) != 0) {
    throw Error(what, errno_text(errno), fmt::format("run `chmod 1777 {}`", kDirectory));
  }
}

// Callers wait for the path to appear, so the socket gets it only once it listens.
Agent::Agent(int pid, Apply apply)
    : path_(socket_path(pid)),
      apply_(std::move(apply)),
      listening_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      stop_(::eventfd(0, EFD_CLOEXEC)) {
  const std::string draft = fmt::format("{}/.{}", kDirectory, random_name());
  // On Linux the file takes its mode from the socket.
  if (!listening_ || !stop_ || ::fchmod(listening_.get(), 0600) != 0 ||
      !use_address(::bind, listening_.get(), draft) || ::listen(listening_.get(), SOMAXCONN) != 0 ||
      ::rename(draft.c_str(), path_.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    throw Error("cannot start the agent at " + path_, errno_text(cause),
                "remove that file if another user left it");
  }
  thread_ = std::thread([this] { run(); });
}

Agent::~Agent() {
  ::unlink(path_.c_str());
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
}

void Agent::run() const {
  std::vector<UniqueFd> clients;
  for (;;) {
    std::vector<pollfd> sources = {{stop_.get(), POLLIN, 0}, {listening_.get(), POLLIN, 0}};
    for (const UniqueFd& client : clients) sources.push_back({client.get(), POLLIN, 0});
    if (::poll(sources.data(), sources.size(), -1) < 0) continue;
    if (sources[0].revents != 0) return;
    for (std::size_t i = clients.size(); i-- > 0;) {
      if (sources[2 + i].revents != 0 && !serve(clients[i].get(), apply_)) {
        clients.erase(clients.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
    if (sources[1].revents == 0) continue;
    UniqueFd client(::accept4(listening_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client || !is_same_user(client.get())) continue;
    set_patience(client.get(), kAgentPatience);
    if (clients.size() == kMostClients) clients.erase(clients.begin());
    clients.push_back(std::move(client));
  }
}

void send_to_agent(int pid, const FilterChange& change) {
  const std::string what = fmt::format("cannot reach the agent of process {}", pid);
  const char* const as_its_user = "run this as the user who started the recording";
  const UniqueFd fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  set_patience(fd.get(), kClientPatience);
  if (!use_address(::connect, fd.get(), socket_path(pid))) {
    const int cause = errno;
    throw Error(
        what, socket_path(pid) + ": " + errno_text(cause),
        cause == EACCES ? as_its_user : "record with -g, and give the id of the program itself");
  }
  if (!is_same_user(fd.get())) throw Error(what, "it belongs to another user", as_its_user);

  std::vector<Message> messages = encode(change);
  messages.insert(messages.begin(), {kQuery, ""});
  messages.push_back({kClose, ""});
  try {
    for (const Connection connection(fd.get(), pid); const Message& message : messages) {
      send_message(connection, message);
      if (receive_message(connection).type != kOk) {
        throw Error(fmt::format("cannot change the filters of process {}", pid),
                    "its agent has refused", "see the messages of the recording");
      }
    }
  } catch (const PeerGone&) {
    throw Error(what, "it does not answer", "check that the program is still running");
  }
}

}  // namespace mixtrace::recorder
