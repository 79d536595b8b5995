#pragma once

#include <string>
#include <string_view>

namespace mixtrace::symbols {

enum class DemangleStyle {
  kSimple,  // ns::V::put
  kFull,    // void ns::V<int, 3>::put<double>(double)
  kNone,
};

// Thread-safe. What cannot be parsed comes back as it is.
std::string demangle(std::string_view symbol, DemangleStyle style);

}  // namespace mixtrace::symbols
