// How to get from an instruction to the caller of its function, read from the .eh_frame that the
// module has in memory. So it needs no recorder, and works in a signal handler.
//
// Only what a walk needs is followed: the return address, the frame pointer, and the anchor, which
// is the register that points at a hooked call's frame.
#pragma once

#include <cstdint>

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Where the caller's value of a register is. Registers have their DWARF numbers.
struct SavedRegister {
  enum class Place : std::uint8_t {
    kUnchanged,
    kNowhere,  // Of the return address: this is the outermost frame.
    kUnknown,
    kAtFrameAddress,  // In memory, `offset` from that.
    kAtRegister,      // In memory, `offset` from what `base` holds.
    kInRegister,      // In `base`.
  };

  Place place = Place::kUnchanged;
  std::uint8_t base = 0;
  std::int32_t offset = 0;
};

struct UnwindRule {
  // The frame's address is the caller's stack pointer: a register plus an offset, or the word
  // there.
  std::uint8_t frame_base = 0;
  bool is_frame_address_loaded = false;
  bool is_return_signed : 1 = false;  // On aarch64,
  bool uses_second_key : 1 = false;   // which has two keys for that.
  bool is_known = false;
  std::int32_t frame_offset = 0;
  SavedRegister return_address, frame_pointer, anchor;
};

struct UnwindInfo {
  std::uint64_t function = 0;  // The start of the code that the entry covers; 0 if none does.
  UnwindRule rule;
};

// `index` is the address of the module's .eh_frame_hdr.
UnwindInfo find_unwind_info(std::uint64_t index, std::uint64_t instruction);

// For a module that is mapped from its ELF header on, as the vDSO is. 0 if it has none.
std::uint64_t unwind_index_of(std::uint64_t elf_header);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
