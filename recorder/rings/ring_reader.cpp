#include "recorder/rings/ring_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "recorder/rings/long_stretches.h"
#include "recorder/system/proc_files.h"
#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

using protocol::Record;
using protocol::RecordKind;
using trace::Event;
using trace::EventKind;
using trace::Nanos;
using trace::OpenCall;

constexpr std::uint32_t kRecordsToRelease = 2048;  // At least, in one system call.

constexpr bool same(RecordKind record, EventKind event) {
  return static_cast<int>(record) == static_cast<int>(event);
}
static_assert(same(RecordKind::kEntry, EventKind::kEntry) &&
              same(RecordKind::kResumedEntry, EventKind::kResumedEntry) &&
              same(RecordKind::kInheritedEntry, EventKind::kInheritedEntry) &&
              same(RecordKind::kUnrecordedEntry, EventKind::kUnrecordedEntry) &&
              same(RecordKind::kUnrecordedExit, EventKind::kUnrecordedExit) &&
              same(RecordKind::kExit, EventKind::kExit) &&
              same(RecordKind::kEstimatedExit, EventKind::kEstimatedExit) &&
              same(RecordKind::kAbandonedExit, EventKind::kAbandonedExit) &&
              same(RecordKind::kLanding, EventKind::kLanding));

constexpr std::size_t kBatchSize = 512;
constexpr Nanos kKernelEventAge = 10'000'000;  // So that one look serves all rings of a checkpoint.
constexpr int kSnapshotAttempts = 3;
constexpr Nanos kTimeToDie = 10'000'000'000;  // For a process with much memory to free.

// The hot loop: converts entries and exits up to the first record that needs more, and returns
// their number. Each word is loaded once, as the program could change it after the checks.
[[gnu::noinline]] std::size_t convert_common(std::span<const Record> records, Clock::Piece piece,
                                             std::uint32_t function_count, Event* events) {
  using Word [[gnu::may_alias]] = volatile std::uint64_t;
  static_assert(offsetof(Record, value) == offsetof(Event, value) &&
                offsetof(Record, kind) == offsetof(Event, kind));
  constexpr std::size_t kAhead = 64;  // The records are in another core's cache.
  std::size_t count = 0;
  for (; count < records.size(); count++) {
    const Word* const words = reinterpret_cast<const Word*>(&records[count]);
    __builtin_prefetch(records.data() + count + kAhead);
    const std::uint64_t ticks = words[0], what = words[1];
    if (what >> 32 > static_cast<std::uint64_t>(RecordKind::kLanding) ||
        static_cast<std::uint32_t>(what) >= function_count || !piece.contains(ticks)) {
      break;
    }
    const std::uint64_t event[] = {piece.convert(ticks), what};
    std::memcpy(static_cast<void*>(events + count), event, sizeof event);
  }
  return count;
}

}  // namespace

RingTotals& RingTotals::operator+=(const RingTotals& other) {
  calls += other.calls;
  mpi_records += other.mpi_records;
  track_records += other.track_records;
  too_deep += other.too_deep;
  interrupted += other.interrupted;
  ticks += other.ticks;
  blind_ticks += other.blind_ticks;
  damaged_rings += other.damaged_rings;
  for (const auto& [function, samples] : other.costs) costs[function].add(samples);
  return *this;
}

RingReader::RingReader(protocol::RingShape shape, Owner owner, trace::Writer& writer, Clock& clock,
                       const Catalog& catalog, SharedMemory::Series series)
    : shape_(shape),
      owner_(std::move(owner)),
      writer_(writer),
      clock_(clock),
      catalog_(catalog),
      memory_(shape.bytes(), series),
      header_(*memory_.at<protocol::RingHeader>(0)) {}

std::optional<Nanos> RingReader::to_nanos(protocol::Ticks ticks) {
  if (!piece_.contains(ticks)) piece_ = clock_.piece_for(ticks);
  return piece_.contains(ticks) ? std::optional(piece_.convert(ticks)) : std::nullopt;
}

