// The fields inside records: numbers as LEB128 varints, and texts that follow their length.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "trace/limits.h"

namespace mixtrace::trace::native {

constexpr std::size_t kMaxVarintSize = 10;

// Returns the end of what it wrote.
inline char* put_varint(char* out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

// FieldWriter and FieldReader are called alike, so that one function can list a record's fields
// for both directions.
class FieldWriter {
 public:
  explicit FieldWriter(std::string& out) : out_(out) {}

  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

 private:
  template <typename Field>
  void put(const Field& field) {
    if constexpr (std::is_scalar_v<Field>) {
      auto value = static_cast<std::uint64_t>(field);
      for (; value >= 0x80; value >>= 7) out_.push_back(static_cast<char>(value | 0x80));
      out_.push_back(static_cast<char>(value));
    } else {
      const std::string_view text = std::string_view(field).substr(0, kMaxTextSize);
      put(text.size());
      out_.append(text);
    }
  }

  std::string& out_;
};

// Reading past the end gives zeros and clears ok(), so callers check once.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool at_end() const { return rest_.empty(); }

  template <typename... Fields>
  bool operator()(Fields&... fields) {
    (get(fields), ...);
    return ok_;
  }

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    fail();
    return 0;
  }

  std::string_view bytes(std::uint64_t size) {
    if (size > rest_.size()) fail();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

 private:
  template <typename Field>
  void get(Field& field) {
    const std::uint64_t value = number();
    if constexpr (std::is_scalar_v<Field>) {
      field = static_cast<Field>(value);
      if (static_cast<std::uint64_t>(field) != value) fail();
    } else {
      if (value > kMaxTextSize) fail();
      field = bytes(value);
    }
  }

  void fail() {
    ok_ = false;
    rest_ = {};
  }

  std::string_view rest_;
  bool ok_ = true;
};

template <typename... Fields>
std::string encode_fields(const Fields&... fields) {
  std::string bytes;
  FieldWriter{bytes}(fields...);
  return bytes;
}

}  // namespace mixtrace::trace::native
