// Matches the user's patterns to functions, and remembers which of them matched nothing.
// Matching is thread-safe.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "filter/config.h"
#include "protocol/filter_machine.h"

namespace mixtrace::filter {

struct ModuleRef {
  std::vector<std::string> names;  // File names, without directories, and the soname.
  bool is_executable = false;
  bool is_kernel = false;  // Only @kernel searches it.
};

struct FunctionRef {
  std::string_view symbol;  // Mangled. It is demangled only if a pattern needs that.
  bool is_library_call = false;
  std::uint32_t size = 0;  // Of its code; 0 if unknown.
  std::string_view file;   // Its source. Needed only if RuleSet::needs_source_files().
};

inline constexpr std::uint32_t kLibraryCallSize = 16;  // As of a PLT entry.

// An action that asks for values: arg1/s, retval, auto-args, read=page-fault or callsite.
struct ValueWord {
  std::string word;    // As typed, and not checked.
  bool exact = false;  // Its item's pattern is a plain name.
  std::string item;
};

// An item that has had no effect.
struct Unmatched {
  std::string option;           // Such as "-P".
  std::string item;             // As typed.
  bool module_missing = false;  // It names a module, and none by that name was seen.
};

// -F, -N, -C, -H, -T and -L. A later item adds to the earlier ones, or overrules them.
class RuleSet {
 public:
  // Throws Error for an item that cannot be understood.
  explicit RuleSet(const Config& config);
  ~RuleSet();

  bool empty() const;
  protocol::FunctionRule match(const ModuleRef& module, const FunctionRef& function) const;
  // In order, without those that were cleared.
  std::vector<ValueWord> value_words(const ModuleRef& module, const FunctionRef& function) const;
  std::vector<ValueWord> all_value_words() const;

  // Whether any item has one of these FunctionRule flags.
  bool uses(std::uint32_t flags) const;
  bool needs_source_files() const;
  // Of -t and every time= action.
  std::uint64_t least_min_duration() const;

  // For unmatched(), which otherwise knows only the modules whose functions have been matched.
  void note_loaded(const ModuleRef& module) const;

  // These go by what has matched so far.
  bool has_selection() const;
  protocol::FilterSettings settings() const;
  std::vector<Unmatched> unmatched() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

enum class PatchChoice { kUnmentioned, kPatch, kUnpatch };

// -P and -U. The last matching item wins.
class PatchSet {
 public:
  // Throws Error for an item that cannot be understood.
  explicit PatchSet(const Config& config);
  ~PatchSet();

  // Whether a -P item applies to the module. Call it for every module that is loaded.
  bool covers(const ModuleRef& module) const;
  // Only items that say @plt apply to a library call.
  PatchChoice match(const ModuleRef& module, const FunctionRef& function) const;
  std::vector<Unmatched> unmatched() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::filter
