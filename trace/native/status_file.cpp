#include "trace/native/status_file.h"

#include "trace/native/fields.h"
#include "trace/native/records.h"

namespace mixtrace::trace::native {
namespace {

auto visit_numbers(auto& status, auto&& fields) {
  return fields(status.generation, status.heartbeat, status.tables_size, status.first_segment,
                status.last_segment, status.dropped_events, status.dropped_until);
}

}  // namespace

std::string encode_status(const Status& status) {
  FieldWriter head;
  visit_numbers(status, head);
  std::string slot =
      make_record(RecordType::kStatus, head.bytes(),
                  status.failure.substr(0, kStatusSlotSize - kFrameSize - head.bytes().size()));
  slot.resize(kStatusSlotSize);
  return slot;
}

std::optional<Status> decode_status(std::string_view file) {
  std::optional<Status> newest;
  for (std::size_t offset = 0; offset < file.size(); offset += kStatusSlotSize) {
    const std::string_view slot = file.substr(offset, kStatusSlotSize);
    const auto header = parse_header(slot);
    if (!header || header->type != RecordType::kStatus) continue;
    const auto failure = checked_body(*header, slot);
    Status status;
    if (!failure || !visit_numbers(status, FieldReader(header->head))) continue;
    status.failure = *failure;
    if (!newest || status.generation > newest->generation) newest = status;
  }
  return newest;
}

}  // namespace mixtrace::trace::native
