#include "trace/native/format.h"

#include <fmt/core.h>

#include "trace/text_fields.h"

namespace mixtrace::trace::native {

std::string segment_name(std::uint32_t number) { return fmt::format("events-{:06}.dat", number); }

std::optional<std::uint32_t> segment_number(std::string_view name) {
  std::string_view rest = name;
  if (!take_prefix(rest, "events-")) return std::nullopt;
  const auto number = parse_number<std::uint32_t>(take_until(rest, '.'));
  return number && segment_name(*number) == name ? number : std::nullopt;
}

}  // namespace mixtrace::trace::native
