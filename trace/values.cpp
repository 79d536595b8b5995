#include "trace/values.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "trace/input_file.h"

namespace mixtrace::trace {
namespace {

using protocol::ValueHeader;

// Removes a header and its bytes, or else all that is left.
std::optional<Value> take_part(std::string_view& rest) {
  if (rest.size() >= sizeof(ValueHeader)) {
    const auto header = load<ValueHeader>(rest);
    rest.remove_prefix(sizeof header);
    if (header.size <= rest.size()) {
      const Value part{header.format, header.slot, rest.substr(0, header.size)};
      rest.remove_prefix(header.size);
      return part;
    }
  }
  rest = {};
  return std::nullopt;
}

void append_part(std::string& payload, ValueFormat format, std::uint8_t slot,
                 std::string_view bytes) {
  bytes = bytes.substr(0, UINT16_MAX);
  const ValueHeader header{format, slot, static_cast<std::uint16_t>(bytes.size())};
  payload.append(bytes_of(header)).append(bytes);
}

// By hand, as the machine that reads a trace need not have the x87's format.
long double extended_float(std::string_view bytes) {
  constexpr int kBias = 16383;
  constexpr int kNotFinite = 0x7fff;
  const auto mantissa = load<std::uint64_t>(bytes);
  const auto top = load<std::uint16_t>(bytes.substr(sizeof mantissa));
  const int exponent = top & kNotFinite;
  using Limits = std::numeric_limits<long double>;
  long double size = (mantissa << 1) == 0 ? Limits::infinity() : Limits::quiet_NaN();
  if (exponent != kNotFinite) {
    size = std::ldexp(static_cast<long double>(mantissa), std::max(exponent, 1) - kBias - 63);
  }
  return top > kNotFinite ? -size : size;
}

}  // namespace

bool Value::is_integer() const {
  return std::string_view("diuxocpeb").find(static_cast<char>(format)) != std::string_view::npos;
}

std::uint64_t Value::as_unsigned() const {
  std::uint64_t number = 0;
  if (!bytes.empty()) std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return number;
}

std::int64_t Value::as_signed() const {
  const std::size_t unused = 64 - 8 * std::clamp<std::size_t>(bytes.size(), 1, 8);
  return static_cast<std::int64_t>(as_unsigned() << unused) >> unused;
}

long double Value::as_float() const {
  if (bytes.size() == sizeof(float)) return load<float>(bytes);
  if (bytes.size() == sizeof(double)) return load<double>(bytes);
  return bytes.size() == 10 ? extended_float(bytes) : 0;
}

std::optional<Value> ValueReader::next() {
  std::optional<Value> value = take_part(rest_);
  const auto take_if = [&](ValueFormat format) {
    if (rest_.empty() || rest_.front() != static_cast<char>(format)) return std::string_view();
    return take_part(rest_).value_or(Value{}).bytes;
  };
  if (value) {
    value->name = take_if(ValueFormat::kName);
    value->label = take_if(ValueFormat::kLabel);
  }
  return value;
}

std::vector<Value> values_of(std::string_view payload) {
  std::vector<Value> values;
  for (ValueReader reader(payload); const auto value = reader.next();) {
    if (value->format != ValueFormat::kCallSite) values.push_back(*value);
  }
  return values;
}

std::optional<Value> call_site_of(std::string_view payload) {
  for (ValueReader reader(payload); const auto value = reader.next();) {
    if (value->format == ValueFormat::kCallSite) return value;
  }
  return std::nullopt;
}

std::optional<Value> integer_argument(std::string_view payload, unsigned number) {
  for (ValueReader reader(payload); const auto value = reader.next();) {
    if (value->slot == number && value->is_integer()) return value;
  }
  return std::nullopt;
}

void append_value(std::string& payload, const Value& value) {
  append_part(payload, value.format, value.slot, value.bytes);
  if (!value.name.empty()) append_part(payload, ValueFormat::kName, 0, value.name);
  if (!value.label.empty()) append_part(payload, ValueFormat::kLabel, 0, value.label);
}

}  // namespace mixtrace::trace
