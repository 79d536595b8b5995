// The demanglers behind demangle(). Each gives nothing for a symbol that it cannot read.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mixtrace::symbols {

// Of a symbol, and of its demangled name.
inline constexpr std::size_t kMaxNameSize = 1 << 20;

std::optional<std::string> simple_cxx_name(std::string_view symbol);
std::optional<std::string> full_cxx_name(std::string_view symbol);

// Rust's older scheme looks like C++ and ends in a hash. Its newer one, v0, starts with _R.
bool is_rust_symbol(std::string_view symbol);
std::optional<std::string> simple_rust_name(std::string_view symbol);
std::optional<std::string> full_rust_name(std::string_view symbol);

// Of gfortran's and flang's module procedures, and of what fortran_symbol() has made.
std::optional<std::string> fortran_name(std::string_view symbol);
std::optional<std::string> made_up_fortran_name(std::string_view symbol);

// Collects what one of libiberty's demanglers prints. Back-references can double a name again and
// again, so it stops the demangler when the name gets too long.
class NameCollector {
 public:
  // `print` takes libiberty's callback and its argument, and returns nonzero on success.
  template <class Print>
  static std::optional<std::string> collect(Print print) {
    std::string name;
    try {
      if (print(&append, &name) != 0) return name;
    } catch (const TooLong&) {
      // Unwinding through libiberty is safe: these entry points keep their state on the stack.
    }
    return std::nullopt;
  }

 private:
  struct TooLong {};

  static void append(const char* text, std::size_t size, void* name) {
    if (static_cast<std::string*>(name)->append(text, size).size() > kMaxNameSize) throw TooLong();
  }
};

}  // namespace mixtrace::symbols
