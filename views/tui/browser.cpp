// Which window is shown, and the keys that lead from one to another.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <functional>
#include <utility>

#include "symbols/stored_symbol.h"
#include "trace/text_fields.h"
#include "utils/log.h"
#include "utils/progress.h"
#include "utils/text.h"
#include "views/table/topic_text.h"
#include "views/topics/topics.h"
#include "views/tui/bars.h"
#include "views/tui/dialogs.h"
#include "views/tui/editor.h"
#include "views/tui/tui.h"
#include "views/tui/windows.h"

namespace mixtrace::views::tui {
namespace {

enum Kind {
  kGraph,
  kFunction,
  kCallers,
  kFlame,
  kReplay,
  kReport,
  kRanks,
  kSummary,  // Of a topic, as text.
  kLines,
  kTopic,
  kInfo,
  kSessions
};

// By Kind. The status row starts with these, where there is one.
constexpr const char* kKindNames[] = {"graph", "graph", "callers", "flame", "replay", "report",
                                      "ranks", "",      "lines",   "",      "",       ""};

constexpr std::size_t kWideScreen = 120;           // Has room for the columns across ranks.
constexpr std::size_t kNoticeRows = 3;             // That the first screen may have.
constexpr std::size_t kFewRows = 4;                // From which none can be spared.
constexpr std::uint64_t kManyEvents = 10'000'000;  // Take long enough to be announced.

constexpr const char* kFirstHint = "h keys   F flame   B callers   T replay   L filters   q exit";

struct Cancelled {};

std::shared_ptr<Recording> open_recording(const Config& config, const trace::RankSet& ranks,
                                          const analysis::Selection& selection) {
  return std::make_shared<Recording>(config.open(ranks, selection), selection);
}

// A reader gives what lies outside all calls only if it was opened for that.
auto outside_calls(const analysis::Selection& selection) {
  return std::array{selection.events_outside_calls, selection.kernel_outside_calls,
                    selection.kernel_only};
}

Error no_call_of(const std::string& function) {
  return {"there is no call of " + function, "it was not traced, or filters left it out"};
}

// The columns of each kind of window.
struct AllColumns {
  explicit AllColumns(const Config& config)
      : graph(graph_window_columns(config.starts_on_report ? std::nullopt : config.fields)),
        function(graph),
        report(
            report_window_columns({.fields = config.starts_on_report ? config.fields : std::nullopt,
                                   .sort_keys = config.sort_keys})) {}

  TreeColumns graph;
  TreeColumns function;  // Follows `graph`, whose first fields it has.
  TreeColumns callers = callers_window_columns();
  ColumnsOf<ReportRow> report;
  ColumnsOf<analysis::RankRow> ranks = ranks_window_columns();
};

// All that depends on the ranks and the filters. A new one replaces it only once that works.
struct View {
  std::shared_ptr<Recording> recording;
  trace::RankSet ranks;
  std::string filters;
  std::size_t program = 0;
  std::array<std::unique_ptr<Window>, kSessions + 1> windows;  // By Kind; made when first shown.
};

class Browser {
 public:
  Browser(const Config& config, AllColumns columns, View view)
      : config_(config),
        columns_(std::move(columns)),
        view_(std::move(view)),
        terminal_(config.colour),
        dialogs_(terminal_, [this] { draw(); }) {
    if (recording().is_job()) {
      add_rank_columns(columns_.graph, !config.fields && terminal_.size().width >= kWideScreen);
    }
  }

  void run() {
    const Progress::Diversion diversion([this](const std::string& label, unsigned percent) {
      dialogs_.show_progress(label, percent);
      if (terminal_.escape_was_typed()) throw Cancelled();
    });
    if (recording().scope().event_count() > kManyEvents)
      dialogs_.show_progress("reading the trace", 0);
    show(config_.starts_on_report            ? kReport
         : recording().programs().size() > 1 ? kSessions
                                             : kGraph);
    check_caveats();
    notices_.push_back({kFirstHint, Style::kDim});
    std::string topics;
    for (const Topic* topic : topics_in(config_.topics, *recording().reader())) {
      topics += fmt::format("{}{} {}", topics.empty() ? "" : "   ", topic->key, topic->title);
    }
    if (!topics.empty()) notices_.push_back({topics, Style::kDim});
    while (!quits_) {
      draw();
      terminal_.show();
      const Key key = next_key_ ? *std::exchange(next_key_, std::nullopt) : terminal_.next_key();
      if (key.code != Key::kRedraw) answer(key);
    }
  }

