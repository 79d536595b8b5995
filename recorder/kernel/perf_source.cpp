#include "recorder/kernel/perf_source.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <string>

#include "utils/error.h"
#include "utils/files.h"
#include "utils/parallel.h"

namespace mixtrace::kernel {
namespace {

// A switch takes 24 bytes. An ordinary user may lock 516 KB for each CPU, and `ulimit -l` beyond.
constexpr std::size_t kSizeOfAllBuffers = 512 << 10;
constexpr std::size_t kSmallestUsualBuffer = 16 << 10, kLargestBuffer = 256 << 10;
constexpr std::size_t kLongestRecord = 64;

std::size_t perf_page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

}  // namespace

Error perf_refusal(int error) {
  const std::string paranoid = read_file("/proc/sys/kernel/perf_event_paranoid").value_or("");
  const char* remedy = "use Linux 4.3 or later, built with CONFIG_PERF_EVENTS";
  if (error == EMFILE || error == ENFILE) {
    remedy = "raise `ulimit -n`, as each CPU takes a descriptor";
  } else if (error == ESRCH) {
    remedy = "the program had ended already";
  } else if (error == EACCES || error == EPERM) {
    remedy = std::strtol(paranoid.c_str(), nullptr, 10) > 2
                 ? "set kernel.perf_event_paranoid to 2 or less"
                 : "allow that call in the container or the security policy";
  }
  return {"perf_event_open failed", errno_text(error), remedy};
}

void PerfSource::Unmap::operator()(perf_event_mmap_page* page) const { ::munmap(page, size); }

PerfSource::PerfSource(int pid, clockid_t clock, bool with_switches) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.sample_id_all = attributes.inherit = attributes.task = attributes.comm = 1;
  attributes.exclude_kernel = attributes.exclude_hv = 1;  // For perf_event_paranoid 2.
  attributes.use_clockid = attributes.watermark = 1;
  attributes.clockid = clock;
  attributes.context_switch = with_switches ? 1 : 0;

  std::size_t size = std::bit_floor(
      std::clamp(kSizeOfAllBuffers / usable_cpus(), kSmallestUsualBuffer, kLargestBuffer));
  for (; !open_buffers(pid, attributes, size); size /= 4) {
    if (size <= perf_page_size()) {
      throw Error("perf's buffers do not fit", "too little memory may be locked",
                  "raise `ulimit -l` or kernel.perf_event_mlock_kb");
    }
  }
}

// Returns false if there is not enough memory to lock. The CPUs outside our affinity get one page,
// for a program that moves itself there.
bool PerfSource::open_buffers(int pid, perf_event_attr attributes, std::size_t usual_size) {
  buffers_.clear();
  cpu_set_t usual;
  const bool knows_usual = ::sched_getaffinity(0, sizeof usual, &usual) == 0;
  const auto count = static_cast<std::uint32_t>(::sysconf(_SC_NPROCESSORS_CONF));
  for (std::uint32_t cpu = 0; cpu < count; cpu++) {
    const std::size_t size =
        std::max(perf_page_size(), !knows_usual || CPU_ISSET(cpu, &usual) ? usual_size : 0);
    attributes.wakeup_watermark = size / 4;
    UniqueFd fd(static_cast<int>(
        ::syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
    if (!fd && errno == ENODEV) continue;  // It is offline.
    if (!fd) throw perf_refusal(errno);
    const Unmap whole{perf_page_size() + size};
    void* memory = ::mmap(nullptr, whole.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
    if (memory == MAP_FAILED) return false;
    buffers_.push_back({cpu, std::move(fd), {static_cast<perf_event_mmap_page*>(memory), whole}});
  }
  if (buffers_.empty()) throw perf_refusal(ENODEV);
  return true;
}

std::vector<int> PerfSource::descriptors() const {
  std::vector<int> all;
  all.reserve(buffers_.size());
  for (const Buffer& buffer : buffers_) all.push_back(buffer.fd.get());
  return all;
}

void PerfSource::drain(const std::function<void(const PerfRecord&, std::uint32_t)>& visit) {
  std::string joined;
  for (Buffer& buffer : buffers_) {
    perf_event_mmap_page& page = *buffer.page;
    const std::uint64_t head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE);
    std::uint64_t tail = page.data_tail;
    if (tail == head) continue;
    const std::string_view data(reinterpret_cast<const char*>(&page) + page.data_offset,
                                page.data_size);
    const std::uint64_t first = tail;
    while (tail < head) {
      perf_event_header header{};  // Records are aligned, so no header wraps.
      std::memcpy(&header, &data[tail % data.size()], sizeof header);
      std::string_view bytes = data.substr(tail % data.size(), header.size);
      if (bytes.size() < header.size) {
        bytes = joined.assign(bytes).append(data.substr(0, header.size - bytes.size()));
      }
      const std::optional<PerfRecord> record = parse_perf_record(bytes);
      if (!record) break;
      lost_ += record->lost;
      visit(*record, buffer.cpu);
      tail += header.size;
    }
    buffer.was_full = head - first + kLongestRecord > data.size();
    __atomic_store_n(&page.data_tail, head, __ATOMIC_RELEASE);
  }
}

std::uint64_t PerfSource::lost() const {
  return lost_ + std::count_if(buffers_.begin(), buffers_.end(),
                               [](const Buffer& buffer) { return buffer.was_full; });
}

}  // namespace mixtrace::kernel
