// Perfetto's protobuf format. Each thread is a packet sequence of its own, with its track as the
// default, times as differences and names as small numbers. Perfetto sorts all by time itself.
#include <fmt/core.h>

#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <utility>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/overview.h"
#include "analysis/unique_ids.h"
#include "analysis/value_text.h"
#include "analysis/waits/messages.h"
#include "utils/log.h"
#include "utils/text.h"
#include "views/export/packet_stream.h"
#include "views/export/perfetto_fields.h"
#include "views/export/perfetto_topics.h"
#include "views/export/thread_steps.h"
#include "views/export/viewers.h"

namespace mixtrace::views {
namespace perfetto {
namespace {

using analysis::Step;
using trace::index_of;
using trace::Nanos;
using Message = protozero::pbf_writer;

// Perfetto 47 misplaces slices below 255 levels, and a marker or a message takes one more.
constexpr std::uint32_t kMostLevels = 250;
// For tracks, messages and external events. Its times are absolute, so they may come in any order.
constexpr std::uint32_t kCommonSequence = 1;

// By CodeKind, which is also the interned id. Native functions are most, so they go without.
constexpr const char* kCategories[analysis::kCodeKinds] = {"", "python", "library", "mpi",
                                                           "off-cpu"};

// The value is still to be added.
Message annotate(Message& event, const std::string& name) {
  Message annotation(event, event::kAnnotation);
  annotation.add_string(annotation::kName, name);
  return annotation;
}

void annotate_text(Message& event, const std::string& name, std::string_view text) {
  if (!text.empty()) annotate(event, name).add_string(annotation::kString, printable(text, true));
}

// Numbers stay numbers, so that queries can sum and compare them.
void add_value(Message annotation, const trace::Value& value, symbols::DemangleStyle style) {
  using Format = trace::ValueFormat;
  const Format format = value.format;
  if (format == Format::kDefault || format == Format::kSigned) {
    annotation.add_int64(annotation::kSigned, value.as_signed());
  } else if (format == Format::kUnsigned || format == Format::kOctal) {
    annotation.add_uint64(annotation::kUnsigned, value.as_unsigned());
  } else if (format == Format::kHex || (format == Format::kPointer && value.name.empty())) {
    annotation.add_uint64(annotation::kPointer, value.as_unsigned());
  } else if (format == Format::kFloat) {
    annotation.add_double(annotation::kDouble, static_cast<double>(value.as_float()));
  } else if (format == Format::kBoolean) {
    annotation.add_bool(annotation::kBool, value.as_unsigned() != 0);
  } else if (format == Format::kString || format == Format::kStdString) {
    annotation.add_string(annotation::kString, printable(value.bytes, true));
  } else {
    std::string text;
    analysis::append_value_text(text, value, style);
    annotation.add_string(annotation::kString, text);
  }
}

std::string argument_name(const trace::Value& value, unsigned position) {
  if (value.slot > protocol::kFloatSlots) {
    return fmt::format("fparg{}", value.slot - protocol::kFloatSlots);
  }
  return fmt::format("arg{}", value.slot != 0 ? value.slot : position);
}

// The end of a packet, ready to be copied. A copy of fixed size is a few instructions.
struct Tail {
  std::array<char, 32> bytes{};
  std::uint32_t size = 0;

  Tail() = default;
  Tail(std::uint32_t sequence, const std::string& event) {
    std::string text;
    Message packet(text);
    packet.add_uint32(packet::kSequence, sequence);
    packet.add_message(packet::kTrackEvent, event);
    size = text.copy(bytes.data(), bytes.size());  // At most 6 + 2 + 2 + 2 + 6 + 7 bytes.
  }
};

class Writer {
 public:
  Writer(const analysis::Scope& scope, const DumpConfig& config, Output& out)
      : scope_(scope),
        config_(config),
        packets_(out),
        names_(scope.metadata(), scope.demangle()),
        ids_(scope.metadata()),
        labels_(scope.metadata().functions.size()),
        track_of_stream_(scope.metadata().streams.size()) {
    describe_tracks();
  }

  void write_thread(const analysis::Task& task, ThreadSteps& reader) {
    bool begun = false;
    std::uint32_t depth = 0;
    reader.read(task, [&](const Step& step, Nanos time) {
      if (!begun) [[unlikely]] {
        begin_sequence(track_of_stream_[index_of(step.stream)], time);
        begun = true;
      }
      if (step.kind == Step::kEntry) {
        if (depth++ < kMostLevels) return write_entry(step, time);
        if (scope_.function(step.function).kind != trace::FunctionKind::kOffCpu) too_deep_++;
      } else if (step.kind == Step::kExit) {
        if (--depth < kMostLevels) write_exit(step, time);
      } else {
        write_instant(step, time);
      }
    });
  }

