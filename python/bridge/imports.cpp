#include "python/bridge/imports.h"

#include "python/bridge/inquiry.h"
#include "python/bridge/values.h"

namespace mixtrace::runtime::python {

void add_importer(std::uint32_t function) { remember(mix(kImporterKey, function), kUnrecorded); }

bool is_importer(std::uint32_t function) {
  return recall(mix(kImporterKey, function)).has(Tag::kKnown);
}

bool may_be_import(Object* code) {
  const Reference name = attribute(code, "co_name");
  return equals(name, "<module>") ||
         (equals(name, "_load_unlocked") &&
          equals(attribute(code, "co_filename"), "<frozen importlib._bootstrap>"));
}

Tag tag_of_loaded_extension(Activation loader) {
  const OwnWork work;
  Object* const spec = argument_of(loader, 0);
  if (spec == nullptr || !equals(name_of_type(type_of(spec)), "ModuleSpec")) return {};
  Text origin;
  origin.append(attribute(spec, "origin"));
  if (!ends_with(origin.bytes, ".so")) return {};
  Inquiry inquiry(protocol::python::Topic::kBuiltin);
  inquiry.module.append(attribute(spec, "name"));
  inquiry.name.append("<module>");
  return inquiry.look_up();
}

}  // namespace mixtrace::runtime::python
