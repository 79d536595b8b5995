#include "recorder/sampling/sample_namer.h"

#include <algorithm>

#include "trace/kernel_events.h"

namespace mixtrace::recorder {

using protocol::StackEntry;

namespace {

// Whether the interpreter is on its way to a hook or back, which is the tracer's time. Another
// tool's callback in Python has an evaluator of its own, and so counts as the program's.
bool is_delivering_event(std::span<const StackStep> steps) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (step->code == nullptr || step->code->is_evaluator) break;
    if (step->code->is_monitoring) return true;
  }
  return false;
}

}  // namespace

void SampleNamer::describe_steps(Thread& thread, trace::Nanos time) {
  if (time >= thread.layout.until) {
    ModuleLayout layout = thread.image->layout_at(time);
    // The addresses that two samples share may by now be another library's.
    if (layout.modules != thread.layout.modules) thread.described = 0;
    thread.layout = std::move(layout);
  }
  for (; thread.described < thread.steps.size(); thread.described++) {
    StackStep& step = thread.steps[thread.described];
    const std::uint64_t value = step.entry.value();
    if (step.entry.is_call()) {
      step.call = &index_.traced_function(static_cast<std::uint32_t>(value));
    } else {
      const bool is_return = step.entry.kind() == StackEntry::Kind::kReturnAddress;
      step.code = &index_.code_at(is_return ? value - 1 : value, thread.layout, *thread.image);
    }
  }
}

trace::StackId SampleNamer::stack_off_cpu(protocol::SampleKind kind) {
  const auto [stack, is_new] = stacks_off_cpu_.try_emplace(kind);
  if (is_new) {
    const trace::Function event = trace::scheduler_function(kind == protocol::SampleKind::kAsleep
                                                                ? trace::KernelEvent::kSleep
                                                                : trace::KernelEvent::kPreemption);
    const std::uint32_t function = services_.registry.with_catalog(
        [&](Catalog& catalog) { return catalog.name_marker(event.symbol, event.address); });
    stack->second = table_.id_of({.function = trace::FunctionId{function}});
  }
  return stack->second;
}

std::vector<trace::Sample> SampleNamer::name(const RawBatch& batch, Thread& thread) {
  index_.refresh_rules();
  const protocol::FilterSettings filters = services_.registry.filter_settings();
  thread.layout.until = 0;  // Modules may have come or gone since the last batch.
  std::vector<trace::Sample> samples;
  samples.reserve(batch.samples.size());
  auto entry = batch.entries.begin();
  for (const auto& [time, head, entry_count, kind] : batch.samples) {
    thread.steps.resize(head.shared);
    thread.described = std::min(thread.described, thread.steps.size());
    for (std::size_t count = 0; count < entry_count; count++) thread.steps.push_back({*entry++});
    if (head.cpu_nanos == 0) continue;
    if (kind == protocol::SampleKind::kWait) {
      if (!services_.hiding_places.any()) continue;
      describe_steps(thread, time);
      hidden_calls_.note_slow(builder_.build(thread.steps, 0, filters));
      continue;
    }
    if (kind == protocol::SampleKind::kAsLast) {
      if (!thread.last_sample) continue;
      samples.push_back(*thread.last_sample);
      samples.back().cpu = head.cpu_nanos;
      samples.back().system = 0;
      continue;
    }
    if (kind != protocol::SampleKind::kStack) {
      samples.push_back({.time = time, .cpu = head.cpu_nanos, .stack = stack_off_cpu(kind)});
      if (thread.last_sample) thread.last_sample->time = time;
      continue;
    }
    thread.last_sample.reset();
    describe_steps(thread, time);
    if (is_delivering_event(thread.steps)) continue;
    const std::span<const ShownFrame> frames =
        builder_.build(thread.steps, head.python_line, filters);
    hidden_calls_.note(frames, time, thread.unhooked_runs);
    if (frames.empty()) continue;
    samples.push_back({.time = time,
                       .cpu = head.cpu_nanos,
                       .system = head.system_nanos,
                       .stack = table_.stack_of(frames, thread.last_stack),
                       .line = table_.line_of(frames)});
    thread.last_sample = samples.back();
  }
  return samples;
}

}  // namespace mixtrace::recorder
