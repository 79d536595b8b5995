// Values as uftrace words them. The text holds no control character but the tab; each output
// format must still escape it in its own way.
#pragma once

#include <string>
#include <string_view>

#include "symbols/demangle.h"
#include "trace/model.h"
#include "trace/values.h"

namespace mixtrace::analysis {

// "lid" with its quotes, 'x', ROUND, Pt{...}, &worker
void append_value_text(std::string& text, const trace::Value& value, symbols::DemangleStyle style);

// The arguments of an entry joined by ", ", or the result of an exit. Empty if there are none.
std::string values_text(std::string_view payload, symbols::DemangleStyle style);

// "tree.c:7" or "load+0x1f". Empty if the entry has no call site.
std::string call_site_text(std::string_view payload, symbols::DemangleStyle style);

enum class EventStyle {
  kFull,   // As replay shows it: "cycles=+8 instructions=+4 IPC=0.50".
  kPlain,  // Without signs and ratios, for scripts and the raw dump.
};

// A marker's data, without parentheses. Empty if it has none.
std::string event_text(const trace::Function& marker, std::string_view payload, EventStyle style,
                       symbols::DemangleStyle demangle);

}  // namespace mixtrace::analysis
