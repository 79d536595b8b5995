// The few A64 instructions that we take apart or put together bit by bit.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

namespace mixtrace::planner::a64 {

using Word = std::uint32_t;

inline constexpr unsigned kSize = sizeof(Word);
inline constexpr unsigned kIp0 = 16, kIp1 = 17, kAnchor = 19, kLink = 30, kZeroOrStack = 31;
inline constexpr std::int64_t kBranchReach = std::int64_t{1} << 27;

inline constexpr Word kNop = 0xd503201f, kBrk = 0xd4200000, kBtiC = 0xd503245f;
inline constexpr Word kPaciasp = 0xd503233f, kPacibsp = 0xd503237f, kXpaclri = 0xd50320ff;
inline constexpr Word kPushIp = 0xa9bf47f0;  // stp x16, x17, [sp, #-16]!
inline constexpr Word kPopIp = 0xa8c147f0;   // ldp x16, x17, [sp], #16

// 0, which is undefined, past the end.
inline Word word_at(std::span<const std::uint8_t> code, std::size_t index = 0) {
  Word word = 0;
  if ((index + 1) * kSize <= code.size()) std::memcpy(&word, &code[index * kSize], kSize);
  return word;
}

constexpr unsigned field(Word word, int shift, int bits) {
  return word >> shift & ((1U << bits) - 1);
}
constexpr std::int64_t signed_field(Word word, int shift, int bits) {
  return static_cast<std::int32_t>(word << (32 - shift - bits)) >> (32 - bits);
}
constexpr unsigned rd(Word word) { return field(word, 0, 5); }
constexpr unsigned rn(Word word) { return field(word, 5, 5); }
constexpr unsigned rm(Word word) { return field(word, 16, 5); }
constexpr std::uint64_t page_of(std::uint64_t address) { return address & ~std::uint64_t{0xfff}; }

constexpr bool is_hint(Word word) { return (word & 0xfffff01f) == kNop; }
constexpr bool is_bti(Word word) { return (word & 0xffffff3f) == 0xd503241f; }
// An indirect call may land on these in a guarded page.
constexpr bool is_landing_pad(Word word) {
  return is_bti(word) || word == kPaciasp || word == kPacibsp;
}
constexpr bool is_adr(Word word) { return (word & 0x9f000000) == 0x10000000; }
constexpr bool is_adrp(Word word) { return (word & 0x9f000000) == 0x90000000; }
constexpr bool is_literal_load(Word word) { return (word & 0x3b000000) == 0x18000000; }
constexpr bool is_load(Word word) { return (word & 0xffc00000) == 0xf9400000; }  // ldr x, [x, #]
constexpr bool is_add(Word word) { return (word & 0xffc00000) == 0x91000000; }   // add x, x, #
constexpr bool is_move(Word word) { return (word & 0xffe0ffe0) == 0xaa0003e0; }  // mov x, x
constexpr bool is_bl(Word word) { return (word & 0xfc000000) == 0x94000000; }
constexpr bool is_br(Word word) { return (word & 0xfffffc1f) == 0xd61f0000; }
constexpr bool is_blr(Word word) { return (word & 0xfffffc1f) == 0xd63f0000; }
constexpr bool is_b_cond(Word word) { return (word & 0xff000000) == 0x54000000; }
constexpr bool is_test_branch(Word word) { return (word & 0x7e000000) == 0x36000000; }

constexpr unsigned immediate(Word word) { return field(word, 10, 12); }
constexpr std::uint64_t adrp_target(Word word, std::uint64_t address) {
  return page_of(address) + (signed_field(word, 5, 19) * 4 + field(word, 29, 2)) * 4096;
}

constexpr Word b(std::int64_t distance) { return 0x14000000 | (distance >> 2 & 0x3ffffff); }
constexpr Word bl(std::int64_t distance) { return b(distance) | 0x80000000; }
constexpr Word br(unsigned reg) { return 0xd61f0000 | reg << 5; }
constexpr Word ret(unsigned reg) { return 0xd65f0000 | reg << 5; }
constexpr Word adr(unsigned reg, std::int64_t distance) {
  return 0x10000000 | (distance & 3) << 29 | (distance >> 2 & 0x7ffff) << 5 | reg;
}
constexpr Word adrp(unsigned reg, std::uint64_t target, std::uint64_t address) {
  return adr(reg, static_cast<std::int64_t>(page_of(target) - page_of(address)) >> 12) | 0x80000000;
}
// These two complete an adrp.
constexpr Word add_low_bits(unsigned reg, std::uint64_t target) {
  return 0x91000000 | (target & 0xfff) << 10 | reg << 5 | reg;
}
constexpr Word load_low_bits(unsigned reg, std::uint64_t target) {
  return 0xf9400000 | (target & 0xfff) / 8 << 10 | reg << 5 | reg;
}

}  // namespace mixtrace::planner::a64
