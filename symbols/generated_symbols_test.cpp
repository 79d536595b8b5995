#include "symbols/generated_symbols.h"

#include <gtest/gtest.h>

#include "symbols/lambda_names.h"
#include "symbols/stored_symbol.h"

namespace mixtrace::symbols {
namespace {

std::string shown(std::string_view symbol) { return demangle(symbol, DemangleStyle::kSimple); }

std::string longer(std::string_view symbol) {
  return lambda_name(symbol).value_or(LambdaName{}).text;
}

TEST(GeneratedSymbols, ClonesHaveTheNameOfTheirFunction) {
  for (const char* suffix : {".part.0", ".constprop.1.isra.0", ".lto_priv.0", ".llvm.1234567",
                             ".cold.1", ".__uniq.42.llvm.7", ".specialized.2"}) {
    EXPECT_EQ(shown(std::string("work") + suffix), "work");
    EXPECT_EQ(shown(std::string("__ocean_MOD_mix") + suffix), "ocean::mix");
  }
  EXPECT_EQ(without_clone_suffixes("work.3.part.0.cold", /*is_native=*/true), "work");
  EXPECT_EQ(without_clone_suffixes("work.localalias", /*is_native=*/true), "work");
}

TEST(GeneratedSymbols, OnlyAHeadContinuesInAPart) {
  EXPECT_TRUE(is_head_of("work", "work.part.0"));
  EXPECT_TRUE(is_head_of("work.constprop.0", "work.part.0.isra.0"));
  EXPECT_TRUE(is_head_of("_ZN1AD0Ev", "_ZN1AD2Ev.part.0"));
  EXPECT_TRUE(is_head_of("_ZThn8_N1A1fEv", "_ZN1A1fEv.part.0"));
  EXPECT_FALSE(is_head_of("work.part.0", "work.part.0"));
  EXPECT_FALSE(is_head_of("work._omp_fn.0", "work.part.0"));
  EXPECT_FALSE(is_head_of("_Z1fILi1EEvv", "_Z1fILi0EEvv.part.0"));
}

TEST(GeneratedSymbols, RegionsAreNamedAfterTheirOwner) {
  EXPECT_EQ(shown("_ZN3sim4stepEv._omp_fn.1"), "sim::step::omp_region#1");
  EXPECT_EQ(shown("step.constprop.0._omp_fn.2"), "step::omp_region#2");
  EXPECT_EQ(shown("_ZN3sim4stepEv.omp_outlined.3"), "sim::step::omp_region#3");
  const std::string name = region_symbol("_ZN3sim4stepEv", 6, 0);
  const std::string stored = stored_symbol(".omp_outlined.", {&name, 1});
  EXPECT_EQ(shown(stored), "sim::step::omp_region:6");
  EXPECT_EQ(demangle(stored, DemangleStyle::kFull), "sim::step()::omp_region:6");
  EXPECT_EQ(demangle(stored, DemangleStyle::kNone), ".omp_outlined.");
}

TEST(GeneratedSymbols, FortranNamesHaveModuleAndHost) {
  EXPECT_EQ(shown("__ocean.deep_MOD_mix"), "ocean::deep::mix");
  EXPECT_EQ(shown("_QMoceanFadvectPflux"), "ocean::advect::flux");
  EXPECT_EQ(shown("_QPsolve"), "solve");
  EXPECT_EQ(shown("__ocean_MOD_.*"), "__ocean_MOD_.*");
}

TEST(GeneratedSymbols, LambdasHaveLongerNames) {
  EXPECT_EQ(longer("_ZZ3hdrvENKUliE_clEi"), "hdr()::$_0(int)::operator()");
  EXPECT_EQ(longer("_ZZ2ovdENK3$_1clEv"), "ov(double)::$_1::operator()");
  EXPECT_EQ(longer("_ZZNK1AIiE1fEvENKUlT_E0_clIdEEDaS1_"), "A::f() const::$_1(auto:1)::operator()");
  EXPECT_EQ(longer("_ZNSt17_Function_handlerIFvvEZ4mainEUlvE0_E9_M_invokeERKSt9_Any_data"),
            "std::_Function_handler<main::$_1()>::_M_invoke");
  EXPECT_EQ(longer("_ZNSt6thread11_State_implINS_8_InvokerISt5tupleIJZ4mainE3$_0iEEEEE6_M_runEv"),
            "std::thread::_State_impl<main::$_0>::_M_run");
}

}  // namespace
}  // namespace mixtrace::symbols
