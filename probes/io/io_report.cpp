#include "probes/io/io_report.h"

#include <bit>

#include "analysis/tracks.h"
#include "probes/io/io_names.h"
#include "probes/io/wire.h"

namespace mixtrace::analysis {
namespace {

using protocol::IoDirection;
using protocol::IoKey;

// A connector's callback is asked to defer whenever the call above it is.
bool is_deferred(const IoKey& key) {
  const protocol::IoFunction hdf5 = key.within[static_cast<int>(IoApi::kHdf5)];
  return key.function.is_async() || key.function.spec().is_immediate ||
         (key.function.spec().api == IoApi::kVol && hdf5.is_async());
}

IoSums sums_of(const trace::TrackedProcess& process, const trace::TrackTally& tally,
               const IoKey& key) {
  IoSums sums{.calls = tally.counters[protocol::kIoCallsMade],
              .time = process.duration(tally.counters[protocol::kIoTicks])};
  if (key.has_failed != 0) sums.failed_calls = sums.calls;
  if (key.direction == IoDirection::kMap) sums.mapped_bytes = tally.counters[protocol::kIoBytes];
  if (key.direction == IoDirection::kNone || key.direction == IoDirection::kMap) return sums;
  const std::uint64_t requests = tally.counters[protocol::kIoRequests];
  if (key.is_sized == 0) {
    sums.unsized = requests;
    return sums;
  }
  const bool reads = key.direction == IoDirection::kRead;
  (reads ? sums.reads : sums.writes) = requests;
  (reads ? sums.read_bytes : sums.written_bytes) = tally.counters[protocol::kIoBytes];
  if (!is_deferred(key)) {
    sums.timed_bytes = sums.bytes();
    sums.transfer_time = sums.time;
  }
  return sums;
}

void add_process(IoReport& report, const Scope& scope, const trace::TrackedProcess& process) {
  const std::vector<bool> selected = select_paths(scope, process);
  const IoNames names(process);
  for (const trace::TrackTally& tally : process.tallies) {
    if (tally.type != protocol::kIoTally || !selected[trace::index_of(tally.path)]) continue;
    const auto key = std::bit_cast<IoKey>(tally.key);
    if (!is_understood(key)) {
      report.not_understood += tally.counters[protocol::kIoCallsMade];
      continue;
    }
    const IoSums sums = sums_of(process, tally, key);
    const IoApi api = key.function.spec().api;
    const IoReport::Call call{api, names.function(key)};
    const std::string &file = names.of(key.file), &object = names.of(key.object);
    report.pools_names |= file == kOtherIoNames || object == kOtherIoNames;

    IoReport::Function& function = report.functions[call];
    function.sums += sums;
    function.is_collective = key.function.spec().is_collective;
    if (key.has_failed != 0) report.failures[{call, names.error(key), file, object}] += sums;
    report.paths[{process.functions(tally.path), names.stack(key), api}] += sums;
    if (key.is_stacked != 0) continue;  // The connector above has counted its time and bytes.
    report.apis[api] += sums;
    report.files[file][api] += sums;
    if (!object.empty()) report.objects[{file, object}][api] += sums;
    if (sums.reads + sums.writes > 0) report.sizes[{api, key.size_class}] += sums;
    report.ranks[process.rank][api] += sums;
  }
}

}  // namespace

IoSums& IoSums::operator+=(const IoSums& other) {
  calls += other.calls;
  failed_calls += other.failed_calls;
  reads += other.reads;
  writes += other.writes;
  unsized += other.unsized;
  read_bytes += other.read_bytes;
  written_bytes += other.written_bytes;
  mapped_bytes += other.mapped_bytes;
  time += other.time;
  timed_bytes += other.timed_bytes;
  transfer_time += other.transfer_time;
  return *this;
}

std::optional<double> IoSums::bandwidth() const {
  if (timed_bytes == 0 || transfer_time == 0) return std::nullopt;
  return static_cast<double>(timed_bytes) * 1e9 / static_cast<double>(transfer_time);
}

std::optional<double> IoAmplification::ratio() const {
  if (asked == 0) return std::nullopt;
  return static_cast<double>(moved) / static_cast<double>(asked);
}

IoAmplification amplification_in(const std::string& name, const IoSumsByApi& file, IoApi api) {
  if (name.empty() || name == kOtherIoNames) return {};  // These may be several files.
  const auto own = file.find(api);
  if (protocol::is_relay(api) || own == file.end()) return {};
  for (auto above = file.begin(); above != own; ++above) {
    if (protocol::is_relay(above->first) || above->second.bytes() == 0) continue;
    return {.asked = above->second.bytes(), .moved = own->second.bytes()};
  }
  return {};
}

IoAmplification IoReport::amplification(IoApi api) const {
  IoAmplification total;
  for (const auto& [name, file] : files) {
    const IoAmplification part = amplification_in(name, file, api);
    total.asked += part.asked;
    total.moved += part.moved;
  }
  return total;
}

IoReport report_io(const Scope& scope) {
  IoReport report;
  read_track(scope, protocol::kIoTrack,
             [&](const trace::TrackedProcess& process, const TrackedThreads& /*threads*/) {
               add_process(report, scope, process);
             });
  return report;
}

}  // namespace mixtrace::analysis
