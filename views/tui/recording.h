// A trace under one choice of ranks and filters. Each analysis of it is made when first asked for.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/function_names.h"
#include "analysis/line_profile.h"
#include "analysis/paged_replay.h"
#include "analysis/scope.h"
#include "views/common/caveats.h"
#include "views/common/output.h"
#include "views/topics/functions.h"
#include "views/tui/line.h"

namespace mixtrace::views::tui {

using analysis::CallTree;
using analysis::Detail;
using trace::FunctionId;
using trace::Nanos;

// What has a graph of its own: a session or, in a job, all sessions of one executable.
struct Program {
  trace::SessionId session{};  // The first.
  trace::RankSet ranks;
};

class Recording {
 public:
  // Throws Error for a selection that cannot be understood.
  Recording(std::shared_ptr<const trace::Reader> reader, const analysis::Selection& selection);

  const std::shared_ptr<const trace::Reader>& reader() const { return reader_; }
  const analysis::Selection& selection() const { return selection_; }
  const analysis::Scope& scope() const { return scope_; }
  analysis::FunctionNames& names() { return names_; }
  bool is_job() const { return !scope_.metadata().ranks.empty(); }

  // At least one, even if the trace has no session.
  const std::vector<Program>& programs() const { return programs_; }
  const trace::Session& session(std::size_t program) const;
  std::size_t program_of(trace::SessionId session) const { return program_of_[index_of(session)]; }
  // "session 07b08adab36dc031", or "ranks 0-3".
  std::string describe(std::size_t program) const;

  std::shared_ptr<CallTree> tree(std::size_t program, Detail detail);
  std::shared_ptr<const std::vector<ReportRow>> functions(Detail detail);
  const analysis::LineProfile& lines();
  // Inside outermost calls, summed over all threads.
  Nanos time_in_calls();
  // Of all functions that are displayed like this one.
  analysis::SlowestCall slowest_call(FunctionId function);

  // The gaps, estimates and filters that bear on what has been read so far, one to a line.
  std::string caveats() const;

  std::string name(FunctionId function) { return displayable(names_.of(function)); }
  std::string full_name(FunctionId function) const;
  bool is_python(FunctionId function) const;
  Style style(FunctionId function) const;

 private:
  std::shared_ptr<const trace::Reader> reader_;
  analysis::Selection selection_;
  analysis::Scope scope_;
  analysis::FunctionNames names_;
  std::vector<Program> programs_;
  std::vector<std::size_t> program_of_;  // By session.

  std::vector<std::shared_ptr<CallTree>> trees_;  // By program.
  std::optional<Detail> tree_detail_;
  std::shared_ptr<const std::vector<ReportRow>> functions_;
  std::optional<Detail> function_detail_;
  std::optional<analysis::LineProfile> lines_;
  std::vector<analysis::SlowestCall> slowest_calls_;
  Shown shown_;  // By the latest analysis.
};

// What a text view prints, and what it logs.
struct Captured {
  std::string text, messages;
};
Captured capture(const std::function<void(Output&)>& view);

}  // namespace mixtrace::views::tui
