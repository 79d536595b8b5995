#include "cmds/options/option_table.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "cmds/options/filter_options.h"
#include "cmds/options/options.h"
#include "cmds/options/topics.h"
#include "cmds/options/tracks.h"
#include "trace/text_fields.h"
#include "utils/typed_values.h"
#include "views/common/fields.h"

namespace mixtrace::cmds {
namespace {

using Value = std::string_view;

constexpr CommandSet kFiltering = kRecording | kAnalysis;
constexpr CommandSet kReporting = kReport | kLive;
constexpr CommandSet kLayouts = kReplaying | kReport | kGraph;
constexpr CommandSet kPrinting = kLayouts | kInfo | kDump;

// For an option that only tunes uftrace's internals, or whose effect holds anyway.
void accept(Options& /*options*/, Value /*value*/) {}

std::string non_empty(Value value) {
  if (value.empty()) throw BadValue{"it is empty"};
  return std::string(value);
}

template <Options::Request kRequest>
void request(Options& options, Value /*value*/) {
  options.request = kRequest;
}

void set_directory(Options& options, Value value) {
  while (value.size() > 1 && value.ends_with('/')) value.remove_suffix(1);
  options.directory = non_empty(value);
}

void set_colour(Options& options, Value value) {
  options.colour = parse_on_off(value);
  if (!options.colour) parse_name(value, {"yes", "no", "auto"});
}

void raise_verbosity(Options& options, Value /*value*/) {
  options.verbosity = std::min(options.verbosity + 1, 3);
}

template <filter::RuleOption::Kind kKind>
void add_rule(Options& options, Value value) {
  options.selection.rules.push_back({kKind, non_empty(value)});
}

template <filter::PatchOption::Kind kKind>
void add_patch(Options& options, Value value) {
  options.record.filters.patches.push_back({kKind, non_empty(value)});
}

void set_depth(Options& options, Value value) {
  options.settings.max_depth = options.selection.max_depth = parse_number(value, 1, 65534);
}

void set_language(Options& options, Value value) {
  using enum filter::PatternLanguage;
  options.settings.language = options.selection.language = parse_choice<filter::PatternLanguage>(
      value, {{"regex", kRegex}, {"glob", kGlob}, {"simple", kSimple}});
}

void set_demangling(Options& options, Value value) {
  using enum symbols::DemangleStyle;
  if (const auto on = parse_on_off(value)) value = *on ? "simple" : "no";
  options.selection.demangle = parse_choice<symbols::DemangleStyle>(
      value, {{"simple", kSimple}, {"full", kFull}, {"no", kNone}});
}

void add_threads(Options& options, Value list) {
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find_first_of(",;", start), list.size());
    options.selection.tids.push_back(parse_number(list.substr(start, end - start), 1, INT32_MAX));
    start = end + 1;
  }
}

void add_ranks(Options& options, Value list) {
  const auto rank = [](Value text) {
    const auto number = trace::parse_number<std::int32_t>(text);
    if (number < 0) throw BadValue{"it is no list of ranks", "write it as in 0,4-7"};
    return *number;
  };
  do {
    Value range = trace::take_until(list, ',');
    const bool has_end = range.find('-') != range.npos;
    const std::int32_t first = rank(trace::take_until(range, '-'));
    const std::int32_t last = has_end ? rank(range) : first;
    if (last < first) throw BadValue{"a range runs backwards", "put the lower rank first"};
    options.ranks.add(first, last);
  } while (!list.empty());
}

void add_events(Options& options, Value value) {
  options.list_events |= value == "list";
  if (value != "list") options.record.values.events.push_back(non_empty(value));
  options.selection.events = true;
}

void trace_nested_library_calls(Options& options, Value /*value*/) {
  options.record.library_calls = planner::LibraryCalls::kNested;
  options.record.force = true;
}

std::uint64_t positive_size(Value value) {
  const std::uint64_t size = parse_size(value);
  if (size == 0) throw BadValue{"it is zero", "give a size such as 512K or 2G"};
  return size;
}

void set_clock(Options& options, Value value) {
  options.record.clock = parse_choice<clockid_t>(value, {{"mono", CLOCK_MONOTONIC},
                                                         {"mono_raw", CLOCK_MONOTONIC_RAW},
                                                         {"boot", CLOCK_BOOTTIME},
                                                         {"realtime", CLOCK_REALTIME}});
}

