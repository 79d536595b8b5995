#include "arch/x86_64/planner/relocation.h"

#include <gtest/gtest.h>

namespace mixtrace::planner {
namespace {

using Code = std::vector<std::uint8_t>;

Instruction decode(Code code) {
  code.resize(32, 0x90);
  return Decoder::of_this_thread().decode(code);
}

std::size_t displaced(Code code) {
  code.resize(32, 0x90);
  return displaced_size(Decoder::of_this_thread(), code, kJumpSize);
}

// From 0x1000 to 0x2000.
Code moved(const Code& code) {
  Code result;
  Assembler out(result, 0x2000);
  std::vector<MovedInstruction> origins;
  relocate(Decoder::of_this_thread(), code, 0x1000, out, origins);
  return result;
}

TEST(Decoder, KnowsTheLengthOfInstructionsThatCapstoneLacks) {
  EXPECT_EQ(decode({0x62, 0xf3, 0x7d, 0x20, 0x3f, 0x07, 0x00}).size,
            7);                                               // vpcmpeqb (%rdi),%ymm16,%k0
  EXPECT_EQ(decode({0xc5, 0xfb, 0x93, 0xc0}).size, 4);        // kmovd %k0,%eax
  EXPECT_EQ(decode({0xf3, 0x48, 0x0f, 0x1e, 0xc8}).size, 5);  // rdsspq %rax
  const Instruction load = decode({0x62, 0xf1, 0x7c, 0x48, 0x28, 0x05, 0x10, 0, 0, 0});
  EXPECT_EQ(load.rip_offset, 6);
  EXPECT_EQ(load.target(0x1000), 0x101aU);
}

TEST(Decoder, RemembersNoOperandOfAnotherInstruction) {
  for (const std::uint8_t distance : {8, 16, 8}) {
    EXPECT_EQ(decode({0x48, 0x83, 0xec, distance}).stack_delta, -distance);
  }
}

TEST(Decoder, KnowsWhereTimeCanHide) {
  EXPECT_TRUE(decode({0xf3, 0xa4}).is_slow);               // rep movsb
  EXPECT_TRUE(decode({0x0f, 0x05}).is_slow);               // syscall
  EXPECT_FALSE(decode({0xf3, 0xc3}).is_slow);              // rep ret
  EXPECT_FALSE(decode({0xf2, 0x0f, 0x10, 0xc1}).is_slow);  // movsd
}

TEST(Relocation, DisplacesWholeInstructions) {
  EXPECT_EQ(displaced({0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x10}), 8U);
  EXPECT_EQ(displaced({0x31, 0xc0, 0xc3}), 3U);
  EXPECT_EQ(displaced({0xe3, 0x10}), 0U);  // jrcxz has no long form.
  EXPECT_EQ(displaced({0xff, 0xd7}), 0U);  // The call would return into the patch.
}

TEST(Relocation, KeepsTheTargetOfAnOperandThatAnImmediateFollows) {
  // cmpb $7, 0x20(%rip)
  EXPECT_EQ(moved({0x80, 0x3d, 0x20, 0, 0, 0, 7}),
            (Code{0x80, 0x3d, 0x20, 0xf0, 0xff, 0xff, 7, 0xe9, 0xfb, 0xef, 0xff, 0xff}));
}

TEST(Relocation, WidensAShortBranch) {
  // test %edi,%edi; je +0x10; ret
  EXPECT_EQ(moved({0x85, 0xff, 0x74, 0x10, 0xc3}),
            (Code{0x85, 0xff, 0x0f, 0x84, 0x0c, 0xf0, 0xff, 0xff, 0xc3}));
}

}  // namespace
}  // namespace mixtrace::planner
