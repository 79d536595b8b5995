#include "libmcount/capture.h"

#include "libmcount/bindings.h"
#include "libmcount/call_stack.h"
#include "libmcount/counters.h"
#include "libmcount/event_log.h"
#include "libmcount/safe_read.h"
#include "libmcount/threads.h"
#include "runtime/values.h"

namespace mixtrace::runtime {

using protocol::Capture;
using protocol::EventSettings;
using protocol::ValueFormat;
using protocol::ValueHeader;
using protocol::ValueSource;

// It stays with its Thread, which may pass to another thread or be copied by a fork.
struct ValueState {
  // Beside the values there is room for their headers, a call site, and a string past the limit.
  static constexpr std::size_t kBufferSize = 2 * protocol::kMostValueBytes + 256;

  int tid;
  int cpu;  // -1 before the first sample.
  CounterGroups groups;
  ReadablePages pages;
  char buffer[kBufferSize];
};

namespace {

constexpr std::uint64_t kPageSize = machine::kSmallestPageSize;

constexpr std::uint32_t kWord = sizeof(std::uint64_t);

// The last value of each watched variable, which any thread may be the first to see changed.
struct Watched {
  std::atomic<bool> seen;
  std::atomic<std::uint64_t> value;
};
constinit Watched watched[protocol::kMostWatchedVariables] = {};

ValueState* state_of(Thread& thread) {
  if (thread.values == nullptr) {
    thread.values = static_cast<ValueState*>(allocate(sizeof(ValueState)));
  }
  ValueState* const state = thread.values;
  if (state != nullptr && state->tid != thread.tid) {
    state->tid = thread.tid;
    state->cpu = -1;
    close_groups(state->groups);
    state->pages.forget();
  }
  return state;
}

template <std::size_t kSize>
std::uint16_t put_text(char* to, const char (&text)[kSize]) {
  __builtin_memcpy(to, text, kSize - 1);
  return kSize - 1;
}

// "<0x10>"
std::uint16_t put_bad_address(char* to, std::uint64_t address) {
  std::uint16_t size = put_text(to, "<0x");
  for (int shift = (63 - __builtin_clzll(address)) / 4 * 4; shift >= 0; shift -= 4) {
    to[size++] = "0123456789abcdef"[address >> shift & 15];
  }
  to[size++] = '>';
  return size;
}

// Returns its size. One that runs into unreadable memory ends there.
std::uint16_t put_string(const Thread& thread, ReadablePages& pages, char* to,
                         std::uint64_t address) {
  if (address == 0) return put_text(to, "NULL");
  const int size = pages.read_string(thread, address, to, protocol::kLongestString + 1);
  if (size < 0) return put_bad_address(to, address);
  if (size > int{protocol::kLongestString}) put_text(to + size - 3, "...");
  return size;
}

bool is_string(ValueFormat format) {
  return format == ValueFormat::kString || format == ValueFormat::kStdString;
}

class Packer {
 public:
  Packer(Thread& thread, ValueState& state) : thread_(thread), state_(state), end_(state.buffer) {}

  void add_list_id(std::uint32_t id) {
    __builtin_memcpy(end_, &id, sizeof id);
    end_ += sizeof id;
  }

  void add_number(ValueFormat format, std::uint64_t number, std::uint16_t size = kWord) {
    __builtin_memcpy(end_ + sizeof(ValueHeader), &number, sizeof number);
    finish_value({format, 0, size});
  }

  // All of them, or none if they are too large.
  void add_values(const ValueSource* sources, std::uint32_t count,
                  const machine::EntryRegisters& registers) {
    char* end = end_;
    std::uint32_t total = 0;
    for (const ValueSource* source = sources; source != sources + count; source++) {
      ValueHeader header = source->header;
      char* const to = end + sizeof header;
      const bool is_text = is_string(header.format);
      if (is_text) header.size = read_string(*source, registers, to);
      total += (header.size + (is_text ? sizeof header.size : 0) + 3) / 4 * 4;
      if (total > protocol::kMostValueBytes) return;
      if (!is_text) read_value(*source, registers, to);
      __builtin_memcpy(end, &header, sizeof header);
      end = to + header.size;
    }
    end_ = end;
  }

  Bytes bytes(std::uint16_t type) const {
    return {type, state_.buffer, static_cast<std::uint32_t>(end_ - state_.buffer)};
  }

