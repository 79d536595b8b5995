#include "views/export/packet_stream.h"

#include <libdeflate.h>

#include <algorithm>
#include <future>
#include <new>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "utils/parallel.h"
#include "views/export/perfetto_fields.h"

namespace mixtrace::views::perfetto {
namespace {

// Perfetto wants a packet under 512 KB, even where the data does not compress.
constexpr std::size_t kBlockSize = std::size_t{480} * 1024;
constexpr int kFastestLevel = 1;
constexpr unsigned kMostThreads = 8;  // One thread cannot keep more of them fed.

std::string framed(Field field, std::string_view bytes) {
  std::string result;
  protozero::pbf_writer(result).add_bytes(field, bytes.data(), bytes.size());
  return result;
}

}  // namespace

// Works on one block at a time, and keeps its memory from each to the next.
// libdeflate writes zlib's format several times faster than zlib does.
class PacketStream::Compressor {
 public:
  Compressor() {
    if (!state_) throw std::bad_alloc();
  }

  // Takes the block, and leaves another in its place.
  void start(std::string& block, std::size_t used) {
    block_.swap(block);
    block.resize(kBlockSize);
    // Without a policy, so that the work falls to this thread where no other can be started.
    packet_ = std::async([this, used] { return compress(used); });
  }

  void finish(Output& out) {
    if (packet_.valid()) out.write(packet_.get());
  }

 private:
  std::string compress(std::size_t used) {
    room_.resize(libdeflate_zlib_compress_bound(state_.get(), block_.size()));
    const std::size_t size =
        libdeflate_zlib_compress(state_.get(), block_.data(), used, room_.data(), room_.size());
    return framed(kPacket, framed(packet::kCompressedPackets, {room_.data(), size}));
  }

  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> state_{
      libdeflate_alloc_compressor(kFastestLevel), libdeflate_free_compressor};
  std::string block_, room_;
  std::future<std::string> packet_;  // Last, as its destructor waits for the thread.
};

PacketStream::PacketStream(Output& out)
    : out_(out), block_(kBlockSize, '\0'), compressors_(std::min(usable_cpus(), kMostThreads)) {
  for (auto& compressor : compressors_) compressor = std::make_unique<Compressor>();
}

PacketStream::~PacketStream() = default;

void PacketStream::write(std::string_view packet) {
  const std::string bytes = framed(kPacket, packet);
  if (used_ + bytes.size() > block_.size()) submit();
  block_.replace(used_, bytes.size(), bytes);  // A huge packet makes its block grow.
  used_ += bytes.size();
}

void PacketStream::finish() {
  submit();
  for (std::size_t ahead = 0; ahead < compressors_.size(); ahead++) {
    compressors_[(turn_ + ahead) % compressors_.size()]->finish(out_);
  }
}

void PacketStream::submit() {
  if (used_ == 0) return;
  Compressor& compressor = *compressors_[turn_++ % compressors_.size()];
  compressor.finish(out_);
  compressor.start(block_, std::exchange(used_, 0));
}

}  // namespace mixtrace::views::perfetto
