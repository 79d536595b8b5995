#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mixtrace {

// Makes foreign text safe for a terminal: control characters and bytes that are not UTF-8 become
// \xNN. With `keep_newlines`, line feeds and tabs pass.
std::string printable(std::string_view text, bool keep_newlines = false);

// 1234567 is "1,234,567".
std::string with_commas(std::uint64_t number);

// "1 call", "1,200 calls".
std::string count_of(std::uint64_t number, std::string_view noun);

// "512 B", "1.5 MB", in powers of 1024.
std::string byte_size(std::uint64_t bytes);

// Quoted if a shell would not take it as one word.
std::string shell_word(const std::string& text);

}  // namespace mixtrace
