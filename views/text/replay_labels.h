// The part of a replay row that names the function. It is put together once, and then only copied.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "trace/values.h"
#include "views/text/commands.h"

namespace mixtrace::views {

class ReplayLabels {
 public:
  struct Labels {
    std::string name;
    std::string entry;  // name() {
    std::string exit;   // } /* name */
    std::string leaf;   // name();
    // The parts of those, for rows with values.
    std::string call;         // name
    std::string parentheses;  // (), unless the name has its own
    std::string closing;      // /* name */
    std::string source;       // /* tree.c:7 */
  };

  ReplayLabels(const analysis::Scope& scope, const ReplayConfig& config, bool colour);

  [[gnu::always_inline]] const Labels& of(trace::FunctionId function) {
    std::unique_ptr<Labels>& labels = labels_[index_of(function)];
    if (!labels) [[unlikely]] {
      labels = make(function);
    }
    return *labels;
  }

  // The same rows where a step has a payload. The text is valid until the next of these calls.
  std::string_view entry(trace::FunctionId function, std::string_view payload);
  std::string_view exit(trace::FunctionId function, std::string_view payload);
  std::string_view leaf(trace::FunctionId function, std::string_view at_entry,
                        std::string_view at_exit);
  // "read:page-fault (major=0 minor=7)"
  std::string marker(trace::FunctionId function, std::string_view payload);

  // " /* text */", or nothing under --no-comment.
  std::string comment(const std::string& text) const;
  // "/* text */", which is all that its row says.
  std::string event(const std::string& text) const;

 private:
  // With the colour that a trigger gives it, and its library under --libname.
  std::string decorated(trace::FunctionId id, const std::string& name) const;
  std::unique_ptr<Labels> make(trace::FunctionId id);
  void start_row(const Labels& labels, std::string_view payload);
  bool add_values(std::string_view before, std::string_view payload);
  void colour_value(trace::ValueFormat format, std::size_t start);
  std::string_view end_row(trace::FunctionId function, std::string_view payload);

  const analysis::Scope& scope_;
  const ReplayConfig& config_;
  bool colour_;
  analysis::FunctionNames names_;
  std::vector<std::unique_ptr<Labels>> labels_;
  std::string row_;
};

// What the pseudo-function linux:schedule is called where its two ends have a row each.
std::string off_cpu_name(const std::string& name, bool is_entry);

}  // namespace mixtrace::views
