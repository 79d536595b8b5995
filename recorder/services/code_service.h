// A probe charges its findings to a call path, which includes functions that have no hook. The
// runtime finds those by unwinding, and asks here, once for each return address, which function it
// is in. Thread-safe.
#pragma once

#include "protocol/code_info.h"
#include "recorder/process/image.h"
#include "recorder/services/code_describer.h"
#include "recorder/services/registry.h"
#include "recorder/system/connection.h"

namespace mixtrace::recorder {

class CodeService {
 public:
  explicit CodeService(Registry& registry)
      : registry_(registry),
        describer_(registry.lock()->catalog, registry.config.filters.demangle) {}

  // Answers until the process has no more to ask.
  void serve(const Connection& connection, const Image& image);

 private:
  CodeDescription describe(const protocol::CodeQuestion& question, const Image& image);

  Registry& registry_;
  CodeDescriber describer_;  // Guarded by the Registry's lock, as it adds to the catalog.
};

}  // namespace mixtrace::recorder
