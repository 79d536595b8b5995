// Asks the recorder about a function, and remembers the answer.
#pragma once

#include "libmcount/labels.h"
#include "python/bridge/functions.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// Builds the key under which an answer is remembered.
template <typename... Words>
std::uint64_t mix(std::uint64_t hash, Words... words) {
  const auto add = [&](std::uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  };
  (add(static_cast<std::uint64_t>(as_word(words))), ...);
  return hash;
}

// What a key is about. Each starts with one, so that no two meet.
enum KeyKind : std::uint64_t {
  kQuestionKey = 0x243f6a8885a308d3,
  kBuiltinKey = 0x13198a2e03707344,
  kTypeKey = 0xa4093822299f31d0,
  kClassKey = 0x082efa98ec4e6c89,
  kObjectKey = 0x452821e638d01377,
  kWrapperKey = 0xbe5466cf34e90c6c,
  kImporterKey = 0xc0ac29b7c97c50dd,
};

// Tags are kept among the labels, at addresses that no code can have.
inline constexpr std::uint64_t kNoAddress = std::uint64_t{1} << 63;

// Without kKnown if nothing is remembered.
inline Tag recall(std::uint64_t key) {
  return __builtin_bit_cast(Tag, find_known_label(key | kNoAddress));
}
// Returns `tag`. Only one with kKnown is remembered.
Tag remember(std::uint64_t key, Tag tag);

struct Text {
  Text() { clear(); }

  void clear() { bytes[size = 0] = '\0'; }
  void append(Object* string);
  void append(const char* text);

  std::uint32_t size;
  char bytes[protocol::python::kLongestText + 1];
};

struct Inquiry {
  explicit Inquiry(protocol::python::Topic about) : topic(about) {}

  bool ask(protocol::python::Answer& answer) const;
  // Asks only the first time. Without kKnown if the recorder is out of reach for now.
  Tag look_up() const;

  protocol::python::Topic topic;
  std::uint32_t line = 0;
  Text name, module, file, module_file;
};

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