 private:
  void finish_value(ValueHeader header) {
    __builtin_memcpy(end_, &header, sizeof header);
    end_ += sizeof header + header.size;
  }

  void read_memory(std::uint64_t address, void* to, std::uint32_t size) const {
    const std::uint32_t count = read_safely(thread_, address, to, size);
    __builtin_memset(static_cast<char*>(to) + count, 0, size - count);
  }

  // A wrong spec may reach past the end of the stack.
  void read_stack(const machine::EntryRegisters& registers, std::uint32_t word, void* to,
                  std::uint32_t size) const {
    const std::uint64_t address = registers.stack_pointer() + std::uint64_t{word} * kWord;
    if ((address + size) / kPageSize == registers.stack_pointer() / kPageSize) {
      __builtin_memcpy(to, reinterpret_cast<const void*>(address), size);
    } else {
      read_memory(address, to, size);
    }
  }

  std::uint64_t read_word(const ValueSource& source,
                          const machine::EntryRegisters& registers) const {
    if (source.register_count > 0) {
      return machine::read_register(registers, source.registers[0]).words[0];
    }
    std::uint64_t word = 0;
    read_stack(registers, source.stack_word, &word, sizeof word);
    return word;
  }

  std::uint16_t read_string(const ValueSource& source, const machine::EntryRegisters& registers,
                            char* to) const {
    std::uint64_t address = read_word(source, registers);
    if (source.header.format == ValueFormat::kStdString && address != 0) {
      const std::uint64_t object = address;  // Its first word points at its text.
      if (!state_.pages.read_word(thread_, object, address)) return put_bad_address(to, object);
    }
    return put_string(thread_, state_.pages, to, address);
  }

  // May write up to two words more than the value's size.
  void read_value(const ValueSource& source, const machine::EntryRegisters& registers,
                  char* to) const {
    if (source.register_count == 1 && source.by_reference == 0 && source.header.size <= kWord) {
      const std::uint64_t word = machine::read_register(registers, source.registers[0]).words[0];
      __builtin_memcpy(to, &word, sizeof word);
      return;
    }
    const bool is_long_double =
        source.header.format == ValueFormat::kFloat && source.header.size > kWord;
    read_bytes(source, registers, to,
               is_long_double ? machine::kLongDoubleSize : source.header.size);
    if (is_long_double) machine::narrow_long_double(to);
  }

  [[gnu::noinline]] void read_bytes(const ValueSource& source,
                                    const machine::EntryRegisters& registers, char* to,
                                    std::uint32_t size) const {
    if (source.by_reference != 0) return read_memory(read_word(source, registers), to, size);
    if (source.register_count == 0) return read_stack(registers, source.stack_word, to, size);
    std::uint32_t done = 0;
    for (std::uint32_t i = 0; i < source.register_count && done < size; i++) {
      const machine::RegisterValue value = machine::read_register(registers, source.registers[i]);
      __builtin_memcpy(to + done, value.words, sizeof value.words);
      done += source.register_count == 1 ? sizeof value.words : value.share;
    }
    if (done < size) __builtin_memset(to + done, 0, size - done);
  }

