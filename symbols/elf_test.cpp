// ElfFile, FunctionTable and SourceLines, on files from real compilers and linkers.
#include <elf.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "symbols/debug_file.h"
#include "symbols/demangle.h"
#include "symbols/test_invariants.h"
#include "symbols/test_support.h"

namespace mixtrace::symbols {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr const char* kLibrary = R"(int puts(const char*);
extern char** environ;
static int quiet(int x) { return x + puts(*environ); }
int __work(int x) { return quiet(x); }
int work(int) __attribute__((weak, alias("__work")));
int (*table[])(int) = {quiet, __work};
static void* choose(void) { return quiet; }
int chosen(int) __attribute__((ifunc("choose")));
)";

FunctionSymbol named(const FunctionTable& table, std::string_view name) {
  for (const FunctionSymbol& function : table.functions()) {
    if (demangle(function.name, DemangleStyle::kSimple) == name) return function;
  }
  throw Error(std::string(name), "no such function");
}

std::string text(const std::optional<SourceLine>& line) {
  return line ? line->file + ":" + std::to_string(line->line) : "none";
}

class Elf : public testing::Test, protected Workshop {
 protected:
  void build_library(const std::string& compiler) {
    write("lib.c", kLibrary);
    run(compiler + " -shared -fPIC lib.c -o lib.so -Wl,-soname,libw.so.1,-rpath,/opt/w");
  }

  void remove_section_headers(const std::string& from, const std::string& to) {
    std::string content = read_file(path(from)).value_or("");
    std::memset(&content.at(offsetof(Elf64_Ehdr, e_shoff)), 0, sizeof(Elf64_Off));
    write(to, content);
  }
};

class Linked : public Elf, public testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(Toolchains, Linked,
                         testing::Values("gcc -fuse-ld=bfd",
                                         "gcc -fuse-ld=bfd -fno-plt -Wl,--hash-style=sysv",
                                         "gcc -fuse-ld=bfd -Wl,-z,pack-relative-relocs",
                                         "gcc -fuse-ld=mold", "clang -fuse-ld=lld",
                                         "clang -fuse-ld=lld -Wl,--pack-dyn-relocs=relr"));

TEST_P(Linked, DynamicDataAndFunctionsNeedNoSectionHeaders) {
  build_library(GetParam());
  remove_section_headers("lib.so", "bare.so");
  const FunctionTable whole(open("lib.so"));
  const FunctionSymbol work = named(whole, "work"), quiet = named(whole, "quiet");
  EXPECT_FALSE(whole.stripped());
  EXPECT_THAT(work.aliases, ElementsAre("__work"));
  EXPECT_TRUE(named(whole, "chosen").indirect);

  for (const char* name : {"lib.so", "bare.so"}) {
    SCOPED_TRACE(name);
    const auto file = open(name);
    EXPECT_EQ(file->soname(), "libw.so.1");
    EXPECT_EQ(std::string(file->rpath()) + std::string(file->runpath()), "/opt/w");
    EXPECT_EQ(std::count(file->needed().begin(), file->needed().end(), "libc.so.6"), 1);
    EXPECT_TRUE(file->imports("puts"));
    EXPECT_FALSE(file->imports("put"));
    EXPECT_FALSE(file->imports("work"));
    EXPECT_THAT(file->find_exports("work"),
                ElementsAre(Field(&ExportedFunction::address, work.address)));
    EXPECT_THAT(file->find_exports("chosen"),
                ElementsAre(Field(&ExportedFunction::indirect, true)));
    for (const char* other : {"puts", "quiet", "table"})
      EXPECT_THAT(file->find_exports(other), IsEmpty());
    EXPECT_THAT(file->import_slots(), Contains(Field(&ImportSlot::name, "puts")));
    EXPECT_THAT(file->import_slots(), Not(Contains(Field(&ImportSlot::name, "environ"))));
    EXPECT_THAT(file->relocated_pointers(), testing::IsSupersetOf({quiet.address, work.address}));
  }

  const FunctionTable bare(open("bare.so"));
  EXPECT_TRUE(bare.stripped());
  EXPECT_EQ(named(bare, "work").size, work.size);
  const FunctionSymbol* nameless = bare.containing(quiet.address + 1);
  ASSERT_NE(nameless, nullptr);
  EXPECT_EQ(std::tuple(nameless->name, nameless->address, nameless->size, nameless->start_frame),
            std::tuple("", quiet.address, quiet.size, StartFrame::kCalled));
  for (const FunctionSymbol& function : bare.functions()) {
    EXPECT_NE(whole.containing(function.address), nullptr) << "the PLT is no function";
  }
}

