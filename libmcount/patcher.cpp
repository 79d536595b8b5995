#include "libmcount/patcher.h"

#include <sys/mman.h>

#include <algorithm>

#include "libmcount/bindings.h"
#include "libmcount/labels.h"
#include "libmcount/listeners.h"
#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

using Code = std::span<const std::uint8_t>;
using protocol::CodeRange;
using protocol::Label;
using protocol::Patch;
using protocol::PlanHeader;

constexpr std::uint64_t kLowestAddress = 0x10000;
constexpr std::uint64_t kNearCode = 512 << 20;

// An arena must be within `reach` of all from `begin` to `end`.
struct Neighbourhood {
  std::uint64_t begin, end, reach;
};

char* try_arena_at(std::uint64_t hint, std::uint64_t size, const Neighbourhood& near) {
  void* arena = map_memory(hint & ~(page_size - 1), size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | (hint != 0 ? MAP_FIXED_NOREPLACE : 0));
  if (arena == nullptr) return nullptr;
  const auto begin = reinterpret_cast<std::uint64_t>(arena);
  if (begin + size <= near.begin + near.reach && near.end <= begin + near.reach) {
    return static_cast<char*>(arena);
  }
  unmap(arena, size);
  return nullptr;
}

// Below the module if possible: the heap grows up from the end of the executable.
char* map_arena_in(const Neighbourhood& near, std::uint64_t size) {
  const std::uint64_t step = near.reach / 512;
  if (size + step >= near.reach || near.end - near.begin >= near.reach) return nullptr;
  if (char* arena = try_arena_at(0, size, near)) return arena;
  for (std::uint64_t gap = size; gap < near.reach; gap += step) {
    if (near.begin < kLowestAddress + gap) break;
    if (char* arena = try_arena_at(near.begin - gap, size, near)) return arena;
  }
  for (std::uint64_t gap = near.reach - size - step; gap > step; gap -= step) {
    if (char* arena = try_arena_at(near.begin + gap, size, near)) return arena;
  }
  return nullptr;
}

char* map_arena(const PlanHeader& header) {
  char* const arena =
      map_arena_in({header.begin, header.code_end, header.short_reach}, header.arena_size);
  if (arena != nullptr) return arena;
  if (char* const near_all =
          map_arena_in({header.begin, header.end, header.reach}, header.arena_size))
    return near_all;
  // Arrays that lie gigabytes from the code are out of its own reach too. The planner checks.
  return map_arena_in({header.begin, header.code_end,
                       std::min(header.reach, header.code_end - header.begin + kNearCode)},
                      header.arena_size);
}

// Fails unless `expected` is there, since a debugger or another library may patch code too.
bool replace_code(std::uint64_t address, Code expected, Code replacement) {
  auto* const code = reinterpret_cast<volatile std::uint8_t*>(address);
  for (std::size_t i = 0; i < expected.size(); i++) {
    if (code[i] != expected[i]) return false;
  }
  if (machine::can_replace_at_once(address, replacement.size())) {
    machine::replace_code_at_once(address, replacement.data(), replacement.size());
  } else {
    for (std::size_t i = 0; i < replacement.size(); i++) code[i] = replacement[i];
  }
  machine::code_changed(reinterpret_cast<const void*>(address),
                        reinterpret_cast<const void*>(address + replacement.size()));
  return true;
}

bool apply_patch(const Patch& patch, AppliedPlan& applied) {
  if (!replace_code(patch.address, {patch.expected, patch.expected_size},
                    {patch.replacement, patch.replacement_size})) {
    return false;
  }
  // A later patch may overwrite an earlier one, so the last is the witness.
  for (int i = 0; i < patch.replacement_size; i++) {
    if (patch.replacement[i] == patch.expected[i]) continue;
    applied.witness = reinterpret_cast<const volatile std::uint8_t*>(patch.address) + i;
    applied.witness_value = patch.replacement[i];
    break;
  }
  return true;
}

// Returns how many were skipped.
std::uint32_t apply_patches(const CodeRange& range, const Patch* patches, std::uint32_t count,
                            AppliedPlan& applied) {
  // The pages stay executable, for the sake of threads that run other code in them.
  const bool writable =
      system_call(SYS_mprotect, range.address, range.size, range.protection | PROT_WRITE) == 0;
  std::uint32_t skipped = 0;
  bool previous_applied = true;
  for (const Patch* patch = patches; patch != patches + count; patch++) {
    if (patch->address - range.address >= range.size) continue;
    previous_applied =
        writable && (previous_applied || !patch->needs_previous) && apply_patch(*patch, applied);
    if (!previous_applied) skipped++;
  }
  system_call(SYS_mprotect, range.address, range.size, range.protection);
  return skipped;
}

