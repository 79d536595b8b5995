#include "views/export/otf2_archive.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "utils/error.h"
#include "utils/text.h"
#include "utils/version.h"

namespace mixtrace::views::otf2 {
namespace {

namespace fs = std::filesystem;

constexpr const char* kName = "traces";  // As Score-P has it, and Scalasca expects.
constexpr const char* kSuffixes[] = {".otf2", ".def", ""};
// A record must fit in a chunk.
constexpr std::uint64_t kChunkSize = std::uint64_t{1} << 20;
constexpr std::size_t kLongestString =
    100'000;  // Before escapes, which may make it four times that.
constexpr std::uint64_t kBytesPerMember = 9;

OTF2_FlushType always_flush(void* /*data*/, OTF2_FileType /*type*/, OTF2_LocationRef /*location*/,
                            void* /*writer*/, bool /*final*/) {
  return OTF2_FLUSH;
}

// Without a callback for afterwards, our flushes do not appear among the program's events.
constexpr OTF2_FlushCallbacks kFlushing{always_flush, nullptr};

}  // namespace

Archive::Archive(std::string directory, std::size_t largest_group)
    : directory_(std::move(directory)) {
  prepare_directory();
  OTF2_Error_RegisterCallback(on_error, this);
  try {
    const std::uint64_t definition_chunk =
        std::min(kChunkSize + kBytesPerMember * largest_group, OTF2_CHUNK_SIZE_MAX);
    archive_ =
        check(OTF2_Archive_Open(directory_.c_str(), kName, OTF2_FILEMODE_WRITE, kChunkSize,
                                definition_chunk, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE));
    check(OTF2_Archive_SetFlushCallbacks(archive_, &kFlushing, nullptr));
    check(OTF2_Archive_SetSerialCollectiveCallbacks(archive_));
    check(OTF2_Archive_SetCreator(archive_, ("mixtrace " + std::string(version())).c_str()));
    check(OTF2_Archive_OpenEvtFiles(archive_));
  } catch (...) {
    discard();
    throw;
  }
}

std::string Archive::anchor_path() const { return fs::path(directory_) / kName += kSuffixes[0]; }

void Archive::prepare_directory() {
  const std::string what = "cannot write an OTF2 archive into " + directory_;
  std::error_code error;
  for (const char* suffix : kSuffixes) {
    const fs::path path = fs::path(directory_) / kName += suffix;
    if (fs::exists(fs::symlink_status(path, error))) {
      throw Error(what, path.string() + " exists", "remove the old one, or name another directory");
    }
  }
  made_directory_ = fs::create_directories(directory_, error);
  if (error) throw Error(what, error.message(), "name a directory that you can write to");
}

OTF2_GlobalDefWriter* Archive::begin_definitions(std::size_t locations) {
  check(OTF2_Archive_CloseEvtFiles(archive_));
  // Readers want each location's file of definitions, though all of ours are global.
  check(OTF2_Archive_OpenDefFiles(archive_));
  for (OTF2_LocationRef location = 0; location < locations; location++) {
    check(OTF2_Archive_CloseDefWriter(archive_,
                                      check(OTF2_Archive_GetDefWriter(archive_, location))));
  }
  check(OTF2_Archive_CloseDefFiles(archive_));
  return definitions_ = check(OTF2_Archive_GetGlobalDefWriter(archive_));
}

OTF2_StringRef Archive::string(std::string_view text) {
  const auto [entry, is_new] =
      strings_.try_emplace(printable(text.substr(0, kLongestString)), strings_.size());
  if (is_new) {
    check(OTF2_GlobalDefWriter_WriteString(definitions_, entry->second, entry->first.c_str()));
  }
  return entry->second;
}

void Archive::close() {
  check(OTF2_Archive_Close(std::exchange(archive_, nullptr)));
  complete_ = true;
}

OTF2_ErrorCode Archive::on_error(void* self, const char* /*file*/, std::uint64_t /*line*/,
                                 const char* /*function*/, OTF2_ErrorCode code,
                                 const char* /*format*/, va_list /*arguments*/) {
  std::string& failure = static_cast<Archive*>(self)->failure_;
  if (code > OTF2_SUCCESS && failure.empty()) failure = OTF2_Error_GetDescription(code);
  return code;
}

void Archive::fail(OTF2_ErrorCode code) const {
  throw Error("cannot write an OTF2 archive into " + directory_,
              failure_.empty() ? OTF2_Error_GetDescription(code) : failure_);
}

void Archive::discard() {
  // Closing writes what is buffered, which after a failure would only fail again.
  if (archive_ != nullptr && failure_.empty()) OTF2_Archive_Close(archive_);
  OTF2_Error_RegisterCallback(nullptr, nullptr);
  if (complete_) return;
  std::error_code ignored;
  for (const char* suffix : kSuffixes) {
    fs::remove_all(fs::path(directory_) / kName += suffix, ignored);
  }
  if (made_directory_) fs::remove(directory_, ignored);
}

}  // namespace mixtrace::views::otf2
