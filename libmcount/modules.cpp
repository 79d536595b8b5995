#include "libmcount/modules.h"

#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <utility>

#include <span>
#include "libmcount/bindings.h"
#include "libmcount/channel.h"
#include "libmcount/labels.h"
#include "libmcount/listeners.h"
#include "libmcount/patcher.h"
#include "libmcount/process.h"
#include "libmcount/resting.h"
#include "libmcount/safe_read.h"
#include "libmcount/threads.h"

// Weak, so that the loader itself does not become a library that we need.
#pragma weak _r_debug

namespace mixtrace::runtime {
namespace {

struct Module {
  // What tells it from another module.
  std::uint64_t bias = 0, dynamic_address = 0, name_hash = 0;
  bool loaded = false;  // Else the slot is free.
  bool seen = false, is_new = false, initialised = false;
  AppliedPlan plan;
};

// Modules never move, as signal handlers and unwinding threads read them without the lock.
constinit Module modules[protocol::kMaxModules];
constinit std::atomic<std::uint32_t> slots_used{0};
constinit std::atomic<std::uint32_t> generation{1};
constinit Module* load_order[protocol::kMaxModules];
constinit std::uint32_t first_free_slot = 0;  // Or one before it.
constinit bool has_put_off_a_load = false;

// The start of the loader's list, as the recorder has it too. The loader adds at the end, so only
// the rest needs a look. It is empty unless we are sure to hear of each module that goes.
struct Settled {
  std::uint32_t count = 0;
  const link_map* last = nullptr;
  std::uint64_t epoch = 0;  // A forked child is another process to the recorder.

  const link_map* rest() const { return last != nullptr ? last->l_next : _r_debug.r_map; }
};
constinit Settled settled;
// A program that names _r_debug has a copy of it, whose state never changes.
constinit bool has_seen_loader_adding = false, has_seen_loader_done = false;

constinit char path_buffer[protocol::kMaxPath];
constinit char send_buffer[2 * protocol::kMaxPath];

std::uint64_t hash_of(const char* name) {
  std::uint64_t hash = 0;
  for (; name != nullptr && *name != '\0'; name++) hash = hash * 1099511628211 + *name;
  return hash;
}

// A module that was closed and opened again looks the same to the loader, but has lost our patches
// and is initialised a second time.
bool is_same_load(const Module& module, std::uint64_t caller) {
  if (module.initialised && module.plan.contains(caller)) return false;
  return module.plan.witness == nullptr || *module.plan.witness == module.plan.witness_value;
}

// The search starts at `hint`, and leaves it after the find: the lists are mostly in the same
// order.
Module* find_known(const link_map& map, std::uint64_t caller, std::uint32_t& hint) {
  const std::uint32_t count = slots_used;
  for (std::uint32_t i = 0; i < count; i++) {
    Module& module = modules[(hint + i) % count];
    if (module.loaded && module.dynamic_address == reinterpret_cast<std::uint64_t>(map.l_ld) &&
        module.bias == map.l_addr && module.name_hash == hash_of(map.l_name)) {
      hint += i + 1;
      return is_same_load(module, caller) ? &module : nullptr;
    }
  }
  return nullptr;
}

Module* add_module(const link_map& map) {
  std::uint32_t& slot = first_free_slot;
  while (slot < slots_used && modules[slot].loaded) slot++;
  if (slot == protocol::kMaxModules) return nullptr;
  modules[slot] = {.bias = map.l_addr,
                   .dynamic_address = reinterpret_cast<std::uint64_t>(map.l_ld),
                   .name_hash = hash_of(map.l_name),
                   .loaded = true,
                   .is_new = true};
  if (slot == slots_used) slots_used++;
  return &modules[slot];
}

// Returns whether there were any.
bool forget_unseen_modules() {
  const std::uint32_t before = generation;
  for (std::uint32_t slot = 0; slot < slots_used; slot++) {
    Module& module = modules[slot];
    if (module.loaded && !module.seen) {
      const AppliedPlan plan = module.plan;
      tell_listeners(&Listener::module_unloaded, module.dynamic_address);
      module = {};
      first_free_slot = std::min(first_free_slot, slot);
      generation++;
      forget_rests(plan);
      forget_labels(plan.begin, plan.end);
      forget_bindings(plan.begin, plan.end);
      const auto arena = reinterpret_cast<std::uint64_t>(plan.arena);
      forget_bindings(arena, arena + plan.arena_size);
      if (plan.arena != nullptr) unmap(plan.arena, plan.arena_size);
    }
    module.seen = false;
  }
  return generation != before;
}

// A request may list hundreds of modules. So entries are gathered, and sent with one system call.
class EntrySender {
 public:
  explicit EntrySender(Channel& channel) : channel_(channel) {}
  EntrySender(const EntrySender&) = delete;
  ~EntrySender() { flush(); }