  // An instant at each end, and a flow between them. They need no slice, which a filter may hide.
  void write_messages(const analysis::MessageLog& messages) {
    std::uint64_t flow = 0;
    for (const auto& [send, receive] : messages.matching.messages) {
      const std::optional<End> from = end_of(messages, send), to = end_of(messages, receive);
      const bool is_forward = from && to && from->time <= to->time;
      if (from && to && !is_forward) backward_++;
      flow++;
      if (from) write_end(*from, is_forward ? flow : 0);
      if (to) write_end(*to, is_forward ? flow : 0);
    }
    for (const trace::mpi::Unmatched& unmatched : messages.matching.unmatched) {
      if (const std::optional<End> end = end_of(messages, unmatched.operation)) write_end(*end, 0);
    }
  }

  void write_external_events() {
    std::uint64_t uuid = 0;
    for (const trace::ExternalEvent& external : scope_.metadata().external_events) {
      if (scope_.filters()[index_of(external.marker)].is_absent) continue;
      if (!is_in_view(scope_, external.time)) continue;
      if (uuid == 0) {
        uuid = describe_track([](Message& track) { track.add_string(track::kName, "extern.dat"); });
      }
      write_common_instant(uuid, external.time, [&](Message& event) {
        describe_marker(event, external.marker, external.payload);
      });
    }
  }

  // Comes last, as it numbers its tracks itself.
  void write_topic_tracks(Topics topics) {
    const auto process_uuid = [this](const analysis::Task& task) {
      return track_of_process_.at(ids_.of(task.rank, task.pid));
    };
    crowded_out_ =
        write_topics(topics, scope_, names_, {kCommonSequence, tracks_, process_uuid}, packets_);
  }

  void finish() { packets_.finish(); }

  void explain() const {
    if (too_deep_ > 0) {
      log::warn(
          fmt::format("left out: {} deeper than {} levels, which Perfetto cannot show; "
                      "-F FUNCTION starts further down",
                      count_of(too_deep_, "call"), kMostLevels));
    }
    if (crowded_out_ > 0) {
      log::warn(fmt::format("left out: {} beside too many others; the reports count them",
                            count_of(crowded_out_, "interval")));
    }
    if (backward_ > 0) {
      log::warn(
          fmt::format("no arrow is drawn for {} received, by the clocks, before being sent; "
                      "record with --clock-sync",
                      count_of(backward_, "message")));
    }
  }

 private:
  struct Label {
    std::uint32_t sequence = 0;  // The last that has interned it. The rest holds for that one.
    std::uint32_t id = 0;
    Tail begin;
  };
  struct End {
    const trace::mpi::Operation* operation;
    std::uint64_t track;
    Nanos time;
  };

  template <typename Fill>
  void write_packet(std::uint32_t sequence, const Fill& fill) {
    scratch_.clear();
    Message packet(scratch_);
    packet.add_uint32(packet::kSequence, sequence);
    fill(packet);
    packets_.write(scratch_);
  }

  // Returns its uuid.
  template <typename Fill>
  std::uint64_t describe_track(const Fill& fill) {
    write_packet(kCommonSequence, [&](Message& packet) {
      Message track(packet, packet::kTrackDescriptor);
      track.add_uint64(track::kUuid, ++tracks_);
      fill(track);
    });
    return tracks_;
  }

  void describe_tracks() {
    write_packet(kCommonSequence, [](Message& packet) {
      packet.add_uint32(packet::kSequenceFlags, packet::kStateCleared);
    });
    std::map<std::int32_t, std::string> processes;
    for (const analysis::Task& task : scope_.tasks()) processes[ids_.of(task.rank, task.pid)];
    // The first thread names its process, even if --tid leaves it out.
    for (const analysis::Task& task : analysis::list_tasks(scope_.metadata())) {
      const auto found = processes.find(ids_.of(task.rank, task.pid));
      if (found != processes.end() && (task.is_process() || found->second.empty())) {
        found->second = printable(process_label(task));
      }
    }
    for (const auto& entry : processes) {
      track_of_process_[entry.first] = describe_track([&](Message& track) {
        Message process(track, track::kProcess);
        process.add_int32(track::kPid, entry.first);
        process.add_string(track::kProcessName, entry.second);
      });
    }
    for (const analysis::Task& task : scope_.tasks()) {
      const std::uint64_t uuid = describe_track([&](Message& track) {
        Message thread(track, track::kThread);
        thread.add_int32(track::kPid, ids_.of(task.rank, task.pid));
        thread.add_int32(track::kTid, ids_.of(task.rank, task.tid));
        thread.add_string(track::kThreadName, printable(task.name));
      });
      for (const trace::StreamId stream : task.streams) track_of_stream_[index_of(stream)] = uuid;
    }
  }

