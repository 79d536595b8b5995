#include "filter/rule_set.h"

#include <gmock/gmock.h>

#include "utils/error.h"
#include "utils/parallel.h"

namespace mixtrace::filter {
namespace {

using protocol::FunctionRule;
using testing::HasSubstr;

const ModuleRef kApp{.names = {"app"}, .is_executable = true};
const ModuleRef kLibrary{.names = {"libgeo-2.1.so", "libgeo.so.2"}};

// The names that -F VALUE selects.
std::string selected(const std::string& value, PatternLanguage language = PatternLanguage::kRegex,
                     symbols::DemangleStyle style = symbols::DemangleStyle::kSimple) {
  const RuleSet rules(
      {.rules = {{RuleOption::kFilter, value}}, .language = language, .demangle = style});
  std::string names;
  for (const char* symbol :
       {"load", "leaf", "reload", "_ZN3geo3BoxC2Ei", "_ZN3geo3BoxixEi", "_Znam"}) {
    if (!rules.match(kApp, {symbol}).has(FunctionRule::kSelect)) continue;
    names += (names.empty() ? "" : " ") + symbols::demangle(symbol, style);
  }
  return names;
}

// Where -P VALUE patches f.
std::string patched(const std::string& value) {
  const PatchSet patches({.patches = {{PatchOption::kPatch, value}}});
  std::string places;
  if (patches.match(kApp, {"f"}) == PatchChoice::kPatch) places += "app ";
  if (patches.match(kApp, {"f", true}) == PatchChoice::kPatch) places += "plt ";
  if (patches.match(kLibrary, {"f"}) == PatchChoice::kPatch) places += "lib ";
  EXPECT_EQ(patches.covers(kLibrary), places.ends_with("lib "));
  return places;
}

TEST(Pattern, APlainNameMustEqualTheDisplayedName) {
  EXPECT_EQ(selected("load"), "load");
  EXPECT_EQ(selected("Box"), "");
  EXPECT_EQ(selected(" load; geo::Box::Box;"), "load geo::Box::Box");
  EXPECT_EQ(selected("_ZN3geo3BoxC1Ei"), "geo::Box::Box");
  EXPECT_EQ(selected("_ZN3geo3BoxixEi"), "geo::Box::operator[]");
  EXPECT_EQ(selected("operator new[]"), "operator new[]");
}

TEST(Pattern, RegularExpressionsAreUnanchored) {
  EXPECT_EQ(selected("^l"), "load leaf");
  EXPECT_EQ(selected("load.*"), "load reload");
  EXPECT_EQ(selected("^.*oad"), "load reload");
  EXPECT_EQ(selected("lox*"), "load reload");
  EXPECT_EQ(selected("^(re)?load$|af$"), "load leaf reload");
  for (const char* all : {".", ".*", "*"}) {
    EXPECT_EQ(selected(all), "load leaf reload geo::Box::Box geo::Box::operator[] operator new[]");
  }
}

TEST(Pattern, GlobsCoverTheWholeNameAndSimplePatternsAreLiteral) {
  EXPECT_EQ(selected("l*", PatternLanguage::kGlob), "load leaf");
  EXPECT_EQ(selected(".", PatternLanguage::kGlob), "");
  EXPECT_EQ(selected("*", PatternLanguage::kSimple), "");
}

TEST(Pattern, ANamePastedFromAReportSelectsItselfWithoutAWarning) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(selected("geo::Box::operator[]"), "geo::Box::operator[]");
  EXPECT_EQ(selected("geo::Box::Box(int)", PatternLanguage::kRegex, symbols::DemangleStyle::kFull),
            "geo::Box::Box(int)");
  EXPECT_EQ(selected("geo::Box::operator()"), "")
      << "as an expression it would match every operator";
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Pattern, AnExpressionThatDoesNotCompileGetsARemedy) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(selected("*load"), "");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("--match=glob"));
}

TEST(PatchSet, ModuleWordsChooseWhereToSearch) {
  EXPECT_EQ(patched("."), "app ");
  EXPECT_EQ(patched(".@*"), "app lib ");
  EXPECT_EQ(patched(".@PLT"), "plt ");
  EXPECT_EQ(patched(".@app,libgeo"), "app lib ");
  EXPECT_EQ(patched(".@plt,*"), "app plt lib ");
  for (const char* value : {"f@libgeo.so", "f@./lib/libgeo-2.1.so", "f@*geo*"})
    EXPECT_EQ(patched(value), "lib ");
  EXPECT_EQ(patched(".@geo;.@tracer;.@argon"), "");
}

TEST(PatchSet, TheLastMatchingItemWins) {
  const PatchOption all{PatchOption::kPatch, "."}, leaf{PatchOption::kUnpatch, "leaf"};
  EXPECT_EQ(PatchSet({.patches = {all, leaf}}).match(kApp, {"leaf"}), PatchChoice::kUnpatch);
  EXPECT_EQ(PatchSet({.patches = {leaf, all}}).match(kApp, {"leaf"}), PatchChoice::kPatch);
  EXPECT_EQ(PatchSet({.patches = {leaf}}).match(kApp, {"load"}), PatchChoice::kUnmentioned);
  EXPECT_FALSE(PatchSet({.patches = {leaf}}).covers(kApp));
}

TEST(RuleSet, TheLaterRuleWinsAndBothCountAsMatched) {
  const RuleSet rules({.rules = {{RuleOption::kFilter, "leaf"}, {RuleOption::kNotrace, "^l"}}});
  EXPECT_FALSE(rules.has_selection());
  EXPECT_EQ(rules.match(kLibrary, {"leaf"}).flags, FunctionRule::kExclude);
  EXPECT_TRUE(rules.has_selection());
  EXPECT_TRUE(rules.unmatched().empty());
}

TEST(RuleSet, UnmatchedItemsTellAMissingModuleFromAMissingFunction) {
  const RuleSet rules({.rules = {{RuleOption::kNotrace, "f;g@libgeo;f@libnone"}}});
  rules.match(kLibrary, {"f"});
  EXPECT_THAT(rules.unmatched(), testing::ElementsAre(testing::FieldsAre("-N", "g@libgeo", false),
                                                      testing::FieldsAre("-N", "f@libnone", true)));
}

TEST(RuleSet, ItemsThatCannotBeUnderstoodAreErrors) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "pattern is empty"},
      {"@libgeo", "'.@libgeo'"},
      {"f@", "nothing follows"},
      {"f@depth=two", "'depth=two' in -F"},
      {"f@libgeo,if:arg7==2", "from 1 to 6"},
      {"f@if:arg1=2", "no comparison"},
      {"f@if:arg1/s==2", "compares integers"},
      {"f@time=1mss", "did you mean 'ms'"},
      {"f@color=gren", "did you mean 'green'"},
      {"f@clear=time+dept", "did you mean 'depth'"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { selected(bad.first); }, testing::ThrowsMessage<Error>(HasSubstr(bad.second)));
  }
}

TEST(RuleSet, ThreadsMayMatchAtOnce) {
  const RuleSet rules({.rules = {{RuleOption::kFilter, "[02468]$"}}});
  parallel_for(4000, 20, [&](std::size_t index, unsigned) {
    EXPECT_EQ(rules.match(kApp, {"f" + std::to_string(index)}).empty(), index % 2 == 1);
  });
}

}  // namespace
}  // namespace mixtrace::filter
