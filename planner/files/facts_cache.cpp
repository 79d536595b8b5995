#include "planner/files/facts_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <thread>

#include "utils/environment.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/unique_fd.h"
#include "utils/version.h"

namespace mixtrace::planner {
namespace {

constexpr std::string_view kSuffix = ".facts";
constexpr std::chrono::seconds kLockPatience{10};
constexpr std::chrono::milliseconds kLockRetry{10};

// Then the functions, the calls, the hazards, the system calls and the names, as they are in
// memory.
struct EntryHeader {
  std::uint64_t checksum;
  std::uint32_t call_count, hazard_count;
  std::uint32_t system_call_count, names_size;
};

std::uint64_t hash_bytes(const void* bytes, std::size_t size, std::uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

std::uint64_t identity_of(const symbols::ElfFile& file) {
  const std::span<const std::uint8_t> content = file.content();
  if (file.build_id().empty()) return hash_bytes(content.data(), content.size());
  return hash_bytes(file.build_id().data(), file.build_id().size(), content.size());
}

std::uint64_t own_identity() {
  try {
    return identity_of(*symbols::ElfFile::open("/proc/self/exe"));
  } catch (const Error&) {
    return hash_bytes(version(), std::strlen(version()));
  }
}

// Facts decide what is patched, so nobody else may be able to supply them.
bool prepare_own_directory(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      ::mkdir(path.substr(0, end).c_str(), 0700);
    }
    if (::stat(path.c_str(), &status) != 0) return false;
  }
  return S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

template <typename T>
void take_array(std::string_view& bytes, std::size_t count, std::vector<T>& into) {
  into.resize(count);
  if (count > 0) std::memcpy(static_cast<void*>(into.data()), bytes.data(), count * sizeof(T));
  bytes.remove_prefix(count * sizeof(T));
}

template <typename T>
void append_array(std::string& bytes, const std::vector<T>& array) {
  bytes.append(reinterpret_cast<const char*>(array.data()), array.size() * sizeof(T));
}

std::optional<ModuleFacts> load(const std::string& path, std::size_t function_count) {
  const std::optional<std::string> content = read_file(path);
  EntryHeader header{};
  if (!content || content->size() < sizeof header) return std::nullopt;
  std::memcpy(static_cast<void*>(&header), content->data(), sizeof header);
  std::string_view bytes = std::string_view(*content).substr(sizeof header);
  if (bytes.size() != function_count * sizeof(FunctionFacts) + header.call_count * sizeof(Call) +
                          header.hazard_count * sizeof(Hazard) +
                          header.system_call_count * sizeof(SystemCall) + header.names_size ||
      header.checksum != hash_bytes(bytes.data(), bytes.size())) {
    return std::nullopt;
  }
  ModuleFacts facts;
  take_array(bytes, function_count, facts.functions);
  take_array(bytes, header.call_count, facts.calls);
  take_array(bytes, header.hazard_count, facts.hazards);
  take_array(bytes, header.system_call_count, facts.system_calls);
  take_array(bytes, header.names_size, facts.names);
  for (const FunctionFacts& function : facts.functions) {
    if (std::uint64_t{function.first_call} + function.call_count > facts.calls.size() ||
        std::uint64_t{function.first_hazard} + function.hazard_count > facts.hazards.size()) {
      return std::nullopt;
    }
  }
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // The least recently used go first.
  return facts;
}

void store(const std::string& path, const ModuleFacts& facts) {
  std::string body;
  append_array(body, facts.functions);
  append_array(body, facts.calls);
  append_array(body, facts.hazards);
  append_array(body, facts.system_calls);
  append_array(body, facts.names);
  const EntryHeader header{hash_bytes(body.data(), body.size()),
                           static_cast<std::uint32_t>(facts.calls.size()),
                           static_cast<std::uint32_t>(facts.hazards.size()),
                           static_cast<std::uint32_t>(facts.system_calls.size()),
                           static_cast<std::uint32_t>(facts.names.size())};

  std::string temporary = path + ".XXXXXX";
  const UniqueFd fd(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!fd) return;
  if (!write_all(fd.get(), {reinterpret_cast<const char*>(&header), sizeof header}) ||
      !write_all(fd.get(), body) || ::rename(temporary.c_str(), path.c_str()) != 0) {
    ::unlink(temporary.c_str());
  }
}

UniqueFd lock_or_give_up(const std::string& path) {
  UniqueFd fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
  while (fd && ::flock(fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kLockRetry);
  }
  return fd;
}

void trim(const std::string& directory, std::uint64_t limit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(directory.c_str()), ::closedir);
  if (!listing) return;
  struct Entry {
    std::pair<std::int64_t, std::int64_t> used;
    std::uint64_t size;
    std::string name;
  };
  std::vector<Entry> entries;
  while (const dirent* entry = ::readdir(listing.get())) {
    struct stat status {};
    if (std::string_view(entry->d_name).find(kSuffix) == std::string_view::npos ||
        ::fstatat(::dirfd(listing.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                       static_cast<std::uint64_t>(status.st_size),
                       entry->d_name});
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.used > b.used; });
  std::uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.size;
    if (total > limit) ::unlinkat(::dirfd(listing.get()), entry.name.c_str(), 0);
  }
}

}  // namespace

std::string FactsCache::default_directory() {
  if (const char* chosen = std::getenv("MIXTRACE_CACHE")) return chosen;
  const std::string base = variable("XDG_CACHE_HOME"), home = variable("HOME");
  if (base.starts_with('/')) return base + "/mixtrace";
  return home.starts_with('/') ? home + "/.cache/mixtrace" : "";
}

FactsCache::FactsCache(std::string directory, std::uint64_t size_limit)
    : directory_(std::move(directory)), size_limit_(size_limit) {}

std::string FactsCache::key_for(const symbols::ElfFile& file,
                                std::span<const symbols::FunctionSymbol> functions) {
  static const std::uint64_t tool = own_identity();
  // A debug file may be installed later, and then the functions differ.
  std::vector<std::uint64_t> outline;
  outline.reserve(functions.size() * 2);
  for (const symbols::FunctionSymbol& function : functions) {
    outline.push_back(function.address);
    outline.push_back(function.size << 24 ^ function.name.size());
  }
  return fmt::format("{:016x}{:016x}", identity_of(file),
                     hash_bytes(outline.data(), outline.size() * sizeof outline[0], tool));
}

ModuleFacts FactsCache::find_or_compute(const std::string& key, std::size_t function_count,
                                        const std::function<ModuleFacts()>& compute) const {
  if (directory_.empty() || !prepare_own_directory(directory_)) return compute();
  const std::string path = fmt::format("{}/{}{}", directory_, key, kSuffix);
  if (std::optional<ModuleFacts> facts = load(path, function_count)) return std::move(*facts);

  const std::string lock_path = path + ".lock";
  const UniqueFd lock = lock_or_give_up(lock_path);
  std::optional<ModuleFacts> facts = load(path, function_count);
  if (!facts) {
    log::debug("the cache has no " + path);
    facts = compute();
    store(path, *facts);
    trim(directory_, size_limit_);
  }
  ::unlink(lock_path.c_str());
  return std::move(*facts);
}

}  // namespace mixtrace::planner
