// The patches, before and after:
//
//   entry          push %rbp; mov %rsp,%rbp; sub ...    jmp STUB
//   short entry    xor %eax,%eax; 1: ...                jmp RELAY    (RELAY, in padding: jmp STUB)
//   PLT stub       jmp *slot(%rip)                      jmp STUB
//   -fno-plt       call *slot(%rip)                     addr32 call STUB
//   SDT probe      nop                                  int3
//   -pg            call mcount                          nop
//   merged call    call FUNCTION                        call its BODY
//   system call    the instructions on either side      jmp to a stub that runs them and the hook
//   return         ret and what precedes it             jmp to a stub that runs that, then as STUB
//   tripwire       one instruction                      jmp to a stub that calls the hook first
//
//   STUB:  mov %r11, -8(%rsp)
//          lea SITE(%rip), %r11
//          jmp *HOOK(%rip)
//   BODY:  the displaced instructions; jmp back
//
// A hook rests by getting its old bytes back. Where those cross a cache line, the first instruction
// of STUB becomes a jump to BODY instead.
//
// An endbr64 is displaced like any other instruction: the runtime is not marked for indirect branch
// tracking, which turns that off for the process. An import slot is never written, because lazy
// binding would overwrite it and the program could see the change.
#include "arch/plan_writer.h"

#include <algorithm>
#include <cstddef>

#include "arch/plan_draft.h"
#include "arch/x86_64/planner/relocation.h"

namespace mixtrace::planner {
namespace {

using protocol::Hook;
using protocol::Patch;
using protocol::Site;
using protocol::SiteInfo;

constexpr std::size_t kSitesOffset = PlanDraft::kHookTableSize;
constexpr std::size_t kLargestStub = 96;
constexpr std::size_t kMostOrigins = kJumpSize + 2;
constexpr std::uint8_t kWayToHookSize = 18;
constexpr std::size_t kSlotBranchSize = 6;
constexpr std::uint8_t kNop = 0x90;
constexpr std::uint64_t kCacheLine = 64, kSystemCallSize = 2;

bool is_within_line(std::uint64_t address, std::size_t size) {
  return address % kCacheLine + size <= kCacheLine;
}

}  // namespace

struct PlanWriter::Impl : PlanDraft {
  using PlanDraft::PlanDraft;

  // `write` emits the new bytes. The runtime checks `checked_size` old ones.
  template <typename Write>
  Patch& patch(std::uint64_t address, std::size_t checked_size, Write write) {
    replacement.clear();
    Assembler assembler(replacement, placement.bias + address);
    write(assembler);
    if (is_stub_unusable)
      std::copy_n(read(address).begin(), replacement.size(), replacement.begin());
    return PlanDraft::patch(address, checked_size, replacement);
  }

  std::uint64_t add_site(const Site& site) {
    const std::size_t offset = kSitesOffset + sites_used++ * sizeof site;
    store_site(offset, site);
    return placement.arena + offset;
  }

  Assembler start_stub(std::uint64_t address) {
    PlanDraft::start_stub(address);
    is_stub_unusable = false;
    return {code.arena, placement.arena};
  }

  // Returns the address that runs them.
  std::uint64_t move(std::span<const std::uint8_t> instructions, std::uint64_t address,
                     Assembler& out) {
    const std::uint64_t start =
        relocate(decoder, instructions, placement.bias + address, out, moved, traps);
    note_moved(address, instructions.size());
    is_stub_unusable = out.is_out_of_reach();
    code.out_of_reach += is_stub_unusable ? 1 : 0;
    return is_stub_unusable ? placement.bias + address : start;
  }

  struct Stub {
    std::uint64_t address, body;
  };

  // `write_body` emits the body and returns its address.
  template <typename WriteBody>
  Stub add_stub(std::uint64_t address, Hook hook, SiteInfo info, WriteBody write_body) {
    Assembler out = start_stub(address);
    const std::uint64_t stub = out.here();
    if (hook == Hook::kSized) {
      out.emit({0x48, 0x81, 0xfa});  // cmp $SIZE, %rdx; jbe past the way to the hook
      out.emit_number(protocol::kLargestUntimedSize, 4);
      out.emit({0x76, kWayToHookSize});
    }
    out.emit({0x4c, 0x89, 0x5c, 0x24, 0xf8});
    out.emit_relative({0x4c, 0x8d, 0x1d},
                      placement.arena + kSitesOffset + sites_used * sizeof(Site));
    out.emit_relative({0xff, 0x25}, slot_of(hook));
    const std::uint64_t body = write_body(out);
    add_site({.body = body, .info = info});
    return last_stub = {stub, body};
  }