bool receive_arena(Channel& channel, char* arena, std::uint32_t size) {
  if (!channel.receive(arena, size)) return false;
  auto* hooks = reinterpret_cast<std::uint64_t*>(arena);
  for (int i = 0; i < static_cast<int>(protocol::Hook::kCount); i++)
    hooks[i] = mixtrace_hook_table[i];
  machine::code_changed(arena, arena + size);
  return true;
}

// Until our next message. Take no lock meanwhile, as a held thread may have it.
bool have_threads_held(Channel& channel) {
  char are_held = 0;
  channel.send(are_held);
  return channel.receive(are_held) && are_held != 0;
}

}  // namespace

void apply_plan(Channel& channel, const PlanHeader& header, AppliedPlan& applied) {
  applied = {.begin = header.begin,
             .end = header.end,
             .unwind_resume = header.unwind_resume,
             .unwind_index = header.unwind_index,
             .code_protection = header.code_protection};
  __builtin_memcpy(applied.unwinder_entries, header.unwinder_entries,
                   sizeof header.unwinder_entries);
  if (header.unwind_index != 0)
    applied.unwind_index_word = reinterpret_cast<const std::uint32_t*>(header.unwind_index)[1];
  if (header.arena_size == 0) return;
  char* const arena = map_arena(header);
  channel.send(reinterpret_cast<std::uint64_t>(arena));
  protocol::PlanBody body;
  if (arena == nullptr) return;
  applied.arena = arena;
  applied.arena_size = header.arena_size;
  if (!channel.receive(body) || !receive_arena(channel, arena, body.arena_used)) return;
  applied.origins = reinterpret_cast<const protocol::Origin*>(arena + body.origins_offset);
  applied.origin_count = body.origin_count;
  if (body.entrance_count > 0) {
    applied.entrances = {reinterpret_cast<const protocol::Entrance*>(arena + body.entrances_offset),
                         body.entrance_count};
    applied.first_function = applied.entrances.front().function;
    applied.last_function = applied.entrances.back().function;
  }

  const std::size_t size = body.range_count * sizeof(CodeRange) + body.patch_count * sizeof(Patch) +
                           body.label_count * sizeof(Label) +
                           body.binding_count * sizeof(protocol::BoundAddress);
  void* const lists = map_private(size + 1);
  if (lists == nullptr) return channel.abandon();
  if (channel.receive(lists, size)) {
    const auto* ranges = static_cast<const CodeRange*>(lists);
    const auto* patches = reinterpret_cast<const Patch*>(ranges + body.range_count);
    const auto* labels = reinterpret_cast<const Label*>(patches + body.patch_count);
    add_labels(labels, body.label_count);
    apply_bindings(reinterpret_cast<const protocol::BoundAddress*>(labels + body.label_count),
                   body.binding_count, arena);
    std::uint32_t skipped = body.patch_count;
    const bool can_run =
        system_call(SYS_mprotect, arena, header.arena_size, PROT_READ | PROT_EXEC) == 0;
    if ((body.needs_held_threads == 0 || have_threads_held(channel)) && can_run) {
      skipped = 0;
      for (std::uint32_t i = 0; i < body.range_count; i++) {
        skipped += apply_patches(ranges[i], patches, body.patch_count, applied);
      }
    }
    channel.send(skipped);
    if (body.sigaction_body != 0 && skipped == 0)
      tell_listeners(&Listener::sigaction_replaced, body.sigaction_body);
  }
  unmap(lists, size + 1);
}

bool apply_rest_patch(const AppliedPlan& plan, const protocol::RestPatch& patch) {
  const auto* const code = reinterpret_cast<const volatile std::uint8_t*>(patch.address);
  for (int i = 0; i < patch.size; i++) {
    if (code + i == plan.witness && patch.replacement[i] != code[i]) return false;
  }
  const std::uint64_t page = patch.address & ~(page_size - 1);
  const std::uint64_t protection =
      plan.contains(patch.address) ? plan.code_protection : PROT_READ | PROT_EXEC;
  if (patch.size == 0 || system_call(SYS_mprotect, page, page_size, protection | PROT_WRITE) != 0)
    return false;
  const bool is_done =
      replace_code(patch.address, {patch.expected, patch.size}, {patch.replacement, patch.size});
  system_call(SYS_mprotect, page, page_size, protection);
  return is_done;
}

}  // namespace mixtrace::runtime