  void send(const link_map& map, const Module& module) {
    const char* name = map.l_name != nullptr ? map.l_name : "";
    std::size_t size = module.is_new ? string_length(name) : 0;
    if (module.is_new && map.l_prev == nullptr) {
      const long length =
          system_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path_buffer, sizeof path_buffer);
      name = path_buffer;
      size = length > 0 ? length : 0;
    }
    if (size > protocol::kMaxPath) size = 0;
    const protocol::ModuleEntry entry{.bias = module.bias,
                                      .dynamic_address = module.dynamic_address,
                                      .is_new = module.is_new ? 1U : 0U,
                                      .name_size = static_cast<std::uint32_t>(size)};
    if (used_ + sizeof entry + size > sizeof send_buffer) flush();
    __builtin_memcpy(send_buffer + used_, &entry, sizeof entry);
    __builtin_memcpy(send_buffer + used_ + sizeof entry, name, size);
    used_ += sizeof entry + size;
  }

 private:
  void flush() {
    channel_.send(send_buffer, used_);
    used_ = 0;
  }

  Channel& channel_;
  std::size_t used_ = 0;
};

void request_plans(std::uint32_t count, bool is_start, bool may_be_running) {
  Channel channel(protocol::RequestType::kModules, process.settings.process);
  channel.send(protocol::ModuleList{count, settled.count, may_be_running ? current_tid() : 0});
  const Settled before = std::exchange(settled, {});
  const link_map* last = nullptr;
  {
    EntrySender sender(channel);
    const link_map* map = before.rest();
    for (std::uint32_t i = before.count; i < count && map != nullptr; i++, map = map->l_next) {
      sender.send(*map, *load_order[i]);
      last = map;
      load_order[i]->is_new = false;
    }
  }
  protocol::PlanHeader header;
  while (channel.receive(header)) {
    if (header.module >= count) {
      if (has_seen_loader_adding && has_seen_loader_done) settled = {count, last, current_epoch()};
      return;
    }
    AppliedPlan& plan = load_order[header.module]->plan;
    apply_plan(channel, header, plan);
    if (is_start) plan.witness = nullptr;  // What is loaded at the start is never unloaded.
    generation++;
  }
  process.control->unplanned_loads++;
}

// The loader has yet to write addresses into such code.
bool has_text_relocations(const link_map& map) {
  for (const ElfW(Dyn)* entry = map.l_ld; entry != nullptr && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_TEXTREL ||
        (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_TEXTREL) != 0))
      return true;
  }
  return false;
}

// The part of the loader's list that is not settled, as places in `load_order`. The loader's lock
// is held while it maps and initialises modules, so that list is stable.
class Survey {
 public:
  // Finds the modules that we know, leaves null for the new ones, and forgets those that are gone.
  explicit Survey(std::uint64_t caller) : is_start_(slots_used == 0) {
    if (settled.epoch != current_epoch()) settled = {};
    first_ = end_ = settled.count;
    std::uint32_t hint = 0;
    for (const link_map* map = settled.rest(); map != nullptr && end_ < protocol::kMaxModules;
         map = map->l_next, end_++) {
      load_order[end_] = first_ == 0 ? find_known(*map, caller, hint) : nullptr;
      if (load_order[end_] != nullptr) load_order[end_]->seen = true;
    }
    // Generated code may take a library's place, and its samples must not get that library's names.
    has_news_ = first_ == 0 && forget_unseen_modules() && process.takes_ticks;
    for_each_new([&](const link_map&, Module*&) { has_news_ = true; });
  }

  bool finds_text_relocations() const {
    bool found = false;
    for_each_new([&](const link_map& map, Module*&) { found |= has_text_relocations(map); });
    return found;
  }

  // `may_have_run`: whether other threads have had a chance to enter the new modules.
  void have_planned(bool may_have_run) const {
    if (!has_news_) return;
    for_each_new([](const link_map& map, Module*& module) { module = add_module(map); });
    request_plans(end_, is_start_, may_have_run && !is_only_thread());
  }

  std::span<Module*> listed() const { return {load_order + first_, load_order + end_}; }

 private:
  void for_each_new(const auto& use) const {
    const link_map* map = settled.rest();
    for (std::uint32_t i = first_; i < end_ && map != nullptr; i++, map = map->l_next) {
      if (load_order[i] == nullptr) use(*map, load_order[i]);
    }
  }

