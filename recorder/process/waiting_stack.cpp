#include "recorder/process/waiting_stack.h"

#include <algorithm>

#include "recorder/process/remote_stack.h"

namespace mixtrace::recorder {
namespace {

using trace::FunctionId;
using trace::Nanos;
using trace::OpenCall;

constexpr Nanos kLongestPatience = 3'200'000'000;

// 0 unless it is hooked.
std::uint32_t id_of(const planner::Choice& choice) {
  return choice.fate == planner::Fate::kHooked ? choice.info.function : 0;
}

// What the call that holds this address calls: it may have jumped on, or be a library call.
std::uint32_t callee_at(const planner::LoadedModule& module, std::size_t caller,
                        std::uint64_t address) {
  planner::ModuleFile& file = *module.file;
  for (const planner::Call& call : file.facts().calls_of(file.facts().functions[caller])) {
    if (address - call.address >= call.size) continue;
    const planner::Choice* const callee = module.choice_called_by(call);
    return callee != nullptr ? id_of(*callee) : 0;
  }
  return 0;
}

}  // namespace

std::vector<FunctionId> find_hooked_calls(int pid, const Image& image, const protocol::Wait& wait) {
  protocol::Crash state{.pc = wait.program_counter};
  planner::set_dwarf_registers(wait, state.registers);
  const std::vector<std::uint64_t> frames = unwind_remote_stack(pid, state, image);
  std::vector<FunctionId> calls;
  std::uint32_t called = 0;
  for (auto address = frames.rbegin(); address != frames.rend(); ++address) {
    const planner::LoadedModule* const module = image.module_holding(*address);
    if (module == nullptr || module->functions.empty()) continue;
    const symbols::FunctionSymbol* const symbol =
        module->file->table().containing(*address - module->bias);
    if (symbol == nullptr) continue;
    const std::size_t index = symbol - module->file->functions().data();
    const std::uint32_t own = id_of(module->functions[index]);
    if (own != 0 && own != called) calls.push_back(FunctionId{own});
    called = callee_at(*module, index, *address - module->bias);
    if (called != 0) calls.push_back(FunctionId{called});
  }
  return calls;
}

// The open calls are among those on the stack, in order, but for Python's and for tail calls.
bool add_missing_calls(std::span<const FunctionId> on_stack, Nanos since,
                       std::span<const OpenCall> logged, std::vector<OpenCall>& held) {
  auto next = on_stack.begin();
  const auto find = [&](const OpenCall& call) {
    return std::find(next, on_stack.end(), call.function);
  };
  for (const OpenCall& call : logged) {
    if (const auto found = find(call); found != on_stack.end()) next = found + 1;
  }
  std::vector<OpenCall> all;
  const auto add_up_to = [&](auto end, Nanos entered) {
    for (; next != end; ++next) all.push_back({*next, entered, trace::EventKind::kEntry, true});
  };
  for (const OpenCall& call : held) {
    if (const auto found = find(call); found != on_stack.end()) {
      add_up_to(found, call.entered);
      ++next;
    }
    all.push_back(call);
  }
  add_up_to(on_stack.end(), since);
  return std::exchange(held, all).size() != all.size();
}

void WaitingStack::complete(const protocol::Wait& wait, Nanos since, Nanos now, const Finder& find,
                            std::span<const OpenCall> logged, std::vector<OpenCall>& held) {
  const bool is_new = since != unwound_wait_;
  if (is_new) {
    if (now < since + patience_) return;
    const protocol::Ticks began = wait.since;
    on_stack_ = find(wait);
    if (wait.since != began) on_stack_.clear();  // The stack was changing under us.
    unwound_wait_ = since;
  }
  if (!add_missing_calls(on_stack_, since, logged, held) && is_new)
    patience_ = std::min(2 * patience_, kLongestPatience);
}

}  // namespace mixtrace::recorder