  const std::string& caveats() const { return caveats_; }

 private:
  Recording& recording() { return *view_.recording; }
  Window& window() { return *view_.windows[kind_]; }
  std::size_t body_height() const { return std::max<std::size_t>(terminal_.size().height, 3) - 2; }

  void answer(const Key& key) {
    notices_.clear();
    try {
      press(key);
    } catch (const Error& error) {
      complain(error.what());
    } catch (const Cancelled&) {
      complain("cancelled");
    }
  }

  void complain(const std::string& text) { notices_ = {{displayable(text), Style::kWarning}}; }

  void press(Key key) {
    switch (key.code) {
      case 'G':
        return show(kGraph);
      case 'g':
        return show_function();
      case 'a':
        return show_lines();
      case 'R':
        return show(kReport);
      case 'r':
        return show_at_cursor(kReport);
      case 'B':
        return show_at_cursor(kCallers);
      case 'F':
        return kind_ == kGraph ? show_at_cursor(kFlame) : show(kFlame);
      case 'T':
        return show(kReplay);
      case 't':
        return show_slowest_call(current_function());
      case 'M':
        need_job();
        return show(kRanks);
      case 'I':
        return replace(kInfo, make(kInfo, view_));
      case 'S':
        return replace(kSessions, make(kSessions, view_));
      case 'K':
        return choose_rank();
      case 'L':
        return choose_filters();
      case 'f':
        return choose_columns();
      case '/':
        return ask_for_search();
      case '>':
      case 'N':
      case '<':
      case 'P':
        return find(key.code == '>' || key.code == 'N');
      case Key::kEscape:
        search_ = {};
        return;
      case 'i':
        return describe_function();
      case 'O':
        return edit();
      case 'v':
        debugs_ = !debugs_;
        return;
      case 'h':
      case '?':
        return dialogs_.help();
      case 'q':
        quits_ = true;
        return;
      case Key::kClick:
        if (key.row == 0) return window().click_header(key.column);
        if (key.row-- <= rows_drawn_) window().press(key);
        return;
      default:
        for (const Topic* topic : config_.topics) {
          if (topic->key == 0 || key.code != topic->key) continue;
          return topic->summarise != nullptr ? show_summary(*topic) : show_topic(*topic);
        }
        return window().press(key);
    }
  }

  // The windows.

  std::unique_ptr<Window> make(Kind kind, View& view) {
    Recording& shown = *view.recording;
    switch (kind) {
      case kGraph:
        return graph_window(shown, view.program, columns_.graph, body_height() - kNoticeRows);
      case kFunction:
        return function_window(shown, view.program, columns_.function, focus_);
      case kCallers:
        return callers_window(shown, view.program, columns_.callers);
      case kFlame:
        return flame_window(shown, view.program, terminal_.has_colour());
      case kReplay:
        return replay_window(shown, view.program, std::nullopt);
      case kReport:
        return report_window(shown, columns_.report, config_.directory);
      case kRanks:
        return ranks_window(shown, columns_.ranks);
      case kSummary:
        return make_summary(view, *summarised_);
      case kLines:
        return lines_window(shown, listed_);
      case kTopic:
        return make_topic(shown, *topic_);
      case kInfo:
        return text_window(
            "uftrace info", "uftrace version: " + config_.version,
            {capture([&](Output& out) { info(*shown.reader(), {}, out); }).text, shown.caveats()});
      default:
        return make_sessions(view);
    }
  }

  std::unique_ptr<Window> make_summary(const View& view, const Topic& topic) {
    const analysis::Selection& selection = view.recording->selection();
    const std::shared_ptr<const trace::Reader> reader = view.ranks.empty() || !topic.needs_all_ranks
                                                            ? view.recording->reader()
                                                            : config_.open({}, selection);
    const Captured text = capture([&](Output& out) {
      report_topic(topic, *reader, {.selection = selection, .ranks = view.ranks}, out);
    });
    return text_window(fmt::format("  {}", topic.title), std::string(topic.about), text);
  }

  void show_summary(const Topic& topic) {
    if (&topic == summarised_) return show(kSummary);
    std::unique_ptr<Window> made = make_summary(view_, topic);
    summarised_ = &topic;
    replace(kSummary, std::move(made));
  }

  std::unique_ptr<Window> make_topic(Recording& shown, const Topic& topic) {
    return topic_window(shown, topic, std::bind_front(&Dialogs::tell, &dialogs_));
  }

