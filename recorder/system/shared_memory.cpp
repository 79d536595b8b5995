#include "recorder/system/shared_memory.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <climits>
#include <cstring>

#include "utils/error.h"
#include "utils/text.h"

namespace mixtrace::recorder {

namespace {

std::size_t page_size() { return ::sysconf(_SC_PAGESIZE); }

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

// Pages that are never written take no memory.
std::size_t largest_file() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<rlim_t>(limit.rlim_cur, rlim_t{1} << 40);
}

std::size_t mailroom_offset(bool with_function_table) {
  return round_up(
      protocol::kFunctionTableOffset + (with_function_table ? sizeof(protocol::FunctionTable) : 0),
      alignof(protocol::Mailroom));
}

}  // namespace

SharedMemory::SharedMemory(std::size_t size) : size_(size) { adopt(map_new_file(size)); }

SharedMemory::SharedMemory(std::size_t size, Series series) : size_(size) {
  adopt(series.last != nullptr ? map_after(*series.last)
                               : map_new_file(std::max(size, largest_file())));
}

// The seals keep a traced process from shrinking it under our feet.
void* SharedMemory::map_new_file(std::size_t file_size) {
  fd_ = UniqueFd(::memfd_create("mixtrace", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd_ || ::ftruncate(fd_.get(), static_cast<off_t>(file_size)) != 0) return MAP_FAILED;
  ::fcntl(fd_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  rest_of_file_ = file_size;
  return ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, fd_.get(), 0);
}

// Given a size of 0, mremap makes a second mapping of the file, from that page on.
void* SharedMemory::map_after(const SharedMemory& last) {
  assert(last.size_ == size_ && last.has_room_for_next());
  const std::size_t page = page_size(), stride = round_up(size_, page);
  void* const overlap = ::mremap(last.base_ + stride - page, 0, page + stride, MREMAP_MAYMOVE);
  if (overlap == MAP_FAILED) return MAP_FAILED;
  ::munmap(overlap, page);
  rest_of_file_ = last.rest_of_file_ - stride;
  return static_cast<char*>(overlap) + page;
}

void SharedMemory::adopt(void* base) {
  if (base == MAP_FAILED) {
    throw Error("cannot make " + byte_size(size_) + " of shared memory", errno_text(errno),
                "raise the limits that `ulimit -a` shows, or ask for less with -b");
  }
  base_ = static_cast<char*>(base);
}

bool SharedMemory::has_room_for_next() const {
  return rest_of_file_ >= 2 * round_up(size_, page_size());
}

SharedMemory::~SharedMemory() { ::munmap(base_, size_); }

std::size_t SharedMemory::release(std::size_t begin, std::size_t end) {
  const std::size_t page = page_size();
  const std::size_t first = round_up(begin, page), last = end / page * page;
  if (first >= last) return begin;
  ::madvise(base_ + first, last - first, MADV_REMOVE);  // If it fails, they only stay in memory.
  return last;
}

Control::Control(bool with_function_table)
    : has_function_table_(with_function_table),
      memory_(mailroom_offset(with_function_table) + sizeof(protocol::Mailroom)),
      mailroom_(*memory_.at<protocol::Mailroom>(mailroom_offset(with_function_table))) {
  static_assert(sizeof(protocol::ControlPage) <= protocol::kFunctionTableOffset);
  static_assert(sizeof(pthread_mutex_t) <= sizeof(protocol::ControlPage::life));
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutex_init(life(), &attributes);
  ::pthread_mutexattr_destroy(&attributes);
  ::pthread_mutex_lock(life());
}

Control::~Control() {
  page().stopped = 1;
  ::pthread_mutex_unlock(life());
}

void Control::wait_for_doorbell(std::uint32_t seen, std::chrono::nanoseconds timeout) const {
  const timespec limit{.tv_sec = timeout.count() / 1'000'000'000,
                       .tv_nsec = timeout.count() % 1'000'000'000};
  ::syscall(SYS_futex, &page().doorbell, FUTEX_WAIT, seen, &limit);
}

void Control::ring_doorbell() const {
  page().doorbell++;
  wake_sleepers(page().doorbell);
}

void Control::set_property(std::uint32_t function, protocol::FunctionProperty property,
                           std::string_view bytes) const {
  using Table = protocol::FunctionTable;
  if (bytes.empty() && (!has_function_table_ || function >= Table::kMaxFunctions)) return;
  assert(has_function_table_);
  const std::lock_guard lock(table_mutex_);
  if (function >= Table::kMaxFunctions ||
      bytes.size() + Table::kAlignment > Table::kHeapSize - heap_used_) {
    throw Error("cannot apply the options to every function", "they name too many",
                "narrow the patterns of -P and of the filters");
  }
  Table& table = *memory_.at<Table>(protocol::kFunctionTableOffset);
  std::uint32_t offset = 0;
  if (!bytes.empty()) {
    const auto [item, is_new] = stored_items_.try_emplace(std::string(bytes), heap_used_);
    offset = item->second;
    if (is_new) {
      std::memcpy(table.heap + offset, bytes.data(), bytes.size());
      heap_used_ += (bytes.size() + Table::kAlignment - 1) / Table::kAlignment * Table::kAlignment;
    }
  }
  table.offsets[function][static_cast<int>(property)].store(offset, std::memory_order_release);
}

void Control::set_rule(std::uint32_t function, const protocol::FunctionRule& rule) const {
  set_property(function, protocol::FunctionProperty::kRule,
               {reinterpret_cast<const char*>(&rule), rule.empty() ? 0 : sizeof rule});
}

void wake_sleepers(std::atomic<std::uint32_t>& futex) {
  ::syscall(SYS_futex, &futex, FUTEX_WAKE, INT_MAX);
}

}  // namespace mixtrace::recorder
