// The patches, before and after:
//
//   entry            stp x29, x30, ...            b STUB
//   guarded entry    bti c or paciasp; stp ...    bti c; b STUB
//   PLT stub         adrp x16, SLOT; ...          b STUB
//   any of them, over 128 MiB from its stub       adrp x16, STUB; add x16, x16, STUB; br x16
//   -fno-plt         blr xN                       bl STUB, which first checks xN against the slot
//   SDT probe        nop                          brk 0
//   -pg              bl _mcount                   nop
//   return           ret                          b STUB
//   system call      the instruction either side  b to a stub that runs it and calls the hook
//
//   SITE:  .quad BODY, INFO
//          ldp x16, x17, [sp], 16     ; for a hook that does not intercept the return
//   BODY:  the displaced instructions; b back
//   STUB:  stp x16, x17, [sp, -16]!
//          adr x17, SITE
//          adrp x16, HOOK; ldr x16, [x16, HOOK]; br x16
//
// A hook rests by having its branch lead to BODY. The architecture lets one branch replace another
// beside running threads, but not the old instruction come back. So a far hook cannot rest.
//
// Neither the arena nor the runtime is guarded, so neither needs landing pads. A paciasp signs what
// the hook passes in x30, and the function's own autiasp accepts that.
#include "arch/plan_writer.h"

#include <cstring>

#include "arch/aarch64/planner/branch_protection.h"
#include "arch/aarch64/planner/relocation.h"
#include "arch/aarch64/planner/slot_branches.h"
#include "arch/aarch64/runtime/frame.h"
#include "arch/plan_draft.h"

namespace mixtrace::planner {
namespace {

using namespace a64;
using protocol::Hook;
using protocol::Site;
using protocol::SiteInfo;

constexpr std::size_t kMostDisplaced = 5;  // Of a PLT stub, which do not grow.
// Three instructions grow to five each, and the rest takes twenty with its padding.
constexpr std::size_t kLargestStub = 2 * sizeof(Site) + (3 * 5 + 20) * kSize;
// So that the target of a displaced conditional branch is within reach too.
constexpr std::uint64_t kShortReach = kBranchReach - (std::uint64_t{2} << 20);

static_assert(MIXTRACE_SITE_OWN_BODY == sizeof(Site) + kSize);

struct Stub {
  std::uint64_t site = 0, body = 0, address = 0;
};

}  // namespace

struct PlanWriter::Impl : PlanDraft {
  Impl(const symbols::ElfFile& elf, Placement where)
      : PlanDraft(elf, where, kHookTableSize), is_guarded(asks_for_guarded_pages(elf)) {}

  Assembler arena() { return {code.arena, placement.arena}; }

  bool is_near(std::uint64_t address) const {
    return placement.arena + code.arena.size() - (placement.bias + address) + kShortReach <
           2 * kShortReach;
  }

  // All or nothing.
  void replace(std::uint64_t address, std::span<const Word> words) {
    constexpr std::size_t kStep = sizeof protocol::Patch::replacement;
    const std::span bytes(reinterpret_cast<const std::uint8_t*>(words.data()), words.size_bytes());
    for (std::size_t at = 0; at < bytes.size(); at += kStep) {
      patch(address + at, bytes.size() - at, bytes.subspan(at, std::min(kStep, bytes.size() - at)))
          .needs_previous = at > 0;
    }
  }

  void note_branch(std::uint64_t address, Word word) {
    last_branch = address;
    last_branch_word = word;
  }

  // Replaces one instruction beside a system call. The hook gets `place` in x16.
  void add_wait_hook(std::uint64_t address, Hook hook, std::uint64_t place) {
    constexpr Word kPushLink = 0xa9bf7bf0, kPopLink = 0xa8c17bf0;  // With x16.
    constexpr Word kCallLink = 0xd63f03c0;
    const Window window = read(address);
    start_stub(address);
    Assembler out = arena();
    const std::uint64_t stub = out.here();
    const auto call_hook = [&] {
      out.emit_word(kPushLink);
      out.load_address(kIp0, place);
      out.load_word(kLink, slot_of(hook));
      out.emit_word(kCallLink);
      out.emit_word(kPopLink);
    };
    if (hook == Hook::kWaitEnd) call_hook();
    relocate(decoder, std::span(window).first(kSize), placement.bias + address, out,
             {.is_guarded = is_guarded, .traps = traps, .moved = moved});
    note_moved(address, kSize);
    if (hook == Hook::kWaitBegin) {
      code.arena.resize(code.arena.size() - kSize);  // The branch back.
      call_hook();
      out.jump(place, is_guarded);
    }
    replace(address, std::array{b(static_cast<std::int64_t>(stub - placement.bias - address))});
    remember_last_patch(address);
  }

