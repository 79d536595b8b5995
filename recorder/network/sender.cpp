#include "recorder/network/sender.h"

#include <poll.h>

#include <fmt/format.h>
#include <algorithm>
#include <cerrno>
#include <vector>

#include "recorder/network/sockets.h"
#include "trace/input_file.h"
#include "trace/text_fields.h"
#include "trace/values.h"
#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::recorder::network {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using trace::uftrace::InfoHeader;

constexpr std::size_t kPieceSize = std::size_t{1} << 20;
constexpr auto kTimeToConfirm = 120s;
constexpr timeval kLongestStall{.tv_sec = 120};
constexpr std::size_t kLongestReplies = 16384;

std::vector<std::string> files_in(const std::string& directory) {
  auto names = trace::list_directory(directory);
  if (!names) throw Error("cannot read " + directory, errno_text(errno));
  std::erase_if(*names,
                [&](const auto& name) { return !trace::InputFile(directory + '/' + name); });
  return std::move(*names);
}

// The N of PREFIX N ".dat".
std::optional<std::uint32_t> number_of(std::string_view name, std::string_view prefix) {
  if (!trace::take_prefix(name, prefix)) return std::nullopt;
  const auto number = trace::parse_number<std::uint32_t>(trace::take_until(name, '.'));
  return name == "dat" ? number : std::nullopt;
}

// What follows `key` at the start of a whole line.
std::optional<std::string> reply_after(std::string_view replies, std::string_view key) {
  while (replies.find('\n') != replies.npos) {
    std::string_view line = trace::take_until(replies, '\n');
    if (trace::take_prefix(line, key)) return std::string(line);
  }
  return std::nullopt;
}

}  // namespace

Sender::Sender(const std::string& host, std::uint16_t port, const std::string& name)
    : host_(host), name_(name), socket_(connect_to(host, port)) {
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &kLongestStall, sizeof kLongestStall);
  send(wire::MessageType::kDirectoryName, name);
  send(wire::MessageType::kFile, wire::name_prefix(wire::kHelloFile));
}

void Sender::fail(const std::string& cause) {
  while (receive_until(steady_clock::now())) {
  }
  throw Error("cannot send the recording to " + host_,
              reply_after(replies_, wire::kRefused).value_or(cause));
}

void Sender::send_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) fail(errno_text(errno == EAGAIN ? ETIMEDOUT : errno));
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

void Sender::send(wire::MessageType type, std::string_view prefix, std::string_view content) {
  send_bytes(
      wire::encode_header(type, prefix.size() + content.size()).append(prefix).append(content));
}

void Sender::send_file(wire::MessageType type, std::string_view prefix, const std::string& path) {
  const trace::InputFile file(path);
  std::string buffer;
  std::uint64_t offset = 0;
  do {
    const std::string_view piece = file.read(offset, kPieceSize, buffer);
    if (piece.empty() && file.size() > 0) throw Error("cannot read " + path, errno_text(errno));
    send(type, prefix, piece);
    offset += piece.size();
  } while (offset < file.size());
}

bool Sender::receive_until(steady_clock::time_point deadline) {
  pollfd ready{socket_.get(), POLLIN};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
  const int count = ::poll(&ready, 1, static_cast<int>(std::max(left, 0ms).count()));
  if (count <= 0) return count < 0 && errno == EINTR;
  char buffer[1024];
  const ssize_t size = ::read(socket_.get(), buffer, sizeof buffer);
  has_ended_ = size == 0;
  if (size > 0) replies_.append(buffer, size);
  return size > 0 && replies_.size() < kLongestReplies;
}

bool Sender::is_mixtrace(std::chrono::milliseconds patience) {
  while (replies_.size() < wire::kGreeting.size() && receive_until(connected_ + patience)) {
  }
  if (has_ended_) fail("the server has closed the connection");
  return replies_.starts_with(wire::kGreeting);
}

void Sender::send_native(const std::string& directory, const Placement& placement) {
  send(wire::MessageType::kPlacement, encode_placement(placement));
  std::vector<std::string> names = files_in(directory);
  // Names come before events, so that what a broken connection leaves still opens.
  std::stable_partition(names.begin(), names.end(),
                        [](const std::string& name) { return !name.starts_with("events-"); });
  for (const std::string& name : names) {
    send_file(wire::MessageType::kFile, wire::name_prefix(name),
              fmt::format("{}/{}", directory, name));
  }
}

void Sender::send_uftrace(const std::string& directory) {
  const std::string prefix = directory + '/';
  std::vector<std::string> others;
  for (const std::string& name : files_in(directory)) {
    if (const auto tid = number_of(name, "")) {
      send_file(wire::MessageType::kTaskData, wire::number_prefix(*tid), prefix + name);
    } else if (const auto cpu = number_of(name, "perf-cpu")) {
      send_file(wire::MessageType::kPerfData, wire::number_prefix(*cpu), prefix + name);
    } else if (name != "info" && name != "default.opts") {
      others.push_back(name);
    }
  }
  for (const std::string& name : others)
    send_file(wire::MessageType::kFile, wire::name_prefix(name), prefix + name);
  const std::string info = read_file(prefix + "info").value_or("");
  if (info.size() < sizeof(InfoHeader))
    throw Error("cannot read " + prefix + "info", "it is cut short");
  send(wire::MessageType::kInfo, trace::bytes_of(wire::swapped(trace::load<InfoHeader>(info))),
       std::string_view(info).substr(sizeof(InfoHeader)));
}

// uftrace's server confirms nothing, but closes in good order only when it has read all.
std::string Sender::finish() {
  if (pollfd peer{socket_.get(), POLLRDHUP}; ::poll(&peer, 1, 0) > 0) {
    fail("the server has closed the connection");
  }
  send(wire::MessageType::kEnd, {});
  ::shutdown(socket_.get(), SHUT_WR);
  for (const auto deadline = steady_clock::now() + kTimeToConfirm; receive_until(deadline);) {
  }
  if (std::optional<std::string> stored = reply_after(replies_, wire::kStored))
    return std::move(*stored);
  if (!has_ended_ || !replies_.empty()) fail("the server has not confirmed it");
  return name_;
}

}  // namespace mixtrace::recorder::network
