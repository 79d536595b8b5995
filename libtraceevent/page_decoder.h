// Decodes the pages of ftrace's ring buffer, with the system's libtraceevent.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "utils/error.h"

namespace mixtrace::kernel {

struct TraceRecord {
  enum Kind : std::uint8_t { kEntry, kExit, kTracepoint };

  Kind kind = kEntry;
  std::uint64_t time = 0;
  std::int32_t tid = 0;
  std::int32_t depth = 0;   // Of a function, from 0.
  std::uint64_t value = 0;  // A function's address, or a tracepoint's id.
};

// From the constructor, in a build without the library.
struct NoDecoder : Error {
  using Error::Error;
};

class PageDecoder {
 public:
  // `long_size` is the kernel's, 4 or 8. Pages are little-endian.
  PageDecoder(std::size_t page_size, unsigned long_size);
  ~PageDecoder();

  // The file events/SYSTEM/NAME/format. Records without one are skipped.
  void add_format(const std::string& system, std::string_view format);
  // In the form of /proc/kallsyms.
  void add_symbols(const std::string& symbols);

  struct Outcome {
    bool is_sound = true;
    std::uint64_t lost = 0;  // Before this page. At least 1 if the kernel did not count them.
    std::uint64_t undescribed = 0;  // Records without a format.
  };
  Outcome decode(std::string_view page, const std::function<void(const TraceRecord&)>& visit);

  // For `visit`: a tracepoint's fields, as the kernel would print them.
  std::string fields_text();

  // A function's symbol, or else its address; SYSTEM:NAME for a tracepoint.
  std::string name_of(const TraceRecord& record) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::kernel