  // Leaves the arena at the start of the body.
  Stub start_site(std::uint64_t address, Hook hook, SiteInfo info) {
    start_stub(address);
    Assembler out = arena();
    const std::size_t sites = hook == Hook::kUnwindBacktrace ? 2 : 1;
    const Stub stub{.site = out.here(), .body = out.here() + sites * sizeof(Site) + kSize};
    last_site = code.arena.size();
    last_body = stub.body;
    last_branch = 0;
    code.arena.resize(last_site + sites * sizeof(Site));
    store_site(last_site, {.body = stub.body, .info = info});
    out.emit_word(kPopIp);
    return stub;
  }

  // `check` may branch to the instruction before the body, with x16 and x17 pushed.
  template <typename Check>
  void finish_site(Stub& stub, Hook hook, Check check) {
    constexpr Word kCompareX2 = 0xf100005f, kBranchIfNotAbove = 0x54000009;
    Assembler out = arena();
    stub.address = out.here();
    if (hook == Hook::kSized) {
      out.emit_word(kCompareX2 | protocol::kLargestUntimedSize << 10);
      out.emit_word(kBranchIfNotAbove | short_distance(out, stub.body));
    }
    out.emit_word(kPushIp);
    check(out);
    out.emit_word(adr(kIp1, out.distance_to(stub.site)));
    out.load_word(kIp0, slot_of(hook));
    out.emit_word(br(kIp0));
  }

  static Word short_distance(const Assembler& out, std::uint64_t target) {
    return (out.distance_to(target) >> 2 & 0x7ffff) << 5;
  }

  // Moves `size` bytes into a new site's body.
  Stub displace(std::uint64_t address, std::size_t size, Hook hook, SiteInfo info) {
    const Window window = read(address);
    Stub stub = start_site(address, hook, info);
    Assembler out = arena();
    relocate(decoder, std::span(window).first(size), placement.bias + address, out,
             {.is_guarded = is_guarded, .traps = traps, .moved = moved});
    note_moved(address, size);
    finish_site(stub, hook, [](Assembler&) {});
    return stub;
  }

  void branch_to_stub(std::uint64_t address, std::uint64_t stub, bool near, bool with_pad) {
    std::vector<Word> words;
    if (with_pad) words.push_back(is_bti(word_at(read(address))) ? word_at(read(address)) : kBtiC);
    const std::uint64_t here = placement.bias + address + words.size() * kSize;
    if (near) {
      words.push_back(b(static_cast<std::int64_t>(stub - here)));
      note_branch(here, words.back());
    } else {
      words.insert(words.end(), {adrp(kIp0, stub, here), add_low_bits(kIp0, stub), br(kIp0)});
    }
    replace(address, words);
  }

  // Which slot the register came from is a guess, so each call checks it.
  void hook_register_branch(const SlotBranch& branch, Hook hook, SiteInfo info) {
    constexpr Word kEor = 0xca000000, kCbnz = 0xb5000000;
    const Word word = word_at(read(branch.address));
    const unsigned target = rn(word), scratch = target == kIp0 ? kIp1 : kIp0;
    Stub stub = start_site(branch.address, hook, info);
    std::uint64_t unhooked = stub.body;
    if (target == kAnchor) {  // The hook has put its frame there by the time that the body runs.
      arena().load_word(kIp0, placement.bias + branch.slot_address);
      arena().emit_word(br(kIp0));
      arena().emit_word(kPopIp);
      last_body = unhooked = arena().here();
    }
    arena().emit_word(br(target));
    finish_site(stub, hook == Hook::kSized ? Hook::kTimed : hook, [&](Assembler& out) {
      out.load_word(scratch, placement.bias + branch.slot_address);
      out.emit_word(kEor | target << 16 | scratch << 5 | scratch);
      out.emit_word(kCbnz | short_distance(out, unhooked - kSize) | scratch);
    });
    const auto distance = static_cast<std::int64_t>(stub.address - placement.bias - branch.address);
    note_branch(placement.bias + branch.address, is_blr(word) ? bl(distance) : b(distance));
    replace(branch.address, std::array{last_branch_word});
    remember_last_patch(branch.address);
  }

