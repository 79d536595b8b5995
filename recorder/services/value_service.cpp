#include "recorder/services/value_service.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "planner/values/known_signature.h"
#include "protocol/hardware_counters.h"
#include "trace/events.h"
#include "trace/input_file.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

using protocol::FunctionProperty;
using trace::bytes_of;
using trace::ValueFormat;
using trace::ValueSpec;

static_assert(std::size(trace::kCounterSets) == protocol::kCounterSetCount);

// 0 if this user can count with it here, else the errno.
int try_counter(protocol::CounterSet set) {
  perf_event_attr attributes{};
  describe_counter(set, 0, attributes);
  const UniqueFd fd(static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  return fd ? 0 : errno;
}

protocol::ValueSource source_of(const ValueSpec& spec, const planner::ValuePlace& place) {
  // The runtime logs only that the value has its turn. describe_values() fills it in.
  if (spec.fixed_bytes) return {.header = {ValueFormat::kOptimisedOut, spec.slot()}};
  protocol::ValueSource source{.header = {spec.format, spec.slot(),
                                          static_cast<std::uint16_t>(std::min(spec.size, 0xffffU))},
                               .by_reference = place.by_reference,
                               .stack_word = place.stack_word};
  for (const std::uint8_t number : place.registers) {
    if (source.register_count < std::size(source.registers)) {
      source.registers[source.register_count++] = number;
    }
  }
  return source;
}

// What a register would hold had the caller extended the value to an int, as compilers mostly do.
std::uint64_t without_undefined_bits(const ValueSpec& spec, trace::Value value) {
  const std::int64_t whole = value.as_signed();
  value.bytes = value.bytes.substr(0, spec.declared_size);
  if (spec.declared_signed && whole == value.as_signed()) return whole;
  return spec.declared_signed ? static_cast<std::uint32_t>(value.as_signed()) : value.as_unsigned();
}

bool is_stored_as_it_is(const ValueSpec& spec) {
  return spec.declared_size == 0 && spec.type_name.empty() &&
         spec.fixed_bytes.value_or("").empty() && spec.format != ValueFormat::kPointer &&
         spec.format != ValueFormat::kEnum;
}

// Of a Python function. The bridge leaves out the arguments that it does not have.
planner::Specs any_signature() {
  constexpr int kMostArguments = 32;
  planner::Specs specs{.result = {{.role = ValueSpec::Role::kResult}}};
  for (std::uint32_t number = 1; number <= kMostArguments; number++)
    specs.arguments.push_back({.number = number});
  return specs;
}

}  // namespace

ValueService::ValueService(const planner::Planner& planner, Catalog& catalog, trace::Writer& writer,
                           const Control& control)
    : planner_(planner), catalog_(catalog), writer_(writer), control_(control) {}

std::uint32_t ValueService::marker(const std::string& name, std::uint64_t id) {
  std::uint32_t& function = markers_[name];
  if (function == 0) function = catalog_.name_marker(name, id);
  return function;
}

// The runtime looks at no Capture before it has found these settings.
void ValueService::prepare_events() {
  if (events_) return;
  const planner::EventChoice& choice = planner_.events();
  protocol::EventSettings& events = events_.emplace();
  events.keeps_all = planner_.keeps_all_calls() && !choice.watches() ? 1 : 0;
  events.has_probes = choice.has_sdt_probes() ? 1 : 0;
  if (choice.watches_cpu()) events.cpu_marker = marker("watch:cpu", trace::kWatchCpuEvent);
  events.variable_count = choice.variable_count();
  if (events.variable_count > 0) {
    std::string unused;
    events.variable_marker = marker("watch:var", trace::kWatchVariableEvent);
    events.variable_list =
        prepare_list(trace::parse_specs("arg1/p,arg2/x", false, sizeof(void*)), nullptr, unused).id;
  }
  control_.set_property(0, FunctionProperty::kCapture, bytes_of(events));
}

// Returns those that can be read.
std::uint16_t ValueService::prepare_counters(std::uint16_t wanted) {
  for (std::uint32_t index = 0; index < protocol::kCounterSetCount; index++) {
    const auto bit = static_cast<std::uint16_t>(1U << index);
    const trace::CounterSet& set = trace::kCounterSets[index];
    if ((wanted & bit) != 0 && (tried_counters_ & bit) == 0) {
      tried_counters_ |= bit;
      const int error = index >= protocol::kCycles ? try_counter(protocol::CounterSet{index}) : 0;
      if (error == 0) {
        events_->read_markers[index] = marker(fmt::format("read:{}", set.name), set.read_id);
        events_->diff_markers[index] = marker(fmt::format("diff:{}", set.name), set.diff_id);
        control_.set_property(0, FunctionProperty::kCapture, bytes_of(*events_));
      } else {
        problems_.push_back(fmt::format(
            "read={} is not recorded: perf_event_open: {}; {}", set.name, errno_text(error),
            error == EACCES || error == EPERM
                ? "set kernel.perf_event_paranoid to 2 or less"
                : "use a machine that has hardware counters, as many virtual ones do not"));
      }
    }
    if (events_->read_markers[index] == 0) wanted &= ~bit;
  }
  return wanted;
}