void set_format(Options& options, Value value) {
  using enum views::DumpFormat;
  struct Format {
    CommandSet commands;
    views::TableFormat table = views::TableFormat::kText;
    views::DumpFormat dump = kRaw;
    bool html = false;
  };
  const auto format =
      parse_choice<Format>(value, {{"normal", {kAllCommands}},
                                   {"csv", {kReport, views::TableFormat::kCsv}},
                                   {"json", {kReport, views::TableFormat::kJson}},
                                   {"html", {.commands = kLayouts, .html = true}},
                                   {"chrome", {.commands = kDump, .dump = kChrome}},
                                   {"flame-graph", {.commands = kDump, .dump = kFlameGraph}},
                                   {"graphviz", {.commands = kDump, .dump = kGraphviz}},
                                   {"mermaid", {.commands = kDump, .dump = kMermaid}}});
  if ((format.commands & options.command_id()) == 0) {
    throw BadValue{"this command has no such format", "see --help"};
  }
  options.report.format = format.table;
  options.dump.format = format.dump;
  options.html = format.html;
}

void set_diff_policy(Options& options, Value list) {
  using Policy = views::DiffPolicy;
  using Setting = std::pair<bool Policy::*, bool>;
  for (const std::string& word : views::split_words(list)) {
    const auto [member, value] =
        parse_choice<Setting>(word, {{"abs", {&Policy::by_magnitude, true}},
                                     {"no-abs", {&Policy::by_magnitude, false}},
                                     {"percent", {&Policy::percent, true}},
                                     {"no-percent", {&Policy::percent, false}},
                                     {"compact", {&Policy::full, false}},
                                     {"full", {&Policy::full, true}}});
    options.report.diff.*member = value;
  }
}

template <views::DumpFormat kFormat>
void set_dump_format(Options& options, Value /*value*/) {
  options.dump.format = kFormat;
}

// Columns: name, letter, value, commands, help, effect, traits, alias.
// clang-format off
constexpr Option kGeneral[] = {
    {"data", 'd', "DIR", kAllCommands, "The data directory (uftrace.data)", set_directory,
     kReachesOutside},
    {"color", 0, "WHEN", kAllCommands, "Use colour: yes, no or auto (auto)", set_colour,
     0, "colour"},
    {"no-pager", 0, "", kAllCommands, "Do not page output on a terminal",
     [](Options& o, Value) { o.pager = false; }},
    {"opt-file", 0, "FILE", kAllCommands, "Read more options from FILE", accept,
     kNamesOptionFile | kReachesOutside},
    {"logfile", 0, "FILE", kAllCommands, "Append messages to FILE, not to standard error",
     [](Options& o, Value v) { o.log_file = non_empty(v); }, kReachesOutside},
    {"verbose", 'v', "", kAllCommands, "Print debug messages; repeat for more", raise_verbosity,
     0, "debug"},
    {"debug-domain", 0, "LIST", kAllCommands, "The same as -v", raise_verbosity},
    {"help", 'h', "", kAllCommands, "List the options", request<Options::Request::kHelp>},
    {"usage", 0, "", kAllCommands, "List the commands", request<Options::Request::kUsage>},
    {"version", 'V', "", kAllCommands, "Print the version and features",
     request<Options::Request::kVersion>},
};

