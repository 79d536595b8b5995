// The recorder's end of the control channel.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace mixtrace::recorder {

// A traced process may die at any moment, so this is no error.
struct PeerGone {};

// Every method throws PeerGone.
class Connection {
 public:
  Connection(int fd, int pid) : fd_(fd), pid_(pid) {}
  // For a letter, which has no pid and takes no descriptor.
  Connection(std::string_view request, std::string& answer) : answer_(&answer), unread_(request) {}
  Connection(const Connection&) = delete;

  bool is_letter() const { return answer_ != nullptr; }
  // As we see it, which in another pid namespace is not as it sees itself.
  int pid() const { return pid_; }

  // Passes `descriptor` along, if it is not -1.
  void send_bytes(const void* bytes, std::size_t size, int descriptor = -1) const;
  void receive_bytes(void* bytes, std::size_t size) const;

  template <typename T>
  void send(const T& value, int descriptor = -1) const {
    send_bytes(&value, sizeof value, descriptor);
  }
  template <typename T>
  void send_array(const std::vector<T>& values) const {
    send_bytes(values.data(), values.size() * sizeof(T));
  }
  template <typename T>
  T receive() const {
    T value{};
    receive_bytes(&value, sizeof value);
    return value;
  }

 private:
  int fd_ = -1;
  int pid_ = 0;
  std::string* answer_ = nullptr;
  // Received and not yet taken, so that many small fields cost one system call.
  mutable std::array<char, 4096> buffer_;
  mutable std::string_view unread_;
};

// 16 hex digits.
std::string random_name();

}  // namespace mixtrace::recorder
