#include "python/bridge/inquiry.h"

#include <initializer_list>

#include "libmcount/channel.h"
#include "libmcount/process.h"
#include "python/bridge/imports.h"

namespace mixtrace::runtime::python {

using protocol::python::Answer;
using protocol::python::kLongestText;
using protocol::python::Topic;

Tag remember(std::uint64_t key, Tag tag) {
  const protocol::Label label{key | kNoAddress, __builtin_bit_cast(SiteInfo, tag)};
  if (tag.has(Tag::kKnown)) add_labels(&label, 1);
  return tag;
}

void Text::append(Object* string) {
  size += copy_string(string, bytes + size, kLongestText - size);
  bytes[size] = '\0';
}

void Text::append(const char* text) {
  while (*text != '\0' && size < kLongestText) bytes[size++] = *text++;
  bytes[size] = '\0';
}

bool Inquiry::ask(Answer& answer) const {
  Channel channel(protocol::RequestType::kPython, process.settings.process);
  channel.send(protocol::python::Question{topic, interpreter.policy.program, line, name.size,
                                          module.size, file.size, module_file.size});
  for (const Text* text : {&name, &module, &file, &module_file})
    channel.send(text->bytes, text->size);
  return channel.receive(answer);
}

Tag Inquiry::look_up() const {
  std::uint64_t key = mix(kQuestionKey, topic, interpreter.policy.program, line);
  for (const Text* text : {&name, &module, &file, &module_file}) {
    for (std::uint32_t i = 0; i <= text->size; i++) key = mix(key, text->bytes[i] + 256);
  }
  if (const Tag known = recall(key); known.has(Tag::kKnown)) return known;
  Answer answer;
  if (process.settings.process != 0 && recorder_listens() && !ask(answer)) {
    process.control->unnamed_python_calls++;
    return {};
  }
  Tag tag{answer.function, Tag::kKnown};
  if (topic != Topic::kPlace) tag.flags |= Tag::kNamed;
  if (topic == Topic::kBuiltin || topic == Topic::kClass) tag.flags |= Tag::kIsBuiltin;
  if (answer.is_library) tag.flags |= Tag::kLibrary;
  if (answer.is_plain) tag.flags |= Tag::kIsPlain;
  if (answer.is_importer) add_importer(answer.function);
  return remember(key, tag);
}

}  // namespace mixtrace::runtime::python