void ValueService::define_enum(ValueSpec& spec, planner::ModuleFile& file) {
  if (!spec.enum_type) {
    const auto [entry, is_new] = enums_.try_emplace({&file, spec.type_name});
    if (is_new) entry->second = planner::find_enum(file, spec.type_name);
    if (is_new && !entry->second) {
      problems_.push_back(fmt::format(
          "e:{} shows as a number: {} describes no such enum; check the name, and build with -g",
          spec.type_name, file_name(file.elf().path())));
    }
    spec.enum_type = entry->second;
  }
  if (!spec.enum_type) return;
  const auto [definition, is_new] = enum_definitions_.insert(spec.enum_type->definition());
  if (is_new) writer_.add_enum_definition(*definition);
}

// Appends a ValueSource for each. Most functions share their list with others.
protocol::ValueList ValueService::prepare_list(trace::SpecList specs, planner::ModuleFile* file,
                                               std::string& sources) {
  std::erase_if(specs, [](const ValueSpec& spec) { return !planner::place_of(spec); });
  if (specs.empty()) return {};
  std::string key;
  for (ValueSpec& spec : specs) {
    if (spec.format == ValueFormat::kEnum) define_enum(spec, *file);
    key += fmt::format("{}:{}:{}:{};", static_cast<char>(spec.format), spec.declared_size,
                       spec.declared_signed,
                       spec.enum_type ? spec.enum_type->definition() : spec.type_name);
    if (spec.fixed_bytes) key += fmt::format("={}:{}", spec.fixed_bytes->size(), *spec.fixed_bytes);
  }
  // Such a list gets its id, and so is counted as too large, but no values.
  const std::uint32_t count = specs.size() <= protocol::kMostValues ? specs.size() : 0;
  for (std::uint32_t index = 0; index < count; index++) {
    sources += bytes_of(
        source_of(specs[index], planner::place_of(specs[index]).value_or(planner::ValuePlace{})));
  }
  std::uint32_t& id = list_ids_[key];
  if (id == 0) {
    const std::lock_guard lock(lists_mutex_);
    id = lists_.size();
    const bool is_verbatim = std::ranges::all_of(specs, is_stored_as_it_is);
    lists_.push_back({std::move(specs), is_verbatim});
    if (id < first_lists_.size()) first_lists_[id] = &lists_.back();
  }
  return {id, count};
}

bool ValueService::prepare_function(planner::ModuleFile& file, const filter::ModuleRef& module,
                                    std::uint32_t function, std::string_view symbol,
                                    std::uint64_t address) {
  if (!control_.has_function_table()) return false;
  planner::ValueWish wish = planner_.values().match(
      planner_.rules(), module, {.symbol = symbol, .is_library_call = address == 0},
      [&] { return planner::known_signature(file, address, symbol); });
  if (wish.empty()) {
    if (events_) control_.set_property(function, FunctionProperty::kCapture, {});
    return false;
  }
  prepare_events();
  for (ValueSpec& spec : wish.specs.arguments) planner::zero_if_beyond_limit(spec);
  planner::follow_arguments(wish.specs.arguments, file, address);
  std::string sources;
  const protocol::Capture capture{
      .arguments = prepare_list(std::move(wish.specs.arguments), &file, sources),
      .result = prepare_list(std::move(wish.specs.result), &file, sources),
      .counters = prepare_counters(wish.counters),
      .call_site = wish.call_site};
  control_.set_property(function, FunctionProperty::kCapture,
                        std::string(bytes_of(capture)) + sources);
  return true;
}

bool ValueService::prepare_python_function(const filter::ModuleRef& module, std::uint32_t function,
                                           const filter::FunctionRef& ref) {
  if (!control_.has_function_table()) return false;
  const planner::ValueWish wish =
      planner_.values().match(planner_.rules(), module, ref, any_signature);
  std::string sources;
  const auto list = [&](const trace::SpecList& specs) {
    protocol::ValueList values;
    for (const ValueSpec& spec : specs) {
      if (ref.file.empty() || spec.role == ValueSpec::Role::kFloatArgument) continue;
      sources += bytes_of(protocol::ValueSource{.header = {spec.format, spec.slot()}});
      values.count++;
    }
    return values;
  };
  if (wish.empty()) {
    if (events_) control_.set_property(function, FunctionProperty::kCapture, {});
    return planner_.events().watches();
  }
  prepare_events();
  const protocol::Capture capture{.arguments = list(wish.specs.arguments),
                                  .result = list(wish.specs.result),
                                  .counters = prepare_counters(wish.counters)};
  control_.set_property(function, FunctionProperty::kCapture,
                        std::string(bytes_of(capture)) + sources);
  return true;
}