  void begin_sequence(std::uint64_t uuid, Nanos time) {
    sequence_++;
    interned_ = 0;
    time_ = time;
    std::string end;
    Message(end).add_uint32(event::kType, event::kEnd);
    end_ = Tail(sequence_, end);
    write_packet(sequence_, [&](Message& packet) {
      packet.add_uint32(packet::kSequenceFlags, packet::kStateCleared);
      {
        Message settings(packet, packet::kDefaults);
        settings.add_uint32(defaults::kClock, clock::kOfSequence);
        Message(settings, defaults::kTrackEvent).add_uint64(event::kTrack, uuid);
      }
      {
        Message snapshot(packet, packet::kClockSnapshot);
        for (const std::uint32_t id : {clock::kBootTime, clock::kOfSequence}) {
          Message reading(snapshot, clock::kInSnapshot);
          reading.add_uint32(clock::kId, id);
          reading.add_uint64(clock::kTimestamp, time);
          reading.add_bool(clock::kIsIncremental, id == clock::kOfSequence);
        }
      }
      Message data(packet, packet::kInternedData);
      for (std::uint32_t index = 1; index < std::size(kCategories); index++) {
        Message category(data, interned::kCategories);
        category.add_uint32(interned::kId, index);
        category.add_string(interned::kText, kCategories[index]);
      }
    });
  }

  static void describe_entry(Message& event, const trace::Function& function, std::uint32_t id) {
    event.add_uint32(event::kType, event::kBegin);
    event.add_uint32(event::kNameId, id);
    const auto category = static_cast<std::uint32_t>(analysis::code_kind(function));
    if (category != 0) event.add_uint32(event::kCategoryId, category);
    if (!function.file.empty()) event.add_uint32(event::kSourceLocationId, id);
  }

  [[gnu::noinline]] void intern(trace::FunctionId id, Label& label) {
    const trace::Function& function = scope_.function(id);
    std::string begin;
    Message event(begin);
    describe_entry(event, function, ++interned_);
    label = {sequence_, interned_, Tail(sequence_, begin)};
    write_packet(sequence_, [&](Message& packet) {
      Message data(packet, packet::kInternedData);
      {
        Message name(data, interned::kEventNames);
        name.add_uint32(interned::kId, label.id);
        name.add_string(interned::kText, printable(names_.of(id)));
      }
      if (function.file.empty()) return;
      Message location(data, interned::kSourceLocations);
      location.add_uint32(interned::kId, label.id);
      location.add_string(interned::kFile, printable(function.file));
      location.add_uint32(interned::kLine, function.line);
    });
  }

  // Such a packet is shorter than 128 bytes, so its length takes one.
  [[gnu::always_inline]] void write_plain(const Tail& tail, Nanos time) {
    char* const start = packets_.reserve();
    start[0] = kPacket << 3 | static_cast<Field>(protozero::pbf_wire_type::length_delimited);
    start[2] = packet::kTimestamp << 3;
    char* to = start + 3;
    to += protozero::add_varint_to_buffer(to, time - std::exchange(time_, time));
    std::memcpy(to, tail.bytes.data(), tail.bytes.size());
    to += tail.size;
    start[1] = static_cast<char>(to - start - 2);
    packets_.commit(to);
  }

  template <typename Fill>
  [[gnu::noinline]] void write_event(Nanos time, const Fill& fill) {
    write_packet(sequence_, [&](Message& packet) {
      packet.add_uint64(packet::kTimestamp, time - std::exchange(time_, time));
      Message event(packet, packet::kTrackEvent);
      fill(event);
    });
  }

  void write_entry(const Step& step, Nanos time) {
    Label& label = labels_[index_of(step.function)];
    if (label.sequence != sequence_) intern(step.function, label);
    if (step.payload.empty() && step.origin == analysis::Origin::kCalled &&
        !step.is_start_estimated) {
      return write_plain(label.begin, time);
    }
    write_event(time, [&](Message& event) {
      describe_entry(event, scope_.function(step.function), label.id);
      annotate_text(event, "entry", entry_remark(step.origin, step.is_start_estimated));
      annotate_text(event, "call_site", analysis::call_site_text(step.payload, scope_.demangle()));
      if (!config_.arguments) return;
      unsigned position = 0;
      for (const trace::Value& value : trace::values_of(step.payload)) {
        add_value(annotate(event, argument_name(value, ++position)), value, scope_.demangle());
      }
    });
  }

