// Turns the keys of one process's I/O tallies into text.
#pragma once

#include <string>
#include <vector>

#include "probes/io/wire.h"
#include "trace/tracks.h"

namespace mixtrace::analysis {

// False for damage, and for the functions of a later version.
bool is_understood(const protocol::IoKey& key);

// The text of protocol::kIoOtherNames. No path looks like it, as paths are absolute.
inline const std::string kOtherIoNames = "(others)";

class IoNames {
 public:
  explicit IoNames(const trace::TrackedProcess& process);

  // A path has no "." or doubled slashes. Empty if it is unknown.
  const std::string& of(protocol::IoName name) const;

  // These need a key that is understood.
  // "H5Dwrite"; of a connector, "async:dataset_write".
  std::string function(const protocol::IoKey& key) const;
  // The I/O calls from the outermost down to the key's own.
  std::vector<std::string> stack(const protocol::IoKey& key) const;
  // "No space left on device (ENOSPC)". Empty if the call has succeeded.
  std::string error(const protocol::IoKey& key) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace mixtrace::analysis
