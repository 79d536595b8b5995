// Slices of one track must nest, so each row of a topic's lane is a track to Perfetto. It shows
// those of one process and one name together.
#include "views/export/perfetto_topics.h"

#include <fmt/core.h>

#include <map>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "utils/text.h"
#include "views/export/perfetto_fields.h"
#include "views/table/lane_layout.h"

namespace mixtrace::views::perfetto {
namespace {

using Message = protozero::pbf_writer;
using trace::Nanos;

constexpr std::uint32_t kMostRows = 1024;

void add_detail(Message& event, const LaneSink::Detail& detail) {
  if (std::holds_alternative<std::monostate>(detail.value)) return;
  Message message(event, event::kAnnotation);
  message.add_string(annotation::kName, std::string(detail.name));
  std::visit(
      [&]<typename Type>(const Type& value) {
        if constexpr (std::is_same_v<Type, std::string>) {
          message.add_string(annotation::kString, printable(value, true));
        } else if constexpr (std::is_floating_point_v<Type>) {
          message.add_double(annotation::kDouble, value);
        } else if constexpr (std::is_unsigned_v<Type>) {
          message.add_uint64(annotation::kUnsigned, value);
        } else if constexpr (std::is_signed_v<Type>) {
          message.add_int64(annotation::kSigned, value);
        }
      },
      detail.value);
}

class TopicWriter final : public LaneLayout {
 public:
  TopicWriter(const analysis::Scope& scope, Surroundings surroundings, PacketStream& packets)
      : LaneLayout(scope, kMostRows), around_(std::move(surroundings)), packets_(packets) {}

 private:
  // Instants have a row and a name of their own, as one at the edge of an interval would be put
  // inside it, and one between two would be hidden by them.
  static constexpr std::uint32_t kRowOfInstants = kMostRows;

  void put_interval(Lane lane, const Interval& interval) override {
    const std::uint64_t uuid = uuid_of(lane, interval.row);
    write_event(uuid, event::kBegin, interval.begin,
                [&](Message& event) { describe(event, lane, interval.name, interval.details); });
    write_event(uuid, event::kEnd, interval.end, [](Message&) {});
  }

  void put_instant(Lane lane, std::string_view name, Nanos time,
                   std::span<const Detail> details) override {
    write_event(uuid_of(lane, kRowOfInstants), event::kInstant, time,
                [&](Message& event) { describe(event, lane, name, details); });
  }

  void put_sample(Lane lane, Nanos time, double value) override {
    write_event(uuid_of(lane, 0), event::kCounter, time,
                [&](Message& event) { event.add_double(event::kCounterValue, value); });
  }

  void describe(Message& event, Lane lane, std::string_view name,
                std::span<const Detail> details) const {
    event.add_string(event::kCategory, printable(lanes()[trace::index_of(lane)].name));
    event.add_string(event::kName, printable(name));
    for (const Detail& detail : details) add_detail(event, detail);
  }

  std::uint64_t uuid_of(Lane id, std::uint32_t row) {
    std::uint64_t& uuid = uuids_[{id, row}];
    if (uuid != 0) return uuid;
    uuid = ++around_.last_uuid;
    const Info& info = lanes()[trace::index_of(id)];
    const bool names_thread = !info.unit && !info.task->is_process();
    write_packet([&](Message& packet) {
      Message track(packet, packet::kTrackDescriptor);
      track.add_uint64(track::kUuid, uuid);
      track.add_uint64(track::kParent, around_.process_uuid(*info.task));
      track.add_string(track::kName,
                       printable(info.name) + (row == kRowOfInstants ? " (marks)" : "") +
                           (names_thread ? fmt::format(" [{}]", info.task->tid) : ""));
      if (!info.unit) return;
      // Perfetto knows a counter by this message, which protozero would drop if it were empty.
      Message(track, track::kCounter)
          .add_uint32(track::kUnit, info.unit == Unit::kBytes ? track::kBytes : track::kNoUnit);
    });
    return uuid;
  }

  template <typename Fill>
  void write_packet(const Fill& fill) {
    scratch_.clear();
    Message packet(scratch_);
    packet.add_uint32(packet::kSequence, around_.sequence);
    fill(packet);
    packets_.write(scratch_);
  }

  template <typename Fill>
  void write_event(std::uint64_t uuid, std::uint32_t type, Nanos time, const Fill& fill) {
    write_packet([&](Message& packet) {
      packet.add_uint64(packet::kTimestamp, time);
      Message event(packet, packet::kTrackEvent);
      event.add_uint32(event::kType, type);
      event.add_uint64(event::kTrack, uuid);
      fill(event);
    });
  }

  Surroundings around_;
  PacketStream& packets_;
  std::map<std::pair<Lane, std::uint32_t>, std::uint64_t> uuids_;  // By lane and row.
  std::string scratch_;
};

}  // namespace

std::uint64_t write_topics(Topics topics, const analysis::Scope& scope,
                           analysis::FunctionNames& names, Surroundings surroundings,
                           PacketStream& packets) {
  TopicWriter writer(scope, std::move(surroundings), packets);
  writer.draw_topics(topics, names);
  return writer.crowded_out();
}

}  // namespace mixtrace::views::perfetto
