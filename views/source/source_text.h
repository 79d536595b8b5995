// The text of the source files that samples name. A trace holds only their paths.
#pragma once

#include <string>
#include <vector>

#include "trace/reader.h"

namespace mixtrace::views {

struct SourceText {
  std::string path;                // Where it was found. Empty if it was not.
  std::vector<std::string> lines;  // Raw, but with blanks for tabs, and cut if very long.
  std::string remark;              // Why there are no lines, or why they may be the wrong ones.
};

// Looks at the recorded path, and then for the file's name in the working directory.
//
// The trace may be a stranger's, and a page that is made from it may be mailed back. So this reads
// only a file that is named like source code, or starts like a script.
SourceText read_source(const trace::Metadata& metadata, trace::SourceFileId file);

}  // namespace mixtrace::views
