#include "cmds/signal_cleanup.h"

#include <atomic>
#include <csignal>
#include <utility>

namespace mixtrace::cmds {
namespace {

constexpr int kSignals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

std::atomic<const SignalCleanup*> innermost{nullptr};

}  // namespace

SignalCleanup::SignalCleanup(std::function<void()> action)
    : action_(std::move(action)), outer_(innermost) {
  innermost = this;
  struct sigaction ours = {};
  ours.sa_handler = handle;
  for (const int signal : kSignals) sigaddset(&ours.sa_mask, signal);
  for (const int signal : kSignals) {
    struct sigaction old = {};
    ::sigaction(signal, nullptr, &old);
    if (old.sa_handler != SIG_IGN) ::sigaction(signal, &ours, nullptr);  // As under nohup.
  }
}

SignalCleanup::~SignalCleanup() { innermost = outer_; }

void SignalCleanup::handle(int signal) {
  for (const SignalCleanup* cleanup = innermost; cleanup != nullptr; cleanup = cleanup->outer_) {
    cleanup->action_();
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace mixtrace::cmds