  void need_topic(const Topic& topic) {
    if (topic.is_in(*recording().reader())) return;
    throw Error(fmt::format("cannot show {}", topic.title), "the trace holds none",
                std::string(topic.how_to_record));
  }

  void show_lines() {
    need_topic(kLinesTopic);
    std::string name = recording().name(current_function());
    std::unique_ptr<Window> found = lines_window(recording(), name);
    if (!found) {
      throw Error("no sample lies in the code of " + name,
                  "its time is in its callees, off the CPU, or left out by filters",
                  fmt::format("press {} for the lines of all functions", kLinesTopic.key));
    }
    listed_ = std::move(name);
    replace(kLines, std::move(found));
  }

  // Its key again goes on to its next table.
  void show_topic(const Topic& topic) {
    need_topic(topic);
    if (&topic == topic_) return kind_ == kTopic ? window().press({'\t'}) : show(kTopic);
    replace(kTopic, make_topic(recording(), topic));
    topic_ = &topic;
  }

  std::unique_ptr<Window> make_sessions(const View& view) {
    const Recording& shown = *view.recording;
    std::vector<MenuEntry> entries;
    entries.reserve(shown.programs().size());
    for (std::size_t program = 0; program < shown.programs().size(); program++) {
      entries.push_back(
          {fmt::format(" {}  call Graph for session #{}: {}", program == view.program ? 'G' : ' ',
                       program + 1, program_name(shown, program)),
           fmt::format("{}:  exe image: {}", shown.describe(program),
                       displayable(shown.session(program).executable)),
           [this, program] { show_program(program, kGraph); }});
    }
    for (const Topic* topic : topics_in(config_.topics, *shown.reader())) {
      entries.push_back({fmt::format(" {}  {}", topic->key, topic->title),
                         std::string(topic->about),
                         [this, topic] { next_key_ = Key{topic->key}; }});
    }
    for (const char* text :
         {"R  Report functions", "I  uftrace Info", "h  Help message", "q  quit"}) {
      entries.push_back({fmt::format(" {}", text), displayable(config_.directory),
                         [this, text] { next_key_ = Key{*text}; }});
    }
    return menu_window("Key uftrace command", std::move(entries), view.program);
  }

  void replace(Kind kind, std::unique_ptr<Window> replacement) {
    view_.windows[kind] = std::move(replacement);
    kind_ = kind;
    check_caveats();
  }

  void show(Kind kind) {
    if (!view_.windows[kind]) replace(kind, make(kind, view_));
    kind_ = kind;
  }

  void show_at_cursor(Kind kind) {
    const Path path = window().path();
    show(kind);
    window().reveal(path);
  }

  void show_program(std::size_t program, Kind kind) {
    if (program != view_.program) {
      View next{view_.recording, view_.ranks, view_.filters, program};
      std::unique_ptr<Window> first = make(kind, next);
      if (!first) return;
      for (const Kind own : {kGraph, kFunction, kCallers, kFlame, kReplay}) {
        view_.windows[own].reset();
      }
      view_.program = program;
      replace(kind, std::move(first));
    }
    show(kind);
  }

  void show_slowest_call(FunctionId function) {
    if (recording().slowest_call(function).entered == UINT64_MAX) {
      throw no_call_of(recording().name(function));
    }
    replace(kReplay, replay_window(recording(), view_.program, function));
  }

  // The report covers all programs, so its function may be in another.
  void show_function() {
    const std::string before = std::exchange(focus_, recording().name(current_function()));
    if (auto found = make(kFunction, view_)) return replace(kFunction, std::move(found));
    const std::size_t first = view_.program;
    for (std::size_t other = 0; other < recording().programs().size(); other++) {
      if (other != first && view_.program == first) show_program(other, kFunction);
    }
    if (view_.program == first) throw no_call_of(std::exchange(focus_, before));
  }

  // Keeps the kind of window and, where it still exists, the place in it.
  void change_view(View next) {
    const Path path = window().path();
    const trace::Session& session = recording().session(view_.program);
    for (std::size_t program = next.recording->programs().size(); program-- > 0;) {
      const trace::Session& candidate = next.recording->session(program);
      const bool is_same = recording().is_job() || candidate.name == session.name;
      if (is_same && candidate.executable == session.executable) next.program = program;
    }
    Kind kind = kind_;
    std::unique_ptr<Window> first = make(kind, next);
    if (!first) first = make(kind = kGraph, next);
    first->choose_table(window().table_name());
    first->reveal(path);
    if (const std::optional<Instant> instant = window().instant()) first->seek(*instant);
    view_.windows = {};
    view_ = std::move(next);
    search_ = Search(search_.text(), recording());
    replace(kind, std::move(first));
  }

