#include "trace/native/payload_changes.h"

#include <array>
#include <cstdint>
#include <cstring>

#include "trace/native/fields.h"

namespace mixtrace::trace::native {
namespace {

using Word = std::uint32_t;

Word word_at(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// The first word is the header of the first value, and tells arguments from a result.
std::uint8_t class_of(std::string_view payload) {
  constexpr Word kMixer = 0x9e3779b1;
  return (word_at(payload.data()) + static_cast<Word>(payload.size())) * kMixer >> 24;
}

template <bool kRestores>
std::string_view convert(std::string_view column, std::string& buffer) {
  buffer.assign(column);
  char* const converted = buffer.data();
  const char* const plain = kRestores ? converted : column.data();
  std::array<std::string_view, 256> latest{};
  for (FieldReader fields(column); !fields.at_end();) {
    fields.number();
    const std::string_view payload = fields.bytes(fields.number());
    if (!fields.ok()) break;
    if (payload.size() < 2 * sizeof(Word)) continue;
    const std::size_t offset = payload.data() - column.data();
    std::string_view& earlier = latest[class_of(payload)];
    for (std::size_t at = sizeof(Word);
         earlier.size() == payload.size() && at + sizeof(Word) <= payload.size();
         at += sizeof(Word)) {
      const Word own = word_at(payload.data() + at), base = word_at(earlier.data() + at);
      const Word result = kRestores ? own + base : own - base;
      std::memcpy(converted + offset + at, &result, sizeof result);
    }
    earlier = {plain + offset, payload.size()};
  }
  return buffer;
}

}  // namespace

std::string_view to_payload_changes(std::string_view payloads, std::string& buffer) {
  return convert<false>(payloads, buffer);
}

std::string_view from_payload_changes(std::string_view changes, std::string& buffer) {
  return convert<true>(changes, buffer);
}

}  // namespace mixtrace::trace::native
