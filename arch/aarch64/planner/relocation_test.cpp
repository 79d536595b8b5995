// The words come from GNU as.
#include "arch/aarch64/planner/relocation.h"

#include <gtest/gtest.h>

#include <cstring>

namespace mixtrace::planner {
namespace {

using Words = std::vector<a64::Word>;

std::span<const std::uint8_t> bytes_of(const Words& words) {
  return {reinterpret_cast<const std::uint8_t*>(words.data()), words.size() * a64::kSize};
}

Instruction decode(a64::Word word) { return Decoder::of_this_thread().decode(bytes_of({word})); }

Words moved(const Words& code, std::uint64_t from, std::uint64_t to, bool is_guarded = false) {
  std::vector<std::uint8_t> bytes;
  Assembler out(bytes, to);
  std::vector<MovedInstruction> origins;
  relocate(Decoder::of_this_thread(), bytes_of(code), from, out, {is_guarded, {}, origins});
  Words result(bytes.size() / a64::kSize);
  std::memcpy(result.data(), bytes.data(), bytes.size());
  return result;
}

TEST(Decoder, KnowsTheBranchesThatCapstoneLacks) {
  EXPECT_EQ(decode(0xd65f0bff).flow, Flow::kReturn);        // retaa
  EXPECT_EQ(decode(0xd71f0822).flow, Flow::kIndirectJump);  // braa x1, x2
  EXPECT_EQ(decode(0xd63f083f).flow, Flow::kIndirectCall);  // blraaz x1
  EXPECT_EQ(decode(0x54ffffd1).target(0x100), 0xf8U);       // bc.ne .-8
  EXPECT_EQ(decode(0x2518e3e0).flow, Flow::kNext);          // ptrue p0.b
}

TEST(Decoder, KnowsWhereTimeCanHide) {
  EXPECT_TRUE(decode(0xd4000001).is_slow);   // svc 0
  EXPECT_TRUE(decode(0xd503205f).is_slow);   // wfe
  EXPECT_TRUE(decode(0x1d410440).is_slow);   // cpym [x0]!, [x1]!, x2!
  EXPECT_TRUE(decode(0x19c24420).is_slow);   // setm [x0]!, x1!, x2
  EXPECT_FALSE(decode(0xf8e00020).is_slow);  // ldaddal x0, x0, [x1]
}

TEST(Decoder, TellsReadsFromWrites) {
  const Instruction store = decode(0xa9bf7bf3), load = decode(0xa8c17bf3);  // Of x19 and x30.
  EXPECT_EQ(store.reads, 1U << 19 | 1U << 30);
  EXPECT_EQ(store.writes, 0U);
  EXPECT_EQ(load.writes, store.reads);
  EXPECT_TRUE(store.moves_stack() && load.moves_stack());
}

TEST(Relocation, GoesBackIntoGuardedCodeFromFarAwayByAReturn) {
  // paciasp, then adrp x16, 0x1000; add x16, x16, 4; and br x16 or ret x16
  EXPECT_EQ(moved({a64::kPaciasp}, 0x1000, 0x4000'1000),
            (Words{a64::kPaciasp, 0x90e00010, 0x91001210, 0xd61f0200}));
  EXPECT_EQ(moved({a64::kPaciasp}, 0x1000, 0x4000'1000, /*is_guarded=*/true).back(), 0xd65f0200);
}

TEST(Relocation, SpellsOutAPageThatNoAdrpReaches) {
  // adrp x1, .+0xfffff000 becomes a movz and three movk
  const Words words = moved({0xf07fffe1}, 0x10'0000, 0x1000);
  EXPECT_EQ(Words(words.begin(), words.begin() + 4),
            (Words{0xd29e0001, 0xf2a001e1, 0xf2c00021, 0xf2e00001}));
}

TEST(Relocation, RefusesWhatCannotRunElsewhere) {
  const auto movable = [](const Words& code, bool is_far) {
    return can_move(Decoder::of_this_thread(), bytes_of(code), code.size() * a64::kSize, is_far);
  };
  EXPECT_FALSE(movable({0xd63f083f}, false));             // blraaz x1
  EXPECT_FALSE(movable({0x94000010, a64::kNop}, false));  // The bl would return into the patch.
  EXPECT_TRUE(movable({0xaa0003f0}, false));              // mov x16, x0
  EXPECT_FALSE(movable({0xaa0003f0}, true));
}

}  // namespace
}  // namespace mixtrace::planner
