// An MpiRecord in the ring: a kMpi record with its time, kind, call, form and flags, after one for
// each pair of fields that is not zero. The last says which of those are its own, so what a writer
// left when it was cut short misleads nobody.
//
// Fields move as whole words between registers and the ring. Loading a struct that has just been
// stored byte by byte would stall the CPU for longer than all the rest takes.
#pragma once

#include <cstdint>

#include "protocol/ring.h"
#include "trace/mpi/record.h"

namespace mixtrace::protocol {

inline constexpr std::uint32_t kHasMpiPeer = 1U << 29, kHasMpiSize = 1U << 30,
                               kHasMpiRequest = 1U << 31;

// Calls store(record) for each that goes into the ring.
template <typename Store>
[[gnu::always_inline]] inline void encode_mpi(const MpiRecord& record, Ticks time, Store store) {
  std::uint32_t head = static_cast<std::uint32_t>(record.kind) | record.call << 8 |
                       static_cast<std::uint32_t>(record.form) << 16 | record.flags << 24;
  if (record.communicator != 0 || record.peer != 0) {
    store({record.communicator, static_cast<std::uint32_t>(record.peer), RecordKind::kMpiPeer});
    head |= kHasMpiPeer;
  }
  if (record.bytes != 0 || record.tag != 0) {
    store({record.bytes, static_cast<std::uint32_t>(record.tag), RecordKind::kMpiSize});
    head |= kHasMpiSize;
  }
  if (record.request != 0) {
    store({record.request, 0, RecordKind::kMpiRequest});
    head |= kHasMpiRequest;
  }
  store({time, head, RecordKind::kMpi});
}

class MpiDecoder {
 public:
  // Takes a record of one of the four kinds. Returns null unless that is kMpi; the result may be
  // invalid.
  const MpiRecord* add(const Record& next) {
    if (next.kind == RecordKind::kMpiPeer) {
      record_.communicator = next.time;
      record_.peer = static_cast<std::int32_t>(next.value);
    } else if (next.kind == RecordKind::kMpiSize) {
      record_.bytes = next.time;
      record_.tag = static_cast<std::int32_t>(next.value);
    } else if (next.kind == RecordKind::kMpiRequest) {
      record_.request = next.time;
    } else {
      finish(next.value);
      return &record_;
    }
    return nullptr;
  }

 private:
  void finish(std::uint32_t head) {
    if ((head & kHasMpiPeer) == 0) record_.communicator = record_.peer = 0;
    if ((head & kHasMpiSize) == 0) record_.bytes = record_.tag = 0;
    if ((head & kHasMpiRequest) == 0) record_.request = 0;
    record_.kind = static_cast<MpiKind>(head & 0xff);
    record_.call = static_cast<std::uint8_t>(head >> 8);
    record_.form = static_cast<MpiForm>(head >> 16 & 0xff);
    record_.flags = static_cast<std::uint8_t>((head & (kHasMpiPeer - 1)) >> 24);
  }

  MpiRecord record_;
};

}  // namespace mixtrace::protocol
