#include "cmds/record_program.h"

#include <fmt/core.h>

#include <filesystem>

#include "cmds/run.h"
#include "cmds/temporary_directory.h"
#include "recorder/job/rank_environment.h"
#include "recorder/network/sender.h"
#include "trace/job/claim.h"
#include "trace/job/directory.h"
#include "utils/log.h"
#include "views/script/recording_script.h"

namespace mixtrace::cmds {
namespace {

using namespace std::chrono_literals;
using recorder::network::Placement;

// How long after connecting a server's silence means that it is uftrace's. That costs a rank its
// job directory, so ranks wait longer.
constexpr auto kTimeForGreeting = 1500ms;
constexpr auto kRankTimeForGreeting = 5s;

// The trace is recorded here as usual, and sent when it is complete.
class Delivery {
 public:
  Delivery(const Options& options, recorder::Config& config) : options_(options), config_(config) {
    config.directory = temporary_.path() + "/recorded";
    config.is_sent = config.quiet = true;
  }

  // Before the program starts, so that a wrong host costs no run.
  void connect(const trace::RecordingStart& start) {
    rank_ = start.rank;
    name_ = trace::expand_pattern(options_.directory.value_or(recorder::Config().directory),
                                  std::max(rank_, 0), start.system.hostname);
    sender_.emplace(*options_.host, options_.port, own_name());
  }

  void send() {
    const std::string directory = trace_directory();
    const bool is_mixtrace =
        sender_->is_mixtrace(rank_ == trace::kNoRank ? kTimeForGreeting : kRankTimeForGreeting);
    const auto reader = trace::open_trace(directory);
    // A launcher is not traced, and its ranks send for themselves.
    const bool has_program = !reader->metadata().sessions.empty();
    if (has_program && is_mixtrace) {
      sender_->send_native(directory, placement(directory));
    } else if (has_program) {
      const views::DumpConfig config{.directory = directory,
                                     .uftrace_directory = temporary_.path() + "/converted"};
      views::Output nowhere(-1, {.interactive = true});
      views::dump_uftrace(*reader, config, nowhere);
      sender_->send_uftrace(config.uftrace_directory);
    }
    const std::string stored = sender_->finish();
    if (has_program && !options_.record.quiet && rank_ <= 0) {
      log::note(fmt::format("sent the recording to {}, as {}", *options_.host, stored));
    }
  }

  void keep_here() const {
    const std::string directory = own_name();
    trace::prepare_directory(directory);
    std::filesystem::copy(trace_directory(), directory);
    log::warn("the recording is kept here instead, in " + directory);
  }

 private:
  // uftrace's server would let the ranks of one name move each other aside.
  std::string own_name() const {
    return rank_ == trace::kNoRank ? name_ : fmt::format("{}.rank-{}", name_, rank_);
  }

  std::string trace_directory() const {
    return rank_ == trace::kNoRank ? config_.directory
                                   : trace::rank_directory(config_.directory, rank_);
  }

  // A `record` outside the launcher and its ranks name their run by that one's own trace.
  Placement placement(const std::string& directory) const {
    Placement placement{.rank = rank_, .directory = name_};
    if (rank_ == trace::kNoRank) {
      placement.identity.run = "record " + trace::fingerprint_of(directory);
      return placement;
    }
    placement.identity = trace::read_job_file(config_.directory).value_or(trace::JobIdentity{});
    if (config_.outer) {
      placement.identity.run = "record " + config_.outer->fingerprint;
    } else if (const auto environment = recorder::find_rank_environment()) {
      placement.is_unique = environment->is_unique && environment->count != 1;
    }
    return placement;
  }

  const Options& options_;
  const recorder::Config& config_;
  const TemporaryDirectory temporary_;
  std::int32_t rank_ = trace::kNoRank;
  std::string name_;
  std::optional<recorder::network::Sender> sender_;
};

int deliver(Delivery& delivery) {
  const int status = reporting_errors([&] {
    delivery.send();
    return 0;
  });
  if (status != 0) delivery.keep_here();
  return status != 0 ? 1 : 0;
}

}  // namespace

Options without_recording_filters(Options options) {
  options.selection = selection_without(kActsOnce, options);
  options.selection.phase = filter::Phase::kLiveReplay;
  return options;
}

int record_program(const Options& options, recorder::Config config) {
  std::optional<views::RecordingScript> script;
  const trace::Nanos time_filter = config.filters.min_duration_ns;
  if (options.script && options.command_id() != kScript) {
    script.emplace(script_config(options, /*recording=*/true), config.filters);
    config.filters.min_duration_ns = 0;
    config.wrap_writer = [&](std::unique_ptr<trace::Writer> writer) {
      return script->watch(std::move(writer));
    };
  }
  std::optional<Delivery> delivery;
  if (options.host && !config.saves_nothing && options.command_id() != kScript)
    delivery.emplace(options, config);
  config.before_start = [&](trace::RecordingStart& start) {
    start.time_filter = time_filter;
    if (script) script->load();
    if (delivery) delivery->connect(start);
  };

  const int program_status = recorder::record(config);
  const int delivery_status = delivery ? deliver(*delivery) : 0;
  if (program_status != 0) return program_status;
  return script && script->exit_status() != 0 ? script->exit_status() : delivery_status;
}

}  // namespace mixtrace::cmds
