#pragma once

namespace mixtrace {

// NFS and Lustre may report a full disk or quota only when a file is closed. This asks as close()
// does, and leaves the file open. On failure errno tells why.
[[nodiscard]] bool is_fully_written(int fd);

}  // namespace mixtrace
