#include "analysis/function_names.h"

#include "symbols/lambda_names.h"

namespace mixtrace::analysis {
namespace {

constexpr NameId kNotYetKnown{UINT32_MAX};

}  // namespace

FunctionNames::FunctionNames(const trace::Metadata& metadata, symbols::DemangleStyle style)
    : metadata_(metadata), style_(style), by_function_(metadata.functions.size(), kNotYetKnown) {}

// Template instances of one lambda are not several.
bool FunctionNames::is_shared_by_lambdas(const std::string& name) {
  if (lambdas_.empty()) {
    for (std::uint32_t index = 0; index < metadata_.functions.size(); index++) {
      const std::string& symbol = metadata_.functions[index].symbol;
      if (symbols::may_have_lambda_name(symbol))
        lambdas_[symbols::demangle(symbol, style_)].functions.push_back(trace::FunctionId{index});
    }
  }
  Lambdas& alike = lambdas_[name];
  if (alike.are_several || alike.functions.size() < 2) return alike.are_several.value_or(false);
  std::unordered_map<std::string, std::string> by_instance;
  for (const trace::FunctionId function : alike.functions) {
    const auto lambda = symbols::lambda_name(metadata_.functions[index_of(function)].symbol);
    if (lambda &&
        by_instance.try_emplace(lambda->instance, lambda->text).first->second != lambda->text)
      return alike.are_several.emplace(true);
  }
  return alike.are_several.emplace(false);
}

std::string FunctionNames::text_of(const std::string& symbol) {
  std::string name = symbols::demangle(symbol, style_);
  if (style_ != symbols::DemangleStyle::kSimple || !symbols::may_have_lambda_name(symbol) ||
      !is_shared_by_lambdas(name)) {
    return name;
  }
  const std::optional<symbols::LambdaName> longer = symbols::lambda_name(symbol);
  return longer ? longer->text : name;
}

NameId FunctionNames::id_of(trace::FunctionId function) {
  NameId& id = by_function_[trace::index_of(function)];
  if (id == kNotYetKnown) {
    const std::string& symbol = metadata_.functions[trace::index_of(function)].symbol;
    const auto [entry, is_new] =
        by_text_.try_emplace(text_of(symbol), static_cast<NameId>(texts_.size()));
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
