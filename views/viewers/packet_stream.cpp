#include "views/viewers/packet_stream.h"

#include <libdeflate.h>

#include <algorithm>
#include <memory>
#include <new>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "utils/parallel.h"
#include "views/viewers/perfetto_fields.h"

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

// libdeflate writes zlib's format several times faster than zlib does.
std::string compressed_packet(const std::string& block) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(kFastestLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string bytes(libdeflate_zlib_compress_bound(compressor.get(), block.size()), '\0');
  bytes.resize(libdeflate_zlib_compress(compressor.get(), block.data(), block.size(), bytes.data(),
                                        bytes.size()));
  return framed(kPacket, framed(packet::kCompressedPackets, bytes));
}

}  // namespace

PacketStream::PacketStream(Output& out)
    : out_(out), most_pending_(std::min(usable_cpus(), kMostThreads)), block_(kBlockSize, '\0') {}

void PacketStream::write(std::string_view packet) {
  const std::string bytes = framed(kPacket, packet);
  if (used_ + bytes.size() > block_.size()) submit();
  block_.replace(used_, bytes.size(), bytes);  // A huge packet makes its block grow.
  used_ += bytes.size();
}

void PacketStream::finish() {
  submit();
  wait_until(0);
}

void PacketStream::submit() {
  if (used_ == 0) return;
  block_.resize(std::exchange(used_, 0));
  // Without a policy, so that the work falls to this thread where no other can be started.
  pending_.push_back(
      std::async(compressed_packet, std::exchange(block_, std::string(kBlockSize, '\0'))));
  wait_until(most_pending_);
}

void PacketStream::wait_until(std::size_t pending) {
  for (; pending_.size() > pending; pending_.pop_front()) out_.write(pending_.front().get());
}

}  // namespace mixtrace::views::perfetto
