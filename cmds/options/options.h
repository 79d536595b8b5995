// What the command line asks for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "cmds/options/command.h"
#include "cmds/options/option_table.h"
#include "recorder/record.h"
#include "views/export/dump.h"
#include "views/text/commands.h"

namespace mixtrace::cmds {

struct Options {
  enum class Request { kRun, kHelp, kUsage, kVersion };

  Request request = Request::kRun;
  const Command* command = nullptr;  // Null without a command word, which means `live`.
  std::vector<std::string> operands;
  std::string command_line;        // As typed.
  std::vector<std::string> words;  // With the option files' in place of --opt-file.

  std::vector<Use> uses;  // In the order in which they were applied.

  std::optional<std::string> directory;
  trace::RankSet ranks;        // Empty for all.
  std::optional<bool> colour;  // By default it depends on the terminal.
  bool pager = true;
  bool html = false;
  std::optional<std::string> output_file;  // -o
  std::optional<std::string> log_file;
  int verbosity = 0;

  // What recording and several views share. The functions below hand it out.
  analysis::Selection selection;
  // Those parts of it that were given, since a running recording keeps the others as they are.
  struct Settings {
    std::optional<bool> tracing;
    std::optional<std::uint32_t> max_depth;
    std::optional<trace::Nanos> min_duration;
    std::optional<filter::PatternLanguage> language;
  } settings;
  std::optional<std::string> fields;
  bool srcline = false;
  std::vector<const views::Topic*> topics;  // Those asked for, as typed. See chosen_topic().

  std::optional<int> agent_pid;  // live -p
  bool keep_pid = false;
  bool keep_recording = false;  // live --record
  bool list_events = false;     // live --list-event
  bool with_report = false;     // live --report

  std::optional<std::string> diff_directory;
  bool list_symbols = false;     // info --symbols
  bool describe_system = false;  // info --system
  std::optional<std::string> script;

  std::optional<std::string> host;
  std::uint16_t port = 8090;
  std::string bind_address;  // Empty for loopback.
  std::string run_command;

  // What only one of them takes.
  recorder::Config record;
  views::ReplayConfig replay;
  views::ReportConfig report;
  views::DumpConfig dump;

  CommandId command_id() const { return command != nullptr ? command->id : kLive; }
};

// Applies again the options that have this trait, or those that lack it, to a fresh start.
analysis::Selection selection_with(Trait trait, const Options& options);
analysis::Selection selection_without(Trait trait, const Options& options);

// Throws Error if no program is given.
recorder::Config record_config(const Options& options);
views::ReplayConfig replay_config(const Options& options);
views::ReportConfig report_config(const Options& options);
views::GraphConfig graph_config(const Options& options);

}  // namespace mixtrace::cmds