trace::StreamWriter& RingReader::stream_writer() {
  if (!thread_->writer) {
    refresh_name();
    thread_->writer = writer_.add_stream(thread_->stream);
  }
  return *thread_->writer;
}

void RingReader::watch_stretches(std::span<const Event> events) {
  if (events.empty()) return;
  // No call can hide in the time for which other threads had the CPU.
  const Nanos preempted = thread_->weaver ? thread_->weaver->take_preempted_time() : 0;
  const Nanos last = std::exchange(thread_->last_event, events.back().time) + preempted;
  if (owner_.wants_long_stretches != nullptr && *owner_.wants_long_stretches)
    find_long_stretches(events, last, *thread_->writer, owner_.on_long_stretch);
}

void RingReader::count_joined_parts(std::span<const Event> events) {
  if (const std::uint32_t count = catalog_.count(); count != split_tags_cover_) {
    split_tags_cover_ = count;
    split_tags_ = catalog_.split_tags();
  }
  const std::span<const protocol::SplitTags> tags = *split_tags_;
  if (tags.empty()) return;
  const auto tags_of = [&](std::uint32_t function) {
    return function < tags.size() ? tags[function] : protocol::SplitTags{};
  };
  for (std::size_t index = 0; index < events.size(); index++) {
    const std::uint32_t tag = tags_of(events[index].value).as_part;
    if (tag == 0 || events[index].kind != EventKind::kEntry) continue;
    const auto caller = innermost_after(events.first(index), thread_->writer->open_calls());
    if (caller && tags_of(trace::index_of(*caller)).as_head == tag) thread_->joined_parts++;
  }
}

// Records without a thread are the held calls of one whose stream we have closed with them.
void RingReader::append(std::span<const Event> events) {
  if (events.empty() || !thread_) return;
  thread_->last_seen = std::max(thread_->last_seen, events.back().time);
  trace::StreamWriter& writer = stream_writer();
  count_joined_parts(events);
  while (!events.empty()) {
    std::size_t count =
        thread_->weaver ? thread_->weaver->write_before(events, writer) : events.size();
    if (attachment_type_) count = 1;
    watch_stretches(events.first(count));
    if (const std::optional<std::uint16_t> type = std::exchange(attachment_type_, std::nullopt)) {
      writer.append(events.front(), payload_of(*type, attachment_, events.front().time));
    } else {
      writer.append(events.first(count));
    }
    events = events.subspan(count);
  }
}

inline std::string_view RingReader::payload_of(std::uint16_t type, std::string_view bytes,
                                               Nanos time) {
  return owner_.on_attachment ? owner_.on_attachment({thread_->stream, type, bytes}, time, payload_)
                              : std::string_view();
}

// The hot loop of values: takes a batch of entries and exits, each with a short attachment, up to
// the first record that needs more. Returns the number taken, of at most kBatchSize `records`.
[[gnu::flatten]] std::size_t RingReader::append_calls_with_values(std::span<const Record> records) {
  using protocol::kBytesPerRecord;
  constexpr std::size_t kLongest = 20 * kBytesPerRecord, kAhead = 64;
  if (!thread_ || !thread_->writer || !bytes_.empty() || attachment_type_) return 0;
  static thread_local struct {
    std::array<Event, kBatchSize> events;
    std::array<std::string_view, kBatchSize> payloads;
    std::array<std::string, kBatchSize> described;
    std::array<char, kBatchSize * sizeof(Record)> bytes;
  } storage;
  auto& batch = storage;
  const std::uint32_t function_count = catalog_.count();
  const Clock::Piece piece = piece_;
  const Nanos horizon = thread_->weaver ? thread_->weaver->quiet_until() : UINT64_MAX;
  const Record* const end = records.data() + records.size();
  const Record* taken = records.data();
  Nanos latest = thread_->last_seen;
  std::size_t count = 0;
  for (char* bytes = batch.bytes.data();; count++) {
    __builtin_prefetch(taken + kAhead);
    const Record* next = taken;
    std::size_t size = 0;
    for (; next != end && next->kind == RecordKind::kBytes && size < kLongest; next++) {
      std::memcpy(bytes + size, next, sizeof(Record));
      size += kBytesPerRecord;
    }
    if (size == 0 || end - next < 2) break;
    // Copies: the program could change them after the checks.
    const Record attachment = next[0], call = next[1];
    const auto tag = std::bit_cast<protocol::BytesTag>(attachment.value);
    if (attachment.kind != RecordKind::kAttachment || size - tag.size >= kBytesPerRecord ||
        call.kind > RecordKind::kLanding || call.value >= function_count ||
        !piece.contains(call.time)) {
      break;
    }
    const Nanos time = piece.convert(call.time);
    if (time >= horizon) break;
    latest = std::max(latest, time);
    batch.events[count] = {time, call.value, static_cast<EventKind>(call.kind)};
    const std::string_view payload = payload_of(tag.type, {bytes, tag.size}, time);
    // The next event would overwrite one that has been described in the buffer.
    batch.payloads[count] = payload.data() == payload_.data()
                                ? std::string_view(batch.described[count] = payload)
                                : payload;
    bytes += size;
    taken = next + 2;
  }
  thread_->last_seen = latest;
  watch_stretches({batch.events.data(), count});
  count_joined_parts({batch.events.data(), count});
  thread_->writer->append_each({batch.events.data(), count}, {batch.payloads.data(), count});
  return taken - records.data();
}

