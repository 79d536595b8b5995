// Turns uftrace's payloads, which have neither lengths nor types, into the model's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compat/read/function_catalog.h"

namespace mixtrace::trace::uftrace {

// The bytes that a value takes at the start of `data`, padding included. Of a string, `data` need
// hold only the length.
std::size_t stored_size(const ValueSpec& spec, std::string_view data);

// Each appends to `payload`. Addresses are looked up in `session`, as it was at `time`.
struct PayloadDecoder {
  FunctionCatalog& catalog;
  SessionId session{};
  Nanos time = 0;

  // `data` holds all of the layout's values.
  void add_values(const Layout& layout, std::string_view data, std::string& payload) const;
  void add_event_data(std::uint64_t id, std::string_view data, std::string& payload) const;
  void add_call_site(std::uint64_t address, std::string& payload) const;
};

}  // namespace mixtrace::trace::uftrace
