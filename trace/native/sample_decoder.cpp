#include "trace/native/sample_decoder.h"

#include <string>

#include "trace/native/columns.h"
#include "trace/native/fields.h"

namespace mixtrace::trace::native {
namespace {

// A thread cannot run for longer between two samples. The bound keeps sums from overflowing.
constexpr std::uint64_t kMaxCpuUnits = Nanos{7} * 24 * 3600 * 1'000'000'000 / kSampleCpuUnit;

}  // namespace

std::optional<SampleChunkHead> decode_sample_head(std::string_view bytes) {
  SampleChunkHead head;
  if (!head.visit(FieldReader(bytes)) || index_of(head.stream) >= kMaxIds ||
      head.last() < head.first || head.count == 0 || head.count > kMaxChunkSamples) {
    return std::nullopt;
  }
  return head;
}

Decoded decode_samples(const SampleChunkHead& head, std::string_view body, SampleTableSizes sizes,
                       std::vector<Sample>& samples) {
  thread_local std::string buffers[5];
  // A malformed column counts as empty, so reading from it fails.
  const auto column = [&](ColumnTag tag, std::string& buffer) {
    return FieldReader(read_column(body, tag, head.count * kMaxVarintSize, buffer).value_or(""));
  };
  FieldReader times = column(ColumnTag::kSampleTimes, buffers[0]);
  FieldReader cpu = column(ColumnTag::kSampleCpu, buffers[1]);
  FieldReader system = column(ColumnTag::kSampleSystem, buffers[2]);
  FieldReader stacks = column(ColumnTag::kSampleStacks, buffers[3]);
  FieldReader lines = column(ColumnTag::kSampleLines, buffers[4]);

  Decoded result = Decoded::kWhole;
  const auto known = [&](std::uint64_t id, std::size_t size) {
    if (id >= size) result = Decoded::kWithUnknownIds;
    return static_cast<std::uint32_t>(id < size ? id : 0);
  };
  samples.resize(head.count);
  Nanos time = head.first;
  for (Sample& sample : samples) {
    const Nanos delta = times.number();
    const std::uint64_t cpu_units = delta / kSampleCpuUnit - unfold_sign(cpu.number());
    const std::uint64_t system_units = system.number();
    if (delta > head.last() - time || cpu_units > kMaxCpuUnits || system_units > cpu_units) {
      return Decoded::kDamaged;
    }
    time += delta;
    sample = {.time = time,
              .cpu = cpu_units * kSampleCpuUnit,
              .system = system_units * kSampleCpuUnit,
              .stack = StackId{known(stacks.number(), sizes.stacks)},
              .line = LineId{known(lines.number(), sizes.lines)}};
  }
  const bool is_whole = times.ok() && cpu.ok() && system.ok() && stacks.ok() && lines.ok();
  return is_whole && time == head.last() ? result : Decoded::kDamaged;
}

}  // namespace mixtrace::trace::native