  Thread& thread_;
  ValueState& state_;
  char* end_;
};

const Capture* capture_of(const Frame& frame) {
  return property_of<Capture>(frame.info.function, protocol::FunctionProperty::kCapture);
}

// After tail calls from hooked functions, that of the first of them, as on an untraced stack.
std::uint64_t real_return_address(const Frame& innermost) {
  const Frame* frame = &innermost;
  while (frame->kind == FrameKind::kReturning && returns_to_hook(frame->return_address)) {
    frame = &frame_returned_to(frame->return_address, frame->anchor);
  }
  return frame->return_address;
}

void watch_cpu(Thread& thread, ValueState& state, std::uint32_t marker, Ticks time) {
  unsigned cpu = 0;
  if (system_call(SYS_getcpu, &cpu) != 0 || static_cast<int>(cpu) == state.cpu) return;
  state.cpu = static_cast<int>(cpu);
  Packer packer(thread, state);
  packer.add_number(ValueFormat::kSigned, cpu, sizeof cpu);
  log_marker_with_call(thread, marker, time, packer.bytes(protocol::kPayloadAttachment));
}

// They are the executable's, so they stay mapped.
void watch_variables(Thread& thread, ValueState& state, const EventSettings& settings, Ticks time) {
  for (std::uint32_t index = 0; index < settings.variable_count; index++) {
    const auto address = bound<std::uint64_t>(protocol::watched_address(index));
    const auto size = bound<std::uint64_t>(protocol::watched_size(index));
    if (address == 0) continue;
    std::uint64_t value = 0;
    __builtin_memcpy(&value, reinterpret_cast<const void*>(address), size);
    Watched& last = watched[index];
    if (last.seen.load() && last.value.load() == value) continue;
    const std::uint64_t previous = last.value.exchange(value);
    if (!last.seen.exchange(true) || previous == value) continue;
    Packer packer(thread, state);
    packer.add_list_id(settings.variable_list);
    packer.add_number(ValueFormat::kPointer, address);
    packer.add_number(ValueFormat::kHex, value, size);
    log_marker_with_call(thread, settings.variable_marker, time,
                         packer.bytes(protocol::kCapturedAttachment));
  }
}

// A thread's first CPU is logged after its first entry, so that it shows inside a call.
void log_changes(Thread& thread, ValueState& state, const EventSettings& settings, Ticks time) {
  if (settings.cpu_marker != 0 && state.cpu >= 0) {
    watch_cpu(thread, state, settings.cpu_marker, time);
  }
  watch_variables(thread, state, settings, time);
}

void log_counters(Thread& thread, ValueState& state, std::uint32_t marker, const Sample& sample,
                  Ticks time) {
  Packer packer(thread, state);
  for (std::uint32_t i = 0; i < sample.count; i++) {
    packer.add_number(ValueFormat::kSigned, sample.values[i]);
  }
  log_marker_with_call(thread, marker, time, packer.bytes(protocol::kPayloadAttachment));
}

void log_differences(Thread& thread, ValueState& state, Samples& at_entry,
                     const EventSettings& settings, Ticks time) {
  for (std::uint32_t set = 0; set < protocol::kCounterSetCount; set++) {
    Sample& before = at_entry.sets[set];
    if (before.count == 0) continue;
    Sample sample = read_counters(state.groups, static_cast<protocol::CounterSet>(set));
    for (std::uint32_t i = 0; i < sample.count; i++) sample.values[i] -= before.values[i];
    // In a forked child, or a fiber that has moved, the counts are another's.
    if (sample.count > 0 && at_entry.tid == thread.tid) {
      log_counters(thread, state, settings.diff_markers[set], sample, time);
    }
    before.count = 0;
  }
}

// Null unless the function's calls are all kept, with nothing but values.
const Capture* plain_capture(const Thread& thread, std::uint32_t function) {
  const EventSettings* const settings = event_settings();
  if (settings == nullptr || settings->keeps_all == 0 || thread.min_duration != 0 ||
      thread.is_paused || thread.values == nullptr || thread.values->tid != thread.tid) {
    return nullptr;
  }
  const auto* capture = property_of<Capture>(function, protocol::FunctionProperty::kCapture);
  return capture != nullptr && capture->counters == 0 && capture->call_site == 0 ? capture
                                                                                 : nullptr;
}

}  // namespace

[[gnu::flatten]] Frame* begin_call_with_values(Thread& thread, const protocol::Site& site,
                                               machine::EntryRegisters& registers) {
  const Capture* const capture = plain_capture(thread, site.info.function);
  Frame* const frame = thread.top->next;
  if (capture == nullptr || frame == nullptr || registers.stack_pointer() >= thread.top->guard ||
      (site.info.flags & (SiteInfo::kEntryOnly | SiteInfo::kSetjmp)) != 0 ||
      thread.until_sample <= 0) {
    return nullptr;
  }
  thread.until_sample--;
  frame->return_address = registers.return_address();
  frame->anchor = registers.anchor();
  frame->body = site.body;
  frame->guard = registers.stack_pointer();
  frame->info = site.info;
  if (capture->arguments.id == 0) {
    log_entry(thread, RecordKind::kEntry, site.info.function, read_clock());
  } else {
    Packer packer(thread, *thread.values);
    packer.add_list_id(capture->arguments.id);
    packer.add_values(capture->sources(), capture->arguments.count, registers);
    thread.last_time = read_clock();
    append_attached(thread, packer.bytes(protocol::kCapturedAttachment),
                    {thread.last_time, site.info.function, RecordKind::kEntry});
  }
  order_for_signals();
  thread.top = frame;
  return frame;
}

[[gnu::flatten]] bool end_call_with_values(Thread& thread, Frame& frame,
                                           const machine::EntryRegisters& registers) {
  if (thread.top != &frame || frame.restores_filter || frame.is_saved) return false;
  const Capture* const capture = plain_capture(thread, frame.info.function);
  if (capture == nullptr) return false;
  const Record exit{thread.last_time = read_clock(), 0, RecordKind::kExit};
  thread.top = frame.parent;
  order_for_signals();
  if (capture->result.id == 0) {
    append(thread, exit);
    return true;
  }
  Packer packer(thread, *thread.values);
  packer.add_list_id(capture->result.id);
  packer.add_values(capture->sources() + capture->arguments.count, capture->result.count,
                    registers);
  append_attached(thread, packer.bytes(protocol::kCapturedAttachment), exit);
  return true;
}

void capture_before_entry(Thread& thread, const Frame& frame,
                          const machine::EntryRegisters* registers) {
  const EventSettings& settings = *event_settings();
  ValueState* const state = state_of(thread);
  if (state == nullptr) return;
  if (settings.cpu_marker != 0 || settings.variable_count > 0) {
    log_changes(thread, *state, settings, read_clock());
  }
  const Capture* const capture = capture_of(frame);
  if (capture == nullptr) return;
  const bool has_arguments = registers != nullptr && capture->arguments.id != 0;
  if (!has_arguments && capture->call_site == 0) return;
  Packer packer(thread, *state);
  packer.add_list_id(has_arguments ? capture->arguments.id : 0);
  if (capture->call_site != 0)
    packer.add_number(ValueFormat::kCallSite, real_return_address(frame));
  if (has_arguments) packer.add_values(capture->sources(), capture->arguments.count, *registers);
  log_attachment(thread, packer.bytes(protocol::kCapturedAttachment));
}

void capture_after_entry(Thread& thread, Frame& frame) {
  const EventSettings& settings = *event_settings();
  ValueState* const state = thread.values;
  if (state == nullptr) return;
  if (const Capture* capture = capture_of(frame); capture != nullptr && capture->counters != 0) {
    if (frame.samples == nullptr) frame.samples = static_cast<Samples*>(allocate(sizeof(Samples)));
    if (frame.samples == nullptr) return;
    frame.samples->tid = thread.tid;
    for (std::uint32_t set = 0; set < protocol::kCounterSetCount; set++) {
      Sample& sample = frame.samples->sets[set];
      sample.count = 0;
      if ((capture->counters >> set & 1) == 0) continue;
      sample = read_counters(state->groups, static_cast<protocol::CounterSet>(set));
      if (sample.count == 0) continue;
      log_counters(thread, *state, settings.read_markers[set], sample, thread.last_time);
    }
  }
  if (settings.cpu_marker != 0 && state->cpu < 0) {
    watch_cpu(thread, *state, settings.cpu_marker, thread.last_time);
  }
}

void capture_before_exit(Thread& thread, Frame& frame, const machine::EntryRegisters* registers,
                         Ticks now) {
  const EventSettings& settings = *event_settings();
  ValueState* const state = state_of(thread);
  if (state == nullptr) return;
  log_changes(thread, *state, settings, now);
  const Capture* const capture = capture_of(frame);
  if (capture == nullptr) return;
  if (capture->counters != 0 && frame.samples != nullptr) {
    log_differences(thread, *state, *frame.samples, settings, now);
  }
  if (registers == nullptr || capture->result.id == 0) return;
  Packer packer(thread, *state);
  packer.add_list_id(capture->result.id);
  packer.add_values(capture->sources() + capture->arguments.count, capture->result.count,
                    *registers);
  log_attachment(thread, packer.bytes(protocol::kCapturedAttachment));
}

void capture_result(Thread& thread, std::uint32_t function, int result) {
  const auto* const capture = property_of<Capture>(function, protocol::FunctionProperty::kCapture);
  ValueState* const state = state_of(thread);
  if (capture == nullptr || capture->result.id == 0 || state == nullptr) return;
  machine::EntryRegisters registers{};
  registers.result() = result;
  Packer packer(thread, *state);
  packer.add_list_id(capture->result.id);
  packer.add_values(capture->sources() + capture->arguments.count, capture->result.count,
                    registers);
  log_attachment(thread, packer.bytes(protocol::kCapturedAttachment));
}

}  // namespace mixtrace::runtime
