#include "compat/read/open_options.h"

#include "compat/read/saved_symbols.h"
#include "compat/read/uftrace_reader.h"

namespace mixtrace::trace::uftrace {

OpenOptions open_options(const ReadOptions& options) {
  OpenOptions result{.events_outside_calls = options.events_outside_calls};
  result.open_uftrace = [options](const std::string& path) { return open_reader(path, options); };
  if (options.symbols) {
    result.add_saved_symbols = [options](Metadata& tables) { options.symbols->apply_to(tables); };
  }
  return result;
}

}  // namespace mixtrace::trace::uftrace
