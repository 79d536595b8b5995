// The text views: replay, graph and info.
//
// Each writes its result to `out`, flushes it, and then logs what the reader should know about that
// result (gaps, estimates, partial counts). Bad options throw Error before anything is written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/selection.h"
#include "trace/reader.h"
#include "utils/team.h"
#include "views/common/output.h"
#include "views/table/topic.h"

namespace mixtrace::views {

struct ReplayConfig {
  analysis::Selection selection;
  std::optional<std::string> fields;  // -f, as typed.
  bool srcline = false;
  bool merge_leaves = true;  // Not --no-merge.
  bool comments = true;      // Not --no-comment.
  bool flat = false;
  bool column_view = false;
  std::uint32_t column_offset = 8;
  bool task_newline = false;
  bool library_names = false;  // --libname
  bool values = true;          // Not --no-args.
  bool call_sites = true;      // Not --no-callsite.
};

struct GraphConfig {
  analysis::Selection selection;
  std::optional<std::string> function;  // FUNC
  std::optional<std::string> fields;    // -f, as typed.
  bool srcline = false;
  bool by_task = false;           // --task
  const Topic* weight = nullptr;  // Its bytes take the place of time, as with --mem.
  const Team* team = &Team::alone();
};

struct InfoConfig {
  bool by_task = false;  // --task
};

void replay(const trace::Reader& reader, const ReplayConfig& config, Output& out);
void graph(const trace::Reader& reader, const GraphConfig& config, Output& out);
void info(const trace::Reader& reader, const InfoConfig& config, Output& out);

// Throws what the view would throw for its options alone, so that `live` can refuse them before it
// runs the program.
void validate(const ReplayConfig& config);

}  // namespace mixtrace::views
