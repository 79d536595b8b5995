#include "python/bridge/functions.h"

#include "python/bridge/bytecode.h"
#include "python/bridge/event_sources.h"
#include "python/bridge/imports.h"
#include "python/bridge/inquiry.h"
#include "python/bridge/qualified_names.h"
#include "python/bridge/wrappers.h"

namespace mixtrace::runtime::python {
namespace {

using protocol::python::Answer;
using protocol::python::LibraryCalls;
using protocol::python::Topic;

Object* global(Object* globals, const char* name) {
  return globals != nullptr ? PyDict_GetItemString(globals, name) : nullptr;
}

[[gnu::noinline]] Tag look_up_code(Object* code, Object* globals, Topic topic,
                                   const Activation* running = nullptr) {
  Inquiry inquiry(topic);
  inquiry.file.append(attribute(code, "co_filename"));
  inquiry.module.append(global(globals, "__name__"));
  if (inquiry.file.bytes[0] == '<') inquiry.module_file.append(global(globals, "__file__"));
  if (topic == Topic::kFunction) {
    const bool is_generated = running != nullptr && inquiry.file.bytes[0] == '<' &&
                              !starts_with(inquiry.file.bytes, "<frozen ");
    if (!is_generated || !name_generated_method(*running, inquiry.name))
      append_qualified_name(code, inquiry.name);
    inquiry.line = static_cast<std::uint32_t>(integer_attribute(code, "co_firstlineno"));
  }
  return inquiry.look_up();
}

// A worker that multiprocessing has spawned runs its parent's main module under another name.
void notice_spawned_main(Object* globals) {
  if (!equals(global(globals, "__name__"), "__mp_main__")) return;
  Object* const package = global(globals, "__package__");
  if (is_string(package) && PyUnicode_GetLength(package) > 0)
    return announce_run(Topic::kRunModule, package);
  announce_run(Topic::kRunFile, global(globals, "__file__"));
}

// Without the global lock, two threads must not store at once. Neither may wait, since the other
// may be stopped for the collector: the loser stores at a later call.
void store_tag(Object* code, Tag tag) {
  if (mixtrace_fork_page.python_lock.exchange(1) != 0) return;
  PyUnstable_Code_SetExtra(code, interpreter.extra_index, __builtin_bit_cast(void*, tag));
  mixtrace_fork_page.python_lock = 0;
}

[[gnu::noinline]] Tag learn_name(Activation activation, Tag tag) {
  const OwnWork work;
  const Tag named =
      look_up_code(activation.code, activation.globals(), Topic::kFunction, &activation);
  if (!named.has(Tag::kKnown)) return tag;
  tag = {named.function, tag.flags | (named.flags & ~Tag::kLibrary)};
  if (loads_modules(tag)) {
    tag.flags ^= Tag::kNamed | Tag::kHasAliases;
  } else if (tag.has(Tag::kLibrary) && interpreter.hides_nested_calls) {
    if (const std::uint32_t flags = flags_for_wrapper(activation); flags != 0)
      tag.flags ^= Tag::kNamed | flags;
  }
  store_tag(activation.code, tag);
  return tag;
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
  if ((flags & kOptimized) == 0) notice_spawned_main(activation.globals());
  name_nested_code(activation.code);
  Tag tag = look_up_code(activation.code, activation.globals(), Topic::kPlace);
  if (!tag.has(Tag::kKnown)) return {.flags = Tag::kNamed};
  if ((flags & kOptimized) == 0) tag.flags |= Tag::kIsBody;
  if ((flags & kGeneratorFlags) != 0) tag.flags |= Tag::kIsGenerator;

  const LibraryCalls library_calls = interpreter.policy.library_calls;
  const bool is_library = tag.has(Tag::kLibrary);
  if (is_library && may_be_import(activation.code)) tag.flags |= Tag::kMayBeImport;
  if (!is_library && interpreter.awaits_program)
    interpreter.awaits_program = interpreter.hides_nested_calls = false;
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
  if (!tag.has(Tag::kHasAliases)) tag = learn_name(activation, tag);
  if (!tag.has(Tag::kHasAliases)) return tag;
  const Tag alias =
      loads_modules(tag) ? tag_of_loaded_extension(activation) : tag_of_wrapped(activation, tag);
  if (alias.has(Tag::kIsBuiltin))
    return {alias.function, (tag.flags & ~Tag::kIsPlain) | alias.flags};
  // A module that has Python code shows by that.
  if (loads_modules(tag) && interpreter.hides_nested_calls) tag.function = 0;
  return tag;
}

bool is_library_code(Object* code, Object* globals) {
  return look_up_code(code, globals, Topic::kPlace).has(Tag::kLibrary);
}

bool announce_start() {
  Inquiry inquiry(Topic::kStart);
  inquiry.name.append(Py_GetVersion());
  inquiry.file.append(attribute(find_module("encodings"), "__file__"));
  Answer answer;
  if (!inquiry.ask(answer)) return false;
  interpreter.policy = answer.policy;
  const LibraryCalls library_calls = answer.policy.library_calls;
  interpreter.awaits_program = library_calls == LibraryCalls::kAll && !answer.policy.is_embedded;
  interpreter.hides_nested_calls =
      library_calls == LibraryCalls::kByProgram || interpreter.awaits_program;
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
