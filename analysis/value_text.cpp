#include "analysis/value_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <vector>

#include "trace/events.h"
#include "trace/kernel_events.h"
#include "utils/text.h"

namespace mixtrace::analysis {
namespace {

using trace::Value;
using trace::ValueFormat;

constexpr std::int64_t kLargestDecimal = 100000;

void append_hex(std::string& text, std::uint64_t number) {
  if (number == 0) {
    text += '0';
  } else {
    fmt::format_to(std::back_inserter(text), "{:#x}", number);
  }
}

void append_decimal(std::string& text, auto number) {
  const fmt::format_int digits(number);
  text.append(digits.data(), digits.size());
}

// A spec without a size takes a whole register, whose upper half is zero for a negative int.
void append_default(std::string& text, const Value& value) {
  const auto wide = static_cast<std::int64_t>(value.as_unsigned());
  if (wide > 0xffff0000 && wide <= 0xffffffff) {
    append_decimal(text, static_cast<std::int32_t>(wide));
  } else if (wide >= -kLargestDecimal && wide <= kLargestDecimal) {
    append_decimal(text, value.as_signed());
  } else {
    append_hex(text, value.as_unsigned());
  }
}

void append_escaped(std::string& text, std::string_view bytes) {
  if (std::all_of(bytes.begin(), bytes.end(), [](char c) { return c >= ' ' && c <= '~'; })) {
    text += bytes;
    return;
  }
  std::string spelled;
  for (const char c : bytes) {
    if (c == '\0' || c == '\b' || c == '\n') spelled += '\\';
    spelled += c == '\0' ? '0' : c == '\b' ? 'b' : c == '\n' ? 'n' : c;
  }
  text += printable(spelled, true);
}

void append_quoted(std::string& text, std::string_view bytes, char quote) {
  text += quote;
  append_escaped(text, bytes);
  text += quote;
}

void append_float(std::string& text, const Value& value) {
  if (value.bytes.size() <= sizeof(double)) {
    fmt::format_to(std::back_inserter(text), "{:f}", static_cast<double>(value.as_float()));
    return;
  }
  char digits[5000];  // The largest has 4,933 before the point.
  text.append(digits, std::snprintf(digits, sizeof digits, "%Lf", value.as_float()));
}

std::string symbol_text(std::string_view symbol, symbols::DemangleStyle style) {
  return printable(symbols::demangle(symbol, style));
}

std::string ratio_text(const trace::CounterSet& set, double whole, double part) {
  const double ratio = whole == 0 ? 0 : part / whole;
  if (set.name == "pmu-cycle") return fmt::format(" IPC={:.2f}", ratio);
  const double rest = whole == 0 ? 0 : 100 * (1 - ratio);
  if (set.name == "pmu-cache") return fmt::format(" hit={:.2f}%", rest);
  if (set.name == "pmu-branch") return fmt::format(" predict={:.2f}%", rest);
  return {};
}

std::string counters_text(const trace::CounterSet& set, const std::vector<Value>& values,
                          bool with_signs) {
  std::string text;
  for (std::size_t i = 0; i < std::min(values.size(), set.count()); ++i) {
    const std::int64_t number = values[i].as_signed();
    text += fmt::format("{}{}={}{}{}", i > 0 ? " " : "", set.fields[i],
                        with_signs && number >= 0 ? "+" : "", number, set.unit);
  }
  if (!with_signs || values.size() < 2) return text;
  return text + ratio_text(set, static_cast<double>(values[0].as_unsigned()),
                           static_cast<double>(values[1].as_unsigned()));
}

}  // namespace

void append_value_text(std::string& text, const Value& value, symbols::DemangleStyle style) {
  const std::uint64_t number = value.as_unsigned();
  switch (value.format) {
    case ValueFormat::kDefault:
      return append_default(text, value);
    case ValueFormat::kSigned:
      return append_decimal(text, value.as_signed());
    case ValueFormat::kUnsigned:
      return number > kLargestDecimal ? append_hex(text, number) : append_decimal(text, number);
    case ValueFormat::kOctal:
      text += fmt::format("{:#o}", number);
      return;
    case ValueFormat::kChar:
      return append_quoted(text, value.bytes.substr(0, 1), '\'');
    case ValueFormat::kPointer:
      if (value.name.empty()) return append_hex(text, number);
      text += '&' + symbol_text(value.name, style);
      return;
    case ValueFormat::kEnum:
      if (value.label.empty()) return append_decimal(text, value.as_signed());
      return append_escaped(text, value.label);
    case ValueFormat::kFloat:
      return append_float(text, value);
    case ValueFormat::kString:
    case ValueFormat::kStdString:
      if (value.bytes == "\xff\xff\xff\xff") {  // How old versions of uftrace kept a null pointer.
        text += "NULL";
        return;
      }
      append_quoted(text, value.bytes, '"');
      if (value.format == ValueFormat::kStdString) text += 's';
      return;
    case ValueFormat::kStruct:
      if (value.name != "<lambda") append_escaped(text, value.name);
      text += value.bytes.empty() ? "{}" : "{...}";
      return;
    case ValueFormat::kBoolean:
      text += number != 0 ? "True" : "False";
      return;
    case ValueFormat::kNone:
      text += "None";
      return;
    case ValueFormat::kOptimisedOut:
      text += "<optimized out>";
      return;
    case ValueFormat::kTypeName:
      text += '<' + printable(value.bytes) + '>';
      return;
    default:
      return append_hex(text, number);
  }
}

std::string values_text(std::string_view payload, symbols::DemangleStyle style) {
  std::string text;
  for (trace::ValueReader reader(payload); const auto value = reader.next();) {
    if (value->format == ValueFormat::kCallSite) continue;
    if (!text.empty()) text += ", ";
    append_value_text(text, *value, style);
  }
  return text;
}

std::string call_site_text(std::string_view payload, symbols::DemangleStyle style) {
  const std::optional<Value> site = trace::call_site_of(payload);
  if (!site) return {};
  if (site->label.empty()) return fmt::format("{:#x}", site->as_unsigned());
  if (!site->label.starts_with('+')) return printable(site->label);
  return symbol_text(site->name, style) + printable(site->label);
}

std::string event_text(const trace::Function& marker, std::string_view payload, EventStyle style,
                       symbols::DemangleStyle demangle) {
  const std::vector<Value> values = trace::values_of(payload);
  if (values.empty()) return {};
  for (const trace::CounterSet& set : trace::kCounterSets) {
    if (marker.address != set.read_id && marker.address != set.diff_id) continue;
    return counters_text(set, values, marker.address == set.diff_id && style == EventStyle::kFull);
  }
  const Value& first = values.front();
  if (trace::is_tracepoint(marker)) return printable(first.bytes);
  switch (marker.address) {
    case trace::kWatchCpuEvent:
      return fmt::format("cpu={}", first.as_signed());
    case trace::kWatchVariableEvent:
      return fmt::format("{}={:x}",
                         first.name.empty() ? fmt::format("{:#x}", first.as_unsigned())
                                            : symbol_text(first.name, demangle),
                         values.back().as_unsigned());
    case trace::kTaskNameEvent:
      return "comm=" + values_text(payload, demangle);
    case trace::kExternalEvent:
      return printable(first.bytes, true);
    default:
      return values_text(payload, demangle);
  }
}

}  // namespace mixtrace::analysis
