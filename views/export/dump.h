// The formats of `dump`. Each streams: its memory follows the number of call paths at most.
#pragma once

#include <optional>
#include <string>

#include "analysis/selection.h"
#include "trace/reader.h"
#include "views/common/output.h"
#include "views/table/topic.h"

namespace mixtrace::views {

enum class DumpFormat {
  kRaw,
  kChrome,
  kFlameGraph,
  kGraphviz,
  kMermaid,
  kTiming,
  kUftrace,
  kHtml,
  kPerfetto,
  kSpeedscope,
  kOtf2
};

struct DumpConfig {
  DumpFormat format = DumpFormat::kRaw;
  analysis::Selection selection;
  std::string directory;                    // That of the trace.
  std::string uftrace_directory;            // --uftrace
  std::string otf2_directory;               // --otf2
  std::optional<trace::Nanos> sample_time;  // --sample-time
  bool srcline = false;
  bool arguments = true;  // Not --no-args.
  bool verbose = false;
  Topics topics;
  const Topic* weight = nullptr;  // Its bytes take the place of time in the flame graph.
};

void dump_raw(const trace::Reader& reader, const DumpConfig& config, Output& out);
void dump_chrome(const trace::Reader& reader, const DumpConfig& config, Output& out);
void dump_flame_graph(const trace::Reader& reader, const DumpConfig& config, Output& out);
void dump_graphviz(const trace::Reader& reader, const DumpConfig& config, Output& out);
void dump_timing(const trace::Reader& reader, const DumpConfig& config, Output& out);
void dump_mermaid(const trace::Reader& reader, const DumpConfig& config, Output& out);
// Writes `uftrace_directory`, with rotation, and nothing to `out`.
void dump_uftrace(const trace::Reader& reader, const DumpConfig& config, Output& out);

}  // namespace mixtrace::views
