#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/directory.h"
#include "trace/test_support.h"
#include "trace/writer.h"

namespace mixtrace::trace {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Directory : public ::testing::Test {
 protected:
  void record(const std::string& name, const std::string& label) {
    prepare_directory(root_ / name);
    create_trace(root_ / name, {.command_line = label})->finish({});
  }
  void make(const std::string& name, const std::vector<std::string>& files) {
    ASSERT_EQ(::mkdir((root_ / name).c_str(), 0777), 0);
    const std::string prefix = name + "/";
    for (const std::string& file : files) root_.write(prefix + file, "mine");
  }
  std::string label(const std::string& name) {
    return open_trace(root_ / name)->metadata().start.command_line;
  }
  std::vector<std::string> files(const std::string& name) { return *list_directory(root_ / name); }

  template <typename Action>
  std::string refusal(Action action, const std::string& name) {
    try {
      action(root_ / name);
    } catch (const DirectoryError& error) {
      return error.what();
    }
    return "not refused";
  }
  std::string open_refusal(const std::string& name) {
    return refusal([](const std::string& path) { open_trace(path); }, name);
  }

  testing::ScratchDirectory root_;
};

TEST_F(Directory, RotationKeepsTheLastTwoTraces) {
  record("data", "first");
  record("data/", "second");
  record("data//", "third");
  EXPECT_THAT(files(""), ElementsAre("data", "data.old"));
  EXPECT_EQ(label("data/"), "third");
  EXPECT_EQ(label("data.old"), "second");
}

TEST_F(Directory, AnEmptyOneIsUsedAndCostsNoOldTrace) {
  record("data.old", "old");
  make("data", {});
  record("data", "new");
  EXPECT_EQ(label("data.old"), "old");
}

TEST_F(Directory, TracesOfUftraceRotateEvenIfUnfinished) {
  make("data", {"default.opts", "task.txt", "77.dat", "sid-0a.map"});
  make("data.old", {"77.dat", "app.sym"});
  root_.write("data.old/info", {"Ftrace!\0", 8});
  record("data", "new");
  EXPECT_THAT(files("data.old"), ElementsAre("77.dat", "default.opts", "sid-0a.map", "task.txt"));
}

TEST_F(Directory, WhatIsNotATraceIsNeverTouched) {
  make("papers", {"default.opts", "thesis.tex"});
  make("results", {"1.dat", "default.opts"});
  make("manual", {"info"});
  for (const char* name : {"papers", "results", "manual"}) {
    const auto before = files(name);
    EXPECT_THAT(refusal(prepare_directory, name), HasSubstr("is not a trace"));
    EXPECT_EQ(files(name), before);
  }
  root_.write("file", "mine");
  EXPECT_THAT(refusal(prepare_directory, "file"), HasSubstr("is not a directory"));
  EXPECT_THAT(files(""), ElementsAre("file", "manual", "papers", "results"));
}

TEST_F(Directory, LinksAreReadButNotReplaced) {
  record("target", "kept");
  record("data", "current");
  ASSERT_EQ(::symlink("target", (root_ / "data.old").c_str()), 0);
  for (const char* name : {"data", "data.old", "data.old/", "data.old/."}) {
    EXPECT_THAT(refusal(prepare_directory, name), HasSubstr("symbolic link"));
  }
  EXPECT_EQ(label("data.old"), "kept");
  EXPECT_EQ(label("data"), "current");
}

TEST_F(Directory, AForeignOldDirectoryStopsRotation) {
  record("data", "current");
  make("data.old", {"thesis.tex"});
  EXPECT_THAT(refusal(prepare_directory, "data"), HasSubstr("data.old exists and is not a trace"));
  EXPECT_EQ(label("data"), "current");
}

TEST_F(Directory, AUsersFilesInATraceAreMovedButNotDeleted) {
  record("data", "first");
  make("data/plots", {"a.png"});
  record("data", "second");
  EXPECT_THAT(refusal(prepare_directory, "data"), HasSubstr("data.old holds plots"));
  EXPECT_EQ(label("data.old"), "first");
  EXPECT_THAT(files("data.old/plots"), ElementsAre("a.png"));
}

TEST_F(Directory, RemovingATraceSaysThatItsNoteGoesToo) {
  record("data", "first");
  root_.write("data/note.txt", "slow run");
  EXPECT_EQ(open_trace(root_ / "data")->metadata().user_note, "slow run");
  record("data", "second");
  ::testing::internal::CaptureStderr();
  record("data", "third");
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("note.txt"));
  EXPECT_EQ(open_trace(root_ / "data.old")->metadata().user_note, "");
}

TEST_F(Directory, EachKindOfUnreadableOneHasItsOwnError) {
  EXPECT_THAT(open_refusal("missing"), HasSubstr("No such file"));
  make("data", {});
  EXPECT_THAT(open_refusal("data"), HasSubstr("is empty"));
  ASSERT_EQ(::mkfifo((root_ / "data/info").c_str(), 0666), 0);
  EXPECT_THAT(open_refusal("data"), HasSubstr("its info file"));
  make("other", {"info"});
  EXPECT_THAT(open_refusal("other"), HasSubstr("not a trace"));
  root_.write("other/info", "mixtrace-data 99\n");
  EXPECT_THAT(open_refusal("other"), HasSubstr("format version 99"));
}

}  // namespace
}  // namespace mixtrace::trace
