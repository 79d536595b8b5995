#include "libtraceevent/page_decoder.h"

#include <event-parse.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <new>
#include <optional>
#include <vector>

extern "C" {
#include <kbuffer.h>
}

namespace mixtrace::kernel {
namespace {

// The library follows the 16-bit offsets and lengths in a record without a check.
constexpr std::size_t kRoomAfterPage = 128 << 10;
// What starts every record: its type in 16 bits, two bytes of flags, and the task.
constexpr int kCommonSize = 8, kTaskOffset = 4;

}  // namespace

struct PageDecoder::Impl {
  struct Format {
    tep_event* event = nullptr;
    TraceRecord::Kind kind = TraceRecord::kTracepoint;
    tep_format_field *function = nullptr, *depth = nullptr;
  };

  ~Impl() {
    trace_seq_destroy(&text);
    kbuffer_free(buffer);
    tep_free(handle);
  }

  std::optional<std::uint64_t> number(tep_format_field* field) const {
    unsigned long long value = 0;
    if (field == nullptr || field->offset < 0 || field->size > record.size - field->offset ||
        tep_read_number_field(field, record.data, &value) != 0) {
      return std::nullopt;
    }
    return value;
  }

  // Returns false if the record is too short.
  bool visit_record(const std::function<void(const TraceRecord&)>& visit, Outcome& outcome) const {
    if (record.size < kCommonSize) return false;
    std::uint16_t id = 0;
    std::memcpy(&id, record.data, sizeof id);
    const auto found = formats.find(id);
    if (found == formats.end()) {
      outcome.undescribed++;
      return true;
    }
    const Format& format = found->second;
    TraceRecord result{.kind = format.kind, .time = record.ts, .value = id};
    std::memcpy(&result.tid, static_cast<char*>(record.data) + kTaskOffset, sizeof result.tid);
    if (format.kind != TraceRecord::kTracepoint) {
      const auto function = number(format.function), depth = number(format.depth);
      if (!function || !depth) return false;
      result.value = *function;
      result.depth = static_cast<std::int32_t>(*depth);
    }
    visit(result);
    return true;
  }

  std::size_t page_size = 0;
  std::vector<char> page;
  tep_handle* handle = nullptr;
  kbuffer* buffer = nullptr;
  trace_seq text{};
  std::map<std::uint64_t, Format> formats;
  bool has_symbols = false;
  tep_record record{};  // The one at hand.
};

PageDecoder::PageDecoder(std::size_t page_size, unsigned long_size)
    : impl_(std::make_unique<Impl>()) {
  impl_->page_size = page_size;
  impl_->page.resize(page_size + kRoomAfterPage);
  impl_->handle = tep_alloc();
  impl_->buffer =
      kbuffer_alloc(long_size == 4 ? KBUFFER_LSIZE_4 : KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
  trace_seq_init(&impl_->text);
  if (impl_->handle == nullptr || impl_->buffer == nullptr) throw std::bad_alloc();
  tep_set_loglevel(TEP_LOG_NONE);
  tep_set_long_size(impl_->handle, static_cast<int>(long_size));
  tep_set_page_size(impl_->handle, static_cast<int>(page_size));
  tep_set_file_bigendian(impl_->handle, TEP_LITTLE_ENDIAN);
}

PageDecoder::~PageDecoder() = default;

void PageDecoder::add_format(const std::string& system, std::string_view format) {
  // A way of printing that the library does not know is an error, but the fields are still usable.
  tep_event* event = nullptr;
  tep_parse_format(impl_->handle, &event, format.data(), format.size(), system.c_str());
  if (event == nullptr || event->name == nullptr) return;
  Impl::Format& added = impl_->formats[event->id] = {event};
  if (system != "ftrace") return;
  const std::string_view name = event->name;
  if (name == "funcgraph_entry") added.kind = TraceRecord::kEntry;
  if (name == "funcgraph_exit") added.kind = TraceRecord::kExit;
  added.function = tep_find_field(event, "func");
  added.depth = tep_find_field(event, "depth");
}

void PageDecoder::add_symbols(const std::string& symbols) {
  tep_parse_kallsyms(impl_->handle, symbols.c_str());
  // Whoever may not see the addresses reads them all as 0.
  impl_->has_symbols = !symbols.empty() && (std::strtoull(symbols.c_str(), nullptr, 16) != 0 ||
                                            symbols.find("\nffff") != symbols.npos);
}

PageDecoder::Outcome PageDecoder::decode(std::string_view page,
                                         const std::function<void(const TraceRecord&)>& visit) {
  kbuffer* const buffer = impl_->buffer;
  page = page.substr(0, impl_->page_size);
  char* const begin = impl_->page.data();
  char* const end = std::copy(page.begin(), page.end(), begin);
  std::fill(end, begin + impl_->page_size, '\0');

  // Loading a page already follows the size that it claims, which comes after its timestamp.
  constexpr std::uint32_t kSizeMask = (1U << 27) - 1;
  std::uint32_t size = 0;
  std::memcpy(&size, begin + sizeof(std::uint64_t), sizeof size);
  if ((size & kSizeMask) > page.size() || kbuffer_load_subbuffer(buffer, begin) != 0) {
    return {.is_sound = false};
  }
  const int missed = kbuffer_missed_events(buffer);
  Outcome outcome{.lost = missed < 0 ? 1U : static_cast<unsigned>(missed)};

  tep_record& record = impl_->record;
  const char* previous = begin;
  for (record.data = kbuffer_read_event(buffer, &record.ts); record.data != nullptr;
       record.data = kbuffer_next_event(buffer, &record.ts)) {
    const char* const data = static_cast<char*>(record.data);
    record.size = kbuffer_event_size(buffer);
    outcome.is_sound =
        data > previous && record.size <= end - data && impl_->visit_record(visit, outcome);
    if (!outcome.is_sound) break;
    previous = data;
  }
  return outcome;
}

std::string PageDecoder::fields_text() {
  trace_seq_reset(&impl_->text);
  tep_print_event(impl_->handle, &impl_->text, &impl_->record, "%s", TEP_PRINT_INFO);
  std::string_view text(impl_->text.buffer, impl_->text.len);
  // After this it lists the fields plainly.
  constexpr std::string_view kApology = "[FAILED TO PARSE]";
  if (text.starts_with(kApology)) text.remove_prefix(kApology.size());
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  return std::string(text.substr(0, text.find_last_not_of(std::string_view(" \n\0", 3)) + 1));
}

std::string PageDecoder::name_of(const TraceRecord& record) const {
  if (record.kind == TraceRecord::kTracepoint) {
    const tep_event& event = *impl_->formats.at(record.value).event;
    return fmt::format("{}:{}", event.system, event.name);
  }
  const char* name = impl_->has_symbols ? tep_find_function(impl_->handle, record.value) : nullptr;
  return name != nullptr ? name : fmt::format("<{:x}>", record.value);
}

}  // namespace mixtrace::kernel
