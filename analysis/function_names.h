// How the functions of a trace are shown.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "symbols/demangle.h"
#include "trace/model.h"
#include "trace/reader.h"

namespace mixtrace::analysis {

// Functions that are displayed alike, such as overloads, share one.
enum class NameId : std::uint32_t {};

// Demangles each name when it is first asked for: most functions of a large program never run.
// Not thread-safe.
class FunctionNames {
 public:
  FunctionNames(const trace::Metadata& metadata, symbols::DemangleStyle style);

  NameId id_of(trace::FunctionId function);
  // Not yet made printable. Valid for as long as this object.
  std::string_view of(trace::FunctionId function);

 private:
  struct Lambdas {
    std::vector<trace::FunctionId> functions;
    std::optional<bool> are_several;
  };

  std::string text_of(const std::string& symbol);
  bool is_shared_by_lambdas(const std::string& name);

  const trace::Metadata& metadata_;
  symbols::DemangleStyle style_;
  std::vector<NameId> by_function_;
  std::unordered_map<std::string, NameId> by_text_;
  std::vector<std::string_view> texts_;               // The keys of by_text_, which never move.
  std::unordered_map<std::string, Lambdas> lambdas_;  // By simple name, once one is asked for.
};

// Where the function was in the processes of `session` at `time`.
std::uint64_t process_address(const trace::Session& session, const trace::Function& function,
                              trace::Nanos time);

}  // namespace mixtrace::analysis