  void write_exit(const Step& step, Nanos time) {
    if (step.payload.empty() && step.ending == analysis::Ending::kReturned) {
      return write_plain(end_, time);
    }
    write_event(time, [&](Message& event) {
      event.add_uint32(event::kType, event::kEnd);
      annotate_text(event, "exit", ending_remark(step.ending));
      if (!config_.arguments) return;
      for (const trace::Value& value : trace::values_of(step.payload)) {
        add_value(annotate(event, "retval"), value, scope_.demangle());
      }
    });
  }

  void describe_marker(Message& event, trace::FunctionId marker, std::string_view payload) {
    event.add_string(event::kCategory, "event");
    event.add_string(event::kName, printable(names_.of(marker)));
    annotate_text(event, "data",
                  analysis::event_text(scope_.function(marker), payload,
                                       analysis::EventStyle::kPlain, scope_.demangle()));
  }

  void write_instant(const Step& step, Nanos time) {
    if (step.kind != Step::kMarker && step.kind != Step::kLost) return;
    write_event(time, [&](Message& event) {
      event.add_uint32(event::kType, event::kInstant);
      if (step.kind == Step::kMarker) return describe_marker(event, step.function, step.payload);
      event.add_string(event::kCategory, "event");
      event.add_string(event::kName, std::string(kLostName));
      if (step.lost != 0) annotate(event, "count").add_uint64(annotation::kUnsigned, step.lost);
    });
  }

  template <typename Fill>
  void write_common_instant(std::uint64_t uuid, Nanos time, const Fill& fill) {
    write_packet(kCommonSequence, [&](Message& packet) {
      packet.add_uint64(packet::kTimestamp, time);
      Message event(packet, packet::kTrackEvent);
      event.add_uint32(event::kType, event::kInstant);
      event.add_uint64(event::kTrack, uuid);
      fill(event);
    });
  }

  // Where a send began or a receive was complete, if that is to be shown.
  std::optional<End> end_of(const analysis::MessageLog& messages,
                            trace::mpi::OperationRef ref) const {
    const trace::mpi::Operation& operation = operation_at(messages.logs, ref);
    const bool sends = operation.role == trace::mpi::Role::kSend;
    const trace::mpi::Call* call =
        sends ? &posting_call(messages.logs, ref) : completing_call(messages.logs, ref);
    if (call == nullptr || operation.is_clock_sync()) return std::nullopt;
    const End end{&operation, track_of_stream_[index_of(call->stream)],
                  sends ? call->begin : call->end};
    if (end.track == 0 || !is_in_view(scope_, end.time)) return std::nullopt;
    return end;
  }

  void write_end(const End& end, std::uint64_t flow) {
    const trace::mpi::Operation& operation = *end.operation;
    const bool sends = operation.role == trace::mpi::Role::kSend;
    write_common_instant(end.track, end.time, [&](Message& event) {
      event.add_string(event::kCategory, "message");
      event.add_string(event::kName, sends ? "message sent" : "message received");
      if (flow != 0) event.add_fixed64(sends ? event::kFlow : event::kFlowEnd, flow);
      annotate(event, sends ? "to" : "from").add_int64(annotation::kSigned, operation.peer);
      annotate(event, "tag").add_int64(annotation::kSigned, operation.tag);
      annotate(event, "bytes").add_uint64(annotation::kUnsigned, operation.bytes);
    });
  }

  const analysis::Scope& scope_;
  const DumpConfig& config_;
  PacketStream packets_;
  analysis::FunctionNames names_;
  const analysis::UniqueIds ids_;
  std::vector<Label> labels_;                   // By function.
  std::vector<std::uint64_t> track_of_stream_;  // 0 if it is not selected.
  std::map<std::int32_t, std::uint64_t> track_of_process_;
  std::string scratch_;
  std::uint64_t tracks_ = 0, too_deep_ = 0, backward_ = 0, crowded_out_ = 0;

  // Of the thread being written.
  std::uint32_t sequence_ = kCommonSequence;
  std::uint32_t interned_ = 0;
  Nanos time_ = 0;
  Tail end_;
};

}  // namespace
}  // namespace perfetto

void dump_perfetto(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  const analysis::Scope scope(reader, config.selection);
  perfetto::Writer writer(scope, config, out);
  ThreadSteps tracks(scope, out);
  for (const analysis::Task& task : scope.tasks()) writer.write_thread(task, tracks);
  if (!out.closed()) writer.write_messages(analysis::read_messages(reader));
  writer.write_external_events();
  if (!out.closed()) writer.write_topic_tracks(config.topics);
  writer.finish();
  finish_view(scope, tracks.finish(), out);
  if (!out.closed()) writer.explain();
}

}  // namespace mixtrace::views
