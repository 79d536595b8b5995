// What one client of `recv` sends, on its way into files. Nothing that it says is trusted.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "compat/wire/network.h"
#include "trace/job/layout.h"
#include "trace/model.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder::network {

namespace wire = compat::network;

// Where a recording belongs. That of a job's launching script has the run, but no rank.
struct Placement {
  std::int32_t rank = trace::kNoRank;
  bool is_unique = true;
  trace::JobIdentity identity;
  std::string directory;
};
std::string encode_placement(const Placement& placement);

// What all transfers share. They store in the working directory.
struct Store {
  std::uint64_t max_size = 0;  // Of one recording.
  std::set<std::string> names_in_use;
};

// Bodies go to disk as they come, so memory does not depend on the lengths that a client claims.
class Transfer {
 public:
  explicit Transfer(Store& store) : store_(store) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  // Takes the next bytes of the connection, cut anywhere. Throws Error, and then takes no more.
  void take(std::string_view bytes);

  bool has_begun() const { return !wanted_name_.empty(); }
  bool is_complete() const { return is_complete_; }
  bool is_from_mixtrace() const { return is_from_mixtrace_; }
  // Empty until something has been stored.
  const std::string& directory() const { return directory_; }

 private:
  enum class Part { kHeader, kPrefix, kName, kContent };

  void expect(Part part, std::size_t size);
  void on_header();
  void on_prefix();
  void on_name();
  void close_file();
  void open_file(const std::string& name);
  void write(std::string_view bytes);
  void reserve_name();
  void make_directory();
  bool joins_its_job() const;

  Store& store_;
  Part part_ = Part::kHeader;
  std::size_t needed_ = sizeof(wire::MessageHeader);  // For a part that is gathered in `gathered_`.
  std::string gathered_;
  wire::MessageType type_{};
  std::uint64_t left_ = 0;  // Of the body, beyond the part that is being gathered.
  std::uint64_t message_count_ = 0;

  std::string wanted_name_, reserved_name_, directory_;
  unsigned name_suffix_ = 0;
  std::optional<Placement> placement_;
  UniqueFd directory_fd_, file_;
  std::uint64_t file_count_ = 0, size_ = 0, next_space_check_ = 0;
  bool is_from_mixtrace_ = false;
  bool is_complete_ = false;
};

}  // namespace mixtrace::recorder::network