  // Replaces the instructions at `address` with a jump, of either size, to a stub that runs them.
  std::uint64_t displace(std::uint64_t address, std::int8_t relay, Hook hook, SiteInfo info) {
    const Window window = read(address);
    const std::size_t size =
        displaced_size(decoder, window, relay != 0 ? kShortJumpSize : kJumpSize);
    const Stub stub = add_stub(address, hook, info, [&](Assembler& out) {
      // A tick may find the thread at the start of a stub that rests.
      if (!is_within_line(address, kJumpSize))
        moved.push_back(
            {placement.bias + address, placement.arena + code.stubs.back().arena_offset});
      return move(std::span(window).first(size), address, out);
    });
    const auto jump_to_stub = [&](Assembler& out) { out.emit_relative({0xe9}, stub.address); };
    if (relay == 0) {
      patch(address, size, jump_to_stub);
    } else {
      patch(address + relay, 0, jump_to_stub);
      patch(address, size, [&](Assembler& out) {
        out.emit({0xeb, static_cast<std::uint8_t>(relay - kShortJumpSize)});
      }).needs_previous = true;
    }
    return stub.body;
  }

  std::size_t sites_used = 0;
  Stub last_stub{};
  bool is_stub_unusable = false;  // An operand is too far from it, so its patches change nothing.
  Decoder& decoder = Decoder::of_this_thread();
  std::vector<std::uint8_t> replacement;
};

std::uint64_t slot_branch_size() { return kSlotBranchSize; }

// A displaced instruction's operand lies in the module too, though huge arrays may be beyond this.
std::uint64_t PlanWriter::reach() { return (std::uint64_t{1} << 31) - (std::uint64_t{1} << 20); }
std::uint64_t PlanWriter::short_reach() { return 0; }

std::uint64_t PlanWriter::jump_size() { return kJumpSize; }

std::uint64_t PlanWriter::arena_bound(std::size_t site_count) {
  return kSitesOffset + PlanDraft::kStubAlignment +
         site_count * (sizeof(Site) + kLargestStub + kMostOrigins * sizeof(protocol::Origin));
}

PlanWriter::PlanWriter(const symbols::ElfFile& file, Placement placement, std::size_t site_count)
    : impl_(std::make_unique<Impl>(file, placement, kSitesOffset + site_count * sizeof(Site))) {
  impl_->code.arena.reserve(arena_bound(site_count));
  impl_->code.patches.reserve(site_count);
}

PlanWriter::~PlanWriter() = default;

void PlanWriter::add_trap(std::uint64_t address) { impl_->add_trap(address); }

void PlanWriter::remove_call(const Call& call) {
  if (call.size != kJumpSize && call.size != kSlotBranchSize) return;
  impl_->patch(call.address, call.size, [&](Assembler& out) {
    if (call.size == kSlotBranchSize) out.emit({0x66});
    out.emit({0x0f, 0x1f, 0x44, 0x00, 0x00});
  });
  impl_->remember_last_patch(call.address);
}

void PlanWriter::hook_branch(const SlotBranch& branch, Hook hook, SiteInfo info) {
  const Instruction instruction = impl_->decoder.decode(impl_->read(branch.address));
  if (instruction.is_call()) {
    const std::uint64_t slot = impl_->placement.bias + instruction.target(branch.address);
    const Impl::Stub stub = impl_->add_stub(branch.address, hook, info, [&](Assembler& out) {
      const std::uint64_t body = out.here();
      out.emit_relative({0xff, 0x25}, slot);
      return body;
    });
    impl_->patch(branch.address, kSlotBranchSize, [&](Assembler& out) {
      out.emit_relative({0x67, 0xe8}, stub.address);
    });
  } else {
    impl_->displace(branch.address, 0, hook, info);
  }
  impl_->remember_last_patch(branch.address);
}

std::uint64_t PlanWriter::hook_entry(std::uint64_t address, const FunctionFacts& facts, Hook hook,
                                     SiteInfo info) {
  return impl_->displace(address, facts.relay, hook, info);
}

protocol::RestPatch PlanWriter::last_rest_patch(bool in_stub) const {
  const Patch& made = impl_->code.patches.back();
  protocol::RestPatch rest;
  if (!in_stub && is_within_line(made.address, made.replacement_size)) {
    rest = {.address = made.address, .size = made.replacement_size};
    std::copy_n(made.replacement, rest.size, rest.expected);
    std::copy_n(made.expected, rest.size, rest.replacement);
    return rest;
  }
  const auto [stub, body] = impl_->last_stub;
  std::vector<std::uint8_t> jump;
  Assembler(jump, stub).emit_relative({0xe9}, body);
  rest = {.address = stub, .size = kJumpSize};
  std::copy_n(&impl_->code.arena[stub - impl_->placement.arena], rest.size, rest.expected);
  std::copy_n(jump.begin(), rest.size, rest.replacement);
  return rest;
}

// The system call itself stays, for the sake of whatever unwinds a blocked thread. It destroys rcx
// and r11, so the stubs hand the hooks their addresses in those.
void PlanWriter::time_system_call(const SystemCall& call) {
  const std::uint64_t bias = impl_->placement.bias, after = call.address + kSystemCallSize;
  const auto displace = [&](std::uint64_t address, std::size_t size, const auto& write_stub) {
    const Impl::Window window = impl_->read(address);
    Assembler out = impl_->start_stub(address);
    const std::uint64_t stub = out.here();
    write_stub(std::span(window).first(size), out);
    impl_->patch(address, size, [&](Assembler& jump) { jump.emit_relative({0xe9}, stub); });
    impl_->remember_last_patch(address);
  };
  displace(after, call.after, [&](std::span<const std::uint8_t> moved, Assembler& out) {
    constexpr std::uint64_t kLoadAndJumpSize = 7 + 6;
    out.emit_relative({0x48, 0x8d, 0x0d}, bias + after);
    out.emit_relative({0x4c, 0x8d, 0x1d}, out.here() + kLoadAndJumpSize);
    out.emit_relative({0xff, 0x25}, impl_->slot_of(Hook::kWaitEnd));
    const std::uint64_t here = out.here();
    if (const std::uint64_t rest = impl_->move(moved, after, out); rest != here)
      out.emit_relative({0xe9}, rest);
  });
  if (call.before == 0) return;
  const std::uint64_t before = call.address - call.before;
  displace(before, call.before, [&](std::span<const std::uint8_t> moved, Assembler& out) {
    impl_->move(moved, before, out);
    impl_->code.arena.resize(impl_->code.arena.size() - kJumpSize);  // The jump back.
    out.emit_relative({0x48, 0x8d, 0x0d}, bias + call.address);
    out.emit_relative({0xff, 0x25}, impl_->slot_of(Hook::kWaitBegin));
  });
  impl_->code.patches.back().needs_previous = true;
}

// At a return, the stack and the red zone are as they were at the entry.
void PlanWriter::intercept_return(const ReturnSite& site) {
  const Impl::Window window = impl_->read(site.begin());
  Assembler out = impl_->start_stub(site.begin());
  const std::uint64_t start = out.here();
  if (site.before != 0) impl_->move(std::span(window).first(site.before), site.begin(), out);
  // That has ended in a jump back, unless it was all padding.
  if (out.here() != start) {
    impl_->code.arena.resize(impl_->code.arena.size() - kJumpSize);
    impl_->code.origins.pop_back();
  }
  out.emit_relative({0xe9}, (out.here() + kJumpSize + PlanDraft::kStubAlignment - 1) &
                                -PlanDraft::kStubAlignment);
  const auto rest = std::span(window).subspan(site.before);
  impl_->add_stub(site.address, Hook::kGeneral, {.intercept = protocol::Intercept::kReturn},
                  [&](Assembler& body) {
                    return impl_->move(rest.first(impl_->decoder.decode(rest).size), site.address,
                                       body);
                  });
  impl_->patch(site.begin(), site.size,
               [&](Assembler& jump) { jump.emit_relative({0xe9}, start); });
  impl_->remember_last_patch(site.begin());
}

// The code around it may have data in the red zone, and any register or flag in use.
void PlanWriter::add_tripwire(std::uint64_t address) {
  const Impl::Window window = impl_->read(address);
  const std::size_t size = impl_->decoder.decode(window).size;
  Assembler out = impl_->start_stub(address);
  const std::uint64_t stub = out.here();
  out.emit({0x48, 0x8d, 0x64, 0x24, 0x80});
  out.emit_relative({0xff, 0x15}, impl_->slot_of(Hook::kTripwire));
  out.emit({0x48, 0x8d, 0xa4, 0x24, 0x80, 0x00, 0x00, 0x00});
  const std::uint64_t here = out.here();
  if (const std::uint64_t rest = impl_->move(std::span(window).first(size), address, out);
      rest != here) {
    out.emit_relative({0xe9}, rest);
  }
  impl_->patch(address, size, [&](Assembler& jump) { jump.emit_relative({0xe9}, stub); });
}

bool PlanWriter::can_redirect(const Call& call, std::uint64_t entry) {
  return call.through_slot == 0 && call.size == kJumpSize && call.address >= entry + kJumpSize;
}

void PlanWriter::redirect(const Call& call, std::uint64_t target) {
  const std::uint8_t opcode = impl_->read(call.address)[0];
  impl_->is_stub_unusable = false;
  impl_->patch(call.address, call.size,
               [&](Assembler& out) { out.emit_relative({opcode}, target); });
}

std::uint32_t PlanWriter::last_body_offset() const {
  return static_cast<std::uint32_t>(kSitesOffset + (impl_->sites_used - 1) * sizeof(Site) +
                                    offsetof(Site, body));
}

void PlanWriter::add_helper(std::uint64_t address) {
  impl_->add_site({.body = impl_->placement.bias + address});
}

GeneratedCode PlanWriter::finish() { return impl_->finish({&kNop, 1}, {&kBreakpoint, 1}); }

}  // namespace mixtrace::planner
