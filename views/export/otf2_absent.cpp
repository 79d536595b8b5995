// Stands in for otf2*.cpp in a build without the OTF2 library.
#include "utils/error.h"
#include "views/export/viewers.h"

namespace mixtrace::views {

void dump_otf2(const trace::Reader&, const DumpConfig&, Output&) {
  throw Error("cannot write OTF2", "this mixtrace was built without the OTF2 library",
              "open the trace with a full build, on any machine");
}

}  // namespace mixtrace::views
