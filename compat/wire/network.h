// The protocol between `record --host` and `recv`. It is uftrace's, where the server never speaks.
//
// Two mixtraces recognise each other without upsetting a uftrace at either end: the client's second
// message appends nothing to task.txt, which a uftrace client never asks and a uftrace server
// simply does. Our server answers it with kGreeting. Only then may the client send kPlacement, and
// the files of a native trace; and the server ends with a line that starts with kStored or
// kRefused.
#pragma once

#include <endian.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "compat/format/format.h"
#include "trace/values.h"

namespace mixtrace::compat::network {

inline constexpr std::uint16_t kMagic = 0xface;

// All integers are big-endian.
enum class MessageType : std::uint16_t {
  kDirectoryName = 101,  // The client's -d.
  kTaskData = 102,       // A 32-bit tid, and bytes for TID.dat.
  kKernelData = 103,     // A CPU, and bytes for kernel-cpuN.dat.
  kPerfData = 104,       // A CPU, and bytes for perf-cpuN.dat.
  kInfo = 105,           // uftrace's `info`.
  kFile = 106,           // The length of a name, the name, and bytes for that file.
  kEnd = 107,
  // Lines: the rank or -1, whether the run is unique, the run, the launch, the job's -d.
  kPlacement = 0x4d01,
};

struct MessageHeader {
  std::uint16_t magic = 0;
  std::uint16_t type = 0;
  std::uint32_t length = 0;  // Of the body.
};
static_assert(sizeof(MessageHeader) == 8);

inline std::string encode_header(MessageType type, std::uint32_t length) {
  const MessageHeader header{htobe16(kMagic), htobe16(static_cast<std::uint16_t>(type)),
                             htobe32(length)};
  return std::string(trace::bytes_of(header));
}

// How a body starts: with a tid or a CPU, or with the name of a file.
inline std::string number_prefix(std::uint32_t number) {
  return std::string(trace::bytes_of(htobe32(number)));
}

inline std::string name_prefix(std::string_view name) {
  return number_prefix(name.size()).append(name);
}

inline constexpr std::string_view kHelloFile = "task.txt";
inline constexpr std::string_view kGreeting = "mixtrace-recv 1\n";
inline constexpr std::string_view kStored = "stored ";    // Then the directory.
inline constexpr std::string_view kRefused = "refused ";  // Then the reason.

// Either way between the byte order of the host and that of kInfo.
inline trace::uftrace::InfoHeader swapped(trace::uftrace::InfoHeader header) {
  header.version = htobe32(header.version);
  header.size = htobe16(header.size);
  header.features = htobe64(header.features);
  header.sections = htobe64(header.sections);
  header.max_depth = htobe16(header.max_depth);
  return header;
}

}  // namespace mixtrace::compat::network
