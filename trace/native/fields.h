// The fields inside records: numbers as LEB128 varints, and texts that follow their length.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "trace/limits.h"

namespace mixtrace::trace::native {

constexpr std::size_t kMaxVarintSize = 10;

// Small negative numbers stay short.
constexpr std::uint64_t fold_sign(std::int64_t value) {
  return static_cast<std::uint64_t>(value) << 1 ^ (value < 0 ? ~std::uint64_t{0} : 0);
}
constexpr std::int64_t unfold_sign(std::uint64_t value) {
  return static_cast<std::int64_t>(value >> 1 ^ (0 - (value & 1)));
}

template <typename Field>
concept NumberField = std::is_integral_v<Field> || std::is_enum_v<Field>;

// FieldWriter and FieldReader are called alike, so that one function can list a record's fields
// for both directions.
class FieldWriter {
 public:
  template <typename... Fields>
  void operator()(const Fields&... fields) {
    const std::size_t needed = size_ + (max_size(fields) + ...);
    if (buffer_.size() < needed) buffer_.resize(2 * needed);
    char* out = buffer_.data() + size_;
    ((out = put(out, fields)), ...);
    size_ = out - buffer_.data();
  }

  std::string_view bytes() const { return {buffer_.data(), size_}; }
  void clear() { size_ = 0; }

 private:
  static std::size_t max_size(NumberField auto /*number*/) { return kMaxVarintSize; }
  static std::size_t max_size(std::string_view text) {
    return kMaxVarintSize + std::min(text.size(), kMaxTextSize);
  }

  // These return the end of what they wrote.
  static char* put(char* out, NumberField auto number) {
    auto value = static_cast<std::uint64_t>(number);
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
    *out++ = static_cast<char>(value);
    return out;
  }
  static char* put(char* out, std::string_view text) {
    text = text.substr(0, kMaxTextSize);
    return std::copy(text.begin(), text.end(), put(out, text.size()));
  }

  std::vector<char> buffer_;  // Longer than its content.
  std::size_t size_ = 0;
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
    if constexpr (NumberField<Field>) {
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
  FieldWriter writer;
  writer(fields...);
  return std::string(writer.bytes());
}

}  // namespace mixtrace::trace::native
