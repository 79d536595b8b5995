#include "recorder/sampling/frame_builder.h"

#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <sstream>
#include <string>

namespace mixtrace::recorder {
namespace {

using protocol::FunctionRule;
using protocol::StackEntry;
using Kind = SampledFunction::Kind;

// A stack is written as words, outermost first:
//
//   [f]  a traced call        (f)  a filtered one       f/g  an address in g, inlined into f
//   f!   interrupted there    -    start-up code        libc, libmpi, python, eval  folded code
//
// A name that ends in @plt is a library call, in .py a Python function, and <m> is a whole module.
// In the result, a traced frame is in brackets too.
class Frames : public testing::Test, private RuntimeNames {
 protected:
  SampledFunction& function(const std::string& name) {
    const std::string symbol = name.substr(0, name.find('@'));
    const Kind kind = name.ends_with("@plt")  ? Kind::kLibraryCall
                      : name.ends_with(".py") ? Kind::kPython
                      : name.starts_with('<') ? Kind::kModule
                                              : Kind::kNative;
    const SampledFunction fresh{.kind = kind,
                                .symbol = symbol,
                                .name_hash = std::hash<std::string>()(symbol),
                                .python_source = kind == Kind::kPython ? &source_ : nullptr,
                                .file = name};
    return functions_.try_emplace(name, fresh).first->second;
  }

  std::string shown(const std::string& stack, std::uint32_t python_line = 0) {
    std::vector<StackStep> steps;
    std::istringstream words(stack);
    for (std::string word; words >> word;) steps.push_back(step(word));
    std::string text;
    for (const ShownFrame& frame : builder_.build(steps, python_line, filters_)) {
      std::string name = frame.function->file;
      if (frame.line != 0) name += ":" + std::to_string(frame.line);
      text += (text.empty() ? "" : " ") + (frame.is_traced ? "[" + name + "]" : name);
    }
    return text;
  }

  protocol::FilterSettings filters_;

 private:
  StackStep step(std::string word) {
    if (word[0] == '[' || word[0] == '(') {
      return {{word[0] == '[' ? StackEntry::Kind::kCall : StackEntry::Kind::kFilteredCall, 1},
              nullptr,
              &function(word.substr(1, word.size() - 2))};
    }
    const bool is_interrupted = word.ends_with('!');
    if (is_interrupted) word.pop_back();
    Code& code = code_.emplace_back();
    names_[&code] = word;
    code.is_c_library = word == "libc";
    code.is_evaluator = word == "eval";
    code.is_interpreter = word == "python" || code.is_evaluator;
    code.is_folded = code.is_c_library || code.is_interpreter || word == "libmpi";
    std::istringstream parts(code.is_folded || word == "-" ? "" : word);
    for (std::string part; std::getline(parts, part, '/');)
      code.frames.push_back({&function(part)});
    return {{is_interrupted ? StackEntry::Kind::kInstruction : StackEntry::Kind::kReturnAddress, 1},
            &code};
  }

  const SampledFunction* entrance(const Code* caller, const Code& inside) override {
    return &function((caller != nullptr ? "call_of_" : "export_of_") + names_[&inside]);
  }
  const SampledFunction& module_of(const Code& inside) override {
    return function("<" + names_[&inside] + ">");
  }

