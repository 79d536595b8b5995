#include "trace/text_fields.h"

#include <fmt/core.h>

namespace mixtrace::trace {

std::string seconds_text(Nanos time) {
  return fmt::format("{}.{:09}", time / kNanosPerSecond, time % kNanosPerSecond);
}

std::string command_line_text(std::string_view command_line) {
  std::string text;
  for (const char letter : command_line) {
    if (letter == '"') text += '\\';
    text += letter == '\n' ? ' ' : letter;
  }
  return text;
}

}  // namespace mixtrace::trace