constexpr Option kSelection[] = {
    {"filter", 'F', "PATTERN", kFiltering, "Keep only these functions and what they call",
     add_rule<filter::RuleOption::kFilter>, kIsFilter | kGoesToAgent},
    {"notrace", 'N', "PATTERN", kFiltering, "Drop these functions and what they call",
     add_rule<filter::RuleOption::kNotrace>, kIsFilter | kGoesToAgent},
    {"depth", 'D', "N", kFiltering, "Drop calls nested deeper than N",
     set_depth, kIsFilter | kActsOnce | kGoesToAgent},
    {"time-filter", 't', "TIME", kFiltering, "Drop calls shorter than TIME, such as 1ms",
     set_time_filter, kIsFilter | kActsOnce | kGoesToAgent},
    {"match", 0, "LANGUAGE", kFiltering, "Patterns are regex, glob or simple (regex)", set_language,
     kIsFilter | kGoesToAgent},
    {"tid", 0, "TID,...", kAnalysis, "Show only these threads", add_threads, kIsFilter},
    {"rank", 0, "LIST", kAnalysis | kInfo, "Show only these MPI ranks, as in 0,4-7", add_ranks,
     kChoosesRanks},
    {"no-libcall", 0, "", kFiltering, "Drop library calls",
     [](Options& o, Value) { o.selection.library_calls = false; }, kIsFilter | kActsOnce},
    {"no-samples", 0, "", kFiltering, "Under -t, leave out the time of the short calls",
     [](Options& o, Value) { o.selection.samples = false; }, kIsFilter | kActsOnce},
    {"demangle", 0, "STYLE", kFiltering, "C++ names: simple, full or no (simple)", set_demangling,
     kIsFilter | kActsOnce},
    {"srcline", 0, "", kFiltering, "Save, or show, each function's file and line",
     [](Options& o, Value) { o.srcline = true; }},
    {"caller-filter", 'C', "PATTERN", kFiltering, "Keep only the call paths that lead to these",
     add_rule<filter::RuleOption::kCaller>, kIsFilter | kGoesToAgent},
    {"hide", 'H', "PATTERN", kAnalysis, "Drop these functions, but keep what they call",
     add_rule<filter::RuleOption::kHide>, kIsFilter},
    {"size-filter", 'Z', "N", kFiltering, "Drop functions smaller than N bytes",
     [](Options& o, Value v) { o.selection.min_size = parse_number(v, 0, UINT32_MAX); },
     kIsFilter | kActsOnce},
    {"loc-filter", 'L', "FILE[@hide]", kFiltering, "Keep, or hide, the functions of a source file",
     add_rule<filter::RuleOption::kLocation>, kIsFilter, "loc-filter-warning"},
    {"time-range", 'r', "[A]~[B]", kAnalysis, "Show only this interval, such as 1ms~2ms",
     set_time_range, kIsFilter},
    {"trigger", 'T', "PATTERN@ACTION,...", kFiltering, "Act on these functions, as in f@depth=2",
     add_rule<filter::RuleOption::kTrigger>, kIsFilter | kGoesToAgent},
    {"trace", 0, "on|off", kFiltering, "Start with tracing on or off (on)", set_initial_tracing,
     kIsFilter | kActsOnce | kGoesToAgent},
    {"disable", 0, "", kFiltering, "The old spelling of --trace=off",
     [](Options& o, Value) { o.settings.tracing = o.selection.starts_tracing = false; },
     kIsFilter | kActsOnce | kGoesToAgent},
    {"no-event", 0, "", kFiltering, "Drop events, unless -E is given",
     [](Options& o, Value) { o.selection.events = !o.record.values.events.empty(); },
     kIsFilter | kActsOnce},
    {"no-sched", 0, "", kFiltering, "Drop scheduler events",
     [](Options& o, Value) { o.selection.scheduler_events = false; }, kIsFilter},
    {"no-sched-preempt", 0, "", kAnalysis, "Hide pre-emptions",
     [](Options& o, Value) { o.selection.preemptions = false; }, kIsFilter},
    {"cpu-time-filter", 0, "TIME", kAnalysis, "Hide calls that spent less than TIME on a CPU",
     [](Options& o, Value v) { o.selection.min_cpu_time = parse_time(v); }, kIsFilter},
    {"event-full", 0, "", kAnalysis, "Show events outside functions too",
     [](Options& o, Value) { o.selection.events_outside_calls = true; }, kIsFilter},
    {"kernel-only", 0, "", kAnalysis, "Show kernel functions and tracepoints only",
     [](Options& o, Value) { o.selection.kernel_only = true; }, kIsFilter},
    {"kernel-full", 0, "", kAnalysis, "Show kernel functions outside user functions too",
     [](Options& o, Value) { o.selection.kernel_outside_calls = true; }, kIsFilter},
    {"kernel-skip-out", 0, "", kAnalysis, "Hide those, as is the default",
     [](Options& o, Value) { o.selection.kernel_outside_calls = false; }, kIsFilter},
    {"with-syms", 0, "DIR", kFiltering, "Take symbols from DIR, such as an earlier trace",
     [](Options& o, Value v) { o.record.values.symbol_directory = non_empty(v); }, kReachesOutside},
};

