// HDF5's files, groups, datasets and attributes.
//
// Their names and sizes come from the arguments of the calls that open them. Asking the library
// would reach the program's connector, and H5Iget_name may even search the file, which in parallel
// HDF5 can be a collective operation.
#include <fcntl.h>

#include <atomic>

#include "probes/io/runtime/connectors.h"
#include "probes/io/runtime/hdf5_library.h"
#include "probes/io/runtime/names.h"
#include "probes/io/runtime/operation.h"
#include "probes/io/runtime/records.h"
#include "probes/io/runtime/variable_length.h"

namespace mixtrace::runtime::io {
namespace {

using hdf5::Id;
using protocol::IoJoint;
using Count = std::optional<std::uint64_t>;

constexpr Id kAllSelection = 0;
constexpr Id kPropertyListSelection = 2;  // H5S_PLIST. Below it are H5S_ALL and H5S_BLOCK.
constexpr int kTableBits = 16;
constexpr std::size_t kPlacesToTry = 16;

// A change of extent through one identifier holds for all others of that dataset.
constinit std::atomic<std::uint32_t> generation{1};

struct Object {
  IoName file = 0, path = 0;
  std::uint32_t counted_in = 0;  // `points` holds while this is the generation.
  std::uint64_t points = 0;

  Count known_points() const { return counted_in == generation ? Count(points) : std::nullopt; }
  void set_points(Count count) {
    points = count.value_or(0);
    order_for_signals();
    counted_in = count ? generation.load() : 0;
  }
};

// Identifiers are not reused, and there are many ways to close one. So an entry stays until its
// place is needed, and the library says that it is dead.
struct Entry {
  std::atomic<Id> id{0};
  Object object;
};
constinit Entry entries[1 << kTableBits];

// Identifiers of one type count upwards, below a top byte that is the type.
Entry& place_for(Id id, std::size_t attempt) {
  const auto number = static_cast<std::uint64_t>(id);
  return entries[(number + (number >> 56 << (kTableBits - 3)) + attempt) % (1 << kTableBits)];
}

Object* find_object(Id id) {
  for (std::size_t attempt = 0; id > 0 && attempt < kPlacesToTry; attempt++) {
    if (Entry& entry = place_for(id, attempt); entry.id == id) return &entry.object;
  }
  return nullptr;
}

void remember(Id id, const Object& object) {
  Object* known = find_object(id);
  for (std::size_t attempt = 0; known == nullptr && attempt < kPlacesToTry; attempt++) {
    Entry& entry = place_for(id, attempt);
    Id owner = entry.id;
    if ((owner == 0 || !hdf5::is_open(owner)) && entry.id.compare_exchange_strong(owner, id)) {
      known = &entry.object;
    }
  }
  if (known != nullptr) *known = object;
}

// Questions could make a connector finish what the program has asked it to defer.
bool may_ask(const Invocation& call) { return !call.function.is_async() || !has_connector(); }

Object describe(const Invocation& call, Id id) {
  if (const Object* known = find_object(id)) return *known;
  Object object{.file = may_ask(call) ? hdf5::ask_for_file(id) : 0};
  if (object.file == 0) return object;
  object.path = hdf5::type_of(id) == hdf5::IdType::kFile ? make_name("/", 1) : make_name("?", 1);
  remember(id, object);
  return object;
}

Count points_of(const Invocation& call, Id id) {
  Object* const object = find_object(id);
  Count points = object != nullptr ? object->known_points() : std::nullopt;
  if (points || !may_ask(call)) return points;
  points = hdf5::ask_for_points(id);
  if (object != nullptr) object->set_points(points);
  return points;
}

// Argument `place`, or its element for one of the datasets of H5Dread_multi or H5Dwrite_multi.
Id id_at(const Invocation& call, int place, std::uint64_t part) {
  if (call.spec().amount_kind != IoAmount::kSelections) return static_cast<Id>(call[place]);
  return call[place] != 0 && part < call[0] ? pointer<const Id>(call[place])[part] : -1;
}

// The dataspace that selects among the elements in memory. If it is none, they lie in a row.
Id selection_in_memory(const Invocation& call, std::uint64_t part) {
  const IoCall& spec = call.spec();
  if (spec.amount_kind == IoAmount::kWhole) return kAllSelection;
  const Id in_memory = id_at(call, spec.amount + 1, part);
  return in_memory != kAllSelection ? in_memory : id_at(call, spec.amount + 2, part);
}

// Only a call that has succeeded vouches for what its pointers lead to.
enum class Stage : std::uint8_t { kBefore, kSucceeded };

Count bytes_of(const Invocation& call, std::uint64_t part, Stage stage) {
  const IoCall& spec = call.spec();
  if (spec.amount_kind == IoAmount::kChunk) {
    if (stage == Stage::kBefore) return std::nullopt;
    return hdf5::ask_for_chunk_size(static_cast<Id>(call.subject()), call[spec.amount]);
  }
  if (spec.amount_kind == IoAmount::kArgument) return call[spec.amount];
  Count points;
  if (spec.amount_kind != IoAmount::kWhole) {
    const Id in_file = id_at(call, spec.amount + 2, part);
    points = hdf5::selected_points(in_file);
    if (!points) points = hdf5::selected_points(id_at(call, spec.amount + 1, part));
    if (!points && in_file >= kPropertyListSelection) return std::nullopt;
  }
  if (!points) points = points_of(call, id_at(call, spec.subject, part));
  const Id type = id_at(call, spec.amount, part);
  const Count size = hdf5::size_of_type(type);
  if (!points || !size) return std::nullopt;
  if (*points == 0 || !hdf5::has_variable_length(type)) return *points * *size;
  // A read that is deferred has not filled its buffer yet.
  if (stage == Stage::kBefore || (spec.shape == IoShape::kRead && !may_ask(call)))
    return std::nullopt;
  return hdf5::measure_elements({.type = type,
                                 .buffer = static_cast<Word>(id_at(call, spec.arguments - 1, part)),
                                 .selection = selection_in_memory(call, part),
                                 .count = *points});
}

Transfer describe_part(const Invocation& call, std::uint64_t part, Stage stage) {
  const Object object = describe(call, id_at(call, call.spec().subject, part));
  Transfer transfer = transfer_of(call, object.file, object.path);
  if (call.moves_data()) {
    const Count bytes = bytes_of(call, part, stage);
    transfer.is_sized = bytes.has_value();
    transfer.bytes = bytes.value_or(0);
  }
  return transfer;
}

IoName extend(IoName parent, IoJoint joint, Word text) {
  return text != 0 ? join_names(parent, joint, pointer<const char>(text)) : parent;
}

Object describe_opened(const Invocation& call) {
  const IoCall& spec = call.spec();
  if (spec.shape == IoShape::kOpen) {
    return {.file = call[0] != 0 ? name_of_path(AT_FDCWD, pointer<const char>(call[0])) : 0,
            .path = make_name("/", 1)};
  }
  const Object parent = describe(call, static_cast<Id>(call.subject()));
  Object object{.file = parent.file, .path = parent.path};
  const bool has_path = spec.shape == IoShape::kOpenByIndex ? spec.detail == 1 : spec.detail > 1;
  if (spec.shape == IoShape::kOpenAt || has_path) {
    object.path = extend(object.path, IoJoint::kPath, call[1]);
  }
  if (spec.shape == IoShape::kOpenAttribute) {
    object.path = extend(object.path, IoJoint::kAttribute, call[spec.detail]);
  }
  if (spec.amount != IoCall::kAbsent) {
    object.set_points(hdf5::all_points(static_cast<Id>(call[spec.amount])));
  }
  return object;
}

IoName name_of_indexed(IoName parent, Id id) {
  const IoName name = hdf5::ask_for_name(id);
  if (name == 0) return make_name("?", 1);
  return hdf5::is_attribute(hdf5::type_of(id)) ? join_names(parent, IoJoint::kAttribute, name)
                                               : name;
}

Word observe_open(const Invocation& call, Operation& operation) {
  Object object = describe_opened(call);
  Transfer transfer{.file = object.file, .object = object.path};
  const auto id = static_cast<Id>(operation.run(&transfer));
  if (id < 0) {
    operation.report_failure(transfer, hdf5::describe_error());
    return id;
  }
  if (call.spec().shape == IoShape::kOpenByIndex)
    transfer.object = object.path = name_of_indexed(object.path, id);
  // Nothing can be pending on it yet, and a deferred read or write will be too late to ask.
  if (!object.known_points() && !call.function.is_async() && has_deferring_connector()) {
    object.set_points(hdf5::ask_for_points(id));
  }
  remember(id, object);
  operation.report(transfer);
  return id;
}

Word observe_use(const Invocation& call, Operation& operation) {
  const std::uint64_t parts =
      call.spec().amount_kind == IoAmount::kSelections && call[0] > 1 ? call[0] : 1;
  const Transfer first = describe_part(call, 0, Stage::kBefore);
  Transfer whole = first;
  for (std::uint64_t part = 1; part < parts; part++) {
    const Transfer next = describe_part(call, part, Stage::kBefore);
    whole.object = 0;
    whole.bytes += next.bytes;
    whole.is_sized &= next.is_sized;
  }
  const Word result = operation.run(&whole);
  if (call.spec().shape == IoShape::kResize) generation++;
  if (static_cast<int>(result) < 0) {
    operation.report_failure(whole, hdf5::describe_error());
    return result;
  }
  operation.report(first.is_sized ? first : describe_part(call, 0, Stage::kSucceeded), 0, parts);
  for (std::uint64_t part = 1; part < parts; part++) {
    operation.report(describe_part(call, part, Stage::kSucceeded), part, parts);
  }
  return result;
}

// The program's own question spares us ours.
Word learn_extent(const Invocation& call) {
  const auto space = static_cast<Id>(call.run());
  Object* const object = find_object(static_cast<Id>(call[0]));
  if (space > 0 && object != nullptr && !object->known_points()) {
    object->set_points(hdf5::all_points(space));
  }
  return space;
}

// Nearly all types are in memory alone. But one that is stored in a file keeps that open.
Word close_type(Operation& operation) {
  const Word result = operation.run();
  if (operation.has_caused_calls()) operation.report({});
  return result;
}

// The result is the number of references that are left.
Word release(const Invocation& call, Operation& operation) {
  const Object object = describe(call, static_cast<Id>(call.subject()));
  if (object.file == 0) return close_type(operation);
  const Transfer transfer{.file = object.file, .object = object.path};
  const Word result = operation.run(&transfer);
  if (static_cast<int>(result) < 0) {
    operation.report_failure(transfer, hdf5::describe_error());
  } else if (static_cast<int>(result) == 0) {
    operation.report(transfer);
  }
  return result;
}

// The library closes what is still open, and numbers its identifiers afresh if it is used again.
Word shut_down(Operation& operation) {
  const Word result = operation.run();
  if (operation.has_caused_calls()) operation.report({});
  for (Entry& entry : entries) {
    if (entry.id.load(std::memory_order_relaxed) != 0) entry.id = 0;
  }
  return result;
}

}  // namespace

Word observe_hdf5(const Invocation& call) {
  Operation operation(call);
  const IoShape shape = call.spec().shape;
  if (shape == IoShape::kRegisterConnector) {
    call[0] = watch_connector(call[0]);
    return call.run();
  }
  if (operation.is_nested()) return call.run();
  if (shape == IoShape::kGetExtent) return learn_extent(call);
  if (shape == IoShape::kShutDown) return shut_down(operation);
  if (shape == IoShape::kRelease) return release(call, operation);
  if (shape == IoShape::kCloseType) return close_type(operation);
  return shape <= IoShape::kReopen ? observe_open(call, operation) : observe_use(call, operation);
}

}  // namespace mixtrace::runtime::io
