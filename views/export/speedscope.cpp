// speedscope's evented profiles, one for each thread. The frames come last, once they are known.
#include <fmt/core.h>

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "analysis/function_names.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"
#include "utils/version.h"
#include "views/common/escape.h"
#include "views/common/format.h"
#include "views/export/thread_steps.h"
#include "views/export/viewers.h"

namespace mixtrace::views {
namespace {

using analysis::Step;
using trace::Nanos;

// At about 80 bytes each, more would pass the longest string that a browser can hold.
constexpr std::uint64_t kMostCallsThatOpen = 5'000'000;

constexpr std::string_view kEstimatedStartName = "[estimated start]";

class SpeedscopeWriter {
 public:
  SpeedscopeWriter(const analysis::Scope& scope, Output& out)
      : scope_(scope),
        out_(out),
        names_(scope.metadata(), scope.demangle()),
        frame_of_function_(scope.metadata().functions.size(), kNoFrame) {
    out_.write(fmt::format(R"({{"$schema":"https://www.speedscope.app/file-format-schema.json",)"
                           R"("exporter":"mixtrace@{}","name":"{}","profiles":[)",
                           version(), json_text(file_name(scope.metadata().start.executable))));
  }

  void write_profile(const analysis::Task& task, ThreadSteps& reader) {
    bool begun = false;
    Nanos first = 0, last = 0;
    const auto write_event = [&](char type, std::uint32_t frame, Nanos time) {
      if (!begun) begin_profile(task);
      last = std::max(time, origin_) - origin_;
      char* to = out_.reserve(4 * kLongestNumber);
      if (begun) *to++ = ',';
      to = put_text(to, "\n{\"type\":\"");
      *to++ = type;
      to = put_decimal(put_text(to, "\",\"frame\":"), frame);
      out_.commit(put_text(put_decimal(put_text(to, ",\"at\":"), last), "}"));
      if (!std::exchange(begun, true)) first = last;
    };
    // The format has no place for remarks, so a frame of no length stands for one.
    const auto write_remark = [&](std::string_view remark, Nanos time) {
      for (const char type : {'O', 'C'}) write_event(type, find_frame(remark, {}), time);
    };
    reader.read(task, [&](const Step& step, Nanos time) {
      if (step.kind == Step::kEntry) {
        write_event('O', frame_of(step.function), time);
        if (step.is_start_estimated) write_remark(kEstimatedStartName, time);
        calls_++;
      } else if (step.kind == Step::kExit) {
        write_event('C', frame_of(step.function), time);
        if (step.ending == analysis::Ending::kUnfinished) unfinished_++;
      } else if (step.kind == Step::kLost) {
        write_remark(kLostName, time);
      }
    });
    if (begun) out_.write(fmt::format(R"(],"startValue":{},"endValue":{}}})", first, last));
  }

  void finish() { out_.write("],\n\"shared\":{\"frames\":[" + frames_ + "]}}\n"); }

  void explain() const {
    if (unfinished_ > 0) {
      log::note(count_of(unfinished_, "call") +
                " never returned; speedscope shows such a call as ending with its thread");
    }
    if (calls_ > kMostCallsThatOpen) {
      log::note(count_of(calls_, "call") +
                " are more than speedscope can open; leave the short ones out, as with -t 10us");
    }
  }

 private:
  static constexpr std::uint32_t kNoFrame = UINT32_MAX;

  void begin_profile(const analysis::Task& task) {
    out_.write(fmt::format(R"({}{{"type":"evented","name":"{}","unit":"nanoseconds","events":[)",
                           profiles_++ == 0 ? "\n" : ",\n", json_text(thread_label(task))));
  }

  std::uint32_t frame_of(trace::FunctionId id) {
    std::uint32_t& frame = frame_of_function_[trace::index_of(id)];
    if (frame == kNoFrame) frame = find_frame(names_.of(id), scope_.function(id));
    return frame;
  }

  // Functions of one name are one frame, as they are one row of `report`.
  std::uint32_t find_frame(std::string_view name, const trace::Function& function) {
    const auto [entry, is_new] = frame_of_name_.try_emplace(name, frame_of_name_.size());
    if (!is_new) return entry->second;
    frames_ += fmt::format(R"({}{{"name":"{}")", frames_.empty() ? "\n" : ",\n", json_text(name));
    if (!function.file.empty()) {
      frames_ += fmt::format(R"(,"file":"{}","line":{})", json_text(function.file), function.line);
    }
    frames_ += '}';
    return entry->second;
  }

  const analysis::Scope& scope_;
  Output& out_;
  analysis::FunctionNames names_;
  std::vector<std::uint32_t> frame_of_function_;
  std::unordered_map<std::string_view, std::uint32_t> frame_of_name_;
  std::string frames_;
  // Times count from here, as readers hold them in doubles.
  const Nanos origin_ = scope_.reader().time_zero();
  std::uint64_t profiles_ = 0, calls_ = 0, unfinished_ = 0;
};

}  // namespace

void dump_speedscope(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  const analysis::Scope scope(reader, config.selection);
  SpeedscopeWriter writer(scope, out);
  ThreadSteps thread_steps(scope, out);
  for (const analysis::Task& task : scope.tasks()) writer.write_profile(task, thread_steps);
  writer.finish();
  finish_view(scope, thread_steps.finish(), out);
  if (!out.closed()) writer.explain();
}

}  // namespace mixtrace::views
