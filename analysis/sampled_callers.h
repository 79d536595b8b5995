// The untraced functions between a kept call of MPI and the kept call around it.
//
// A library that -P has not selected is known from samples alone, but its calls of MPI are traced.
// The slow ones are kept, and their time belongs to the library's functions too:
//
//   kept calls:  main > MPI_Send        a sample:  main > run > exchange > MPI_Send
//
// The runtime takes a sample at the end of each slow call of MPI, so the first sample after an
// entry lies inside that call.
#pragma once

#include <span>
#include <vector>

#include "analysis/sample_cursor.h"

namespace mixtrace::analysis {

class SampledCallers {
 public:
  // Finds none.
  SampledCallers() = default;
  SampledCallers(const Scope& scope, StreamId stream);

  bool is_active() const { return scope_ != nullptr; }

  // Outermost first, and valid until the next. Calls must come in the order of their entries.
  // `caller` is null outside all calls.
  std::span<const FunctionId> of(const Call& call, const Call* caller);

 private:
  bool is_mpi_call_of_library(FunctionId function) const;
  const trace::Sample* first_sample_from(Nanos time);

  const Scope* scope_ = nullptr;
  StreamId stream_{};
  SampleCursor samples_;
  bool has_started_ = false;
  std::vector<FunctionId> found_;
};

}  // namespace mixtrace::analysis
