// An abstract Unix socket with a random name, for processes of the same user.
//
// Each request in progress has a thread of its own, as a process may be stopped in the middle of
// one. The threads accept connections themselves and are used again: MPI_Init alone makes a hundred
// requests, and waking or starting another thread costs more than most of them.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "recorder/connection.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

class Listener {
 public:
  using Serve = std::function<void(const Connection&)>;

  // Throws Error. Requests wait until start().
  Listener();
  ~Listener();

  const std::string& name() const { return name_; }

  // Throws Error.
  void start(Serve serve);
  // Refuses all further requests, cuts those in progress short, and waits for their threads.
  void shut_down();

 private:
  struct Worker {
    UniqueFd peer;
    std::thread thread;
    bool has_ended = false;
  };

  bool add_worker();  // With the lock held.
  void work(Worker& worker);
  void serve_peer(int fd);

  std::string name_;
  UniqueFd fd_;
  Serve serve_;

  std::mutex mutex_;
  std::list<Worker> workers_;
  std::set<std::string> failures_;  // Each is told once.
  int idle_count_ = 0;
  bool is_shut_ = false;
};

}  // namespace mixtrace::recorder
