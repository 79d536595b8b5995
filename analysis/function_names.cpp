#include "analysis/function_names.h"

namespace mixtrace::analysis {
namespace {

constexpr NameId kNotYetKnown{UINT32_MAX};

}  // namespace

FunctionNames::FunctionNames(const trace::Metadata& metadata, symbols::DemangleStyle style)
    : metadata_(metadata), style_(style), by_function_(metadata.functions.size(), kNotYetKnown) {}

NameId FunctionNames::id_of(trace::FunctionId function) {
  NameId& id = by_function_[trace::index_of(function)];
  if (id == kNotYetKnown) {
    const std::string& symbol = metadata_.functions[trace::index_of(function)].symbol;
    const auto [entry, is_new] =
        by_text_.try_emplace(symbols::demangle(symbol, style_), static_cast<NameId>(texts_.size()));
    if (is_new) texts_.emplace_back(entry->first);
    id = entry->second;
  }
  return id;
}

std::string_view FunctionNames::of(trace::FunctionId function) {
  const NameId id = id_of(function);
  return texts_[trace::index_of(id)];
}

std::uint64_t process_address(const trace::Session& session, const trace::Function& function,
                              trace::Nanos time) {
  if (function.kind == trace::FunctionKind::kOffCpu) return function.address;
  // A module's first calls may precede the record of its loading, so its first mapping serves then.
  const trace::Mapping* in_force = nullptr;
  for (const trace::Mapping& mapping : session.mappings) {
    if (mapping.module != function.module) continue;
    if (in_force == nullptr || (mapping.since <= time && mapping.since >= in_force->since)) {
      in_force = &mapping;
    }
  }
  return function.address + (in_force != nullptr ? in_force->bias : 0);
}

}  // namespace mixtrace::analysis
