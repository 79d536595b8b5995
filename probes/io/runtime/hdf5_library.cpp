#include "probes/io/runtime/hdf5_library.h"

#include <fcntl.h>

#include <climits>

#include "probes/io/runtime/names.h"
#include "probes/io/runtime/records.h"

namespace mixtrace::runtime::io::hdf5 {
namespace {

constexpr Id kDefaultStack = 0;
constexpr int kFromInnermost = 0;  // H5E_WALK_UPWARD

constexpr IoFunction kDatasetSpace = protocol::find_io_function("H5Dget_space");
constexpr IoFunction kAttributeSpace = protocol::find_io_function("H5Aget_space");

// H5E_error2_t
struct ErrorEntry {
  Id error_class, major, minor;
  unsigned line;
  const char *function, *file, *description;
};

std::optional<std::uint64_t> count_points(IoHelper helper, Id space) {
  if (type_of(space) != IdType::kDataspace) return std::nullopt;
  const auto points = ask<std::int64_t>(helper, space);
  return points >= 0 ? std::optional<std::uint64_t>(points) : std::nullopt;
}

// Keeps a failure of ours from the program's error handler. One that was set through the old API
// cannot be saved through the new, so it stays.
class SilentErrors {
 public:
  SilentErrors() {
    ask<int>(IoHelper::kHandlerIsV2, kDefaultStack, &can_save_);
    if (can_save_ == 0) return;
    ask<int>(IoHelper::kGetHandler, kDefaultStack, &handler_, &argument_);
    ask<int>(IoHelper::kSetHandler, kDefaultStack, Word{0}, Word{0});
  }
  SilentErrors(const SilentErrors&) = delete;
  ~SilentErrors() {
    if (can_save_ != 0) ask<int>(IoHelper::kSetHandler, kDefaultStack, handler_, argument_);
  }

 private:
  unsigned can_save_ = 0;
  Word handler_ = 0, argument_ = 0;
};

// The text after `wanted`, or null.
const char* find_after(const char* text, const char* wanted) {
  for (; *text != '\0'; text++) {
    std::size_t same = 0;
    while (wanted[same] != '\0' && text[same] == wanted[same]) same++;
    if (wanted[same] == '\0') return text + same;
  }
  return nullptr;
}

struct Summary {
  char text[200];
  std::size_t length = 0;

  void add(const char* begin, const char* end) {
    while (begin != end && length < sizeof text) text[length++] = *begin++;
  }
};

// A file driver says "file write failed: time = ..., error message = 'File too large', buf = ...".
// Times and addresses would make each failure unlike all others.
int summarise(unsigned place, const ErrorEntry* entry, Summary* summary) {
  const char* const text = entry->description;
  if (place != 0 || text == nullptr) return 0;
  const char* end = text + string_length(text);
  if (find_after(text, " = ") != nullptr) {
    for (end = text; *end != '\0' && *end != ':' && *end != ','; end++) {
    }
  }
  summary->add(text, end);
  if (const char* reason = find_after(end, "error message = '")) {
    const char* const after = find_after(reason, "'");
    constexpr char kColon[] = {':', ' '};
    summary->add(kColon, kColon + sizeof kColon);
    summary->add(reason, after != nullptr ? after - 1 : reason);
  }
  return 0;
}

}  // namespace

IdType type_of(Id id) { return id > 0 ? ask<IdType>(IoHelper::kGetType, id) : IdType{-1}; }

// Their number is 6 in 1.10, and 7 from 1.12 on. A question about the wrong type only fails.
bool is_attribute(IdType type) { return type == IdType{6} || type == IdType{7}; }

bool is_open(Id id) { return ask<int>(IoHelper::kIsValid, id) > 0; }

std::optional<std::uint64_t> size_of_type(Id type) {
  if (type_of(type) != IdType::kDatatype) return std::nullopt;
  return ask<std::size_t>(IoHelper::kTypeSize, type);
}

std::optional<std::uint64_t> selected_points(Id space) {
  return count_points(IoHelper::kSelectedPoints, space);
}

std::optional<std::uint64_t> all_points(Id space) {
  return count_points(IoHelper::kAllPoints, space);
}

std::optional<std::uint64_t> ask_for_points(Id object) {
  const IdType type = type_of(object);
  if (type != IdType::kDataset && !is_attribute(type)) return std::nullopt;
  const auto get_space = bound<Id (*)(Id)>(
      protocol::io_binding(type == IdType::kDataset ? kDatasetSpace : kAttributeSpace));
  if (get_space == nullptr) return std::nullopt;
  const SilentErrors silent;
  const Id space = get_space(object);
  const std::optional<std::uint64_t> points = all_points(space);
  if (space > 0) ask<int>(IoHelper::kCloseSpace, space);
  return points;
}

[[gnu::noinline]] IoName ask_for_file(Id object) {
  const IdType type = type_of(object);
  if (type != IdType::kFile && type != IdType::kGroup && type != IdType::kDataset &&
      !is_attribute(type)) {
    return 0;
  }
  char path[PATH_MAX];
  const SilentErrors silent;
  const auto length = call_helper<long>(IoHelper::kFileName, object, +path, sizeof path);
  return length > 0 ? name_of_path(AT_FDCWD, path) : 0;
}

[[gnu::noinline]] IoName ask_for_name(Id object) {
  const bool of_attribute = is_attribute(type_of(object));
  const IoHelper helper = of_attribute ? IoHelper::kAttributeName : IoHelper::kObjectName;
  if (!has_helper(helper)) return 0;
  char name[PATH_MAX];
  const SilentErrors silent;
  const auto length = of_attribute ? call_helper<long>(helper, object, sizeof name, +name)
                                   : call_helper<long>(helper, object, +name, sizeof name);
  return length > 0 ? make_name(name, string_length(name)) : 0;
}

std::optional<std::uint64_t> ask_for_chunk_size(Id dataset, Word offset) {
  if (!has_helper(IoHelper::kChunkSize)) return std::nullopt;
  const SilentErrors silent;
  std::uint64_t size = 0;
  if (call_helper<int>(IoHelper::kChunkSize, dataset, offset, &size) < 0) return std::nullopt;
  return size;
}

[[gnu::noinline]] IoName describe_error() {
  Summary summary;
  ask<int>(IoHelper::kWalkErrors, kDefaultStack, kFromInnermost, &summarise, &summary);
  return summary.length > 0 ? make_name(summary.text, summary.length) : 0;
}

}  // namespace mixtrace::runtime::io::hdf5