void RingReader::handle_bytes(const Record& record) {
  using protocol::kBytesPerRecord;
  if (record.kind == RecordKind::kBytes) {
    if (bytes_.size() > 2 * protocol::kMostBytes) bytes_.erase(0, protocol::kMostBytes);
    bytes_.append(reinterpret_cast<const char*>(&record), kBytesPerRecord);
    return;
  }
  const auto tag = std::bit_cast<protocol::BytesTag>(record.value);
  const std::size_t padded = (tag.size + kBytesPerRecord - 1) / kBytesPerRecord * kBytesPerRecord;
  damaged_ = padded > bytes_.size();
  if (!damaged_ && thread_ && record.kind == RecordKind::kTrack) {
    const std::optional<Nanos> time = to_nanos(record.time);
    damaged_ = !time;
    if (time && owner_.ledger) {
      stream_writer();  // A thread that has something to report is a task, even without a call.
      thread_->last_seen = std::max(thread_->last_seen, *time);
      track_records_++;
      owner_.ledger->add_record(thread_->stream.tid, *time,
                                std::string_view(bytes_).substr(bytes_.size() - padded, tag.size));
    }
  } else if (!damaged_ && thread_ && record.kind == RecordKind::kSample) {
    add_sample(protocol::SampleKind{tag.type},
               std::string_view(bytes_).substr(bytes_.size() - padded, tag.size), record.time);
  } else if (!damaged_ && thread_ && record.kind == RecordKind::kThreadName) {
    add_name(std::string_view(bytes_).substr(bytes_.size() - padded, tag.size), record.time);
  } else if (!damaged_ && thread_) {
    attachment_type_ = tag.type;
    attachment_ = std::string_view(bytes_).substr(bytes_.size() - padded, tag.size);
  }
  bytes_.clear();
}

void RingReader::add_sample(protocol::SampleKind kind, std::string_view bytes,
                            protocol::Ticks ticks) {
  if (!thread_->samples)
    thread_->samples = std::make_unique<ThreadSamples>(*owner_.samples, *owner_.image);
  const std::optional<Nanos> time = to_nanos(ticks);
  damaged_ = !time || !thread_->samples->add(*time, kind, bytes, catalog_.count());
  if (!damaged_) thread_->last_seen = std::max(thread_->last_seen, *time);
}

void RingReader::append_named_samples() {
  if (!thread_->samples) return;
  for (const trace::Sample& sample : thread_->samples->take_named(thread_->last_seen)) {
    stream_writer().append_sample(sample);
  }
}

inline void RingReader::append_mpi(const protocol::MpiRecord& record, protocol::Ticks ticks) {
  if (!piece_.contains(ticks)) piece_ = clock_.piece_for(ticks);
  damaged_ = !piece_.contains(ticks) || !record.is_valid();
  if (damaged_ || !thread_) return;
  const Nanos time = piece_.convert(ticks);
  (thread_->writer ? *thread_->writer : stream_writer()).append_mpi(time, record);
  thread_->last_seen = std::max(thread_->last_seen, time);
  mpi_records_++;
}

