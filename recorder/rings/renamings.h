// Passes the new names of threads on to the trace. Some pools rename a thread for each task, and
// the trace's tables must not grow with that. So of many names it keeps only each checkpoint's
// last.
#pragma once

#include <cstdint>
#include <map>

#include "trace/writer.h"

namespace mixtrace::recorder {

class Renamings {
 public:
  explicit Renamings(trace::Writer& writer) : writer_(writer) {}

  void add(const trace::Renaming& renaming);
  // At each checkpoint, and at the end.
  void flush();

 private:
  trace::Writer& writer_;
  std::uint64_t count_ = 0;
  std::map<std::int32_t, trace::Renaming> unwritten_;  // By thread.
};

}  // namespace mixtrace::recorder
