// An abstract Unix socket with a random name, for processes of the same user, and the mailroom.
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

#include "recorder/system/connection.h"
#include "recorder/system/mailroom.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

class Listener {
 public:
  using Serve = std::function<void(const Connection&)>;

  // Throws Error. Requests wait until start().
  explicit Listener(Mailroom& mailroom);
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

  using Lock = std::unique_lock<std::mutex>;
  // The threads of one way in.
  struct Crew {
    void (Listener::*serve_next)(Worker&, Lock&);  // Waits and serves without the lock.
    std::list<Worker> workers;
    int idle_count = 0;
  };

  // With the lock held.
  bool add_worker(Crew& crew);
  void serve_as_busy(Crew& crew, Lock& lock, const std::function<void()>& serve);
  void serve_next_peer(Worker& worker, Lock& lock);
  void serve_next_letter(Worker& worker, Lock& lock);

  void work(Crew& crew, Worker& worker);
  void serve_peer(int fd);
  void serve_request(const Connection& connection);

  std::string name_;
  UniqueFd fd_;
  Mailroom& mailroom_;
  Serve serve_;

  std::mutex mutex_;
  Crew socket_crew_{&Listener::serve_next_peer}, mail_crew_{&Listener::serve_next_letter};
  std::set<std::string> failures_;  // Each is told once.
  bool is_shut_ = false;
};

}  // namespace mixtrace::recorder
