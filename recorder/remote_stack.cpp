// libunwind's ptrace helpers find the unwind tables. Registers and memory come from us, because
// attaching would disturb the process, and any debugger that is on it.
#include "recorder/remote_stack.h"

#include <libunwind-ptrace.h>
#include <sys/uio.h>

#include <iterator>
#include <unordered_map>

namespace mixtrace::recorder {
namespace {

constexpr std::size_t kMostFrames = 1'000'000;
constexpr std::size_t kBlockSize = 4096;

struct Target {
  int pid;
  const protocol::Crash& crash;
  std::unordered_map<std::uint64_t, std::vector<char>> blocks;  // Empty where unreadable.

  bool read(std::uint64_t address, char& byte) {
    const auto [block, is_new] = blocks.try_emplace(address / kBlockSize);
    if (is_new) {
      block->second.resize(kBlockSize);
      const iovec local{block->second.data(), kBlockSize};
      const iovec remote{reinterpret_cast<void*>(address / kBlockSize * kBlockSize), kBlockSize};
      if (::process_vm_readv(pid, &local, 1, &remote, 1, 0) != kBlockSize) block->second.clear();
    }
    if (!block->second.empty()) byte = block->second[address % kBlockSize];
    return !block->second.empty();
  }
};

// The accessors' own argument is taken by the ptrace helpers.
thread_local Target* target = nullptr;

int access_memory(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write,
                  void* /*argument*/) {
  for (std::size_t i = 0; i < sizeof *value; i++) {
    if (write != 0 || !target->read(address + i, reinterpret_cast<char*>(value)[i]))
      return -UNW_EINVAL;
  }
  return 0;
}

// libunwind numbers the general registers as DWARF does.
int access_register(unw_addr_space_t /*space*/, unw_regnum_t number, unw_word_t* value, int write,
                    void* /*argument*/) {
  if (write != 0 || number < 0 || number >= std::ssize(target->crash.registers))
    return -UNW_EBADREG;
  *value = number == UNW_REG_IP ? target->crash.pc : target->crash.registers[number];
  return 0;
}

}  // namespace

std::vector<std::uint64_t> unwind_remote_stack(int pid, const protocol::Crash& crash) {
  Target process{.pid = pid, .crash = crash};
  target = &process;
  unw_accessors_t accessors = _UPT_accessors;
  accessors.access_mem = access_memory;
  accessors.access_reg = access_register;
  unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
  void* helper = _UPT_create(pid);

  std::vector<std::uint64_t> frames{crash.pc};
  unw_cursor_t cursor;
  if (space != nullptr && helper != nullptr) {
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    for (bool going = unw_init_remote(&cursor, space, helper) == 0;
         going && frames.size() < kMostFrames && unw_step(&cursor) > 0;) {
      // After a step this tells of the frame that it has left.
      const bool interrupted = unw_is_signal_frame(&cursor) > 0;
      unw_word_t address = 0;
      going = unw_get_reg(&cursor, UNW_REG_IP, &address) == 0 && address != 0;
      if (going) frames.push_back(interrupted ? address : address - 1);
    }
  }
  if (helper != nullptr) _UPT_destroy(helper);
  if (space != nullptr) unw_destroy_addr_space(space);
  target = nullptr;
  return frames;
}

}  // namespace mixtrace::recorder
