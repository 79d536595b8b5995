// The values in a payload: the arguments of an entry, the result of an exit, a marker's data.
// protocol/values.h has the packing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/values.h"

namespace mixtrace::trace {

using protocol::ValueFormat;

// Refers to the payload that it came from.
struct Value {
  ValueFormat format = ValueFormat::kDefault;
  std::uint8_t slot = 0;
  std::string_view bytes;
  std::string_view name;  // What these two hold depends on the format.
  std::string_view label;

  bool is_integer() const;  // Characters, pointers and enums too.
  std::uint64_t as_unsigned() const;
  std::int64_t as_signed() const;  // Extended from its own size.
  long double as_float() const;
};

// Any bytes are safe to read: the values end where they stop making sense.
class ValueReader {
 public:
  explicit ValueReader(std::string_view payload) : rest_(payload) {}

  std::optional<Value> next();

 private:
  std::string_view rest_;
};

// All but the call site.
std::vector<Value> values_of(std::string_view payload);
std::optional<Value> call_site_of(std::string_view payload);
// argN, if it was recorded as an integer.
std::optional<Value> integer_argument(std::string_view payload, unsigned number);

// Cuts each part at 65,535 bytes.
void append_value(std::string& payload, const Value& value);

// The bytes of a number, for a Value.
template <typename Number>
std::string_view bytes_of(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

}  // namespace mixtrace::trace