const Option kRecordingOptions[] = {
    {"patch", 'P', "PATTERN[@MODULE]", kRecording, "Trace these functions: . is all, @* every module",
     add_patch<filter::PatchOption::kPatch>},
    {"unpatch", 'U', "PATTERN[@MODULE]", kRecording, "Leave these functions alone",
     add_patch<filter::PatchOption::kUnpatch>},
    {"nest-libcall", 'l', "", kRecording, "Trace the library calls of libraries too",
     trace_nested_library_calls},
    {"force", 0, "", kRecording | kMerge, "Run a program with nothing to trace; merge different runs",
     [](Options& o, Value) { o.record.force = true; }},
    {"estimate-return", 'e', "", kRecording, "Intercept no return, and estimate durations",
     [](Options& o, Value) { o.record.estimate_returns = true; }},
    {"no-prune", 0, "", kRecording, "Under -t, hook even functions that cannot be slow",
     [](Options& o, Value) { o.record.prune = false; }},
    {"no-mpi", 0, "", kRecording, "Do not record MPI messages and collectives",
     [](Options& o, Value) { o.record.mpi = false; }},
    {"clock-sync", 0, "", kRecording, "Measure the ranks' clocks; every rank must be given this",
     [](Options& o, Value) { o.record.clock_sync = true; }},
    {"track", 0, "LIST", kRecording, track_help(), add_tracks},
    {"no-python", 0, "", kRecording, "Trace native code only, even where Python runs",
     [](Options& o, Value) { o.record.python = false; }},
    {"quiet", 'q', "", kRecording, "Print no closing summary",
     [](Options& o, Value) { o.record.quiet = true; }},
    {"max-size", 0, "SIZE", kRecording | kRecv,
     "Bound the trace, keeping the newest calls; recv: refuse more (64G)",
     [](Options& o, Value v) { o.record.max_size = positive_size(v); }},
    {"max-stack", 0, "N", kRecording, "Follow at most N nested calls per thread (1024)",
     [](Options& o, Value v) { o.record.max_stack = parse_number(v, 1, protocol::kLargestMaxDepth); }},
    {"buffer", 'b', "SIZE", kRecording, "The size of each thread's buffer",
     [](Options& o, Value v) { o.record.buffer_size = positive_size(v); }},
    {"num-thread", 0, "N", kRecording, "Write the trace on N threads",
     [](Options& o, Value v) { o.record.writer_threads = parse_number(v, 0, INT32_MAX); }},
    {"rt-prio", 0, "N", kRecording, "Give those threads real-time priority N (1 to 99)",
     [](Options& o, Value v) { o.record.writer_priority = parse_number(v, 1, 99); }},
    {"clock", 0, "CLOCK", kRecording, "mono, mono_raw, boot or realtime (mono)", set_clock},
    {"no-pltbind", 0, "", kRecording, "Run with LD_BIND_NOT=1",
     [](Options& o, Value) { o.record.no_plt_bind = true; }},
    {"no-randomize-addr", 0, "", kRecording, "Run without address randomisation",
     [](Options& o, Value) { o.record.no_randomize_addresses = true; }},
    {"time", 0, "", kRecording, "Print elapsed, system and user time afterwards",
     [](Options& o, Value) { o.record.print_time = true; }},
    {"libmcount-path", 0, "DIR", kRecording, "Look for the runtime in DIR first",
     [](Options& o, Value v) { o.record.runtime_directory = v; }, kReachesOutside, "library-path"},
    {"record", 0, "", kLive | kScript, "live: keep the recording; script: record PROGRAM first",
     [](Options& o, Value) { o.keep_recording = true; }, kReachesOutside},
    {"argument", 'A', "PATTERN[@SPEC,...]", kRecording, "Record arguments, as in f@arg1/s,fparg1",
     [](Options& o, Value v) { o.record.values.arguments.push_back(non_empty(v)); }},
    {"retval", 'R', "PATTERN[@SPEC]", kRecording, "Record return values, as in f@retval/x",
     [](Options& o, Value v) { o.record.values.results.push_back(non_empty(v)); }},
    {"auto-args", 'a', "", kRecording, "Record both, wherever the types are known",
     [](Options& o, Value) { o.record.values.automatic = true; }},
    {"Event", 'E', "PROVIDER:NAME", kFiltering, "Record these SDT probes, or tracepoints with @kernel",
     add_events, kActsOnce},
    {"list-event", 0, "", kLive, "List the program's events, and trace nothing",
     [](Options& o, Value) { o.list_events = true; }},
    {"watch", 'W', "cpu|var:NAME", kRecording, "Record changes of the CPU or of a global",
     [](Options& o, Value v) { o.record.values.watches.push_back(non_empty(v)); }},
    {"signal", 0, "SIGNAL@ACTION", kRecording, "On a signal: trace_on, trace_off or finish",
     add_signal_triggers},
    {"script", 'S', "FILE", kRecording | kScript, "Call this Python or Lua script for each call",
     [](Options& o, Value v) { o.script = non_empty(v); }, kReachesOutside},
    {"keep-pid", 0, "", kRecording, "Let the program keep our process id",
     [](Options& o, Value) { o.keep_pid = true; }},
    {"nop", 0, "", kRecording, "Run with empty hooks, and save nothing",
     [](Options& o, Value) { o.record.saves_nothing = true; }},
    {"host", 0, "HOST", kRecording, "Send the recording to `recv` on HOST instead of keeping it",
     [](Options& o, Value v) { o.host = non_empty(v); }},
    {"port", 0, "N", kRecording | kRecv, "The port of recv (8090)",
     [](Options& o, Value v) { o.port = parse_number(v, 0, UINT16_MAX); }},
    {"bind", 0, "ADDRESS", kRecv, "Listen on ADDRESS: 0.0.0.0 is every interface (127.0.0.1)",
     [](Options& o, Value v) { o.bind_address = non_empty(v); }},
    {"run-cmd", 0, "COMMAND", kRecv, "Start COMMAND after each transfer, without a shell",
     [](Options& o, Value v) { o.run_command = v; }},
    {"agent", 'g', "", kRecording, "Accept changes of the filters from -p while running",
     [](Options& o, Value) { o.record.agent = true; }},
    {"pid", 'p', "PID", kLive, "Send -F -N -C -T -D -t and --trace to the agent of PID",
     [](Options& o, Value v) { o.agent_pid = parse_number(v, 1, INT32_MAX); }},
    {"kernel", 'k', "", kRecording, "Record the kernel's entrances: system calls, faults, interrupts",
     [](Options& o, Value) { o.record.kernel.depth = std::max(o.record.kernel.depth, 1U); }},
    {"kernel-depth", 'K', "N", kRecording, "Record kernel functions to depth N",
     [](Options& o, Value v) { o.record.kernel.depth = parse_number(v, 1, 50); }},
    {"kernel-buffer", 0, "SIZE", kRecording, "The size of the kernel's buffer for each CPU",
     [](Options& o, Value v) { o.record.kernel.buffer_size = parse_size(v); }},
};

