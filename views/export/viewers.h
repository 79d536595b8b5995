// The formats of `dump` that are made for looking at. docs/viewers.md describes them.
#pragma once

#include <string>

#include "trace/reader.h"
#include "views/common/output.h"
#include "views/export/dump.h"

namespace mixtrace::views {

void dump_html(const trace::Reader& reader, const DumpConfig& config, Output& out);
void dump_perfetto(const trace::Reader& reader, const DumpConfig& config, Output& out);
void dump_speedscope(const trace::Reader& reader, const DumpConfig& config, Output& out);
// Makes the archive `otf2_directory`/traces.otf2, and writes nothing to `out`. Throws Error.
void dump_otf2(const trace::Reader& reader, const DumpConfig& config, Output& out);

}  // namespace mixtrace::views