  // The dialogs.

  FunctionId current_function() {
    if (const std::optional<FunctionId> function = window().function()) return *function;
    const Path path = window().path();  // A topic's rows have only names.
    if (path.empty()) throw Error("this key needs a function", "there is none in this row");
    for (std::uint32_t id = 0; id < recording().scope().metadata().functions.size(); id++) {
      if (recording().name(FunctionId{id}) == path.back()) return FunctionId{id};
    }
    throw no_call_of(path.back());
  }

  void need_job() {
    if (!recording().is_job()) throw Error("there are no ranks", "this trace is not of an MPI job");
  }

  void choose_rank() {
    need_job();
    const std::vector<trace::Rank>& ranks = recording().scope().metadata().ranks;
    std::vector<std::string> entries{"all ranks"};
    std::size_t cursor = 0;
    for (const trace::Rank& rank : ranks) {
      if (view_.ranks.size() == 1 && view_.ranks.contains(rank.number)) cursor = entries.size();
      entries.push_back(
          fmt::format("rank {:<6} {}", rank.number, displayable(rank.start.system.hostname)));
    }
    const std::optional<std::size_t> choice = dialogs_.choose("Choose a rank", entries, cursor);
    if (!choice) return;
    trace::RankSet chosen;
    if (*choice > 0) chosen.add(ranks[*choice - 1].number);
    change_view({open_recording(config_, chosen, recording().selection()), chosen, view_.filters});
  }

  void choose_filters() {
    std::string complaint;
    for (std::string text = view_.filters;;) {
      const std::optional<std::string> typed = dialogs_.ask(
          "Filters:", "as in: -F solve -N ^std:: -D 5 -t 1ms   (Ctrl-U clears, ESC exits)", text,
          complaint);
      if (!typed) return;
      text = *typed;
      try {
        const analysis::Selection selection = config_.parse_filters(text);
        const bool reopens = outside_calls(selection) != outside_calls(recording().selection());
        return change_view({reopens ? open_recording(config_, view_.ranks, selection)
                                    : std::make_shared<Recording>(recording().reader(), selection),
                            view_.ranks, text});
      } catch (const Error& error) {
        complaint = error.what();
      }
    }
  }

  void choose_columns() {
    Columns* columns = kind_ == kGraph || kind_ == kFunction ? &columns_.graph
                       : kind_ == kCallers                   ? &columns_.callers
                                                             : nullptr;
    if (kind_ == kReport) columns = &columns_.report;
    if (kind_ == kRanks) columns = &columns_.ranks;
    if (columns == nullptr) return complain("this window has no columns to choose");
    const Columns before = *columns;
    if (!dialogs_.choose_columns(kKindNames[kind_], *columns)) return;
    copy_graph_columns();
    try {
      // Minima and maxima are worked out only when they are wanted.
      if (columns->detail() > before.detail()) {
        change_view({view_.recording, view_.ranks, view_.filters});
      }
    } catch (...) {
      *columns = before;
      copy_graph_columns();
      throw;
    }
    window().rearrange();
  }

  void copy_graph_columns() {
    std::vector<Columns::Field>& fields = columns_.function.fields;
    std::copy_n(columns_.graph.fields.begin(), fields.size(), fields.begin());
    columns_.function.gauges = columns_.graph.gauges;
  }

  void ask_for_search() {
    const std::optional<std::string> text =
        dialogs_.ask("Search function:", "(press ESC to exit)", "");
    if (text) search_ = Search(displayable(*text), recording());
  }

  void find(bool forward) {
    if (search_.text().empty()) return complain("press / to search first");
    if (!window().find(search_, forward)) complain("nothing here matches " + search_.text());
  }

  const trace::Module& module_of(const trace::Function& function) {
    return recording().scope().metadata().modules[index_of(function.module)];
  }