void RingReader::handle_thread_change(const Record& record, Nanos time) {
  attachment_type_.reset();  // Its hook was cut short.
  if (record.kind == RecordKind::kDepth) {
    const Event exit{.time = time, .kind = EventKind::kAbandonedExit};
    while (thread_ && thread_->writer && thread_->writer->open_calls().size() > record.value) {
      const std::size_t depth = thread_->writer->open_calls().size();
      append({&exit, 1});
      if (thread_->writer->open_calls().size() == depth) break;  // Writing has stopped.
    }
    return;
  }
  if (thread_) end_thread(thread_->last_seen, {});
  thread_ = Thread{.stream = owner_.process, .latest_name = owner_.process.name, .last_seen = time};
  thread_->stream.tid = static_cast<std::int32_t>(record.value);
  thread_->stream.forked = record.kind == RecordKind::kForkedThreadStart;
  thread_->stream.start = thread_->stream.end = time;
  if (owner_.kernel != nullptr) {
    thread_->weaver = std::make_unique<ThreadWeaver>(*owner_.kernel, thread_->stream);
  }
  if (owner_.is_program && thread_->stream.tid == thread_->stream.pid) stream_writer();
}

// Adds the call of an entry and those that it stands for. Returns false if it is no valid entry.
bool RingReader::add_entered_calls(const Record& entry, std::vector<OpenCall>& calls) const {
  const bool is_estimated = protocol::plain(entry.kind) == RecordKind::kEstimatedEntry;
  const RecordKind kind = is_estimated ? RecordKind::kEntry : protocol::plain(entry.kind);
  if (entry.value == 0 || entry.value >= catalog_.count() || kind >= RecordKind::kExit)
    return false;
  std::uint32_t function = entry.value;
  for (std::uint32_t left = protocol::merged_in(entry.kind);; left--) {
    calls.push_back({trace::FunctionId{function}, 0, static_cast<EventKind>(kind), is_estimated});
    if (left == 0) return true;
    function = catalog_.merged_callee(function);
  }
}

void RingReader::append_merged_entries(const Record& entry) {
  std::vector<OpenCall> calls;
  const std::optional<Nanos> time = to_nanos(entry.time);
  damaged_ = !time || !add_entered_calls(entry, calls);
  for (const OpenCall& call : calls) {
    const Event event{time.value_or(0), trace::index_of(call.function), call.kind, 0,
                      call.is_start_estimated};
    append({&event, 1});
  }
}

void RingReader::read_records(std::span<const Record> records) {
  static thread_local std::array<Event, kBatchSize> batch;
  Event* const first = batch.data();
  Event* next = first;
  const std::uint32_t function_count = catalog_.count();
  for (std::size_t index = 0; index < records.size(); index++) {
    const std::size_t count = convert_common(records.subspan(index), piece_, function_count, next);
    next += count;
    index += count;
    if (index == records.size()) break;
    const Record record = records[index];  // A copy: the program could change it after the checks.
    if (record.kind >= RecordKind::kMpiPeer && record.kind <= RecordKind::kMpi) {
      if (const protocol::MpiRecord* mpi = mpi_.add(record)) append_mpi(*mpi, record.time);
      if (damaged_) break;
      continue;
    }
    append({first, next});
    next = first;
    if (const std::size_t taken = append_calls_with_values(records.subspan(index)); taken > 0) {
      index += taken - 1;
      continue;
    }
    if (record.kind >= RecordKind::kBytes && record.kind <= RecordKind::kTrack) {
      handle_bytes(record);
    } else if (protocol::merged_in(record.kind) != 0 ||
               record.kind == RecordKind::kEstimatedEntry) {
      append_merged_entries(record);
    } else if (const std::optional<Nanos> time = to_nanos(record.time);
               !time || record.kind > RecordKind::kMarker) {
      damaged_ = true;
    } else if (record.kind > RecordKind::kLanding && record.kind < RecordKind::kMarker) {
      handle_thread_change(record, *time);
    } else {
      const bool is_marker = record.kind == RecordKind::kMarker;
      *next++ = {*time, record.value,
                 is_marker ? EventKind::kMarker : static_cast<EventKind>(record.kind)};
      damaged_ = record.value >= catalog_.count();
    }
    if (damaged_) return;
  }
  append({first, next});
}

