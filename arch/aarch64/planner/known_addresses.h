// An address takes two instructions, which a compiler may move far apart. This pairs them up while
// it reads code from top to bottom. It follows no branch, so what it says is a guess.
#pragma once

#include <array>
#include <cstdint>

#include "arch/aarch64/decoder/encoding.h"

namespace mixtrace::planner {

class KnownAddresses {
 public:
  struct Finding {
    std::uint64_t address = 0;  // The instruction completes this address.
    std::uint64_t slot = 0;     // It branches to what was loaded from here.
  };

  Finding step(a64::Word word, std::uint64_t address) {
    using namespace a64;
    Finding finding;
    const Content source = registers_[rn(word)];
    if (is_adrp(word)) {
      registers_[rd(word)] = {.page = adrp_target(word, address), .is_page = true};
    } else if (is_load(word)) {
      registers_[rd(word)] = {.slot = source.is_page ? source.page + immediate(word) * 8ULL : 0};
    } else if (is_add(word)) {
      if (source.is_page) finding.address = source.page + immediate(word);
      registers_[rd(word)] = {};
    } else if (is_move(word)) {
      registers_[rd(word)] = registers_[rm(word)];
    } else if (is_br(word) || is_blr(word)) {
      finding.slot = source.slot;
    }
    return finding;
  }

 private:
  struct Content {
    std::uint64_t page = 0, slot = 0;
    bool is_page = false;
  };
  std::array<Content, 32> registers_{};
};

}  // namespace mixtrace::planner
