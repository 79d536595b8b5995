#include "python/bridge/functions.h"

#include <initializer_list>

#include "libmcount/channel.h"
#include "libmcount/labels.h"
#include "libmcount/process.h"
#include "python/bridge/bytecode.h"
#include "python/bridge/event_sources.h"

namespace mixtrace::runtime::python {
namespace {

using protocol::python::Answer;
using protocol::python::LibraryCalls;
using protocol::python::Topic;

constexpr std::int64_t kOptimized = 0x1;  // Of co_flags.

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

// Answers are kept among the labels, under keys that no address can be.
constexpr std::uint64_t as_key(std::uint64_t hash) { return hash | std::uint64_t{1} << 63; }

Tag recall(std::uint64_t hash) { return __builtin_bit_cast(Tag, find_known_label(as_key(hash))); }

struct Text {
  Text() { bytes[0] = '\0'; }

  void append(Object* string) {
    size += copy_string(string, bytes + size, protocol::python::kLongestText - size);
    bytes[size] = '\0';
  }
  void append(const char* text) {
    while (*text != '\0' && size < protocol::python::kLongestText) bytes[size++] = *text++;
    bytes[size] = '\0';
  }

  std::uint32_t size = 0;
  char bytes[protocol::python::kLongestText + 1];
};

struct Inquiry {
  explicit Inquiry(Topic about) : topic(about) {}

  bool ask(Answer& answer) const {
    Channel channel(protocol::RequestType::kPython, process.settings.process);
    channel.send(protocol::python::Question{topic, interpreter.policy.program, line, name.size,
                                            module.size, file.size, module_file.size});
    for (const Text* text : {&name, &module, &file, &module_file})
      channel.send(text->bytes, text->size);
    return channel.receive(answer);
  }

  std::uint64_t hash() const {
    std::uint64_t sum = mix(mix(static_cast<int>(topic) + 1, interpreter.policy.program), line);
    for (const Text* text : {&name, &module, &file, &module_file}) {
      for (std::uint32_t i = 0; i <= text->size; i++) sum = mix(sum, text->bytes[i] + 256);
    }
    return sum;
  }

  // Without kKnown if the recorder is out of reach for now.
  Tag look_up(std::uint64_t key) const {
    if (const Tag known = recall(key); known.has(Tag::kKnown)) return known;
    Answer answer;
    if (process.settings.process != 0 && recorder_listens() && !ask(answer)) {
      process.control->unnamed_python_calls++;
      return {};
    }
    Tag tag{answer.function, Tag::kKnown};
    if (topic != Topic::kPlace) tag.flags |= Tag::kNamed;
    if (topic == Topic::kBuiltin) tag.flags |= Tag::kIsBuiltin;
    if (answer.is_library) tag.flags |= Tag::kLibrary;
    if (answer.is_plain) tag.flags |= Tag::kIsPlain;
    const protocol::Label label{as_key(key), __builtin_bit_cast(SiteInfo, tag)};
    add_labels(&label, 1);
    return tag;
  }

