#include "recorder/network/transfer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>

#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/claim.h"
#include "trace/job/directory.h"
#include "trace/text_fields.h"
#include "trace/values.h"
#include "trace/writer.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"
#include "utils/written_file.h"

namespace mixtrace::recorder::network {
namespace {

using trace::uftrace::InfoHeader;

constexpr std::uint64_t kLargestMessage = std::uint64_t{1} << 30;
constexpr std::size_t kLongestPath = 4096;
constexpr std::size_t kLongestName = 230;  // Leaves room for what rotation adds.
constexpr std::uint64_t kMostFiles = 1 << 18;
constexpr std::uint64_t kBytesPerSpaceCheck = 1 << 20;
constexpr unsigned kMostOtherNames = 100;

Error broken(const std::string& cause) { return {"it breaks the protocol", cause}; }

// The last part of a path, so that it stays where we put it.
std::string confined(std::string_view path, std::string_view fallback) {
  while (path.ends_with('/')) path.remove_suffix(1);
  const std::string_view name = file_name(path);
  if (printable(name) != name || name.size() > kLongestName) {
    throw broken("a name is too long, or has control characters");
  }
  if (!name.empty() && name != "." && name != "..") return std::string(name);
  if (fallback.empty()) throw broken("a file has no name");
  return std::string(fallback);
}

std::string directory_name(std::string_view path) { return confined(path, "uftrace.data"); }

Placement decode_placement(std::string_view text) {
  const auto line = [&] { return trace::take_until(text, '\n'); };
  const auto rank = trace::parse_number<std::int32_t>(line());
  if (!rank || *rank < trace::kNoRank) throw broken("it names no rank");
  // The order of evaluation in braces is that of the text.
  return {*rank, line() == "1", {printable(line()), printable(line())}, directory_name(text)};
}

void check_space(int directory) {
  struct statvfs disk {};
  if (::fstatvfs(directory, &disk) != 0) return;
  const std::uint64_t reserve =
      std::min(trace::StorageLimits().min_free_space, disk.f_blocks * disk.f_frsize / 100);
  if (disk.f_bavail * disk.f_frsize < reserve)
    throw Error("cannot store more", "the disk is nearly full");
}

}  // namespace

std::string encode_placement(const Placement& placement) {
  return fmt::format("{}\n{:d}\n{}\n{}\n{}", placement.rank, placement.is_unique,
                     printable(placement.identity.run), printable(placement.identity.launch),
                     placement.directory);
}

Transfer::~Transfer() {
  store_.names_in_use.erase(reserved_name_);
  // With this file a broken transfer counts as an unfinished trace, which the next may move aside.
  if (directory_fd_ && !is_complete_) {
    const UniqueFd mark(
        ::openat(directory_fd_.get(), "task.txt", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  }
}

void Transfer::take(std::string_view bytes) {
  while (!is_complete_) {
    if (part_ == Part::kContent) {
      const std::string_view content = bytes.substr(0, left_);
      write(content);
      bytes.remove_prefix(content.size());
      left_ -= content.size();
      if (left_ > 0) return;
      file_ = UniqueFd();
      part_ = Part::kHeader;
      needed_ = sizeof(wire::MessageHeader);
      gathered_.clear();
    }
    const std::string_view more = bytes.substr(0, needed_ - gathered_.size());
    gathered_ += more;
    bytes.remove_prefix(more.size());
    if (gathered_.size() < needed_) return;
    const Part part = std::exchange(part_, Part::kContent);
    part == Part::kHeader ? on_header() : part == Part::kPrefix ? on_prefix() : on_name();
  }
}

void Transfer::expect(Part part, std::size_t size) {
  if (size > left_) throw broken("a message is shorter than its own fields");
  if (size > kLongestPath) throw broken("a name is too long");
  part_ = part;
  needed_ = size;
  left_ -= size;
  gathered_.clear();
}

void Transfer::on_header() {
  const auto header = trace::load<wire::MessageHeader>(gathered_);
  if (be16toh(header.magic) != wire::kMagic) throw broken("a message lacks the magic number");
  type_ = static_cast<wire::MessageType>(be16toh(header.type));
  left_ = be32toh(header.length);
  if (left_ > kLargestMessage) throw broken("a message claims " + byte_size(left_));
  if ((++message_count_ == 1) != (type_ == wire::MessageType::kDirectoryName)) {
    throw broken("the directory's name must come first, and only once");
  }
  switch (type_) {
    case wire::MessageType::kPlacement:
      if (!is_from_mixtrace_ || message_count_ != 3) break;
      [[fallthrough]];
    case wire::MessageType::kDirectoryName:
      return expect(Part::kPrefix, left_);
    case wire::MessageType::kTaskData:
    case wire::MessageType::kKernelData:
    case wire::MessageType::kPerfData:
    case wire::MessageType::kFile:
      return expect(Part::kPrefix, sizeof(std::uint32_t));
    case wire::MessageType::kInfo:
      return expect(Part::kPrefix, sizeof(InfoHeader));
    case wire::MessageType::kEnd:
      if (!directory_fd_ && !is_from_mixtrace_) make_directory();
      close_file();
      is_complete_ = true;
      return;
  }
  throw broken(fmt::format("there is no message of type {} here", be16toh(header.type)));
}

void Transfer::on_prefix() {
  if (type_ == wire::MessageType::kDirectoryName) {
    wanted_name_ = directory_name(gathered_);
    return reserve_name();
  }
  if (type_ == wire::MessageType::kPlacement) {
    placement_ = decode_placement(gathered_);
    return;
  }
  if (type_ == wire::MessageType::kInfo) {
    open_file("info");
    return write(trace::bytes_of(wire::swapped(trace::load<InfoHeader>(gathered_))));
  }
  const std::uint32_t number = be32toh(trace::load<std::uint32_t>(gathered_));
  if (type_ == wire::MessageType::kFile) return expect(Part::kName, number);
  if (number > INT32_MAX) throw broken("a thread or CPU has a negative number");
  const char* prefix = type_ == wire::MessageType::kTaskData     ? ""
                       : type_ == wire::MessageType::kKernelData ? "kernel-cpu"
                                                                 : "perf-cpu";
  open_file(fmt::format("{}{}.dat", prefix, number));
}

void Transfer::on_name() {
  if (message_count_ == 2 && gathered_ == wire::kHelloFile && left_ == 0) {
    is_from_mixtrace_ = true;
  } else {
    open_file(confined(gathered_, {}));
  }
}

// Clients that are connected at the same time never share a directory.
void Transfer::reserve_name() {
  store_.names_in_use.erase(reserved_name_);
  const auto is_free = [&](const std::string& name) {
    const std::set<std::string>& used = store_.names_in_use;
    return !used.contains(name) && !used.contains(name + ".old") &&
           !(name.ends_with(".old") && used.contains(name.substr(0, name.size() - 4)));
  };
  do {
    reserved_name_ =
        ++name_suffix_ == 1 ? wanted_name_ : fmt::format("{}.{}", wanted_name_, name_suffix_);
  } while (!is_free(reserved_name_));
  store_.names_in_use.insert(reserved_name_);
}

// The trace of a script that started a job goes beside the job's ranks.
bool Transfer::joins_its_job() const {
  const std::optional<trace::JobIdentity> identity = trace::read_job_file(wanted_name_);
  return placement_ && identity && identity->run == placement_->identity.run &&
         !trace::InputFile(wanted_name_ + "/info");
}

// Only when there is something to store, so that a client that fails at once moves nothing aside.
void Transfer::make_directory() {
  std::string path;
  if (placement_ && placement_->rank != trace::kNoRank) {
    path = trace::rank_directory(trace::claim_rank({.directory = placement_->directory,
                                                    .identity = placement_->identity,
                                                    .is_unique = placement_->is_unique,
                                                    .rank = placement_->rank}),
                                 placement_->rank);
  } else if (joins_its_job()) {
    path = wanted_name_;
  }
  for (unsigned attempt = 0; path.empty(); attempt++) {
    try {
      trace::prepare_directory(reserved_name_);
      path = reserved_name_;
    } catch (const trace::DirectoryError& error) {
      // uftrace's client would delete its own copy, unaware of a refusal.
      if (attempt == kMostOtherNames) throw;
      if (attempt == 0) log::warn(error.what());
      reserve_name();
    }
  }
  directory_fd_ = UniqueFd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!directory_fd_) throw Error("cannot open " + path, errno_text(errno));
  directory_ = path;
  if (!placement_) open_file("default.opts");
}

void Transfer::close_file() {
  const UniqueFd file = std::exchange(file_, UniqueFd());
  if (file && !is_fully_written(file.get()))
    throw Error("cannot write in " + directory_, errno_text(errno));
}

void Transfer::open_file(const std::string& name) {
  close_file();
  if (!directory_fd_) make_directory();
  const auto open = [&](int flags) {
    flags |= O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    return UniqueFd(::openat(directory_fd_.get(), name.c_str(), flags, 0666));
  };
  file_ = open(0);
  if (file_) return;
  if (++file_count_ > kMostFiles) throw Error("cannot store more", "it has sent too many files");
  file_ = open(O_CREAT | O_EXCL);
  if (!file_) throw Error("cannot create " + directory_ + '/' + name, errno_text(errno));
}

void Transfer::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (bytes.size() > store_.max_size - size_) {
    throw Error("cannot store more", "the recording is larger than " + byte_size(store_.max_size),
                "give recv a larger --max-size");
  }
  size_ += bytes.size();
  if (size_ >= next_space_check_) {
    check_space(directory_fd_.get());
    next_space_check_ = size_ + kBytesPerSpaceCheck;
  }
  if (!write_all(file_.get(), bytes))
    throw Error("cannot write in " + directory_, errno_text(errno));
}

}  // namespace mixtrace::recorder::network