// Returns the time up to which the thread's are all there.
Nanos RingReader::collect_kernel_events(Nanos age) {
  if (owner_.kernel == nullptr) return 0;
  const Nanos horizon = owner_.kernel->collect(age);
  if (thread_) thread_->weaver->refill();
  return horizon;
}

// A thread that logs little would touch all of its ring over the hours, and the memory of a long
// run would creep up by megabytes for each thread. So what has been read is given back. That is
// safe only while the thread cannot write there, so it learns of the new tail afterwards.
void RingReader::release_read_pages() {
  const std::uint32_t end = tail_ == 0 ? shape_.capacity : tail_;
  if (tail_ != 0 && end - shared_tail_ < kRecordsToRelease) return;
  const std::size_t first = shape_.records_offset();
  const std::size_t released =
      memory_.release(first + shared_tail_ * sizeof(Record), first + end * sizeof(Record));
  shared_tail_ = tail_ == 0 ? 0 : (released - first) / sizeof(Record);
}

void RingReader::drain() {
  std::uint32_t waiting = protocol::readable(header_, shape_, tail_);
  if (waiting == protocol::kDamagedRing) {
    // Its thread must not wait for us for ever, so the tail moves on.
    damaged_ = true;
    waiting = shape_.stride();
  }
  if (waiting > 0) collect_kernel_events(0);
  // A busy thread would pay for its pages on every lap, and a small ring has none to spare.
  const bool releases = waiting < shape_.stride() / 2 && shape_.stride() >= 8 * kRecordsToRelease;
  const Record* const records = memory_.at<Record>(shape_.records_offset());
  while (waiting > 0) {
    const std::uint32_t count = std::min({waiting, shape_.capacity - tail_, shape_.stride()});
    for (std::uint32_t done = 0; done < count && !damaged_; done += kBatchSize) {
      read_records({records + tail_ + done, std::min<std::size_t>(kBatchSize, count - done)});
    }
    tail_ = (tail_ + count) % shape_.capacity;
    waiting -= count;
    if (releases) {
      release_read_pages();
    } else {
      shared_tail_ = tail_;
    }
    if (protocol::consume(header_, shared_tail_)) wake_sleepers(header_.tail);
  }
  if (thread_ && thread_->samples) thread_->samples->hand_in();
}

bool RingReader::drain_if_due() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || closed_) return false;
  const std::uint32_t waiting = protocol::readable(header_, shape_, tail_);
  if (waiting < shape_.stride() / 2 && header_.waiting == 0) return false;
  drain();
  return waiting > 0 && waiting != protocol::kDamagedRing;
}

// Nothing unless the thread is in a system call, and hooks may rest.
std::optional<Nanos> RingReader::start_of_wait() {
  const protocol::Ticks ticks = header_.wait.since;
  return owner_.find_hooked_calls && ticks != 0 ? to_nanos(ticks) : std::nullopt;
}

void RingReader::add_unmarked_calls(std::vector<OpenCall>& held) {
  const std::optional<Nanos> since = start_of_wait();
  if (!since) return;
  const std::span<const OpenCall> logged =
      thread_->writer ? thread_->writer->open_calls() : std::span<const OpenCall>();
  thread_->waiting.complete(header_.wait, *since, clock_.now(), owner_.find_hooked_calls, logged,
                            held);
}

