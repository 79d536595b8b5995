// Finds the calls in which much time passes between two events. Without samples, that is all that
// tells of a slow call of a function that could not be hooked.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "trace/model.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

inline constexpr trace::Nanos kLongStretch = 1'000'000;

// The call that is innermost once `events` have happened.
std::optional<trace::FunctionId> innermost_after(std::span<const trace::Event> events,
                                                 std::span<const trace::OpenCall> open_before);

// `events` are about to be appended to `stream`, which has had none since `last`. `found` gets
// each call that is open during such a stretch, with its callee or, for the innermost, 0.
void find_long_stretches(std::span<const trace::Event> events, trace::Nanos last,
                         const trace::StreamWriter& stream,
                         const std::function<void(trace::FunctionId, trace::FunctionId)>& found);

}  // namespace mixtrace::recorder
