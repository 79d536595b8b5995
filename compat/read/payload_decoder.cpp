#include "compat/read/payload_decoder.h"

#include <fmt/core.h>

#include "trace/events.h"
#include "trace/input_file.h"

namespace mixtrace::trace::uftrace {
namespace {

constexpr std::size_t kLengthSize = sizeof(std::uint16_t);
constexpr std::size_t kCounterSize = sizeof(std::uint64_t);

std::string_view value_bytes(const ValueSpec& spec, std::string_view data) {
  return spec.is_string() ? data.substr(kLengthSize, load<std::uint16_t>(data))
                          : data.substr(0, spec.size);
}

}  // namespace

std::size_t stored_size(const ValueSpec& spec, std::string_view data) {
  const std::size_t size = spec.is_string() ? kLengthSize + load<std::uint16_t>(data) : spec.size;
  return (size + 3) / 4 * 4;
}

void PayloadDecoder::add_values(const Layout& layout, std::string_view data,
                                std::string& payload) const {
  for (std::size_t i = 0; i < layout.specs.size(); ++i) {
    const ValueSpec& spec = layout.specs[i];
    Value value{spec.format, spec.slot(), value_bytes(spec, data), spec.type_name};
    data.remove_prefix(stored_size(spec, data));
    std::string label;
    if (spec.format == ValueFormat::kEnum) {
      value.label = label = enum_label(layout.enums[i], value);
    } else if (spec.format == ValueFormat::kPointer) {
      const Symbol* symbol = catalog.symbol_at(session, time, value.as_unsigned()).symbol;
      if (symbol != nullptr) value.name = symbol->function.symbol;
    }
    append_value(payload, value);
    if (spec.role == ValueSpec::Role::kResult) break;  // Of two, uftrace shows the first.
  }
}

void PayloadDecoder::add_event_data(std::uint64_t id, std::string_view data,
                                    std::string& payload) const {
  if (id == kWatchCpuEvent) {
    append_value(payload, {.format = ValueFormat::kSigned, .bytes = data.substr(0, 4)});
  } else if (id == kWatchVariableEvent) {
    Value address{.format = ValueFormat::kPointer, .bytes = data.substr(0, catalog.word_size())};
    const Symbol* symbol = catalog.symbol_at(session, time, address.as_unsigned()).symbol;
    if (symbol != nullptr) address.name = symbol->function.symbol;
    append_value(payload, address);
    append_value(payload,
                 {.format = ValueFormat::kHex, .bytes = data.substr(address.bytes.size())});
  } else {
    for (; data.size() >= kCounterSize; data.remove_prefix(kCounterSize)) {
      append_value(payload,
                   {.format = ValueFormat::kSigned, .bytes = data.substr(0, kCounterSize)});
    }
  }
}

// The directory has a line for each function, and none for each call.
void PayloadDecoder::add_call_site(std::uint64_t address, std::string& payload) const {
  Value site{.format = ValueFormat::kCallSite, .bytes = bytes_of(address)};
  std::string label;
  if (const auto [symbol, offset] = catalog.symbol_at(session, time, address); symbol != nullptr) {
    const Function& caller = symbol->function;
    site.name = caller.symbol;
    site.label = label = caller.file.empty() ? fmt::format("+{:#x}", offset)
                                             : fmt::format("{}:{}", caller.file, caller.line);
  }
  append_value(payload, site);
}

}  // namespace mixtrace::trace::uftrace