// The held calls continue the ring's only if no record came while we read them.
std::vector<OpenCall> RingReader::drain_and_read_held_calls() {
  std::vector<OpenCall> calls;
  const volatile Record* const held = memory_.at<Record>(shape_.held_offset());
  for (int attempt = 0; attempt < kSnapshotAttempts; attempt++) {
    drain();
    if (damaged_ || !thread_) break;
    std::size_t unstamped = 0;
    for (std::uint32_t depth = 0; depth < shape_.max_stack; depth++) {
      const Record call{held[depth].time, held[depth].value, held[depth].kind};
      if (call.value != 0 && call.time == protocol::kLogged) continue;
      if (!add_entered_calls(call, calls)) break;
      if (call.time == protocol::kNotStamped) continue;
      const std::optional<Nanos> time = to_nanos(call.time);
      for (; time && unstamped < calls.size(); unstamped++) calls[unstamped].entered = *time;
    }
    // Those with no timed callee yet have only just begun, or did so just before the thread's wait.
    const std::optional<Nanos> waits_since = start_of_wait();
    for (; unstamped < calls.size(); unstamped++) {
      calls[unstamped].entered = waits_since.value_or(clock_.now());
      calls[unstamped].is_start_estimated = waits_since.has_value();
    }
    add_unmarked_calls(calls);
    std::atomic_thread_fence(std::memory_order_acquire);
    if (protocol::readable(header_, shape_, tail_) == 0) return calls;
    calls.clear();
  }
  return {};
}

void RingReader::add_name(std::string_view bytes, protocol::Ticks ticks) {
  protocol::ThreadName name;
  const std::optional<Nanos> time = to_nanos(ticks);
  damaged_ = !time || bytes.size() != sizeof name;
  if (damaged_) return;
  std::memcpy(&name, bytes.data(), sizeof name);
  const std::string text(name.text, ::strnlen(name.text, sizeof name.text));
  if (name.tid != 0) return rename(name.tid, *time, text);
  if (!thread_->writer) thread_->stream.name = thread_->latest_name = text;
}

void RingReader::rename(std::int32_t tid, Nanos time, const std::string& name) {
  if (tid == thread_->stream.tid) thread_->latest_name = name;
  renamings_.add({thread_->stream.session, tid, time, name});
}

// The kernel also tells of renamings that bypass the C library, and so the runtime.
void RingReader::take_names_from_kernel() {
  for (const auto& [time, name] : thread_->weaver->take_names())
    rename(thread_->stream.tid, time, name);
}

// The same without perf. Returns false if the thread is known to have ended.
bool RingReader::refresh_name() {
  if (owner_.visible_pid == 0) return true;
  const Nanos asked = clock_.now();
  std::optional<std::string> name =
      read_file(fmt::format("/proc/{}/task/{}/comm", owner_.visible_pid, thread_->stream.tid));
  if (!name || name->empty()) return errno != ENOENT && errno != ESRCH;
  name->pop_back();
  // The name that exec gives is the next program's.
  if (*name != thread_->latest_name && executable_of(owner_.visible_pid) == owner_.executable)
    rename(thread_->stream.tid, asked, *name);
  return true;
}

void RingReader::end_thread(Nanos end, std::span<const OpenCall> held) {
  if (thread_->writer || !held.empty()) {
    std::uint64_t kernel_calls = 0;
    if (thread_->weaver) {
      collect_kernel_events(0);
      attachment_type_.reset();
      for (const OpenCall& call : std::exchange(held, {})) {
        const Event entry{call.entered, trace::index_of(call.function), call.kind, 0,
                          call.is_start_estimated};
        append({&entry, 1});
      }
      end = thread_->weaver->finish(end, stream_writer());
      kernel_calls = thread_->weaver->entry_count();
      take_names_from_kernel();
    }
    std::vector<Event> entries;
    for (const OpenCall& call : held)
      entries.push_back({call.entered, trace::index_of(call.function), call.kind});
    const std::uint64_t all =
        stream_writer().call_count() + std::ranges::count(held, EventKind::kEntry, &OpenCall::kind);
    count_joined_parts(entries);
    calls_ += all - std::min(all, kernel_calls + thread_->joined_parts);
  }
  if (thread_->samples) {
    thread_->samples->close(thread_->stream, std::move(thread_->writer), end, held);
  } else if (thread_->writer) {
    thread_->writer->close(end, held);
  }
  thread_.reset();
}

