// Turns raw samples into those of the trace. Not thread-safe.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "recorder/sampling/code_index.h"
#include "recorder/sampling/hidden_call_watch.h"
#include "recorder/sampling/raw_samples.h"
#include "recorder/sampling/stack_table.h"

namespace mixtrace::recorder {

class SampleNamer {
 public:
  // What is kept of a thread between its samples.
  struct Thread {
    const Image* image = nullptr;
    ModuleLayout layout;
    std::vector<StackStep> steps;
    std::size_t described = 0;  // How many of the steps have their code or call filled in.
    std::vector<StackTable::Step> last_stack;
    std::vector<HiddenCallWatch::Run> unhooked_runs;
    // On the CPU, but at the time of the last of any kind.
    std::optional<trace::Sample> last_sample;
  };

  SampleNamer(const Config& config, Services& services, trace::Writer& writer)
      : services_(services), index_(config, services), table_(writer) {}

  // Leaves out the samples of which the filters show nothing.
  std::vector<trace::Sample> name(const RawBatch& batch, Thread& thread);

 private:
  void describe_steps(Thread& thread, trace::Nanos time);
  trace::StackId stack_off_cpu(protocol::SampleKind kind);

  Services& services_;
  CodeIndex index_;
  FrameBuilder builder_{index_};
  StackTable table_;
  HiddenCallWatch hidden_calls_{services_};
  std::map<protocol::SampleKind, trace::StackId> stacks_off_cpu_;
};

}  // namespace mixtrace::recorder
