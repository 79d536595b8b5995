#include "recorder/sampling/raw_samples.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "trace/limits.h"

namespace mixtrace::recorder {

using protocol::StackEntry;

bool RawSampleReader::add(trace::Nanos time, protocol::SampleKind kind, std::string_view bytes,
                          std::uint32_t function_count) {
  const trace::Nanos earlier = std::exchange(time_, std::max(time_, time));
  const bool is_valid = kind == protocol::SampleKind::kStack ? add_stack(bytes, function_count)
                                                             : add_bare_time(kind, bytes);
  // One that is never stored must not hold back the next, which may be dated before it.
  if (is_valid &&
      (kind == protocol::SampleKind::kWait || batch_.samples.back().head.cpu_nanos == 0))
    time_ = earlier;
  return is_valid;
}

bool RawSampleReader::add_bare_time(protocol::SampleKind kind, std::string_view bytes) {
  protocol::SampleHead head{.shared = static_cast<std::uint32_t>(depth_)};
  if (kind > protocol::SampleKind::kWait || bytes.size() != sizeof head.cpu_nanos) return false;
  std::memcpy(&head.cpu_nanos, bytes.data(), sizeof head.cpu_nanos);
  batch_.samples.push_back({time_, head, 0, kind});
  return true;
}

bool RawSampleReader::add_stack(std::string_view bytes, std::uint32_t function_count) {
  protocol::SampleHead head;
  if (bytes.size() < sizeof head || (bytes.size() - sizeof head) % sizeof(StackEntry) != 0)
    return false;
  std::memcpy(&head, bytes.data(), sizeof head);
  bytes.remove_prefix(sizeof head);
  const std::size_t count = bytes.size() / sizeof(StackEntry);
  if (head.shared > depth_ || head.shared + count > trace::kMaxDepth) return false;

  const std::size_t first = batch_.entries.size();
  for (; !bytes.empty(); bytes.remove_prefix(sizeof(StackEntry))) {
    StackEntry& entry = batch_.entries.emplace_back();
    std::memcpy(&entry, bytes.data(), sizeof entry);
    if (entry.kind() > StackEntry::Kind::kFilteredCall ||
        (entry.is_call() && (entry.value() == 0 || entry.value() >= function_count))) {
      batch_.entries.resize(first);
      return false;
    }
  }
  head.system_nanos = std::min(head.system_nanos, head.cpu_nanos);
  depth_ = head.shared + count;
  batch_.samples.push_back({time_, head, count});
  return true;
}

}  // namespace mixtrace::recorder
