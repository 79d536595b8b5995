#include "trace/native/sample_writer.h"

#include <algorithm>
#include <limits>
#include <span>
#include <string>
#include <utility>

#include "trace/native/columns.h"
#include "trace/native/records.h"
#include "trace/native/sample_format.h"

namespace mixtrace::trace::native {
namespace {

constexpr std::uint64_t kTableSharesOfLimit = 4;

std::uint64_t to_cpu_units(Nanos time) { return (time + kSampleCpuUnit / 2) / kSampleCpuUnit; }

std::string encode_samples(std::span<const Sample> samples) {
  FieldWriter times, cpu, system, stacks, lines;
  Nanos previous = samples.front().time;
  for (const Sample& sample : samples) {
    const Nanos delta = sample.time - std::exchange(previous, sample.time);
    times(delta);
    cpu(fold_sign(static_cast<std::int64_t>(delta / kSampleCpuUnit - to_cpu_units(sample.cpu))));
    system(to_cpu_units(std::min(sample.system, sample.cpu)));
    stacks(sample.stack);
    lines(sample.line);
  }
  std::string body;
  append_column(body, ColumnTag::kSampleTimes, times.bytes(), Packing::kFrequencies);
  append_column(body, ColumnTag::kSampleCpu, cpu.bytes(), Packing::kFrequencies);
  append_column(body, ColumnTag::kSampleSystem, system.bytes(), Packing::kRepeats);
  append_column(body, ColumnTag::kSampleStacks, stacks.bytes(), Packing::kRepeats);
  append_column(body, ColumnTag::kSampleLines, lines.bytes(), Packing::kRepeats);
  return body;
}

}  // namespace

SampleTableWriter::SampleTableWriter(Storage& storage, const StorageLimits& limits)
    : storage_(storage),
      max_size_(storage.bounded() ? limits.max_size / kTableSharesOfLimit
                                  : std::numeric_limits<std::uint64_t>::max()) {}

StackId SampleTableWriter::add(const StackNode& node) {
  const std::lock_guard lock(mutex_);
  if (!has_room(stacks_)) return node.parent;
  return StackId{
      add_row(stacks_, stacks_.next_id - index_of(node.parent), node.function, node.is_traced)};
}

SourceFileId SampleTableWriter::add(const SourceFile& file) {
  const std::lock_guard lock(mutex_);
  return SourceFileId{has_room(files_) ? add_row(files_, file.name, file.path) : 0};
}

LineId SampleTableWriter::add(const SampledLine& line) {
  const std::lock_guard lock(mutex_);
  return LineId{has_room(lines_) ? add_row(lines_, line.function, line.file, line.line) : 0};
}

void SampleTableWriter::flush() {
  const std::lock_guard lock(mutex_);
  for (Table* table : {&files_, &lines_, &stacks_}) write(*table);
}

// Once one table is full all are, so that no stack is ever put on top of a shortened one.
bool SampleTableWriter::has_room(const Table& table) {
  if (!is_full_ && (size_ >= max_size_ || table.next_id == kMaxIds)) {
    is_full_ = true;
    const std::string cause =
        size_ >= max_size_ ? "a quarter of --max-size; raise it" : "their table";
    storage_.append_note(make_record(
        RecordType::kGap, {},
        encode_fields("later samples lack inner frames and lines, as the stacks filled " + cause)));
  }
  return !is_full_;
}

template <typename... Fields>
std::uint32_t SampleTableWriter::add_row(Table& table, const Fields&... fields) {
  const std::size_t before = table.rows.bytes().size();
  table.rows(fields...);
  size_ += table.rows.bytes().size() - before;
  const std::uint32_t id = table.next_id++;
  if (table.rows.bytes().size() >= kSampleBlockSize) write(table);
  return id;
}

void SampleTableWriter::write(Table& table) {
  if (table.first_buffered == table.next_id) return;
  std::string body;
  append_column(body, ColumnTag::kSampleTableRows, table.rows.bytes(), Packing::kRepeats);
  const std::string record = make_record(
      table.type, encode_fields(table.first_buffered, table.next_id - table.first_buffered), body);
  storage_.append_table(record);
  size_ = size_ - table.rows.bytes().size() + record.size();
  table.first_buffered = table.next_id;
  table.rows.clear();
}

void SampleChunkWriter::append(const Sample& sample) {
  time_ = std::max(time_, sample.time);
  buffered_.emplace_back(sample).time = time_;
  // Under --max-size chunks are small, and a sample takes the room of several events.
  constexpr std::size_t kEventsPerSample = 4;
  if (buffered_.size() >= std::min(kMaxChunkSamples, storage_.chunk_events() / kEventsPerSample)) {
    flush();
  }
}

void SampleChunkWriter::flush() {
  const std::vector<Sample> samples = std::exchange(buffered_, {});
  if (samples.empty()) return;
  tables_.flush();
  FieldWriter head;
  SampleChunkHead{.stream = stream_,
                  .sequence = chunk_count_++,
                  .count = static_cast<std::uint32_t>(samples.size()),
                  .first = samples.front().time,
                  .duration = time_ - samples.front().time}
      .visit(head);
  const std::string record =
      make_record(RecordType::kSampleChunk, head.bytes(), encode_samples(samples));
  storage_.append_events({.stream = stream_,
                          .bytes = record,
                          .event_count = samples.size(),
                          .last = time_,
                          .tells_open_calls = false});
}

}  // namespace mixtrace::trace::native
