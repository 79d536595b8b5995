// A Perfetto file: packets go in, and come out in compressed blocks, in the same order.
// Compressing takes longer than all else in the export, so other threads do it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "views/common/output.h"

namespace mixtrace::views::perfetto {

class PacketStream {
 public:
  static constexpr std::size_t kRoom = 128;

  explicit PacketStream(Output& out);
  ~PacketStream();

  // The fields of one packet.
  void write(std::string_view packet);

  // For the packets that come by the million: kRoom bytes, in which to put one with its framing.
  char* reserve() {
    if (used_ + kRoom > block_.size()) submit();
    return block_.data() + used_;
  }
  void commit(const char* end) { used_ = end - block_.data(); }

  void finish();

 private:
  class Compressor;

  void submit();

  Output& out_;
  std::string block_;
  std::size_t used_ = 0;
  std::vector<std::unique_ptr<Compressor>> compressors_;  // They take turns.
  std::size_t turn_ = 0;
};

}  // namespace mixtrace::views::perfetto
