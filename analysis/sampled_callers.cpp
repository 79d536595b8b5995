#include "analysis/sampled_callers.h"

#include <algorithm>
#include <utility>

#include "analysis/overview.h"

namespace mixtrace::analysis {

SampledCallers::SampledCallers(const Scope& scope, StreamId stream)
    : scope_(&scope), stream_(stream), samples_(scope, stream) {}

bool SampledCallers::is_mpi_call_of_library(FunctionId function) const {
  const trace::Function& called = scope_->function(function);
  const trace::Metadata& metadata = scope_->metadata();
  return called.kind == trace::FunctionKind::kLibraryCall && code_kind(called) == CodeKind::kMpi &&
         metadata.modules[index_of(called.module)].path !=
             metadata.sessions[index_of(scope_->stream(stream_).session)].executable;
}

const trace::Sample* SampledCallers::first_sample_from(Nanos time) {
  if (!std::exchange(has_started_, true)) samples_.start_at(time);
  const trace::Sample* sample = nullptr;
  // One of time off the CPU has the event in place of a stack.
  const auto has_stack = [&] {
    const FunctionId innermost =
        scope_->metadata().samples.stacks[index_of(sample->stack)].function;
    return !scope_->filters()[index_of(innermost)].is_event;
  };
  while ((sample = samples_.peek(UINT64_MAX)) != nullptr && (sample->time < time || !has_stack()))
    samples_.pop();
  return sample;
}

std::span<const FunctionId> SampledCallers::of(const Call& call, const Call* caller) {
  if (!is_mpi_call_of_library(call.function)) return {};
  const trace::Sample* const sample = first_sample_from(call.entered);
  if (sample == nullptr) return {};
  const std::vector<trace::StackNode>& stacks = scope_->metadata().samples.stacks;
  const auto node = [&](trace::StackId id) -> const auto& { return stacks[index_of(id)]; };
  constexpr trace::StackId kEmpty{};
  trace::StackId stack = sample->stack;
  while (stack != kEmpty && node(stack).function != call.function) stack = node(stack).parent;
  if (stack == kEmpty) return {};

  found_.clear();
  for (stack = node(stack).parent; stack != kEmpty && !node(stack).is_traced;
       stack = node(stack).parent) {
    found_.push_back(node(stack).function);
  }
  const bool has_same_caller = stack == kEmpty
                                   ? caller == nullptr
                                   : caller != nullptr && caller->function == node(stack).function;
  if (!has_same_caller) return {};
  std::ranges::reverse(found_);
  return found_;
}

}  // namespace mixtrace::analysis
