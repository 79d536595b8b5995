#include "symbols/debug_file.h"

#include <unistd.h>
#include <zlib.h>

#include <climits>
#include <cstdlib>

#include "symbols/elf_file_impl.h"
#include "utils/environment.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/log.h"

namespace mixtrace::symbols {
namespace {

struct DebugLink {
  std::string name;
  std::optional<std::uint32_t> checksum;
};

// The section holds a file name, padding to four bytes, and the CRC-32 of that file.
DebugLink read_debug_link(const ElfFile& file) {
  const Section* section = file.find_section(".gnu_debuglink");
  if (section == nullptr) return {};
  const Bytes bytes = file.impl().section_bytes(*section);
  const std::string_view name = string_at(bytes, 0);
  return {std::string(file_name(name)), record_at<std::uint32_t>(bytes, (name.size() + 4) & ~3UL)};
}

// With its final slash, and with symbolic links resolved.
std::string real_directory(const std::string& path) {
  std::string real = real_path(path);
  if (real.empty()) real = path;
  return real.substr(0, real.rfind('/') + 1);
}

std::vector<std::string> candidate_paths(const ElfFile& file, const DebugLink& link,
                                         const std::string& root) {
  std::vector<std::string> paths;
  if (const std::string& id = file.build_id(); id.size() > 2) {
    paths.push_back(root + "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug");
  }
  if (!link.name.empty()) {
    const std::string directory = real_directory(file.path());
    paths.push_back(directory + link.name);
    paths.push_back(directory + ".debug/" + link.name);
    paths.push_back(root + directory + link.name);
    // Where /lib is a link to /usr/lib, a package may still file its debug data under /lib.
    if (directory.starts_with("/usr/")) paths.push_back(root + directory.substr(4) + link.name);
  }
  return paths;
}

bool belongs_to(const ElfFile& candidate, const ElfFile& file, const DebugLink& link) {
  if (!file.build_id().empty() && !candidate.build_id().empty()) {
    return file.build_id() == candidate.build_id();
  }
  return link.checksum == ::crc32_z(0, candidate.content().data(), candidate.content().size());
}

}  // namespace

std::shared_ptr<const ElfFile> find_debug_file(const ElfFile& file,
                                               const std::function<bool(const ElfFile&)>& useful,
                                               const std::string& debug_root) {
  const DebugLink link = read_debug_link(file);
  for (const std::string& path : candidate_paths(file, link, debug_root)) {
    if (::access(path.c_str(), F_OK) != 0) continue;
    try {
      std::shared_ptr<const ElfFile> candidate = ElfFile::open(path);
      if (!useful(*candidate)) continue;
      if (belongs_to(*candidate, file, link)) return candidate;
      log::debug("ignoring " + path + ": it is from another build of " + file.path());
    } catch (const Error& error) {
      log::debug(error.what());
    }
  }
  return nullptr;
}

}  // namespace mixtrace::symbols