TEST_F(Elf, AProgramThatExportsNothingStillHasImports) {
  write("main.c", "int puts(const char*); int main(void) { return puts(\"\"); }");
  run("gcc -no-pie main.c -o main");
  const auto file = open("main");
  EXPECT_TRUE(file->imports("puts"));
  EXPECT_FALSE(file->is_position_independent());
  EXPECT_THAT(std::string(file->interpreter()), HasSubstr("ld-linux"));
  EXPECT_EQ(FunctionTable(file).containing(file->entry_point())->start_frame, StartFrame::kOther);
}

TEST_F(Elf, TheCLibraryHasTheNamesThatUsersKnow) {
  const auto file = ElfFile::open(module_of(::dlsym(RTLD_DEFAULT, "gnu_get_libc_version")));
  const FunctionTable table(file);
  for (const char* name : {"malloc", "free", "write", "puts"}) {
    EXPECT_EQ(table.containing(file->find_exports(name).at(0).address)->name, name);
  }
}

TEST_F(Elf, TheDefaultVersionOfAnExportComesFirst) {
  write("v.c", R"(void one(void) {} void two(void) {} void three(void) {}
    __asm__(".symver one,f@V1; .symver two,f@@V2; .symver three,f@V3");)");
  write("v.map", "V1 {}; V2 {}; V3 {};");
  run("gcc -shared -fPIC v.c -Wl,--version-script=v.map -o v.so");
  const auto versions = open("v.so")->find_exports("f");
  ASSERT_EQ(versions.size(), 3U);
  EXPECT_EQ(FunctionTable(open("v.so")).containing(versions[0].address)->aliases.at(0), "two");
}

TEST_F(Elf, SizesAndFramesComeFromUnwindEntriesOnBothArchitectures) {
  write("a.s", R"(
    .macro function name; .type \name, %function; \name:
    .endm
    .text
    function plain;   .cfi_startproc; .zero 8; .cfi_remember_state; .cfi_def_cfa_offset 32
    function inside;  .zero 4; .cfi_restore_state
    function after;   .zero 4; .cfi_endproc; .zero 16
    function cold;    .cfi_startproc; .cfi_def_cfa_offset 32; .zero 8; .cfi_endproc
    function handler; .cfi_startproc; .cfi_signal_frame; .zero 8; .cfi_endproc
    function huge;    .zero 12; .size huge, 4000
    function last;    .zero 20
    .data
    .quad plain
  )");
  for (const std::string target : {"x86_64", "aarch64"}) {
    run("clang --target=" + target + "-linux-gnu -shared -nostdlib -fuse-ld=lld a.s -o a.so");
    const FunctionTable table(open("a.so"));
    std::string listing;
    for (const FunctionSymbol& function : table.functions()) {
      const char* frames[] = {" unknown, ", " called, ", " other, "};
      listing += std::string(function.name) + " " + std::to_string(function.size) +
                 frames[static_cast<int>(function.start_frame)];
    }
    EXPECT_EQ(listing,
              "plain 8 called, inside 4 other, after 4 called, cold 8 other, "
              "handler 8 other, huge 12 unknown, last 20 unknown, ")
        << target;
    EXPECT_THAT(open("a.so")->relocated_pointers(), ElementsAre(named(table, "plain").address));
  }
}

TEST_F(Elf, ADebugLinkIsFollowedOnlyToTheSameBuild) {
  for (const std::string id : {"sha1", "none"}) {
    SCOPED_TRACE(id);
    build_library("gcc -g -Wl,--build-id=" + id);
    run("objcopy --only-keep-debug --compress-debug-sections=zlib lib.so lib.debug && "
        "objcopy --strip-all --add-gnu-debuglink=lib.debug lib.so stripped.so");
    const FunctionTable table(open("stripped.so"));
    EXPECT_EQ(text(SourceLines(open("stripped.so")).of_function(named(table, "quiet").address)),
              "lib.c:3");
    run("mkdir -p .debug && mv lib.debug .debug/");
    EXPECT_FALSE(FunctionTable(open("stripped.so")).stripped());

    build_library("gcc -g -O1 -Wl,--build-id=" + id);
    run("objcopy --only-keep-debug lib.so .debug/lib.debug");
    EXPECT_TRUE(FunctionTable(open("stripped.so")).stripped());
    EXPECT_FALSE(SourceLines(open("stripped.so")).available());
  }
}

