// Capstone, for one thread.
#pragma once

#include <capstone/capstone.h>

#include <cstdint>
#include <span>

namespace mixtrace::planner {

class Disassembler {
 public:
  using Bytes = std::span<const std::uint8_t>;

  // Decoding `sample` must make capstone build every table that it builds on first use.
  Disassembler(cs_arch architecture, cs_mode mode, const char* name, Bytes sample)
      : architecture_(architecture), mode_(mode), name_(name), sample_(sample) {}
  Disassembler(const Disassembler&) = delete;
  ~Disassembler();

  // With its details, as if it were at address 0, until the next call. Null if it is unknown.
  const cs_insn* decode(Bytes bytes);

 private:
  void open();

  cs_arch architecture_;
  cs_mode mode_;
  const char* name_;
  Bytes sample_;
  csh handle_ = 0;
  cs_insn* instruction_ = nullptr;
};

}  // namespace mixtrace::planner
