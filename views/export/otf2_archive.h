// An OTF2 archive being written, with libotf2's errors as ours.
#pragma once

#include <otf2/otf2.h>

#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace mixtrace::views::otf2 {

// Unless close() succeeds, nothing is left behind. libotf2 has one error handler, so there may be
// only one of these at a time.
class Archive {
 public:
  // `largest_group` counts members. Throws Error, as all here do.
  Archive(std::string directory, std::size_t largest_group);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive() { discard(); }

  OTF2_Archive* get() const { return archive_; }
  std::string anchor_path() const;

  void check(OTF2_ErrorCode code) const {
    if (code != OTF2_SUCCESS || !failure_.empty()) fail(code);
  }
  template <typename Handle>
  Handle* check(Handle* handle) const {
    check(handle != nullptr ? OTF2_SUCCESS : OTF2_ERROR_INVALID);
    return handle;
  }

  // Ends the events, of the locations from 0 to `locations` - 1.
  OTF2_GlobalDefWriter* begin_definitions(std::size_t locations);
  // Defines the string if it is new. Only after begin_definitions().
  OTF2_StringRef string(std::string_view text);

  void close();

 private:
  static OTF2_ErrorCode on_error(void* self, const char* file, std::uint64_t line,
                                 const char* function, OTF2_ErrorCode code, const char* format,
                                 va_list arguments);
  [[noreturn]] void fail(OTF2_ErrorCode code) const;
  void prepare_directory();
  void discard();

  const std::string directory_;
  bool made_directory_ = false;
  bool complete_ = false;
  OTF2_Archive* archive_ = nullptr;
  OTF2_GlobalDefWriter* definitions_ = nullptr;
  std::unordered_map<std::string, OTF2_StringRef> strings_;
  std::string failure_;  // The first that the library reported, which is the cause of the others.
};

}  // namespace mixtrace::views::otf2