void ValueService::prepare(planner::LoadedModule& module, trace::SessionId session,
                           trace::Nanos since) {
  if (!control_.has_function_table()) return;
  addresses_.add(session, module, since);
  if (planner_.events().watches() || planner_.events().has_sdt_probes()) prepare_events();
  for (planner::Trap& trap : module.traps) {
    if (!markers_.contains(trap.name))
      marker(trap.name, trace::kFirstProbeEvent + sdt_probe_count_++);
    trap.function = markers_[trap.name];
  }
  if (planner_.values().empty()) return;
  planner::ModuleFile& file = *module.file;
  const auto prepare_choice = [&](planner::Choice& choice, std::string_view symbol,
                                  std::uint64_t address) {
    if (!prepare_function(file, module.ref, choice.info.function, symbol, address)) return;
    choice.hook = protocol::Hook::kGeneral;
    if (choice.fate == planner::Fate::kReported && planner_.values().has_items() &&
        !std::exchange(told_of_reported_, true)) {
      write_all(STDOUT_FILENO,
                "uftrace: -A or -R might not work for binaries with -finstrument-functions\n");
    }
  };
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    if (module.functions[index].info.function == 0) continue;
    const symbols::FunctionSymbol& symbol = file.functions()[index];
    prepare_choice(module.functions[index], file.name_of(symbol), symbol.address);
  }
  for (std::size_t slot = 0; slot < module.imports.size(); slot++) {
    planner::Choice& choice = module.imports[slot].choice;
    if (choice.info.function != 0) prepare_choice(choice, file.slots()[slot].name, 0);
  }
}

[[gnu::noinline]] const ValueService::List* ValueService::list_with(std::uint32_t id) const {
  const std::shared_lock lock(lists_mutex_);
  return id < lists_.size() ? &lists_[id] : nullptr;
}

std::string_view ValueService::payload_of(std::string_view bytes, trace::SessionId session,
                                          trace::Nanos time, std::string& buffer) const {
  if (bytes.size() < sizeof(std::uint32_t)) return {};
  const auto id = trace::load<std::uint32_t>(bytes);
  const List* list =
      id < first_lists_.size() ? first_lists_[id].load(std::memory_order_acquire) : nullptr;
  if (list == nullptr) list = list_with(id);
  if (list == nullptr) return {};
  bytes.remove_prefix(sizeof(std::uint32_t));
  // Readers take any bytes, so these need no check.
  if (list->is_verbatim && !bytes.empty() && ValueFormat{bytes.front()} != ValueFormat::kCallSite)
    return bytes;
  buffer.clear();
  describe_values(bytes, list->specs, session, time, buffer);
  return buffer;
}

[[gnu::noinline]] void ValueService::describe_values(std::string_view bytes,
                                                     const trace::SpecList& specs,
                                                     trace::SessionId session, trace::Nanos time,
                                                     std::string& payload) const {
  auto spec = specs.begin();
  for (trace::ValueReader reader(bytes); auto value = reader.next();) {
    if (value->format == ValueFormat::kCallSite) {
      const auto [name, label] = addresses_.call_site(session, time, value->as_unsigned());
      trace::append_value(payload, {value->format, 0, value->bytes, name, label});
      continue;
    }
    if (spec != specs.end() && spec->fixed_bytes)
      value = trace::Value{spec->format, value->slot, *spec->fixed_bytes};
    if (spec == specs.end() || value->format != spec->format) return;
    std::uint64_t number = 0;
    std::string label;
    if (spec->declared_size != 0) {
      number = without_undefined_bits(*spec, *value);
      value->bytes = bytes_of(number);
    }
    value->name = value->format == ValueFormat::kPointer
                      ? addresses_.symbol_at(session, time, value->as_unsigned())
                      : spec->type_name;
    if (value->format == ValueFormat::kEnum) label = enum_label(spec->enum_type.get(), *value);
    value->label = label;
    append_value(payload, *value);
    ++spec;
  }
  if (spec != specs.end()) oversized_.fetch_add(1, std::memory_order_relaxed);
}

std::vector<std::string> ValueService::problems() const {
  std::vector<std::string> problems = problems_;
  if (const std::uint64_t count = oversized_.load(); count > 0) {
    problems.push_back(fmt::format(
        "the values of {} are left out, as they take more than {} bytes; choose fewer with -A",
        count_of(count, "record"), with_commas(protocol::kMostValueBytes)));
  }
  return problems;
}

}  // namespace mixtrace::recorder
