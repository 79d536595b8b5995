#include "recorder/session/crash_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <functional>

#include "arch/code_facts.h"
#include "recorder/process/remote_stack.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

constexpr std::size_t kInnerRows = 40, kOuterRows = 16;
constexpr std::size_t kMostThreadIds = 8;
// A fault this near the stack pointer is one of the stack itself.
constexpr std::uint64_t kStackNeighbourhood = 64 << 10;

// `frames` are innermost first. Recursion is folded, and the middle of a long list left out.
std::string list_frames(const std::vector<std::uint64_t>& frames,
                        const std::function<CodePlace(std::uint64_t)>& describe) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < frames.size(); i++) {
    if (i == 0 || frames[i] != frames[i - 1]) starts.push_back(i);
  }
  const std::size_t rows = starts.size();
  starts.push_back(frames.size());
  std::string text;
  for (std::size_t row = 0; row < rows; row++) {
    if (row == kInnerRows && rows > kInnerRows + kOuterRows) {
      row = rows - kOuterRows;
      text += fmt::format("\n  ... {}", count_of(starts[row] - starts[kInnerRows], "more frame"));
    }
    const CodePlace place = describe(frames[starts[row]]);
    text += fmt::format("\n  #{:<2} {}", starts[row], place.function);
    if (!place.source.empty()) text += " at " + place.source;
    if (!place.module.empty()) text += " in " + place.module;
    if (const std::size_t count = starts[row + 1] - starts[row]; count > 1) {
      text += fmt::format(" ({} times)", with_commas(count));
    }
  }
  return text;
}

std::vector<std::uint64_t> functions_of(const ThreadStack& stack) {
  std::vector<std::uint64_t> functions;
  for (auto call = stack.calls.rbegin(); call != stack.calls.rend(); ++call) {
    functions.push_back(trace::index_of(call->function));
  }
  return functions;
}

std::string name_threads(const std::vector<const ThreadStack*>& threads) {
  std::string text = threads.size() == 1 ? "thread" : with_commas(threads.size()) + " threads,";
  for (std::size_t i = 0; i < threads.size() && i < kMostThreadIds; i++) {
    text += fmt::format("{} {} ({})", i == 0 ? "" : ",", threads[i]->tid, threads[i]->name);
  }
  return threads.size() > kMostThreadIds ? text + ", ..." : text;
}

bool is_stack_overflow(const protocol::Crash& crash) {
  const std::uint64_t stack_pointer = crash.registers[planner::dwarf_stack_pointer()];
  return crash.signal == SIGSEGV && crash.code > 0 &&
         crash.address + kStackNeighbourhood > stack_pointer &&
         crash.address < stack_pointer + kStackNeighbourhood;
}

std::string describe_cause(const protocol::Crash& crash, int own_pid) {
  if (crash.code <= 0) {
    return crash.sender != 0 && crash.sender != own_pid
               ? fmt::format(", sent by process {}", crash.sender)
               : "";
  }
  if (crash.code == SI_KERNEL) return fmt::format(" at instruction {:#x}", crash.pc);
  return fmt::format(" at address {:#x}{}", crash.address,
                     is_stack_overflow(crash) ? ", a stack overflow" : "");
}

}  // namespace

std::string describe_signal(int number) {
  constexpr std::pair<int, const char*> kNames[] = {
      {SIGABRT, "ABRT"}, {SIGALRM, "ALRM"}, {SIGBUS, "BUS"},   {SIGFPE, "FPE"},   {SIGHUP, "HUP"},
      {SIGILL, "ILL"},   {SIGINT, "INT"},   {SIGKILL, "KILL"}, {SIGPIPE, "PIPE"}, {SIGPROF, "PROF"},
      {SIGQUIT, "QUIT"}, {SIGSEGV, "SEGV"}, {SIGSYS, "SYS"},   {SIGTERM, "TERM"}, {SIGTRAP, "TRAP"},
      {SIGUSR1, "USR1"}, {SIGUSR2, "USR2"}, {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}};
  for (const auto& [signal, name] : kNames) {
    if (signal == number) return fmt::format("{}: SIG{} ({})", number, name, ::strsignal(number));
  }
  return fmt::format("{}: {}", number, ::strsignal(number));
}

std::string describe_crash(const protocol::Crash& crash, const CrashedProcess& process,
                           Registry& registry) {
  const Image& image = process.image;
  const auto in_runtime = [&](std::uint64_t address) {
    return address >= image.runtime_begin && address < image.runtime_end;
  };
  // Generated code has no unwind tables, but leaves the stack as it is at the original address.
  protocol::Crash original = crash;
  const std::optional<std::uint64_t> displaced = original_address(registry, image, crash.pc);
  if (displaced) original.pc = *displaced;
  std::vector<std::uint64_t> frames = unwind_remote_stack(process.pid, original, image.copy());
  std::erase_if(frames, in_runtime);
  const auto describe = [&](std::uint64_t address) {
    return describe_address(registry, image, address);
  };
  std::string text =
      fmt::format("{} (thread {}) was terminated by signal {}{}", process.name, crash.tid,
                  describe_signal(crash.signal), describe_cause(crash, process.own_pid));
  text += list_frames(frames, describe);

  if ((displaced || in_runtime(crash.pc)) && crash.code > 0 && !frames.empty() &&
      !is_stack_overflow(crash)) {
    const std::string function = describe(frames[0]).function;
    text += fmt::format(
        "\nit died in {} {}; if it does not without mixtrace, record with -U '{}', or with -e",
        displaced ? "the instructions that mixtrace moved from the start of"
                  : "mixtrace's hook, called from",
        function, function);
  }
  // The traced calls are all that we know of Python's frames, and of a stack that cannot be read.
  const auto is_python = [&](const trace::OpenCall& call) {
    return describe_function(registry, call.function).is_python;
  };
  std::vector<ThreadStack> others = process.stacks;
  std::erase_if(others, [&](const ThreadStack& stack) {
    return stack.tid == crash.tid && frames.size() > 2 &&
           std::none_of(stack.calls.begin(), stack.calls.end(), is_python);
  });
  return text + describe_stacks(others, registry);
}

std::string describe_stacks(const std::vector<ThreadStack>& stacks, Registry& registry) {
  std::vector<std::pair<std::vector<std::uint64_t>, std::vector<const ThreadStack*>>> groups;
  for (const ThreadStack& stack : stacks) {
    std::vector<std::uint64_t> functions = functions_of(stack);
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](const auto& known) { return known.first == functions; });
    if (group == groups.end())
      group = groups.emplace(group, std::move(functions), std::vector<const ThreadStack*>());
    group->second.push_back(&stack);
  }
  std::string text;
  for (const auto& [functions, threads] : groups) {
    text += fmt::format("\ntraced calls open in {}:", name_threads(threads));
    text += list_frames(functions, [&](std::uint64_t function) {
      return describe_function(registry, static_cast<trace::FunctionId>(function));
    });
  }
  return text;
}

}  // namespace mixtrace::recorder
