#include <fmt/core.h>

#include <mutex>
#include <vector>

#include "trace/limits.h"
#include "trace/native/columns.h"
#include "trace/native/fields.h"
#include "trace/native/info_file.h"
#include "trace/native/records.h"
#include "trace/native/sample_writer.h"
#include "trace/native/storage.h"
#include "trace/native/stream_writer.h"
#include "trace/native/table_format.h"
#include "trace/native/track_chunks.h"
#include "trace/text_fields.h"
#include "trace/writer.h"
#include "utils/text.h"

namespace mixtrace::trace::native {
namespace {

struct FunctionBlock {
  std::uint32_t count = 0;
  std::string body;
};

std::vector<FunctionBlock> pack_functions(std::span<const Function> functions) {
  std::vector<FunctionBlock> blocks;
  FieldWriter column;
  for (auto next = functions.begin(); next != functions.end(); column.clear()) {
    FunctionBlock& block = blocks.emplace_back();
    for (; next != functions.end() && column.bytes().size() < kFunctionBlockSize;
         ++next, ++block.count) {
      visit_function(*next, column);
    }
    append_column(block.body, ColumnTag::kFunctions, column.bytes(), Packing::kQuick);
  }
  return blocks;
}

class NativeWriter final : public Writer {
 public:
  NativeWriter(const std::string& directory, const RecordingStart& start,
               const StorageLimits& limits)
      : storage_(directory, encode_info_start(start), limits), sample_tables_(storage_, limits) {}

  ModuleId add_module(const Module& module) override {
    FieldWriter body;
    visit_module(module, body);
    const std::lock_guard lock(mutex_);
    const ModuleId id{define(RecordType::kModule, module_paths_.size(), body.bytes())};
    module_paths_.push_back(module.path);
    return id;
  }

  FunctionId add_functions(std::span<const Function> functions) override {
    const std::vector<FunctionBlock> blocks = pack_functions(functions);
    const std::lock_guard lock(mutex_);
    const FunctionId first{function_count_};
    for (const FunctionBlock& block : blocks) {
      check_count(std::uint64_t{function_count_} + block.count);
      storage_.append_table(make_record(RecordType::kFunctions,
                                        encode_fields(function_count_, block.count), block.body));
      function_count_ += block.count;
    }
    return first;
  }

  SessionId add_session(const Session& session) override {
    FieldWriter body;
    visit_session(session, body);
    const std::lock_guard lock(mutex_);
    const SessionId id{define(RecordType::kSession, sessions_.size(), body.bytes())};
    sessions_.push_back({printable(session.name), session.pid});
    storage_.append_task_line(fmt::format("SESS timestamp={} pid={} sid={} exename=\"{}\"\n",
                                          seconds_text(session.start), session.pid,
                                          sessions_.back().name, printable(session.executable)));
    return id;
  }

  void add_mappings(SessionId session, std::span<const Mapping> mappings) override {
    const std::lock_guard lock(mutex_);
    if (index_of(session) >= sessions_.size()) return;
    const SessionLabel& label = sessions_[index_of(session)];
    FieldWriter body;
    std::string lines;
    for (const Mapping& mapping : mappings) {
      visit_mapping(mapping, body);
      if (mapping.loaded_late && index_of(mapping.module) < module_paths_.size()) {
        lines += fmt::format("DLOP timestamp={} tid={} sid={} base={:x} libname=\"{}\"\n",
                             seconds_text(mapping.since), label.pid, label.name, mapping.bias,
                             printable(module_paths_[index_of(mapping.module)]));
      }
    }
    storage_.append_table(make_record(RecordType::kMappings, encode_fields(session), body.bytes()));
    if (!lines.empty()) storage_.append_task_line(lines);
  }

  std::unique_ptr<StreamWriter> add_stream(const Stream& stream) override {
    FieldWriter body;
    visit_stream(stream, body);
    const std::string time = seconds_text(stream.start);
    const std::lock_guard lock(mutex_);
    const StreamId id{define(RecordType::kStream, stream_count_++, body.bytes())};
    storage_.append_task_line(
        stream.forked
            ? fmt::format("FORK timestamp={} pid={} ppid={}\n", time, stream.pid, stream.parent_pid)
            : fmt::format("TASK timestamp={} tid={} pid={}\n", time, stream.tid, stream.pid));
    return make_stream_writer(storage_, sample_tables_, id, stream);
  }

  void add_renaming(const Renaming& renaming) override {
    FieldWriter body;
    visit_renaming(renaming, body);
    storage_.append_table(make_record(RecordType::kRenaming, {}, body.bytes()));
  }

  void add_enum_definition(const std::string& definition) override {
    storage_.append_table(make_record(RecordType::kEnum, {}, encode_fields(definition)));
  }

  StackId add_stack(const StackNode& node) override { return sample_tables_.add(node); }
  SourceFileId add_source_file(const SourceFile& file) override { return sample_tables_.add(file); }
  LineId add_line(const SampledLine& line) override { return sample_tables_.add(line); }

  void add_track_update(const TrackUpdate& update) override {
    write_track_update(storage_, update);
  }

  void add_gap(const std::string& text) override {
    storage_.append_note(make_record(RecordType::kGap, {}, encode_fields(text)));
  }

  void add_crash_report(const std::string& text) override {
    storage_.append_note(make_record(RecordType::kCrashReport, {}, encode_fields(text)));
  }

  void finish(const RecordingEnd& end) override {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(finished_, true)) storage_.finish(encode_info_end(end));
  }

  std::string failure() const override { return storage_.failure(); }
  std::uint64_t size() const override { return storage_.size(); }
  bool dropped_oldest() const override { return storage_.dropped_oldest(); }

 private:
  struct SessionLabel {
    std::string name;
    std::int32_t pid = 0;
  };

  std::uint32_t define(RecordType type, std::size_t id, std::string_view body) {
    check_count(id + 1);
    storage_.append_table(make_record(type, encode_fields(id), body));
    return static_cast<std::uint32_t>(id);
  }

  void check_count(std::uint64_t count) {
    if (count <= kMaxIds) return;
    storage_.fail(fmt::format(
        "a trace holds at most {} functions, modules, programs or threads; record a shorter run",
        with_commas(kMaxIds)));
  }

  Storage storage_;
  SampleTableWriter sample_tables_;
  std::mutex mutex_;  // Taken before the storage's, so that ids reach the file in order.
  std::vector<std::string> module_paths_;
  std::vector<SessionLabel> sessions_;
  std::uint32_t function_count_ = 1;
  std::uint32_t stream_count_ = 0;
  bool finished_ = false;
};

}  // namespace
}  // namespace mixtrace::trace::native

namespace mixtrace::trace {

std::unique_ptr<Writer> create_trace(const std::string& directory, const RecordingStart& start,
                                     const StorageLimits& limits) {
  return std::make_unique<native::NativeWriter>(directory, start, limits);
}

}  // namespace mixtrace::trace
