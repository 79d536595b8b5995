#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mixtrace {

// The whole file, also where stat knows no size, as in /proc. On failure errno tells why.
std::optional<std::string> read_file(const std::string& path);

// Retries short and interrupted writes. On failure errno tells why.
bool write_all(int fd, std::string_view bytes);

// What follows the last slash.
std::string_view file_name(std::string_view path);

}  // namespace mixtrace
