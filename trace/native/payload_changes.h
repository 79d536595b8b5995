// Counters, indices and pointers differ in each call, but by the same step, and steps that repeat
// compress far better and faster. So a column holds each payload as its difference from the latest
// one like it. docs/data-format.md has the rule.
#pragma once

#include <string>
#include <string_view>

namespace mixtrace::trace::native {

// Both take a whole column, and reuse `buffer`. What is malformed is passed on as it is.
std::string_view to_payload_changes(std::string_view payloads, std::string& buffer);
std::string_view from_payload_changes(std::string_view changes, std::string& buffer);

}  // namespace mixtrace::trace::native
