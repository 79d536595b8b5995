#include "cmds/show.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "analysis/messages/clock_sync.h"
#include "analysis/tracks.h"
#include "cmds/output_file.h"
#include "cmds/pager.h"
#include "compat/read/open_options.h"
#include "compat/read/saved_symbols.h"
#include "symbols/demangle.h"
#include "trace/directory_error.h"
#include "trace/events.h"
#include "trace/job/layout.h"
#include "trace/kernel_events.h"
#include "utils/environment.h"
#include "utils/log.h"
#include "utils/written_file.h"

namespace mixtrace::cmds {
namespace {

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

// As in uftrace, the start and end of a thread count as records, unless under --no-event.
bool has_records(const trace::Reader& reader) {
  const trace::Metadata& metadata = reader.metadata();
  for (std::uint32_t stream = 0; stream < metadata.streams.size(); stream++) {
    if (!reader.chunks(trace::StreamId{stream}).empty()) return true;
  }
  return !metadata.ranks.empty() || analysis::has_any_track(reader) || !metadata.start.no_events;
}

bool has_kernel_records(const trace::Metadata& metadata) {
  return std::any_of(metadata.functions.begin(), metadata.functions.end(), [&](const auto& each) {
    const std::string& module = metadata.modules[trace::index_of(each.module)].path;
    return module == trace::kKernelModule ||
           (module == trace::kEventModule && trace::is_tracepoint(each));
  });
}

}  // namespace

bool is_capable_terminal(int fd) { return ::isatty(fd) != 0 && variable("TERM") != "dumb"; }

std::string directory_to_read(const Options& options) {
  if (options.directory) return *options.directory;
  std::string usual = recorder::Config().directory;
  if (exists(usual)) return usual;
  if ((exists("info") && exists("task.txt")) || trace::is_job(".")) return ".";
  return exists("ftrace.dir") ? "ftrace.dir" : usual;
}

trace::JobOptions job_options(const Options& options) {
  const std::string& saved = options.record.values.symbol_directory;
  const analysis::Selection& selection = options.selection;
  const trace::uftrace::ReadOptions reading{
      .demangler =
          [](std::string_view symbol) {
            return symbols::demangle(symbol, symbols::DemangleStyle::kSimple);
          },
      .symbols = saved.empty() ? nullptr : std::make_shared<trace::SavedSymbols>(saved),
      .events_outside_calls =
          selection.events_outside_calls || selection.kernel_outside_calls || selection.kernel_only,
      .library_names = options.replay.library_names};
  return {.ranks = options.ranks,
          .open = trace::uftrace::open_options(reading),
          .align_clocks = trace::mpi::align_clocks};
}

void show(const Options& options, const std::function<void(views::Output&)>& write) {
  std::optional<OutputFile> file;
  if (options.output_file.value_or("-") != "-") file.emplace(*options.output_file);
  const int fd = file ? file->fd() : STDOUT_FILENO;
  const bool terminal = ::isatty(fd) != 0;
  const bool capable = is_capable_terminal(fd);
  const bool colour =
      options.colour.value_or(options.html || (capable && variable("NO_COLOR").empty()));

  std::optional<Pager> pager;
  if (capable && options.pager && !file) pager.emplace();
  std::signal(SIGPIPE, SIG_IGN);  // A reader that has seen enough is no failure.
  views::Output out(pager ? pager->fd() : fd,
                    {.colour = colour, .interactive = terminal, .html = options.html});
  write(out);
  out.finish();
  if (file) return file->keep();
  if (!is_fully_written(fd)) throw Error("cannot write the output", errno_text(errno));
}

void show_trace(const Options& options,
                const std::function<void(const trace::Reader&, views::Output&)>& view) {
  const auto reader = trace::open_job(directory_to_read(options), job_options(options));
  if (options.command_id() != kInfo && !has_records(*reader)) {
    throw trace::DirectoryError(trace::kCannotOpen + directory_to_read(options),
                                "No data available", "record with wider filters");
  }
  show(options, [&](views::Output& out) { view(*reader, out); });
  if (options.selection.kernel_only && !has_kernel_records(reader->metadata())) {
    log::warn("--kernel-only leaves nothing; record with -k, or with -E SYSTEM:NAME@kernel");
  }
}

}  // namespace mixtrace::cmds
