// An input is a list of pieces: a byte that selects a file, a 16-bit length, and bytes to append.
// If the selector's top bit is set, the bytes are a type, the size of a head, the head and a body,
// and get a record's frame, so that mutations pass the checksums.
#include <unistd.h>

#include <array>
#include <cstdint>

#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/native/records.h"
#include "trace/test_support.h"

namespace mixtrace::trace {
namespace {

constexpr std::array kFiles = {
    "info",     "tables.dat", "status.dat",    "events-000001.dat", "events-000002.dat",
    "task.txt", "7.dat",      "8.dat",         "sid-a.map",         "app.sym",
    "app.dbg",  "events.txt", "perf-cpu0.dat", "python.fake.sym",   "default.opts"};

std::string framed(std::string_view bytes) {
  if (bytes.size() < 2) return {};
  const std::size_t head_size = static_cast<std::uint8_t>(bytes[1]) % native::kMaxHeadSize;
  const std::string_view head = bytes.substr(2, head_size);
  return native::make_record(static_cast<native::RecordType>(bytes[0]), head,
                             bytes.substr(2 + head.size()));
}

void read_as_trace(std::string_view input) {
  std::array<std::string, kFiles.size()> contents;
  while (input.size() >= 3) {
    const auto selector = load<std::uint8_t>(input);
    const std::string_view bytes = input.substr(3, load<std::uint16_t>(input.substr(1)));
    input.remove_prefix(3 + bytes.size());
    contents[(selector & 0x7f) % kFiles.size()] +=
        selector >= 0x80 ? framed(bytes) : std::string(bytes);
  }
  static const testing::ScratchDirectory directory;
  for (std::size_t i = 0; i < kFiles.size(); ++i) {
    ::unlink((directory / kFiles[i]).c_str());
    if (!contents[i].empty()) directory.write(kFiles[i], contents[i]);
  }
  try {
    const auto reader = open_trace(directory.path());
    testing::read_checked(*reader);
    reader->gaps();
  } catch (const DirectoryError&) {
    // A refusal is a right answer.
  }
}

}  // namespace
}  // namespace mixtrace::trace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mixtrace::trace::read_as_trace({reinterpret_cast<const char*>(data), size});
  return 0;
}
