// Stands in for perfetto*.cpp in a build without protozero.
#include "utils/error.h"
#include "views/export/viewers.h"

namespace mixtrace::views {

void dump_perfetto(const trace::Reader&, const DumpConfig&, Output&) {
  throw Error("cannot write Perfetto's format", "this mixtrace was built without protozero",
              "use --chrome, which Perfetto also opens, or a full build, on any machine");
}

}  // namespace mixtrace::views