  const bool is_start_;
  std::uint32_t first_, end_;
  bool has_news_;  // For the recorder.
};

// The loader has mapped the new modules and has not relocated them, so none of their code has run.
void plan_before_relocation() {
  if (is_borrower() || !ensure_process()) return;
  const Locked locked(mixtrace_fork_page.module_lock);
  const Survey survey(0);
  const bool is_late = std::exchange(has_put_off_a_load, survey.finds_text_relocations());
  if (!has_put_off_a_load) survey.have_planned(/*may_have_run=*/is_late);
}

}  // namespace

void update_modules(std::uint64_t caller) {
  if (&_r_debug == nullptr || is_borrower() || !ensure_process()) return;
  const Locked locked(mixtrace_fork_page.module_lock);
  const Survey survey(caller);
  has_put_off_a_load = false;
  survey.have_planned(/*may_have_run=*/true);
  for (Module* const module : survey.listed()) {
    if (module->plan.contains(caller)) module->initialised = true;
  }
  tell_listeners(&Listener::module_ready);
}

void follow_loader() {
  switch (_r_debug.r_state) {
    case r_debug::RT_ADD:
      has_seen_loader_adding = true;
      break;
    case r_debug::RT_DELETE:
      settled = {};
      break;
    case r_debug::RT_CONSISTENT:
      has_seen_loader_done = true;
      plan_before_relocation();
      break;
  }
}

std::uint32_t module_generation() { return generation.load(std::memory_order_acquire); }

const AppliedPlan* plan_number(std::uint32_t index) {
  return index < slots_used ? &modules[index].plan : nullptr;
}

const AppliedPlan* plan_holding(std::uint64_t address) {
  for (std::uint32_t slot = 0; slot < slots_used; slot++) {
    if (modules[slot].plan.contains(address)) return &modules[slot].plan;
  }
  return nullptr;
}

UnwindInfo unwind_info_at(std::uint64_t instruction) {
  constexpr std::uint64_t kLargestVdso = 64 << 10;
  std::uint64_t index = 0;
  if (is_runtime_code(instruction)) {
    index = unwind_index_of(runtime_base());
  } else if (const AppliedPlan* const plan = plan_holding(instruction)) {
    // We hear that a module has been closed only once it is gone.
    if (is_page_readable(plan->unwind_index) &&
        reinterpret_cast<const std::uint32_t*>(plan->unwind_index)[1] == plan->unwind_index_word) {
      index = plan->unwind_index;
    }
  } else if (process.vdso != 0 && instruction - process.vdso < kLargestVdso) {
    index = unwind_index_of(process.vdso);
  }
  return index != 0 ? find_unwind_info(index, instruction) : UnwindInfo{};
}

std::uint64_t find_unwind_resume(std::uint64_t unwinder) {
  std::uint64_t any = 0;
  for (std::uint32_t slot = 0; slot < slots_used; slot++) {
    const AppliedPlan& plan = modules[slot].plan;
    if (plan.unwind_resume == 0) continue;
    if (plan.contains(unwinder)) return plan.unwind_resume;
    if (any == 0) any = plan.unwind_resume;
  }
  return any;
}

Displacement::Displacement(std::uint64_t address) {
  for (std::uint32_t slot = 0; slot < slots_used; slot++) {
    const AppliedPlan& plan = modules[slot].plan;
    arena_ = reinterpret_cast<std::uint64_t>(plan.arena);
    if (address - arena_ >= plan.arena_size) continue;
    module_begin_ = plan.begin;
    origins_end_ = plan.origins + plan.origin_count;
    const protocol::Origin* const after = std::partition_point(
        plan.origins, origins_end_,
        [&](const protocol::Origin& origin) { return origin.arena_offset <= address - arena_; });
    if (after != plan.origins && after[-1].arena_offset == address - arena_) origin_ = after - 1;
    return;
  }
}

std::uint64_t Displacement::relocated(std::uint64_t address) const {
  constexpr int kLongestPrologue = 8;  // In instructions.
  for (int i = 0; i < kLongestPrologue && origin_ + i != origins_end_; i++) {
    if (module_begin_ + origin_[i].module_offset == address)
      return arena_ + origin_[i].arena_offset;
  }
  return address;
}

}  // namespace mixtrace::runtime

// A module's _init calls this after relocation and before its constructors, whatever the flags of
// dlopen. It also serves where the loader cannot be intercepted, as under a debugger.
MIXTRACE_EXPORT void __gmon_start__() {
  mixtrace::runtime::update_modules(reinterpret_cast<std::uint64_t>(__builtin_return_address(0)));
}
