#include "compat/read/stream_decoder.h"

#include <algorithm>

#include "compat/read/payload_decoder.h"
#include "trace/events.h"
#include "trace/exec_names.h"
#include "trace/limits.h"

namespace mixtrace::trace::uftrace {
namespace {

constexpr std::int32_t kDepthModulus = Record::kDepthModulus;
constexpr std::size_t kMaxRecordSize = 2 * kMaxPayloadSize;

}  // namespace

StreamDecoder::StreamDecoder(const StreamSource& source, Position position,
                             FunctionCatalog& catalog, Payloads* payloads)
    : source_(source),
      catalog_(catalog),
      position_(std::move(position)),
      file_(source.path, position_.offset),
      payloads_(payloads) {}

std::optional<Nanos> StreamDecoder::next_record_time() {
  const std::string_view bytes = file_.peek(sizeof(Record));
  if (bytes.empty() || !load<Record>(bytes).is_sound()) return std::nullopt;
  return load<Record>(bytes).time;
}

void StreamDecoder::inherit(const std::vector<Frame>& frames, std::vector<Event>& events) {
  events_ = &events;
  position_.time = std::max(position_.time, next_record_time().value_or(0));
  // What the scheduler did before then happened outside any call of the child's.
  while (apply_perf_event(position_.time)) {
  }
  leave_kernel();
  for (const Frame& frame : frames) {
    push(frame.call.function, frame.depth, EventKind::kInheritedEntry);
  }
}

void StreamDecoder::decode(std::size_t count, std::vector<Event>& events,
                           std::vector<ForkSite>* forks) {
  events_ = &events;
  while (state_ == State::kMore && events.size() < count) step(forks);
  position_.offset = file_.offset();
}

void StreamDecoder::step(std::vector<ForkSite>* forks) {
  const std::string_view bytes = file_.peek(sizeof(Record));
  const Record record = bytes.empty() ? Record{} : load<Record>(bytes);
  if ((!record.is_sound() && !file_.at_end()) || position_.stack.size() >= kMaxDepth) {
    state_ = State::kDamaged;
    return;
  }
  const bool ended = bytes.empty() || record.time >= source_.until;
  // As in uftrace, what the scheduler does during an exec is outside the old program's calls.
  const bool replaced = ended && !bytes.empty() && !position_.stack.empty() &&
                        is_exec_name(catalog_.symbol(position_.stack.back().call.function));
  if (!replaced && apply_perf_event(ended ? source_.until : record.time)) return;
  if (ended) {
    state_ = State::kEnded;
    return;
  }
  position_.time = std::max(position_.time, record.time);
  leave_kernel();
  apply_record(record, forks);
}

// Returns false if there is none before that time. As in uftrace, those outside calls are dropped.
bool StreamDecoder::apply_perf_event(Nanos before) {
  if (position_.perf_index == source_.perf_events.size()) return false;
  const Event& event = source_.perf_events[position_.perf_index];
  if (event.time >= before) return false;
  ++position_.perf_index;
  if (position_.stack.empty() && !catalog_.options().events_outside_calls) return true;
  position_.time = std::max(position_.time, event.time);
  if (event.kind == EventKind::kEntry) {
    push(event.function(), position_.stack.empty() ? 0 : position_.stack.back().depth,
         EventKind::kEntry);
    position_.in_kernel++;
  } else if (is_exit(event.kind) && position_.in_kernel > 0) {
    pop(event.kind);
    position_.in_kernel--;
  } else if (event.kind == EventKind::kMarker) {
    emit(event.value, EventKind::kMarker);
    if (payloads_ != nullptr) payload_ = source_.perf_payloads->of(event);
    attach_payload();
  }
  return true;
}

void StreamDecoder::apply_event(const Record& record) {
  static const SpecList event_specs{{.format = ValueFormat::kString}};
  const auto stored = take_record(record.has_payload() ? &event_specs : nullptr);
  if (!stored) return;
  const std::string_view data =
      stored->empty() ? *stored : stored->substr(2, load<std::uint16_t>(*stored));
  if (record.type() == Record::kLost) {
    emit(std::min<std::uint64_t>(record.address(), UINT32_MAX), EventKind::kLost);
  } else if (record.address() == kCallSiteEvent) {
    position_.call_site = Value{.bytes = data}.as_unsigned();
  } else {
    emit(index_of(catalog_.event(record.address())), EventKind::kMarker);
    if (payloads_ == nullptr || data.empty()) return;
    PayloadDecoder{catalog_, source_.session, position_.time}.add_event_data(record.address(), data,
                                                                             payload_);
    attach_payload();
  }
}

void StreamDecoder::apply_record(const Record& record, std::vector<ForkSite>* forks) {
  if (record.type() == Record::kLost || record.type() == Record::kEvent) return apply_event(record);

  Resolved& callee = resolve(record.address());
  const bool is_exit = record.type() == Record::kExit;
  const PayloadDecoder values{catalog_, source_.session, position_.time};
  if (record.has_payload()) {
    const Layout*& layout = callee.layouts[is_exit ? 1 : 0];
    if (layout == nullptr) layout = catalog_.layout(callee.function, is_exit);
    if (layout == nullptr) {
      last_function_ = callee.function;
      state_ = State::kUnknownPayload;
      return;
    }
    const auto data = take_record(&layout->specs);
    if (!data) return;
    if (payloads_ != nullptr) values.add_values(*layout, *data, payload_);
  } else {
    file_.skip(sizeof record);
  }
  const std::int32_t depth = unwrap(record.depth());
  if (is_exit) {
    apply_exit(depth, callee);
    return attach_payload();
  }
  abandon_from(depth);
  push(callee.function, depth, EventKind::kEntry);
  if (const std::uint64_t site = std::exchange(position_.call_site, 0); site != 0 && payloads_) {
    values.add_call_site(site, payload_);
  }
  attach_payload();
  if (callee.role == Role::kFork && forks != nullptr) {
    catalog_.charge(position_.stack.size() * sizeof(Frame));
    forks->push_back({position_.time, position_.stack});
  }
}

void StreamDecoder::apply_exit(std::int32_t depth, const Resolved& callee) {
  const std::vector<Frame>& stack = position_.stack;
  abandon_from(depth + 1);
  if (stack.empty() || stack.back().depth != depth ||
      stack.back().call.function != callee.function) {
    abandon_from(depth);
    if (callee.role == Role::kSetjmp) return emit(index_of(callee.function), EventKind::kLanding);
    push(callee.function, depth, EventKind::kUnrecordedEntry);
  }
  pop(catalog_.returns_are_estimated() ? EventKind::kEstimatedExit : EventKind::kExit);
}

// Steps over a record, and returns its payload, which lasts until the file is next looked at.
// Nothing if the file ends inside it.
std::optional<std::string_view> StreamDecoder::take_record(const SpecList* specs) {
  std::size_t size = sizeof(Record);
  for (std::size_t i = 0; specs != nullptr && i < specs->size(); ++i) {
    const ValueSpec& spec = (*specs)[i];
    const std::string_view bytes = file_.peek(size + (spec.is_string() ? 2 : 0));
    size = bytes.empty() ? kMaxRecordSize + 1 : size + stored_size(spec, bytes.substr(size));
    if (size > kMaxRecordSize) break;
  }
  const std::string_view bytes =
      size > kMaxRecordSize ? std::string_view() : file_.peek((size + 7) / 8 * 8);
  if (bytes.empty()) {
    state_ = State::kDamaged;
    return std::nullopt;
  }
  file_.skip(bytes.size());
  return bytes.substr(sizeof(Record));
}

void StreamDecoder::attach_payload() {
  if (payload_.empty()) return;
  events_->back().payload = payloads_->add(std::string_view(payload_).substr(0, kMaxPayloadSize));
  payload_.clear();
}

StreamDecoder::Resolved& StreamDecoder::resolve(std::uint64_t address) {
  if (position_.time >= cache_expiry_) [[unlikely]] {
    cache_.fill({});
    cache_expiry_ = catalog_.next_change(source_.session, position_.time);
  }
  Resolved& entry = cache_[(address * 0x9e3779b97f4a7c15 >> 40) % cache_.size()];
  if (entry.address != address) [[unlikely]] {
    entry = {address, catalog_.resolve(source_.session, position_.time, address)};
    const std::string_view name = catalog_.symbol(entry.function);
    if (name == "fork" || name == "vfork" || name == "daemon" || name == "posix.fork") {
      entry.role = Role::kFork;
    } else if (name == "setjmp" || name == "_setjmp" || name == "sigsetjmp" ||
               name == "__sigsetjmp") {
      entry.role = Role::kSetjmp;
    }
  }
  return entry;
}

// The deepest level with this remainder that is at most one below the innermost call.
std::int32_t StreamDecoder::unwrap(std::uint32_t depth) const {
  const std::int32_t next = position_.stack.empty() ? 0 : position_.stack.back().depth + 1;
  const std::int32_t level = next - static_cast<std::int32_t>((next - depth) % kDepthModulus);
  return level < 0 ? level + kDepthModulus : level;
}

void StreamDecoder::push(FunctionId function, std::int32_t depth, EventKind kind) {
  position_.stack.push_back({{function, position_.time, kind}, depth});
  emit(index_of(function), kind);
}

void StreamDecoder::pop(EventKind kind) {
  emit(index_of(position_.stack.back().call.function), kind);
  position_.stack.pop_back();
}

void StreamDecoder::abandon_from(std::int32_t depth) {
  while (!position_.stack.empty() && position_.stack.back().depth >= depth) {
    pop(EventKind::kAbandonedExit);
  }
}

void StreamDecoder::leave_kernel() {
  for (; position_.in_kernel > 0; position_.in_kernel--) pop(EventKind::kExit);
}

void StreamDecoder::emit(std::uint32_t value, EventKind kind) {
  Event& event = events_->emplace_back();
  event.time = position_.time;
  event.value = value;
  event.kind = kind;
}

}  // namespace mixtrace::trace::uftrace
