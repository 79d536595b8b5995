// A loaded script, in whichever language. The interpreters' libraries are loaded at run time, so
// mixtrace needs neither unless it is given a script.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "utils/error.h"

namespace mixtrace::views {

// A script that cannot be found or loaded. It has an exit status of its own in uftrace.
class ScriptError : public Error {
 public:
  using Error::Error;
};

enum class Callback : std::uint8_t { kBegin, kEntry, kExit, kEvent, kEnd };
inline constexpr const char* kCallbackNames[] = {"uftrace_begin", "uftrace_entry", "uftrace_exit",
                                                 "uftrace_event", "uftrace_end"};
inline constexpr const char* kPatternsName = "UFTRACE_FUNCS";

// A 64-bit register, which Python sees as unsigned and Lua as signed.
enum class Word : std::uint64_t {};
using ScriptValue = std::variant<std::int64_t, Word, double, std::string>;

struct BeginContext {
  bool recording = false;
  std::string version;
  std::vector<std::string> words;
};

struct CallContext {
  std::int32_t tid = 0;
  std::uint32_t depth = 0;
  std::uint64_t timestamp = 0;
  std::uint64_t address = 0;
  std::uint64_t duration = 0;
  bool is_start_estimated = false;
  std::string_view name;
  std::vector<ScriptValue> values;  // The arguments, the result, or an event's text.
};

struct CallbackResult {
  std::string error;               // With its traceback. Empty if all went well.
  std::optional<int> exit_status;  // The script has asked to stop.
};

// For one thread, from first to last. At most one may exist.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  virtual bool defines(Callback callback) = 0;
  virtual std::vector<std::string> patterns() = 0;

  // Only for callbacks that are defined.
  virtual CallbackResult begin(const BeginContext& context) = 0;
  virtual CallbackResult call(Callback callback, const CallContext& context) = 0;
  virtual CallbackResult end() = 0;

  virtual void flush_output() = 0;
};

// These run the script's top level. They throw ScriptError.
std::unique_ptr<Interpreter> load_python(const std::string& path, const std::string& source);
std::unique_ptr<Interpreter> load_lua(const std::string& path, const std::string& source);

// A shared library that stays loaded, with its symbols open to the interpreter's own modules.
class RuntimeLibrary {
 public:
  // The file that `variable` names, or else the first of `names` that loads. Throws ScriptError.
  RuntimeLibrary(const char* variable, const std::vector<std::string>& names, const char* package);

  // Throws ScriptError.
  void* symbol(const char* name) const;

 private:
  void* handle_ = nullptr;
  std::string name_;
};

// Declares a member that points to the library's function or variable of the same name.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declarator.
#define MIXTRACE_IMPORT(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.symbol(#name))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace mixtrace::views
