#include "cmds/options/command_line.h"

#include <gmock/gmock.h>

#include <fstream>
#include <set>
#include <sstream>

#include "cmds/options/help.h"
#include "cmds/options/option_file.h"
#include "cmds/options/option_table.h"
#include "cmds/temporary_directory.h"
#include "utils/typed_values.h"

namespace mixtrace::cmds {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Options parse(const std::string& line) {
  return parse_command_line(split_option_file("mixtrace " + line, "the test"));
}

std::string error_of(const std::string& line) {
  try {
    parse(line);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Values, TimesAreReadAsPeopleTypeThem) {
  const std::pair<const char*, std::uint64_t> cases[] = {
      {"0", 0},
      {"250", 250},
      {"1000us", 1000000},
      {"1.5MS", 1500000},
      {"1µs", 1000},
      {"1μs", 1000},
      {".5msec", 500000},
      {"010ms", 10000000},
      {" 3 ms ", 3000000},
      {"0.29s", 290000000},
      {"1.9ns", 1},
      {"1.5min", 90000000000},
      {"2h", 7200000000000},
  };
  for (const auto& [text, nanos] : cases) EXPECT_EQ(parse_time(text), nanos) << text;
  for (const char* bad : {"", "ms", ".", "-1ms", "1,5ms", "1.2.3s", "1m30s", "1x", "9999999h",
                          "99999999999999999999"}) {
    EXPECT_THROW(parse_time(bad), BadValue) << bad;
  }
}

TEST(Values, SizesAreInPowersOf1024) {
  const std::pair<const char*, std::uint64_t> cases[] = {
      {"4096", 4096},    {"0x1000", 4096}, {"128k", 128 << 10}, {"512KiB", 512 << 10},
      {"10M", 10 << 20}, {"1GB", 1 << 30}, {"1.5 mb", 3 << 19}, {"2T", 2ULL << 40},
  };
  for (const auto& [text, bytes] : cases) EXPECT_EQ(parse_size(text), bytes) << text;
  for (const char* bad : {"", "0x", "M", "-1", "10Q", "99999999T"}) {
    EXPECT_THROW(parse_size(bad), BadValue) << bad;
  }
}

TEST(Values, NumbersAreThoseOfC) {
  EXPECT_EQ(parse_number("0", 0, 99), 0);
  EXPECT_EQ(parse_number("010", 0, 99), 8);
  EXPECT_EQ(parse_number("0X1f", 0, 99), 31);
  for (const char* bad : {"", "0", "100", "-1", "3x", "1.5"}) {
    EXPECT_THROW(parse_number(bad, 1, 99), BadValue) << bad;
  }
}

TEST(CommandLine, TakesEveryGnuSpelling) {
  for (const char* line : {"-D3", "-D 3", "--depth=3", "--depth 3", "--dep=3", "-eqD3", "-eD 3"}) {
    EXPECT_EQ(parse(line).selection.max_depth, 3) << line;
  }
  EXPECT_FALSE(parse("replay --no-mer").replay.merge_leaves);
  EXPECT_TRUE(parse("--time ./app").record.print_time);  // Whole, though a prefix of others.
  EXPECT_EQ(parse("--library-path=/x").record.runtime_directory, "/x");
  EXPECT_EQ(parse("--colo=off").colour, false);
}

TEST(CommandLine, OptionsSurroundTheCommandAndEndAtTheProgram) {
  const Options options = parse("-d out/ record -t 1ms ./app -t 2ms report");
  EXPECT_EQ(options.command_id(), kRecord);
  EXPECT_EQ(options.directory, "out");
  EXPECT_EQ(options.selection.min_duration, 1000000);
  EXPECT_THAT(options.operands, ElementsAre("./app", "-t", "2ms", "report"));

  EXPECT_THAT(parse("record report").operands, ElementsAre("report"));
  EXPECT_THAT(parse("-F record -- info -x").operands, ElementsAre("info", "-x"));
  EXPECT_EQ(parse("./app record").command_id(), kLive);
  EXPECT_EQ(parse("").request, Options::Request::kUsage);
}

TEST(CommandLine, PatternsAccumulateInOrderAndOtherwiseTheLastWins) {
  const recorder::Config config =
      record_config(parse("record -P. -Ub -Na -Fb -D1 -D2 -l --demangle=off --srcline app"));
  ASSERT_EQ(config.filters.patches.size(), 2);
  EXPECT_EQ(config.filters.patches[1].kind, filter::PatchOption::kUnpatch);
  ASSERT_EQ(config.filters.rules.size(), 2);
  EXPECT_EQ(config.filters.rules[0].kind, filter::RuleOption::kNotrace);
  EXPECT_EQ(config.filters.rules[1].value, "b");
  EXPECT_EQ(config.filters.max_depth, 2);
  EXPECT_EQ(config.filters.demangle, symbols::DemangleStyle::kNone);
  EXPECT_EQ(config.library_calls, planner::LibraryCalls::kNested);
  EXPECT_TRUE(config.force && config.source_lines);
  EXPECT_EQ(config.directory, "uftrace.data");
  EXPECT_THAT(parse("replay --tid 1,2 --tid '3;4'").selection.tids, ElementsAre(1, 2, 3, 4));
}

TEST(CommandLine, ErrorsNameTheMistakeAndTheNearestRemedy) {
  const std::pair<const char*, const char*> cases[] = {
      {"--no-libcal1",
       "cannot use --no-libcal1: there is no such option; did you mean --no-libcall?"},
      {"--xyzzy", "cannot use --xyzzy: there is no such option; see --help"},
      {"-no-pager",
       "cannot use -n in -no-pager: there is no such option; did you mean --no-pager?"},
      {"--avg", "cannot use --avg: it is ambiguous; did you mean --avg-total or --avg-self?"},
      {"-t", "cannot use -t: it needs a value; write -t TIME"},
      {"--force=1", "cannot use --force=1: --force takes no value"},
      {"-t 1mss", "cannot use '1mss' for -t: 'mss' is not a unit; did you mean 'ms'?"},
      {"-D 0", "cannot use '0' for -D: it is out of range; give a whole number from 1 to 65534"},
      {"--match=golb",
       "cannot use 'golb' for --match: it must be regex, glob or simple; did you mean 'glob'?"},
      {"-d ''", "cannot use '' for -d: it is empty"},
  };
  for (const auto& [line, message] : cases) EXPECT_EQ(error_of(line), message);
  EXPECT_THAT(error_of("record -l --no-libcall app"), HasSubstr("contradict"));
  EXPECT_THAT(error_of("graph --format=csv"), HasSubstr("no such format"));
  EXPECT_THROW(record_config(parse("record")), Error);
}

TEST(CommandLine, KernelOptionsApplyOnlyToTheirCommands) {
  EXPECT_EQ(record_config(parse("record -K 3 -k app")).kernel.depth, 3U);
  EXPECT_THAT(error_of("record -K 51 app"), HasSubstr("from 1 to 50"));
  const recorder::Config config = record_config(parse("record -k -N f;g@kernel app"));
  EXPECT_EQ(config.filters.rules.at(0).value, "f");
  EXPECT_EQ(config.kernel.rules.at(0).value, "g@kernel");
  for (const char* line : {"replay -k -P.", "record --kernel-only --diff d app", "record -k --help",
                           "--no-event --no-sched --libmcount-single --trace=on app"}) {
    EXPECT_THAT(error_of(line), IsEmpty()) << line;
  }
}

TEST(OptionFile, IsSplitAsPeopleSaveIt) {
  EXPECT_THAT(split_option_file("\xef\xbb\xbf# why\r\n-F\t'a b' #c\r\n-N\"it's\" a#b ''", "f"),
              ElementsAre("-F", "a b", "-Nit's", "a#b", ""));
  EXPECT_THAT(split_option_file("# why\r-F a\\.b \\\r\n  -q\\ \n-e", "f"),
              ElementsAre("-F", "a\\.b", "-q", "-e"));
  EXPECT_THROW(split_option_file("-F 'open", "f"), Error);
  EXPECT_THROW(split_option_file({"\xff\xfe-\0F\0", 6}, "f"), Error);
}

TEST(OptionFile, FollowsTheCommandLineWhoseCommandAndProgramWin) {
  const TemporaryDirectory directory;
  const std::string path = directory.path() + "/options";
  std::ofstream(path) << "record -D 2 -d there\n./app 1\n";

  const Options alone = parse("--opt-file " + path + " -D 5");
  EXPECT_EQ(alone.command_id(), kRecord);
  EXPECT_EQ(alone.selection.max_depth, 2);
  EXPECT_EQ(alone.directory, "there");
  EXPECT_THAT(alone.operands, ElementsAre("./app", "1"));

  const Options overridden = parse("live --opt-file " + path + " ./other");
  EXPECT_EQ(overridden.command_id(), kLive);
  EXPECT_THAT(overridden.operands, ElementsAre("./other"));

  std::ofstream(path) << "--opt-file " << path;
  EXPECT_THAT(error_of("--opt-file " + path), HasSubstr("includes itself"));
  EXPECT_THAT(error_of("--opt-file " + path + ".none"), HasSubstr("No such file"));
}

TEST(OptionTable, NamesAreUniqueAndAllAreInTheHelp) {
  const std::string help = help_text(nullptr);
  std::set<std::string_view> names;
  std::set<char> letters;
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) {
      EXPECT_TRUE(names.insert(option.name).second) << option.name;
      EXPECT_TRUE(option.alias.empty() || names.insert(option.alias).second) << option.alias;
      EXPECT_TRUE(option.letter == 0 || letters.insert(option.letter).second) << option.letter;
      EXPECT_THAT(help, HasSubstr("--" + std::string(option.name)));
    }
  }
  std::istringstream of_uftrace(
      "Event agent argument auto-args avg-self avg-total buffer caller-filter chrome clock "
      "color column-offset column-view data debug debug-domain demangle depth diff diff-policy "
      "estimate-return event-full filter flame-graph flat force format graphviz help hide host "
      "keep-pid kernel kernel-buffer kernel-depth kernel-full kernel-only kernel-skip-out "
      "libmcount-path libmcount-single libname library-path list-event loc-filter "
      "loc-filter-warning logfile match max-stack mermaid nest-libcall no-args no-callsite "
      "no-comment no-event no-libcall no-merge no-pager no-pltbind no-randomize-addr no-sched "
      "no-sched-preempt nop notrace num-thread opt-file output-fields patch pid port record "
      "report retval rt-prio run-cmd sample-time script signal size-filter sort sort-column "
      "srcline symbols system task task-newline tid time time-filter time-range trace trigger "
      "unpatch usage verbose version watch with-syms ");
  for (std::string name; of_uftrace >> name;) EXPECT_TRUE(names.contains(name)) << name;
}

TEST(Help, OfACommandListsItsOptionsOnly) {
  EXPECT_THAT(help_text(find_command("report")), HasSubstr("-s, --sort=KEY"));
  EXPECT_THAT(help_text(find_command("report")), Not(HasSubstr("--patch")));
}

TEST(OptionTable, ATraceCannotGiveAnOptionThatNamesAFile) {
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) {
      const bool names_file = option.value == "FILE" || option.value == "DIR";
      EXPECT_TRUE(!names_file || option.has(kReachesOutside)) << option.name;
    }
  }
}

}  // namespace
}  // namespace mixtrace::cmds