  Topic topic;
  std::uint32_t line = 0;
  Text name, module, file, module_file;
};

Object* global(Activation activation, const char* name) {
  Object* const globals = activation.globals();
  return globals != nullptr ? PyDict_GetItemString(globals, name) : nullptr;
}

[[gnu::noinline]] Tag look_up_code(Activation activation, Topic topic) {
  Inquiry inquiry(topic);
  inquiry.file.append(attribute(activation.code, "co_filename"));
  inquiry.module.append(global(activation, "__name__"));
  if (inquiry.file.bytes[0] == '<') inquiry.module_file.append(global(activation, "__file__"));
  if (topic == Topic::kFunction) {
    inquiry.name.append(
        attribute(activation.code, interpreter.minor_version >= 11 ? "co_qualname" : "co_name"));
    inquiry.line = static_cast<std::uint32_t>(integer_attribute(activation.code, "co_firstlineno"));
  }
  return inquiry.look_up(inquiry.hash());
}

// A worker that multiprocessing has spawned runs its parent's main module under another name.
void notice_spawned_main(Activation activation) {
  char name[16] = {};
  copy_string(global(activation, "__name__"), name, sizeof name - 1);
  if (!equals(name, "__mp_main__")) return;
  Object* const package = global(activation, "__package__");
  if (copy_string(package, name, sizeof name) > 0) return announce_run(Topic::kRunModule, package);
  announce_run(Topic::kRunFile, global(activation, "__file__"));
}

// Without the global lock, two threads must not store at once. Neither may wait, since the other
// may be stopped for the collector: the loser stores at a later call.
void store_tag(Object* code, Tag tag) {
  if (mixtrace_fork_page.python_lock.exchange(1) != 0) return;
  PyUnstable_Code_SetExtra(code, interpreter.extra_index, __builtin_bit_cast(void*, tag));
  mixtrace_fork_page.python_lock = 0;
}

// The class that defines a method, so that it has one name for all subclasses.
Object* owner_of_method(Object* callable, const MethodDefinition& definition) {
  if (type_of(callable) == interpreter.descriptor_type) return member<Object*>(callable, 0);
  Object* const self = member<Object*>(callable, 8);
  if (self == nullptr || type_of(self) == interpreter.module_type) return nullptr;
  Object* const type = has_type_flag(self, TypeFlag::kType) ? self : type_of(self);
  Object* owner = nullptr;
  for (Object* base = type; base != nullptr; base = base_of_type(base)) {
    for (const auto* method = member<const MethodDefinition*>(base, 216);  // tp_methods
         method != nullptr && method->name != nullptr; method++) {
      if (method == &definition) owner = base;
    }
  }
  return owner != nullptr ? owner : type;
}

[[gnu::noinline]] Tag learn_builtin(Object* callable, const MethodDefinition& definition,
                                    std::uint64_t key) {
  const OwnWork work;
  Inquiry inquiry(Topic::kBuiltin);
  if (type_of(callable) != interpreter.descriptor_type) {
    inquiry.name.append(member<Object*>(callable, 16));  // __module__
  }
  if (Object* const owner =
          inquiry.name.size == 0 ? owner_of_method(callable, definition) : nullptr) {
    const char* short_name = name_of_type(owner);
    for (const char* letter = short_name; *letter != '\0'; letter++) {
      if (*letter == '.') short_name = letter + 1;
    }
    inquiry.name.append(short_name);
  }
  if (inquiry.name.size > 0) inquiry.name.append(".");
  inquiry.name.append(definition.name);
  return inquiry.look_up(key);
}

}  // namespace

Object* Activation::globals() const {
  if (frame == nullptr) return PyEval_GetGlobals();
  return field<Object*>(frame, interpreter.minor_version == 11 ? 8 : 48);
}

Object* Activation::builtins() const {
  if (frame == nullptr) return PyEval_GetBuiltins();
  return field<Object*>(frame, interpreter.minor_version == 11 ? 16 : 40);
}

Tag learn_code(Activation activation) {
  const OwnWork work;
  const std::int64_t flags = integer_attribute(activation.code, "co_flags");
  if ((flags & kOptimized) == 0) notice_spawned_main(activation);
  Tag tag = look_up_code(activation, Topic::kPlace);
  if (!tag.has(Tag::kKnown)) return {.flags = Tag::kNamed};
  if ((flags & kOptimized) == 0) tag.flags |= Tag::kIsBody;
  if ((flags & kGeneratorFlags) != 0) tag.flags |= Tag::kIsGenerator;

  const LibraryCalls library_calls = interpreter.policy.library_calls;
  const bool is_library = tag.has(Tag::kLibrary);
  if (library_calls == LibraryCalls::kNone) {
    if (is_library) tag.flags |= Tag::kNamed;
  } else if (library_calls == LibraryCalls::kAll || !is_library) {
    tag.flags |= flags_for_calls_in(activation);
  }
  if (tag.has(Tag::kCallsBuiltins)) {
    monitor_calls_in(activation.code);
    if (watch_call_sites(activation.code, tag))
      tag.flags ^= Tag::kCallsBuiltins | Tag::kHasWatchedSites;
  }
  store_tag(activation.code, tag);
  return tag;
}

Tag name_code(Activation activation, Tag tag) {
  const OwnWork work;
  const Tag named = look_up_code(activation, Topic::kFunction);
  if (!named.has(Tag::kKnown)) return tag;
  tag = {named.function, tag.flags | (named.flags & ~Tag::kLibrary)};
  store_tag(activation.code, tag);
  return tag;
}

// Bound built-ins are temporary objects, but share a definition. pybind11 frees and reuses those.
Tag tag_of_builtin(Object* callable, const MethodDefinition& definition) {
  std::uint64_t name_hash = 0;
  for (const char* letter = definition.name; *letter != '\0'; letter++)
    name_hash = name_hash * 33 + *letter;
  const std::uint64_t key = mix(mix(0, reinterpret_cast<std::uint64_t>(&definition)), name_hash);
  const Tag tag = recall(key);
  return tag.has(Tag::kKnown) ? tag : learn_builtin(callable, definition, key);
}

bool may_be_recorded(Object* callable) {
  const MethodDefinition* const definition = definition_of(callable);
  if (definition == nullptr) return false;
  const Tag tag = tag_of_builtin(callable, *definition);
  return tag.function != 0 || !tag.has(Tag::kKnown);
}

bool announce_start() {
  Inquiry inquiry(Topic::kStart);
  inquiry.name.append(Py_GetVersion());
  Object* const encodings = PyDict_GetItemString(PySys_GetObject("modules"), "encodings");
  inquiry.file.append(attribute(encodings, "__file__"));
  Answer answer;
  if (!inquiry.ask(answer)) return false;
  interpreter.policy = answer.policy;
  return true;
}

[[gnu::noinline]] void announce_run(Topic topic, Object* file_or_module) {
  Inquiry inquiry(topic);
  (topic == Topic::kRunFile ? inquiry.file : inquiry.module).append(file_or_module);
  if (Answer answer; inquiry.ask(answer)) interpreter.policy = answer.policy;
}

void report_trouble(protocol::python::Trouble trouble) {
  static constinit std::atomic<std::uint32_t> reported{0};
  const std::uint32_t bit = 1U << static_cast<int>(trouble);
  if ((reported.fetch_or(bit) & bit) != 0) return;
  const OwnCalls calls;
  Inquiry inquiry(Topic::kTrouble);
  inquiry.line = static_cast<std::uint32_t>(trouble);
  inquiry.name.append(Py_GetVersion());
  Answer answer;
  inquiry.ask(answer);
}

}  // namespace mixtrace::runtime::python
