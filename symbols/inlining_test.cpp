// The inlined functions at an address, from real compilers.
#include <gmock/gmock.h>

#include <set>
#include <string>

#include "symbols/demangle.h"
#include "symbols/function_table.h"
#include "symbols/source_lines.h"
#include "symbols/test_support.h"

namespace mixtrace::symbols {
namespace {

constexpr const char* kSource = R"(#define INLINE __attribute__((always_inline))
volatile int sink;
namespace geo {
template <class T> struct Box { INLINE Box() { sink = 1; } INLINE void fill() { sink = 2; } };
INLINE static inline void local() { Box<int>().fill(); }
extern "C" INLINE inline void plain() { sink = 3; }
namespace {
struct Key { INLINE bool operator<(Key) const { return sink == 4; } };
template <class F> INLINE inline void apply(F f) { f(); }
}
}
void outer() {
  { int block = sink; geo::local(); sink = block; }
  geo::plain();
  sink = geo::Key() < geo::Key();
  geo::apply([]() INLINE { sink = 5; });
  geo::apply([]() INLINE { sink = 6; });
})";

class Inlining : public testing::TestWithParam<const char*>, protected Workshop {};

INSTANTIATE_TEST_SUITE_P(Compilers, Inlining,
                         testing::Values("g++ -O0 -gdwarf-5", "g++ -O2 -gdwarf-4",
                                         "g++ -O2 -g -flto", "clang++ -O0 -gdwarf-4",
                                         "clang++ -O2 -gdwarf-5"));

TEST_P(Inlining, EachFrameHasTheNameOfItsFunctionAndTheLineOfItsCall) {
  write("lib.cpp", kSource);
  run(std::string(GetParam()) + " -shared -fPIC lib.cpp -o lib.so");
  const auto file = open("lib.so");
  const ExportedFunction outer = file->find_exports("_Z5outerv").at(0);
  SourceLines lines(file);
  std::set<std::string> stacks;
  for (std::uint64_t offset = 0; offset < outer.size; offset++) {
    std::string stack;
    for (const SourceFrame& frame : lines.frames_at(outer.address, outer.address + offset)) {
      stack += frame.inlined ? " " + demangle(frame.inlined->symbol, DemangleStyle::kSimple) : "";
      stack += ":" + std::to_string(frame.position.value_or(SourceLine{}).line);
    }
    stacks.insert(stack);
  }
  EXPECT_THAT(stacks, testing::IsSupersetOf({
                          ":13 geo::local:5 geo::Box::Box:4",
                          ":13 geo::local:5 geo::Box::fill:4",
                          ":14 plain:6",
                          ":15 geo::_GLOBAL__N_1::Key::operator<:8",
                          ":16 geo::_GLOBAL__N_1::apply:9 outer::$_0::operator():16",
                          ":17 geo::_GLOBAL__N_1::apply:9 outer::$_1::operator():17",
                      }));
}

}  // namespace
}  // namespace mixtrace::symbols
