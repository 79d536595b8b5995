// Generates a module's stubs and patches. Addresses that come in are the file's; what comes out is
// for the process.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "arch/code_facts.h"
#include "arch/returns.h"
#include "protocol/plan.h"

namespace mixtrace::planner {

struct GeneratedCode {
  std::vector<std::uint8_t> arena;
  std::vector<protocol::Patch> patches;
  std::vector<protocol::Origin> origins;  // Also at the end of the arena.
  std::uint32_t origins_offset = 0;

  struct Stub {
    std::uint32_t arena_offset = 0;
    std::uint64_t address = 0;  // Of the patched instruction, in the file.
  };
  std::vector<Stub> stubs;       // By offset.
  std::size_t out_of_reach = 0;  // Sites that stay unhooked, as no patch gets to their stub.
};

class PlanWriter {
 public:
  // How far apart a patch and its stub may be.
  static std::uint64_t reach();
  // Beyond this, if it is not 0, some sites cannot be hooked.
  static std::uint64_t short_reach();
  // Of the usual patch.
  static std::uint64_t jump_size();
  // Enough for this many sites.
  static std::uint64_t arena_bound(std::size_t site_count);

  struct Placement {
    std::uint64_t bias = 0;
    std::uint64_t module_begin = 0;  // In the process, as is the arena.
    std::uint64_t arena = 0;
  };
  PlanWriter(const symbols::ElfFile& file, Placement placement, std::size_t site_count);
  ~PlanWriter();

  // Makes the nop of an SDT probe raise SIGTRAP, wherever it ends up. These come first of all.
  void add_trap(std::uint64_t address);
  // Calls and branches come before entries, whose first instructions they may be among.
  void remove_call(const Call& call);
  void hook_branch(const SlotBranch& branch, protocol::Hook hook, protocol::SiteInfo info);
  // Returns the address in the process that runs the function unhooked.
  std::uint64_t hook_entry(std::uint64_t address, const FunctionFacts& facts, protocol::Hook hook,
                           protocol::SiteInfo info);
  // What takes out the hook of the latest site. With `in_stub` the module's bytes stay as they are,
  // as another patch may have moved them.
  protocol::RestPatch last_rest_patch(bool in_stub) const;

  // Puts Hook::kWaitBegin and Hook::kWaitEnd around it. It counts as two sites, and comes before
  // the entries too.
  void time_system_call(const SystemCall& call);

  // Has the general hook run Intercept::kReturn there. It counts as a site, and comes before the
  // entries too.
  void intercept_return(const ReturnSite& site);

  // Has Hook::kTripwire called before this instruction. It counts as a site.
  void add_tripwire(std::uint64_t address);
  // Whether redirect() can change this call of the function at `entry`.
  static bool can_redirect(const Call& call, std::uint64_t entry);
  // Sends a call to this address in the process instead.
  void redirect(const Call& call, std::uint64_t target);
  // Where in the arena the body of the latest site is stored.
  std::uint32_t last_body_offset() const;
  // A site that only tells the hook of the site before it about another function.
  void add_helper(std::uint64_t address);

  GeneratedCode finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::planner
