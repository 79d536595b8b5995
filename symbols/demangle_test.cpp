#include "symbols/demangle.h"

#include <gmock/gmock.h>

#include <exception>
#include <random>

#include "symbols/function_table.h"
#include "symbols/test_support.h"

namespace mixtrace::symbols {
namespace {

std::string simple(std::string_view symbol) { return demangle(symbol, DemangleStyle::kSimple); }
std::string full(std::string_view symbol) { return demangle(symbol, DemangleStyle::kFull); }

std::string repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

constexpr std::pair<const char*, const char*> kSimpleNames[] = {
    {"_Z1fi", "f"},
    {"_ZL2sti", "st"},
    {"_ZN2ns1AC2Ev", "ns::A::A"},
    {"_ZN2ns1AD0Ev", "ns::A::~A"},
    {"_ZN2ns1DCI21AEi", "ns::D::D"},
    {"_ZN2ns1VIiLi3EE3putIdEEvT_", "ns::V::put"},
    {"_ZN2ns1VIiLi3EEC2Ev", "ns::V::V"},
    {"_ZN2ns1ApLEi", "ns::A::operator+="},
    {"_ZN2ns1AclEi", "ns::A::operator()"},
    {"_ZN2ns1AixEi", "ns::A::operator[]"},
    {"_ZN2ns1AssERKS0_", "ns::A::operator<=>"},
    {"_ZN2ns1AcviEv", "ns::A::operator(cast)"},
    {"_ZN2nsli2_kEy", "ns::operator\"\""},
    {"_Znwm", "operator new"},
    {"_Znam", "operator new[]"},
    {"_ZdlPvm", "operator delete"},
    {"_ZdaPv", "operator delete[]"},
    {"_ZN12_GLOBAL__N_13hidEi", "_GLOBAL__N_1::hid"},
    {"_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4sizeEv",
     "std::__cxx11::basic_string::size"},
    {"_ZN2ns1A4nameB5cxx11Ev", "ns::A::name::cxx11"},
    {"_ZZ1fiEN1L1mEv", "f::L::m"},
    {"_ZN2ns1AUt_3fooEv", "ns::A::foo"},
    {"_ZZ1fiENKUliE_clEi", "f::$_0::operator()"},
    {"_ZZ1fiENKUlvE1_clEv", "f::$_2::operator()"},
    {"_ZZZ1fiENKUlvE1_clEvENKUlvE_clEv", "f::$_2::operator()::$_0::operator()"},
    {"_ZZ4mainENK3$_1clEi", "main::$_1::operator()"},
    {"_ZZ4mainENKUlTyT_E0_clIiEEDaS_", "main::$_1::operator()"},
    {"_ZNSaIcEC1Ev", "std::allocator::allocator"},
    {"_ZNSbIwSt11char_traitsIwESaIwEE5clearEv", "std::basic_string::clear"},
    {"_ZNSs5clearEv", "std::basic_string<>::clear"},
    {"_ZNSi3getEv", "std::basic_istream::get"},
    {"_ZNSolsEi", "std::basic_ostream::operator<<"},
    {"_ZNSdD0Ev", "std::basic_iostream::~basic_iostream"},
    {"_ZThn8_N2ns1C1wEv", "ns::C::w"},
    {"_ZTv0_n24_N2ns1CD1Ev", "ns::C::~C"},
    {"_ZTch0_h8_N1C5cloneEv", "C::clone"},
    {"_Z3fooi.part.0", "foo"},
    {"_ZN2ns1A3getEv.cold", "ns::A::get"},
    {"_GLOBAL__sub_I__ZN2ns3fooEv", "_GLOBAL__sub_I_ns::foo"},
    {"_Z41__static_initialization_and_destruction_0ii",
     "__static_initialization_and_destruction_0"},
    {"_ZTVN2ns1AE", "__vtable__ns::A"},
    {"_ZTT1A", "__VTT__A"},
    {"_ZTC1A0_1B", "__construction_vtable__A"},
    {"_ZTI1A", "__typeinfo__A"},
    {"_ZTS1A", "__typeinfo_name__A"},
    {"_ZGVZ1fvE1x", "__guard_variable__f::x"},
    {"_ZGR1x_", "__ref_temp__x"},
    {"_ZTWN2ns1xE", "TLS_wrap::ns::x"},
    {"_ZN4grid8weightedILd3fe0000000000000EEEii", "grid::weighted"},
    {"_ZN4grid9from_cellIXtlNS_4CellELi4EEEEEii", "grid::from_cell"},
    {"_ZZ1fIiEvT_Q1CIS0_EEN1L1mEv", "f::L::m"},
    {"_ZN1BIXsr1AIiE1xEE1fEv", "B::f"},
    {"_ZN1BIXsr1AIiEE1xEE1fEv", "B::f"},
    {"_ZW4mesh6refinev", "refine"},
    {"_ZN2rs1P3own17h0123456789abcdefE", "rs::P::own"},
    {"_ZN2rs1P3own17h0123456789abcdefE.llvm.12", "rs::P::own"},
    {"_ZN32_$LT$rs..P$u20$as$u20$rs..Sp$GT$2go17h0123456789abcdefE", "_<rs::P>::go"},
    {"_ZN2rs4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "rs::main::_{{closure}}"},
    {"_ZN4core3ptr26drop_in_place$LT$rs..P$GT$17h0123456789abcdefE",
     "core::ptr::drop_in_place<rs::P>"},
    {"_RINvCsbFYJioi4cCO_2rs4gen1hEB2_", "rs::gen1<u8>"},
    {"_RINvCsbFYJioi4cCO_2rs4gen2hlEB2_", "rs::gen2<u8,i32>"},
};

TEST(Demangle, SimpleStyleKeepsOnlyTheScopedName) {
  for (const auto& [symbol, name] : kSimpleNames) EXPECT_EQ(simple(symbol), name) << symbol;
}

TEST(Demangle, FullStyleIsTheWholeSignature) {
  EXPECT_EQ(full("_ZN2ns1VIiLi3EE3putIdEEvT_"), "void ns::V<int, 3>::put<double>(double)");
  EXPECT_EQ(full("_Z3fooi.part.0"), "foo(int) [clone .part.0]");
  EXPECT_EQ(full("_ZN2rs1P3own17h0123456789abcdefE"), "rs::P::own::h0123456789abcdef");
  EXPECT_EQ(demangle("_Z1fi", DemangleStyle::kNone), "_Z1fi");
}

TEST(Demangle, WhatIsNotMangledStaysAsItIs) {
  for (const char* symbol :
       {"", "f", "i", "_Z", "_R", "_Run", "_ZN3fo", "_Z99999999999999999999999f", "Model.part",
        "Encoder.default", "sea.cold", "solve_", "_QPA", "__init__", "_GLOBAL__sub_I_main.cpp",
        "_ZGVbN2v_cos"}) {
    EXPECT_EQ(simple(symbol), symbol);
    EXPECT_EQ(full(symbol), symbol);
  }
}

TEST(Demangle, LongSymbolsAreReadInBothStyles) {
  const std::string symbol = "_ZN7StencilIJ" + repeated("Lm1234E", 2000) + "EE5applyEi";
  EXPECT_EQ(simple(symbol), "Stencil::apply");
  EXPECT_EQ(full(symbol), "Stencil<" + repeated("1234ul, ", 1999) + "1234ul>::apply(int)");
  EXPECT_EQ(simple("_ZN" + repeated("1AI", 1000) + "i" + repeated("E", 1000) + "1fEv"), "A::f");
}

TEST(Demangle, NestingBeyondTheLimitStaysAsItIs) {
  for (const char* level : {"1AI", "J", "Xng", "PF", "Dp", "Z", "Tp", "L_Z1fI", "A_"}) {
    const std::string symbol = "_Z1fI" + repeated(level, 20'000);
    EXPECT_TRUE(simple(symbol) == symbol) << level;
    EXPECT_TRUE(full(symbol) == symbol) << level;
  }
}

TEST(Demangle, NamesThatWouldTakeExponentialTimeAreShortened) {
  std::string doubling = "_Z1f1A1BIS_S_E";  // Each parameter is B<previous, previous>.
  for (const char digit : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    doubling += std::string("S0_IS") + digit + "_S" + digit + "_E";
  }
  EXPECT_EQ(full(doubling), "f");
  EXPECT_EQ(full("_ZN1Acv" + repeated("T_I", 60) + "i" + repeated("E", 60) + "Ev"),
            "A::operator(cast)");
  const std::string lifetimes = "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f";
  EXPECT_EQ(simple(lifetimes), lifetimes);
}

TEST(Demangle, NoFunctionOfRealProgramsStaysMangled) {
  const std::string libstdcxx = module_of(reinterpret_cast<void*>(&std::terminate));
  for (const std::string& path : {libstdcxx, std::string("/proc/self/exe")}) {
    const FunctionTable table(ElfFile::open(path));
    int mangled = 0;
    for (const FunctionSymbol& function : table.functions()) {
      if (!function.name.starts_with("_Z")) continue;
      mangled++;
      EXPECT_NE(simple(function.name), function.name);
      EXPECT_NE(full(function.name), function.name);
    }
    EXPECT_GT(mangled, 1000) << path;
  }
}

TEST(Demangle, MutatedSymbolsAlwaysGetAName) {
  std::mt19937 random(1);
  const auto any_symbol = [&] {
    return std::string(kSimpleNames[random() % std::size(kSimpleNames)].first);
  };
  for (int round = 0; round < 30'000; round++) {
    std::string symbol = any_symbol();
    for (unsigned edits = 1 + random() % 3; edits > 0; edits--) {
      const std::string donor = any_symbol();
      const std::size_t from = random() % donor.size(), length = random() % 12;
      const std::size_t at = 2 + random() % (symbol.size() - 1);
      symbol.replace(at, random() % 4, donor.substr(from, length));
    }
    ASSERT_NE(simple(symbol), "") << symbol;
    ASSERT_NE(full(symbol), "") << symbol;
  }
}

}  // namespace
}  // namespace mixtrace::symbols
