#include <gmock/gmock.h>

#include <random>

#include "compat/read/open_options.h"
#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/directory.h"
#include "trace/test_support.h"
#include "utils/files.h"

namespace mixtrace::trace {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string sample(const std::string& name) {
  return MIXTRACE_SOURCE_DIR "/tests/samples/" + name + "/trace";
}

// For each stream: "f{" enters, "f^{" inherits, "}" returns, "~}" is abandoned.
std::vector<std::string> outlines(const Reader& reader) {
  std::vector<std::string> result;
  for (const std::vector<Event>& events : testing::read_checked(reader)) {
    std::string& text = result.emplace_back();
    for (const Event& event : events) {
      if (is_exit(event.kind)) {
        text += event.kind == EventKind::kAbandonedExit ? "~}" : "}";
      } else if (event.kind == EventKind::kLost) {
        text += "[lost " + std::to_string(event.value) + "]";
      } else if (const std::string& name = reader.metadata().functions[event.value].symbol;
                 is_entry(event.kind)) {
        text += name + (event.kind == EventKind::kEntry ? "{" : "^{");
      } else {
        text += (event.kind == EventKind::kLanding ? "[back in " : "[") + name + "]";
      }
    }
  }
  return result;
}

TEST(UftraceSample, SleepIsACallAndSourceLinesAreRead) {
  const auto reader = open_trace(sample("tree"), uftrace::open_options());
  EXPECT_THAT(outlines(*reader),
              ElementsAre("__monstartup{}__cxa_atexit{}main{load{atoi{}leaf{}}"
                          "work{nap{usleep{linux:schedule{}}}leaf{}fact{fact{fact{}}}}}"));
  const Metadata& metadata = reader->metadata();
  const Function& main = metadata.functions[testing::read_checked(*reader)[0][4].value];
  EXPECT_EQ(main.file, "tree.c");
  EXPECT_EQ(main.address + metadata.sessions[0].mappings[0].bias, 0x558dfc2292a4);
  EXPECT_EQ(metadata.oddities.elapsed_origin, 398'442'288'163);
  EXPECT_EQ(metadata.start.system.cpu_count, "2 / 2 (online / possible)");
  EXPECT_THAT(reader->gaps(), ElementsAre());
}

TEST(UftraceSample, AChildInheritsCallsAndExecStartsAStream) {
  const auto reader = open_trace(sample("spawn"), uftrace::open_options());
  EXPECT_THAT(
      outlines(*reader),
      ElementsAre("__monstartup{}__cxa_atexit{}main{launch{fork{}wait{}}}",
                  "main^{launch^{fork^{}execl{",
                  "__monstartup{}__cxa_atexit{}main{second_life{quit{exit{[linux:task-exit]"));
  const std::vector<Stream>& streams = reader->metadata().streams;
  EXPECT_TRUE(streams[1].forked);
  EXPECT_EQ(streams[2].session, SessionId{1});
  EXPECT_EQ(streams[2].parent_pid, 11699);
  EXPECT_EQ(reader->metadata().end.value().elapsed, 16'077'702);
}

TEST(UftraceSample, AutomaticArgumentsAreSteppedOver) {
  const auto reader = open_trace(sample("shapes"), uftrace::open_options());
  EXPECT_THAT(outlines(*reader)[0], ::testing::EndsWith("2PtE{strlen{}}}"));
  EXPECT_THAT(outlines(*reader)[2], ::testing::EndsWith("_ZN3geo3BoxD2Ev{}}"));
  EXPECT_THAT(reader->gaps(), ElementsAre());
}

TEST(UftraceSample, PythonFunctionsHaveNamesAndKinds) {
  const auto reader = open_trace(sample("tally"), uftrace::open_options());
  const std::vector<Event> events = testing::read_checked(*reader)[0];
  const std::vector<Function>& functions = reader->metadata().functions;
  EXPECT_EQ(functions[events[0].value].symbol, "__main__.<module>");
  EXPECT_EQ(functions[events[0].value].kind, FunctionKind::kPython);
  EXPECT_EQ(functions[events[1].value].kind, FunctionKind::kPythonLibrary);
  EXPECT_EQ(reader->metadata().streams[0].name, "python3");
}

TEST(UftraceSample, RandomDamageIsRefusedOrReadSoundly) {
  std::mt19937 random(1);
  int opened = 0;
  for (const char* name : {"spawn", "shapes", "tree"}) {
    const testing::ScratchDirectory copy;
    const std::string prefix = sample(name) + "/";
    const std::vector<std::string> files = *list_directory(prefix);
    for (const std::string& file : files) copy.write(file, *read_file(prefix + file));
    for (int round = 0; round < 500; ++round) {
      const std::string& file = files[random() % files.size()];
      const std::string original = *read_file(prefix + file);
      if (original.empty()) continue;
      std::string damaged = original;
      damaged[random() % damaged.size()] ^= static_cast<char>(1 << random() % 8);
      if (round % 4 == 0) damaged.resize(random() % damaged.size());
      copy.write(file, damaged);
      try {
        testing::read_checked(*open_trace(copy.path(), uftrace::open_options()));
        ++opened;
      } catch (const DirectoryError& error) {
        EXPECT_THAT(error.what(), ::testing::ContainsRegex("^cannot (read|open record data)"));
      }
      copy.write(file, original);
    }
  }
  EXPECT_GT(opened, 1000);
}

// One task of a program with the functions below, in the older form of symbol file.
class Uftrace : public ::testing::Test {
 protected:
  enum Address : std::uint64_t {
    kMain = 0x401000,
    kWork = 0x401010,
    kSetjmp = 0x401020,
    kPut = 0x401030
  };
  enum Type { kIn, kOut, kLost, kEvent };

  void add(Type type, unsigned depth, std::uint64_t address, const std::string& payload = {}) {
    const std::uint64_t words[] = {
        ++time_, address << 16 | depth % 1024 << 6 | 5 << 3 | (payload.empty() ? 0 : 4) | type};
    records_.append(reinterpret_cast<const char*>(words), sizeof words).append(payload);
  }

  std::unique_ptr<Reader> open(const std::string& info = {}, const std::string& tasks = {},
                               uftrace::Demangler demangler = nullptr) {
    std::string header("Ftrace!\0\4\0\0\0\x28\0\1\2\x62", 17);
    header.resize(40);
    directory_.write("info", header + "exename:/opt/app\ntaskinfo:tids=7\n" + info);
    directory_.write("task.txt",
                     "SESS timestamp=0.000000001 pid=7 sid=a exename=\"/opt/app\"\n" + tasks);
    directory_.write("sid-a.map", "400000-500000 r-xp 00000000 00:00 0 /opt/app\n");
    directory_.write(
        "app.sym", "1000 T main\n1010 t work\n1020 P _setjmp\n1030 T _Z3puti\n1040 ? __sym_end\n");
    directory_.write("7.dat", records_);
    return open_trace(directory_.path(), uftrace::open_options({.demangler = demangler}));
  }

  testing::ScratchDirectory directory_;
  std::string records_;
  Nanos time_ = 100;
};

TEST_F(Uftrace, IrregularRecordsAreMadeToNest) {
  add(kIn, 0, kMain);
  add(kIn, 1, kWork);
  add(kIn, 2, 0x999999999);
  add(kOut, 1, kSetjmp);
  add(kLost, 0, 12);
  add(kOut, 1, kWork);
  add(kEvent, 0, 100011, std::string("\4\0cpu!..", 8));
  records_ += "torn";
  const auto reader = open();
  EXPECT_THAT(
      outlines(*reader),
      ElementsAre("main{work{<999999999>{~}~}[back in _setjmp][lost 12]work^{}[watch:cpu]"));
  EXPECT_THAT(reader->gaps(), ElementsAre(HasSubstr("7.dat is damaged or cut short")));
}

TEST_F(Uftrace, DeepRecursionSpansChunksThoughDepthWraps) {
  constexpr unsigned kDepth = 20'000;
  for (unsigned depth = 0; depth < kDepth; ++depth) add(kIn, depth, kWork);
  for (unsigned depth = kDepth; depth-- > 0;) add(kOut, depth, kWork);
  const auto reader = open();
  EXPECT_GT(reader->chunks({}).size(), 1);
  EXPECT_THAT(outlines(*reader)[0], ::testing::EndsWith("work{" + std::string(kDepth, '}')));
}

TEST_F(Uftrace, ALaterLibraryTakesOverAnAddress) {
  directory_.write("a.so.sym", "10 00000008 T first\n");
  directory_.write("b.so.sym", "10 00000008 T second\n");
  for (int i = 0; i < 4; ++i) add(i % 2 == 0 ? kIn : kOut, 0, 0x7f000014);
  EXPECT_THAT(
      outlines(*open({},
                     "DLOP timestamp=0.000000050 tid=7 sid=a base=7f000000 libname=\"/a.so\"\n"
                     "DLOP timestamp=0.000000103 tid=7 sid=a base=7f000000 libname=\"/b.so\"\n")),
      ElementsAre("first{}second{}"));
}

TEST_F(Uftrace, SpecsFromSeveralItemsMergeAsInTheRecorder) {
  add(kIn, 0, kWork, std::string("\3\0abc...char1234", 16));
  add(kOut, 0, kWork, std::string(16, 'x'));
  const auto reader = open(
      "argspec:lines=2\nargspec:work@arg1/s;^w@arg1,arg2/c;work@libc,arg3;"
      "w.*@app,fparg1/32\nretspec:.@retval/f80\npattern_type:regex\n");
  EXPECT_THAT(outlines(*reader), ElementsAre("work{}"));
  EXPECT_THAT(reader->gaps(), ElementsAre());
}

TEST_F(Uftrace, ArgumentsOfUnknownSizeAreAnError) {
  add(kIn, 0, kPut, "12345678");
  EXPECT_THROW(open("argspec:put@arg1\n"), DirectoryError);
  EXPECT_THROW(open("argspec:(p{999}){999}@arg1\n"), DirectoryError);
  const uftrace::Demangler demangler = [](std::string_view) { return std::string("put"); };
  EXPECT_THAT(outlines(*open("argspec:put@arg1\n", {}, demangler)), ElementsAre("_Z3puti{"));
}

}  // namespace
}  // namespace mixtrace::trace
