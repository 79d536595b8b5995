#include "recorder/process/held_threads.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <future>
#include <map>
#include <thread>

#include "arch/stopped_thread.h"
#include "recorder/process/remote_stack.h"
#include "recorder/system/proc_files.h"
#include "utils/error.h"

namespace mixtrace::recorder {
namespace {

using SteadyClock = std::chrono::steady_clock;
using protocol::Patch;

constexpr std::chrono::seconds kPatience{10};
constexpr std::chrono::microseconds kPause{200};

[[noreturn]] void give_up(const std::string& cause, const std::string& remedy) {
  throw Error("code that other threads may already be running is not traced", cause, remedy);
}

bool transfer_registers(decltype(PTRACE_GETREGSET) direction, int tid,
                        user_regs_struct& registers) {
  iovec place{&registers, sizeof registers};
  return ::ptrace(direction, tid, NT_PRSTATUS, &place) == 0;
}

// It never calls wait, which could take the news of the program's end from the supervisor.
class Hold {
 public:
  Hold() = default;
  Hold(const Hold&) = delete;

  ~Hold() {
    for (auto& [tid, registers] : threads_) {
      // A signal that it was about to get can stop it too, and must still be delivered.
      siginfo_t stop{};
      ::ptrace(PTRACE_GETSIGINFO, tid, nullptr, &stop);
      const long signal = stop.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_signo;
      transfer_registers(PTRACE_SETREGSET, tid, registers);
      ::ptrace(PTRACE_DETACH, tid, nullptr, signal);
    }
  }

  // A thread may start another before it stops.
  void stop_all_but(int pid, int asking_tid, SteadyClock::time_point deadline) {
    for (std::size_t before = -1; std::exchange(before, threads_.size()) != threads_.size();) {
      std::vector<int> tids = threads_of(pid);
      if (std::erase(tids, asking_tid) == 0)
        give_up("the program has a pid namespace of its own", "start mixtrace inside that");
      for (const int tid : tids) {
        if (!threads_.contains(tid)) stop(pid, tid, deadline);
      }
    }
  }

  // Changes take effect when they go on.
  std::map<int, user_regs_struct>& threads() { return threads_; }

 private:
  void stop(int pid, int tid, SteadyClock::time_point deadline) {
    if (::ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) {
      const int error = errno;
      if (!is_thread_running(pid, tid)) return;
      give_up("ptrace: " + errno_text(error),
              "end any debugger, and set kernel.yama.ptrace_scope to 0");
    }
    ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
    user_regs_struct registers{};
    while (!transfer_registers(PTRACE_GETREGSET, tid, registers)) {
      if (!is_thread_running(pid, tid)) return;
      if (SteadyClock::now() > deadline) give_up("one of them does not stop", "start them later");
      std::this_thread::sleep_for(kPause);
    }
    planner::repeat_interrupted_wait(registers);
    threads_[tid] = registers;
  }

  std::map<int, user_regs_struct> threads_;
};

// A later patch may cover an earlier one, and only the first knows the module's own instructions.
const Patch* patch_around(const planner::ModulePlan& plan, std::uint64_t address) {
  const auto found = std::ranges::find_if(plan.patches, [&](const Patch& patch) {
    return address > patch.address && address < patch.address + patch.replacement_size;
  });
  return found != plan.patches.end() ? &*found : nullptr;
}

// Such a thread's place is on its stack, and the handler may be looking at it.
bool has_handler_inside_patch(int pid, const user_regs_struct& registers, const Image& image,
                              const planner::ModulePlan& plan) {
  protocol::Crash state{.pc = planner::next_instruction(registers)};
  planner::set_dwarf_registers(registers, state.registers);
  return std::ranges::any_of(
      interrupted_instructions(pid, state, image),
      [&](std::uint64_t address) { return patch_around(plan, address) != nullptr; });
}

void lead_out(user_regs_struct& registers, const planner::LoadedModule& module,
              const planner::ModulePlan& plan) {
  const std::uint64_t address = planner::next_instruction(registers);
  const Patch* const patch = patch_around(plan, address);
  if (patch == nullptr) return;
  const auto moved_to = [&](std::uint64_t from) -> std::optional<std::uint64_t> {
    const auto origin = std::ranges::find(module.origins, from - module.bias - module.file->begin(),
                                          &protocol::Origin::module_offset);
    if (origin == module.origins.end()) return std::nullopt;
    return module.arena + origin->arena_offset;
  };
  planner::set_next_instruction(registers, planner::way_out(*patch, address, moved_to));
}

}  // namespace

void patch_beside_threads(int pid, int asking_tid, const Image& image,
                          const planner::LoadedModule& module, const planner::ModulePlan& plan,
                          const std::function<void()>& apply) {
  const SteadyClock::time_point deadline = SteadyClock::now() + kPatience;
  const auto attempt = [&] {
    Hold hold;
    hold.stop_all_but(pid, asking_tid, deadline);
    for (const auto& [tid, registers] : hold.threads()) {
      if (has_handler_inside_patch(pid, registers, image, plan)) return false;
    }
    apply();
    for (auto& [tid, registers] : hold.threads()) lead_out(registers, module, plan);
    return true;
  };
  // On a thread of its own, whose end lets go of any that have died or never stopped.
  while (!std::async(std::launch::async, attempt).get()) {
    if (SteadyClock::now() > deadline)
      give_up("one of them stays in a signal handler", "start them later");
    std::this_thread::sleep_for(kPause);
  }
}

}  // namespace mixtrace::recorder
