// uftrace's script API, on a recording or while recording.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/selection.h"
#include "filter/pattern.h"
#include "trace/reader.h"
#include "views/script/interpreter.h"

namespace mixtrace::views {

struct ScriptConfig {
  std::string path;
  BeginContext begin;
  analysis::Selection selection;
  bool arguments = true;  // Not --no-args.
};

// What follows "uftrace-option:" in the script's first such comment. Throws ScriptError.
std::string script_option_line(const std::string& path);

// Feeds the calls of a recording to the script. Returns an exit status.
int run_script(const trace::Reader& reader, const ScriptConfig& config);

// A callback that fails is reported at once, the first time, and is still called afterwards. One
// that asks to exit is the last.
class Script {
 public:
  // Throws ScriptError.
  Script(const ScriptConfig& config, symbols::DemangleStyle style);

  void begin();
  // `context` lacks its name and values. `payload` is as in trace/values.h.
  void call(Callback callback, trace::FunctionId id, const trace::Function& function,
            CallContext& context, std::string_view payload);
  void event(CallContext& context, std::string text);
  // Returns an exit status.
  int end();

  bool has_stopped() const { return exit_status_.has_value(); }
  void flush_output() { interpreter_->flush_output(); }

 private:
  struct Name {
    std::string text;
    bool is_wanted = false;
  };

  bool takes(Callback callback) const {
    return defined_[static_cast<std::size_t>(callback)] && !has_stopped();
  }
  const Name& name_of(trace::FunctionId id, const trace::Function& function);
  void note(Callback callback, const CallbackResult& result);

  const ScriptConfig& config_;
  const symbols::DemangleStyle style_;
  const std::unique_ptr<Interpreter> interpreter_;
  std::vector<filter::Pattern> patterns_;
  std::vector<std::optional<Name>> names_;  // By function.
  std::array<bool, std::size(kCallbackNames)> defined_{};
  std::array<std::uint64_t, std::size(kCallbackNames)> failures_{};
  std::optional<int> exit_status_;
};

}  // namespace mixtrace::views