  void describe_function() {
    const std::string values = window().values_row();
    if (!values.empty() && !window().function()) {
      return dialogs_.tell("Event: (press any key to exit)", {values});
    }
    const FunctionId id = current_function();
    const trace::Function& function = recording().scope().function(id);
    std::vector<std::string> paragraphs{
        recording().full_name(id), "", "Module: " + displayable(module_of(function).path),
        "Source: " + (function.file.empty()
                          ? "not recorded (--srcline)"
                          : fmt::format("{}:{}", displayable(function.file), function.line)),
        "Symbol: " + displayable(symbols::linker_symbol(function.symbol))};
    if (!values.empty()) paragraphs.insert(paragraphs.end(), {"", values});
    dialogs_.tell("Function: (press any key to exit)", paragraphs);
  }

  void edit() {
    const trace::Function& function = recording().scope().function(current_function());
    edit_source(terminal_,
                window().source_line().value_or(SourceLine{function.file, function.line}),
                module_of(function));
  }

  // The rows around the window.

  // Damage comes to light only when it is read.
  void check_caveats() {
    const std::string before = std::exchange(caveats_, recording().caveats());
    for (std::string_view rest = caveats_; !rest.empty();) {
      std::string_view line = trace::take_until(rest, '\n');
      if (before.find(line) != before.npos) continue;
      trace::take_prefix(line, "mixtrace: ");
      complain(std::string(line));
      if (!line.starts_with("WARN")) notices_.front().style = Style::kDim;
      return;
    }
  }

  std::string context() const {
    std::string text = view_.ranks.empty() ? "" : "  " + view_.ranks.in_words();
    if (!view_.filters.empty()) text += "  " + displayable(view_.filters);
    if (const std::size_t notes = std::count(caveats_.begin(), caveats_.end(), '\n'); notes > 0) {
      text += fmt::format("  [{}: I]", count_of(notes, "note"));
    }
    return text;
  }

  void draw() {
    const Size size = terminal_.size();
    std::vector<Line> notice;
    for (const Span& paragraph : notices_) {
      for (std::string& text : wrap(paragraph.text, size.width)) {
        notice.emplace_back(std::move(text), paragraph.style);
      }
    }
    notice.resize(std::min(notice.size(), body_height() / 3));
    rows_drawn_ = body_height() - notice.size();

    std::vector<Line> body = window().body({size.width, rows_drawn_}, search_);
    const std::string header = window().header();
    std::string context_text = context();
    // It gets a row of its own rather than cover the names of columns.
    if (!context_text.empty() && width_of(header + context_text) > size.width &&
        rows_drawn_ > kFewRows) {
      notice.push_back(bar_line("", std::exchange(context_text, ""), size.width));
      body = window().body({size.width, --rows_drawn_}, search_);
    }

    terminal_.wipe();
    terminal_.put(0, 0, bar_line(header, context_text, size.width));
    std::size_t row = 1;
    for (Line& line : body) terminal_.put(row++, 0, std::move(line));
    row = 1 + rows_drawn_;
    for (Line& line : notice) terminal_.put(row++, 0, std::move(line));

    const std::string_view name = kind_ == kSummary ? summarised_->name : kKindNames[kind_];
    const std::string start = name.empty() ? "" : fmt::format("uftrace {}: ", name);
    terminal_.put(row, 0,
                  status_line({recording(), window(), search_, debugs_}, start, size.width));
  }

  const Config& config_;
  AllColumns columns_;
  View view_;
  Terminal terminal_;
  Dialogs dialogs_;

  Kind kind_ = kGraph;
  std::string focus_;                  // Of the function graph.
  std::string listed_;                 // The function whose lines are shown.
  const Topic* topic_ = nullptr;       // Of the window of that kind.
  const Topic* summarised_ = nullptr;  // Of the window kSummary.
  Search search_;
  std::vector<Span> notices_;  // Above the status row, until the next key.
  std::string caveats_;
  std::size_t rows_drawn_ = 0;
  std::optional<Key> next_key_;
  bool debugs_ = false;
  bool quits_ = false;
};

// Messages would paint over the screen.
struct HeldMessages {
  HeldMessages() { log::hold(); }
  ~HeldMessages() { log::release(); }
};

}  // namespace

void browse(const Config& config) {
  std::setlocale(LC_CTYPE, "");
  AllColumns columns(config);
  View view{open_recording(config, config.ranks, config.selection), config.ranks, config.filters};
  const HeldMessages held;
  Browser browser(config, std::move(columns), std::move(view));
  try {
    browser.run();
  } catch (const Cancelled&) {
    log::note("cancelled");
  } catch (const Hangup&) {
    return;
  }
  for (std::string_view rest = browser.caveats(); !rest.empty();) {
    log::plain(trace::take_until(rest, '\n'));
  }
}

}  // namespace mixtrace::views::tui