bool RingReader::has_open_calls(std::span<const OpenCall> held) const {
  return !held.empty() || (thread_->writer && !thread_->writer->open_calls().empty());
}

void RingReader::checkpoint() {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  drain();
  if (!thread_) return;
  const std::int32_t tid = thread_->stream.tid;
  const Nanos now = clock_.now();
  const Nanos kernel_horizon = collect_kernel_events(kKernelEventAge);
  // The first thread lasts as long as its process, whose end we learn by other means.
  const bool alive = refresh_name() || tid == thread_->stream.pid;
  const std::vector<OpenCall> held = drain_and_read_held_calls();
  if (thread_->stream.tid != tid) return;
  if (!alive) {
    // With calls open it has most likely died with its process, whose stacks are yet to be asked
    // for.
    thread_->is_gone = true;
    if (!has_open_calls(held) || now > thread_->last_seen + kTimeToDie)
      end_thread(thread_->last_seen, held);
    return;
  }
  thread_->last_seen = std::max(thread_->last_seen, now);
  checkpoint_thread(kernel_horizon, held);
}

// Each call that began before `kernel_horizon` must be appended, held, or dropped for good.
void RingReader::checkpoint_thread(Nanos kernel_horizon, std::vector<OpenCall> held) {
  append_named_samples();
  if (thread_->weaver) {
    if (!held.empty()) kernel_horizon = std::min(kernel_horizon, held.front().entered);
    thread_->weaver->write_until(kernel_horizon, thread_->writer.get());
    thread_->weaver->spill();
    take_names_from_kernel();
    const std::optional<OpenCall> off_cpu = thread_->weaver->off_cpu();
    if (off_cpu && has_open_calls(held)) held.push_back(*off_cpu);
  }
  renamings_.flush();
  // Most young calls will be dropped, and a thread that polls has new ones at each checkpoint. The
  // second bound lets a thread that hangs early show where, whatever the filter.
  const Nanos now = thread_->last_seen;
  const Nanos least_age = std::min(owner_.time_filter, (now - thread_->stream.start) / 2);
  const bool has_any = !held.empty();
  held.erase(std::ranges::find_if(held,
                                  [&](const OpenCall& call) {
                                    return least_age > 0 && call.entered + least_age > now;
                                  }),
             held.end());
  if (thread_->writer || has_any) stream_writer().checkpoint(thread_->last_seen, held);
}

std::optional<ThreadStack> RingReader::stack() {
  const std::lock_guard lock(mutex_);
  if (closed_) return std::nullopt;
  const std::vector<OpenCall> held = drain_and_read_held_calls();
  if (!thread_) return std::nullopt;
  ThreadStack result{.tid = thread_->stream.tid, .name = thread_->latest_name};
  if (thread_->writer) {
    const std::span<const OpenCall> logged = thread_->writer->open_calls();
    result.calls.assign(logged.begin(), logged.end());
  }
  result.calls.insert(result.calls.end(), held.begin(), held.end());
  if (result.calls.empty()) return std::nullopt;
  return result;
}

RingTotals RingReader::close(Nanos end) {
  const std::lock_guard lock(mutex_);
  const std::vector<OpenCall> held = drain_and_read_held_calls();
  if (thread_) {
    const bool any_open = has_open_calls(held) && !thread_->is_gone;
    end_thread(any_open && !damaged_ ? std::max(end, thread_->last_seen) : thread_->last_seen,
               held);
  }
  renamings_.flush();
  closed_ = true;
  RingTotals totals{.calls = calls_,
                    .mpi_records = mpi_records_,
                    .track_records = track_records_,
                    .too_deep = header_.too_deep,
                    .interrupted = header_.interrupted,
                    .ticks = header_.ticks,
                    .blind_ticks = header_.blind_ticks,
                    .damaged_rings = damaged_ ? 1U : 0U};
  if (damaged_) return totals;
  totals.costs[0] = header_.costs.others;
  for (const protocol::FunctionSamples samples : header_.costs.slots) {
    if (samples.function < catalog_.count()) totals.costs[samples.function].add(samples);
  }
  return totals;
}

}  // namespace mixtrace::recorder
