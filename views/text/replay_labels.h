// The part of a replay row that names the function. It is put together once, and then only copied.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "views/text/commands.h"

namespace mixtrace::views {

class ReplayLabels {
 public:
  struct Labels {
    std::string name;
    std::string entry;  // name() {
    std::string exit;   // } /* name */
    std::string leaf;   // name();
  };

  ReplayLabels(const analysis::Scope& scope, const ReplayConfig& config, bool colour);

  const Labels& of(trace::FunctionId function) {
    std::unique_ptr<Labels>& labels = labels_[index_of(function)];
    if (!labels) labels = make(function);
    return *labels;
  }

  // " /* text */", or nothing under --no-comment.
  std::string comment(const std::string& text) const;
  // "/* text */", which is all that its row says.
  std::string event(const std::string& text) const;

 private:
  // With the colour that a trigger gives it, and its library under --libname.
  std::string decorated(trace::FunctionId id, const std::string& name) const;
  std::unique_ptr<Labels> make(trace::FunctionId id);

  const analysis::Scope& scope_;
  const ReplayConfig& config_;
  bool colour_;
  analysis::FunctionNames names_;
  std::vector<std::unique_ptr<Labels>> labels_;
};

// What the pseudo-function linux:schedule is called where its two ends have a row each.
std::string off_cpu_name(const std::string& name, bool is_entry);

}  // namespace mixtrace::views