constexpr Option kDisplay[] = {
    {"output-fields", 'f', "FIELD,...", kLayouts | kTui, "Columns: a,b or +a,b or all or none",
     [](Options& o, Value v) { o.fields = v; }},
    {"format", 0, "FORMAT", kLayouts | kDump,
     "normal or html; report: csv, json; dump: chrome, flame-graph, graphviz, mermaid", set_format},
    {"to-file", 'o', "FILE", kPrinting, "Write the output to FILE",
     [](Options& o, Value v) { o.output_file = non_empty(v); }, kReachesOutside},
    {"sort", 's', "KEY,...", kReporting | kTui, "Sort the report by these keys (total)",
     [](Options& o, Value v) { o.report.sort_keys.emplace_back(v); }},
    {"avg-total", 0, "", kReporting, "Report average, least and greatest total time",
     [](Options& o, Value) { o.report.avg_total = true; }},
    {"avg-self", 0, "", kReporting, "Report average, least and greatest self time",
     [](Options& o, Value) { o.report.avg_self = true; }},
};

// The options of the topics come between these two lists.
constexpr Option kMoreDisplay[] = {
    {"by", 0, "TABLE", kReport, "One table of such a report in full, such as rank or path",
     [](Options& o, Value v) { o.report.table = non_empty(v); }},
    {"report", 0, "", kLive | kTui, "live: print the report before the replay",
     [](Options& o, Value) { o.with_report = true; }},
    {"flat", 0, "", kReplaying, "Print one unindented line per record",
     [](Options& o, Value) { o.replay.flat = true; }},
    {"no-merge", 0, "", kReplaying, "Print entry and exit lines for leaves too",
     [](Options& o, Value) { o.replay.merge_leaves = false; }},
    {"no-comment", 0, "", kReplaying, "Leave out the /* name */ comments",
     [](Options& o, Value) { o.replay.comments = false; }},
    {"no-args", 0, "", kReplaying | kDump | kScript, "Leave out arguments and return values",
     [](Options& o, Value) { o.dump.arguments = o.replay.values = false; }},
    {"no-callsite", 0, "", kReplaying, "Leave out call sites",
     [](Options& o, Value) { o.replay.call_sites = false; }},
    {"column-view", 0, "", kReplaying, "Give each task a column of its own",
     [](Options& o, Value) { o.replay.column_view = true; }},
    {"column-offset", 0, "N", kReplaying, "Set those columns N levels apart (8)",
     [](Options& o, Value v) { o.replay.column_offset = parse_number(v, 0, 1024); }},
    {"task-newline", 0, "", kReplaying, "Print a blank row when the task changes",
     [](Options& o, Value) { o.replay.task_newline = true; }},
    {"libname", 0, "", kReplaying, "Name the library of each library call",
     [](Options& o, Value) { o.replay.library_names = true; }},
    {"diff", 0, "DIR", kReport, "Compare with the recording in DIR",
     [](Options& o, Value v) { o.diff_directory = non_empty(v); }, kReachesOutside},
    {"diff-policy", 0, "POLICY,...", kReport, "How to compare (abs, no-percent, compact)",
     set_diff_policy},
    {"sort-column", 0, "N", kReport, "Sort by 0: this recording, 1: the other, 2: the difference (2)",
     [](Options& o, Value v) { o.report.diff.sort_column = parse_number(v, 0, 2); }},
    {"symbols", 0, "", kInfo, "List the program's symbols",
     [](Options& o, Value) { o.list_symbols = true; }},
    {"system", 0, "", kInfo, "Describe this machine",
     [](Options& o, Value) { o.describe_system = true; }},
    {"chrome", 0, "", kDump, "The same as --format=chrome",
     set_dump_format<views::DumpFormat::kChrome>},
    {"flame-graph", 0, "", kDump, "The same as --format=flame-graph",
     set_dump_format<views::DumpFormat::kFlameGraph>},
    {"graphviz", 0, "", kDump, "The same as --format=graphviz",
     set_dump_format<views::DumpFormat::kGraphviz>},
    {"mermaid", 0, "", kDump, "The same as --format=mermaid",
     set_dump_format<views::DumpFormat::kMermaid>},
    {"timing", 0, "", kDump, "Print a line for each instant and interval, for grep and awk",
     set_dump_format<views::DumpFormat::kTiming>},
    {"html", 0, "", kDump, "Write one web page with a flame graph, a timeline and tables",
     set_dump_format<views::DumpFormat::kHtml>},
    {"perfetto", 0, "", kDump, "Write a compact trace for Perfetto",
     set_dump_format<views::DumpFormat::kPerfetto>},
    {"speedscope", 0, "", kDump, "Write a profile for speedscope",
     set_dump_format<views::DumpFormat::kSpeedscope>},
    {"otf2", 0, "DIR", kDump, "Write an OTF2 archive, for Vampir and Scalasca",
     [](Options& o, Value v) {
       o.dump.format = views::DumpFormat::kOtf2;
       o.dump.otf2_directory = non_empty(v);
     }, kReachesOutside},
    {"uftrace", 0, "DIR", kDump, "Write a directory that uftrace reads",
     [](Options& o, Value v) {
       o.dump.format = views::DumpFormat::kUftrace;
       o.dump.uftrace_directory = non_empty(v);
     }, kReachesOutside},
    {"sample-time", 0, "TIME", kDump, "The period of a flame graph's samples",
     [](Options& o, Value v) { o.dump.sample_time = parse_time(v); }},
};

constexpr Option kWithoutEffect[] = {
    {"libmcount-single", 0, "", kRecording, "Prefer a runtime without threads", accept},
};
// clang-format on

}  // namespace

std::span<const OptionGroup> option_groups() {
  static const std::vector<Option> display = [] {
    std::vector<Option> all = topic_options();
    all.insert(all.begin(), std::begin(kDisplay), std::end(kDisplay));
    all.insert(all.end(), std::begin(kMoreDisplay), std::end(kMoreDisplay));
    return all;
  }();
  static const OptionGroup groups[] = {
      {"Recording", kRecordingOptions},
      {"Selection", kSelection},
      {"Display", display},
      {"General", kGeneral},
      {"Accepted for uftrace's sake, and without effect", kWithoutEffect},
  };
  return groups;
}

}  // namespace mixtrace::cmds