  const bool is_guarded;
  std::size_t last_site = 0;
  std::uint64_t last_body = 0, last_branch = 0;  // In the process. The second is 0 for a far one.
  Word last_branch_word = 0;
  Decoder& decoder = Decoder::of_this_thread();
};

std::uint64_t slot_branch_size() { return kSize; }

// Far patches reach twice as far, but a displaced instruction's operand lies in the module too.
std::uint64_t PlanWriter::reach() { return std::uint64_t{1} << 31; }
std::uint64_t PlanWriter::short_reach() { return kShortReach; }

std::uint64_t PlanWriter::jump_size() { return kSize; }

std::uint64_t PlanWriter::arena_bound(std::size_t site_count) {
  return PlanDraft::kHookTableSize + PlanDraft::kStubAlignment +
         site_count * (kLargestStub + (kMostDisplaced + 1) * sizeof(protocol::Origin));
}

PlanWriter::PlanWriter(const symbols::ElfFile& file, Placement placement,
                       std::size_t /*site_count*/)
    : impl_(std::make_unique<Impl>(file, placement)) {}

PlanWriter::~PlanWriter() = default;

void PlanWriter::add_trap(std::uint64_t address) { impl_->add_trap(address); }

void PlanWriter::remove_call(const Call& call) {
  if (!is_bl(word_at(impl_->read(call.address)))) return;
  impl_->replace(call.address, std::array{kNop});
  impl_->remember_last_patch(call.address);
}

void PlanWriter::hook_branch(const SlotBranch& branch, Hook hook, SiteInfo info) {
  const bool near = impl_->is_near(branch.address);
  if (const std::size_t size = plt_stub_size(impl_->read(branch.address)); size != 0) {
    const Stub stub = impl_->displace(branch.address, size, hook, info);
    impl_->branch_to_stub(branch.address, stub.address, near, /*with_pad=*/false);
    if (near) impl_->remember_last_patch(branch.address);
  } else if (near) {
    impl_->hook_register_branch(branch, hook, info);
  } else {
    impl_->code.out_of_reach++;
  }
}

std::uint64_t PlanWriter::hook_entry(std::uint64_t address, const FunctionFacts& facts, Hook hook,
                                     SiteInfo info) {
  const bool near = impl_->is_near(address);
  if (!near && !facts.has(FunctionFacts::kTakesFarJump)) {
    impl_->code.out_of_reach++;
    impl_->start_site(address, hook, info);  // For the caller's questions about the latest one.
    return impl_->placement.bias + address;
  }
  const bool with_pad = facts.has(FunctionFacts::kNeedsLandingPad);
  const std::size_t size = (with_pad ? kSize : 0) + (near ? kSize : kFarJumpSize);
  const Stub stub = impl_->displace(address, size, hook, info);
  impl_->branch_to_stub(address, stub.address, near, with_pad);
  return stub.body;
}

protocol::RestPatch PlanWriter::last_rest_patch(bool /*in_stub*/) const {
  if (impl_->last_branch == 0) return {};
  const auto distance = static_cast<std::int64_t>(impl_->last_body - impl_->last_branch);
  const Word replacement = is_bl(impl_->last_branch_word) ? bl(distance) : b(distance);
  protocol::RestPatch rest{.address = impl_->last_branch, .size = kSize};
  std::memcpy(rest.expected, &impl_->last_branch_word, kSize);
  std::memcpy(rest.replacement, &replacement, kSize);
  return rest;
}

void PlanWriter::time_system_call(const SystemCall& call) {
  if (!impl_->is_near(call.address)) return;
  const std::uint64_t place = impl_->placement.bias + call.address;
  impl_->add_wait_hook(call.address + kSize, Hook::kWaitEnd, place + kSize);
  if (call.before == 0) return;
  impl_->add_wait_hook(call.address - kSize, Hook::kWaitBegin, place);
  impl_->code.patches.back().needs_previous = true;
}

void PlanWriter::intercept_return(const ReturnSite& site) {
  if (!impl_->is_near(site.address)) return;
  const Stub stub = impl_->displace(site.address, kSize, Hook::kGeneral,
                                    {.intercept = protocol::Intercept::kReturn});
  impl_->branch_to_stub(site.address, stub.address, /*near=*/true, /*with_pad=*/false);
  impl_->remember_last_patch(site.address);
}

// The scan offers no place for a tripwire, and a call that bypasses its hook could be out of reach.
void PlanWriter::add_tripwire(std::uint64_t /*address*/) {}
bool PlanWriter::can_redirect(const Call& /*call*/, std::uint64_t /*entry*/) { return false; }
void PlanWriter::redirect(const Call& /*call*/, std::uint64_t /*target*/) {}

std::uint32_t PlanWriter::last_body_offset() const {
  return static_cast<std::uint32_t>(impl_->last_site + offsetof(Site, body));
}

void PlanWriter::add_helper(std::uint64_t address) {
  impl_->store_site(impl_->last_site + sizeof(Site), {.body = impl_->placement.bias + address});
}

GeneratedCode PlanWriter::finish() {
  const auto bytes = [](const Word& word) {
    return std::span(reinterpret_cast<const std::uint8_t*>(&word), kSize);
  };
  return impl_->finish(bytes(kNop), bytes(kBrk));
}

}  // namespace mixtrace::planner