  trace::SourceFile source_;
  std::map<std::string, SampledFunction> functions_;
  std::deque<Code> code_;
  std::map<const Code*, std::string> names_;
  FrameBuilder builder_{*this};
};

TEST_F(Frames, ACallAndItsOwnCodeAreOneFrame) {
  EXPECT_EQ(shown("- libc libc [main] main/loop step [work] work/a/b!"),
            "[main] loop step [work] a b");
  EXPECT_EQ(shown("[f] f [f] f f!"), "[f] [f] f");
}

TEST_F(Frames, ACallThatHasLeftByAJumpStays) {
  EXPECT_EQ(shown("[a] [b] b!"), "[a] [b]");
  EXPECT_EQ(shown("[a] b!"), "[a] b");
  EXPECT_EQ(shown("[a] libc!"), "[a] export_of_libc");
}

TEST_F(Frames, ALibraryCallAndTheFunctionThatItReachesAreOneFrame) {
  EXPECT_EQ(shown("main [push@plt] push/kick drift!"), "main [push@plt] kick drift");
  EXPECT_EQ(shown("main [dgemm@plt] <blas> <blas>!"), "main [dgemm@plt]");
  EXPECT_EQ(shown("main [push@plt] drift push!"), "main [push@plt] drift push");
  const std::string_view aliases[] = {"old"};
  function("new").aliases = aliases;
  EXPECT_EQ(shown("main [old@plt] new!"), "main [old@plt]");
}

TEST_F(Frames, ReportedCallsFindTheirPlacesAmongTheAddresses) {
  EXPECT_EQ(shown("[main] [a] [b] - libc main plain a/b leaf!"), "[main] plain [a] [b] leaf");
  EXPECT_EQ(shown("[main] [inlined] - libc main leaf!"), "[main] [inlined] leaf");
}

TEST_F(Frames, ARuntimeCountsAsTheCallThatEnteredIt) {
  EXPECT_EQ(shown("main libmpi libmpi libc!"), "main call_of_libmpi");
  EXPECT_EQ(shown("main [MPI_Wait@plt] libmpi libc!"), "main [MPI_Wait@plt]");
  EXPECT_EQ(shown("main libc libc compare libc!"), "main call_of_libc compare call_of_libc");
}

TEST_F(Frames, RuntimesAtTheRootShowOnlyIfNothingElseDoes) {
  EXPECT_EQ(shown("libc libc libmpi callback!"), "callback");
  EXPECT_EQ(shown("libc libc libmpi libc!"), "<libmpi>");
  EXPECT_EQ(shown("- libc libc!"), "<libc>");
  EXPECT_EQ(shown("-!"), "");
}

TEST_F(Frames, ASignalHandlerHangsBelowTheCodeThatItInterrupted) {
  EXPECT_EQ(shown("main work! libc handler!"), "main work handler");
  EXPECT_EQ(shown("main work! libc [handler] handler!"), "main work [handler]");
}

TEST_F(Frames, NeighboursWithoutSymbolsAreOneFrame) {
  EXPECT_EQ(shown("main <a> <a> <b> <a> named <a>!"), "main <a> <b> <a> named <a>");
}

TEST_F(Frames, PythonCallsTakeThePlaceOfTheInterpreter) {
  EXPECT_EQ(shown("[a.py] [b.py] python libc python eval python eval python libc!", 7),
            "[a.py] [b.py:7]");
  EXPECT_EQ(shown("[main] [a.py] [b.py] main run python eval bind python eval python ext kernel!"),
            "[main] run [a.py] [b.py] ext kernel");
  EXPECT_EQ(shown("[a.py] python eval ext python!"), "[a.py] ext call_of_python");
  EXPECT_EQ(shown("[a.py] python eval [ext] [b.py] ext python eval!", 3), "[a.py] [ext] [b.py:3]");
}

TEST_F(Frames, TheLineOfAFilteredPythonCallIsNotItsCallers) {
  EXPECT_EQ(shown("[a.py] (b.py) python eval!", 7), "[a.py]");
}

TEST_F(Frames, ExcludedCodeCountsAsItsCaller) {
  function("skip").rule.flags = FunctionRule::kExclude;
  EXPECT_EQ(shown("[main] main a/skip/b c!"), "[main] a");
  EXPECT_EQ(shown("[main] main (skip) skip b!"), "[main]");
}

TEST_F(Frames, OnlySelectedCodeShows) {
  filters_.has_selection = true;
  function("solve").rule.flags = FunctionRule::kSelect;
  EXPECT_EQ(shown("main other!"), "");
  EXPECT_EQ(shown("(main) main [solve] solve a!"), "[solve] a");
  EXPECT_EQ(shown("main solve a!"), "solve a");
}

TEST_F(Frames, AConditionHoldsIfTheRuntimeSaysSo) {
  filters_.has_selection = true;
  function("solve").rule.flags = FunctionRule::kSelect | FunctionRule::kCondition;
  EXPECT_EQ(shown("main [solve] solve a!"), "[solve] a");
  EXPECT_EQ(shown("main solve a!"), "");
}

TEST_F(Frames, DepthSizeAndHidingApplyButNeverToATracedCall) {
  filters_.max_depth = 3;
  filters_.min_size = 50;
  function("hidden").rule.flags = FunctionRule::kHide;
  function("tiny").rule.code_size = 10;
  EXPECT_EQ(shown("main hidden tiny a/b/c!"), "main a b");
  EXPECT_EQ(shown("[main] main/a/b/c [d] d e!"), "[main] a b [d]");
}

TEST_F(Frames, ACallerFilterLeavesThePathsToItsFunction) {
  filters_.has_callers = true;
  function("target").rule.flags = FunctionRule::kCaller;
  EXPECT_EQ(shown("[main] main a target b!"), "[main] a target");
  EXPECT_EQ(shown("[main] main a!"), "");
}

}  // namespace
}  // namespace mixtrace::recorder
