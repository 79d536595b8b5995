#include "arch/decoding/disassembler.h"

#include <fmt/core.h>

#include <mutex>

#include "utils/error.h"

namespace mixtrace::planner {

Disassembler::~Disassembler() {
  if (instruction_ == nullptr) return;
  cs_free(instruction_, 1);
  cs_close(&handle_);
}

const cs_insn* Disassembler::decode(Bytes bytes) {
  if (instruction_ == nullptr) open();
  const std::uint8_t* code = bytes.data();
  std::size_t size = bytes.size();
  std::uint64_t address = 0;
  return cs_disasm_iter(handle_, &code, &size, &address, instruction_) ? instruction_ : nullptr;
}

void Disassembler::open() {
  // Capstone builds its tables without a lock.
  static std::mutex first_use;
  const std::lock_guard lock(first_use);
  if (const cs_err error = cs_open(architecture_, mode_, &handle_); error != CS_ERR_OK) {
    throw Error("cannot start the disassembler", cs_strerror(error),
                fmt::format("install a capstone that was built with {} support", name_));
  }
  cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
  instruction_ = cs_malloc(handle_);
  decode(sample_);
}

}  // namespace mixtrace::planner
