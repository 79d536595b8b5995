// Stands in for demangle_full.cpp where libiberty comes without its headers. The layout of its
// syntax tree is then unknown, so its own protection stays on, which refuses symbols over 1 kB.
#include "symbols/demangle_styles.h"
#include "symbols/iberty.h"

namespace mixtrace::symbols {

std::optional<std::string> full_cxx_name(std::string_view symbol) {
  const std::string terminated(symbol);
  return NameCollector::collect([&](demangle_callbackref append, void* name) {
    return cplus_demangle_v3_callback(terminated.c_str(), DMGL_PARAMS | DMGL_ANSI, append, name);
  });
}

}  // namespace mixtrace::symbols