TEST_F(Elf, TheSystemDebugDirectoryIsSearchedByBuildIdAndByPath) {
  build_library("gcc -g -Wl,--build-id=0xabcdef01");
  run("objcopy --only-keep-debug lib.so lib.debug && objcopy --strip-all "
      "--add-gnu-debuglink=lib.debug lib.so && "
      "mkdir -p root/.build-id/ab \"root$(pwd -P)\" && mv lib.debug "
      "root/.build-id/ab/cdef01.debug");
  const auto found = [&] {
    const auto file = find_debug_file(
        *open("lib.so"), [](auto&) { return true; }, path("root"));
    return file ? std::string(file_name(file->path())) : "none";
  };
  EXPECT_EQ(found(), "cdef01.debug");
  run("mv root/.build-id/ab/cdef01.debug \"root$(pwd -P)/lib.debug\"");
  EXPECT_EQ(found(), "lib.debug");
}

class Lines : public Linked {};

INSTANTIATE_TEST_SUITE_P(Compilers, Lines,
                         testing::Values("g++ -gdwarf-4", "g++ -gdwarf-5 -gz", "g++ -g -flto",
                                         "g++ -g -gsplit-dwarf", "clang++ -gdwarf-4",
                                         "clang++ -gdwarf-5 -ffunction-sections",
                                         "clang++ -g -gsplit-dwarf"));

TEST_P(Lines, FunctionsAreFoundWhereTheyAreDefined) {
  run("mkdir src");
  write("src/box.h", R"(namespace geo {
    struct Box { Box(); int area(); int side; };
    template <class T> T twice(T x) { return x + x; }
  })");
  write("src/box.cpp", R"(#include "box.h"
    geo::Box::Box() : side(1) {}
    int geo::Box::area() {
      struct Local { static int one() { return 1; } };
      return twice(side) * Local::one();
    })");
  run(std::string(GetParam()) + " -fPIC -c src/box.cpp && " + GetParam() +
      " -shared box.o -o box.so");
  const FunctionTable table(open("box.so"));
  const auto file = open("box.so");
  run("rm box.so");  // As when a build replaces a program that is still running.
  SourceLines lines(file);
  const auto line_of = [&](const char* name) {
    return text(lines.of_function(named(table, name).address));
  };
  EXPECT_EQ(line_of("geo::Box::Box"), "src/box.cpp:2");
  EXPECT_EQ(line_of("geo::Box::area"), "src/box.cpp:3");
  EXPECT_EQ(line_of("geo::Box::area::Local::one"), "src/box.cpp:4");
  EXPECT_EQ(line_of("geo::twice"), "src/box.h:3");
  EXPECT_EQ(line_of("frame_dummy"), "none");
  const FunctionSymbol area = named(table, "geo::Box::area");
  EXPECT_EQ(text(lines.of_instruction(area.address + area.size / 2)), "src/box.cpp:5");
}

TEST_F(Elf, WhatIsNoProgramIsRefusedWithTheCause) {
  build_library("gcc");
  run("mkfifo fifo && mkdir dir && touch empty && head -c 2000 lib.so > cut && "
      "clang --target=i386-linux-gnu -c lib.c -o narrow");
  const std::pair<const char*, const char*> cases[] = {
      {"fifo", "not a regular file"}, {"dir", "a directory"}, {"empty", "is empty"},
      {"lib.c", "not an ELF file"},   {"cut", "truncated"},   {"narrow", "64-bit"},
      {"missing", "No such file"}};
  for (const auto& refusal : cases) {
    EXPECT_THAT([&] { open(refusal.first); }, ThrowsMessage<Error>(HasSubstr(refusal.second)));
  }
}

TEST_F(Elf, DamagedFilesAreRefusedOrReadSoundly) {
  build_library("gcc -g -Wl,-z,noseparate-code,-z,norelro,--hash-style=both");
  const std::string original = read_file(path("lib.so")).value_or("");
  std::mt19937 random(1);
  int refused = 0;
  constexpr int kRounds = 3000;
  for (int round = 0; round < kRounds; round++) {
    std::string content = original;
    for (unsigned edits = 1 + random() % 16; edits > 0; edits--) {
      const std::size_t at = random() % (content.size() - 8), length = 1U << random() % 4;
      const int values[] = {0, 0xff, static_cast<int>(random() % 256)};
      std::memset(&content[at], values[random() % 3], length);
    }
    if (round % 10 == 0) content.resize(random() % content.size());
    const Verdict verdict = read_everything(content);
    ASSERT_NE(verdict, Verdict::kBroken) << "round " << round;
    refused += static_cast<int>(verdict == Verdict::kRefused);
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kRounds / 2);
}

}  // namespace
}  // namespace mixtrace::symbols
