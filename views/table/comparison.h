// What all reports share under --diff: one selection that means the same in two traces.
#pragma once

#include <string>

#include "analysis/scope.h"
#include "views/common/caveats.h"
#include "views/table/report_config.h"

namespace mixtrace::views {

struct DiffSide {
  const trace::Reader& reader;
  std::string directory;  // As typed.
};

// Differences are `other` minus `base`.
class Comparison {
 public:
  // Throws Error for a selection that cannot apply to both.
  Comparison(const DiffSide& base, const DiffSide& other, const analysis::Selection& selection,
             const Team& team);

  const analysis::Scope& base() const { return base_; }
  const analysis::Scope& other() const { return other_; }

  // Only text has one.
  void print_header(TableFormat format, Output& out) const;
  // As finish_view().
  void finish(const Shown& in_base, const Shown& in_other, Output& out) const;
  // Puts the name of the scope's trace before a warning or a note.
  std::string about(const analysis::Scope& side, const std::string& sentence) const;

 private:
  const DiffSide base_side_, other_side_;
  const bool drops_samples_;
  const analysis::Scope base_, other_;
};

}  // namespace mixtrace::views
