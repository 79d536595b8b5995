#include "views/table/comparison.h"

#include <fmt/core.h>

#include "trace/text_fields.h"
#include "utils/log.h"
#include "utils/text.h"
#include "views/common/format.h"

namespace mixtrace::views {
namespace {

using analysis::Selection;

// Whether `one` lacks the short calls for which `another` has samples.
bool hides_samples_of(const trace::Reader& one, const trace::Reader& another) {
  return one.metadata().start.time_filter > 0 && !analysis::was_sampled(one.metadata()) &&
         analysis::was_sampled(another.metadata());
}

std::string origin_line(const DiffSide& side) {
  return fmt::format(
      "{}\t(from {})", printable(side.directory),
      printable(trace::command_line_text(side.reader.metadata().start.command_line)));
}

Selection for_base(Selection selection, bool drops_samples) {
  selection.samples &= !drops_samples;
  return selection;
}

Selection for_other(Selection selection, const analysis::Scope& base) {
  // The base has the time of its short calls, so its saved -t must not take that from the other.
  if (base.has_samples()) selection.min_duration = 0;
  selection.demangle = base.demangle();  // Or no C++ name would find its like.
  return selection;
}

bool has_timestamp(const analysis::TimeRange& range) {
  const auto is_timestamp = [](const std::optional<analysis::TimeBound>& bound) {
    return bound && !bound->is_elapsed && bound->time != 0;
  };
  return is_timestamp(range.from) || is_timestamp(range.to);
}

}  // namespace

Comparison::Comparison(const DiffSide& base, const DiffSide& other, const Selection& selection,
                       const Team& team)
    : base_side_(base),
      other_side_(other),
      drops_samples_(selection.samples && (hides_samples_of(base.reader, other.reader) ||
                                           hides_samples_of(other.reader, base.reader))),
      base_(base.reader, for_base(selection, drops_samples_), std::nullopt, team),
      other_(other.reader, for_other(for_base(selection, drops_samples_), base_), std::nullopt,
             team) {
  if (selection.range && has_timestamp(*selection.range) &&
      base.reader.time_zero() != other.reader.time_zero()) {
    throw Error("cannot use this -r with --diff", "a timestamp is a moment of one run only",
                "give times with a unit, such as 1s~2s, which count from the start of each trace");
  }
}

void Comparison::print_header(TableFormat format, Output& out) const {
  if (format != TableFormat::kText) return;
  out.write(fmt::format("#\n# uftrace diff\n#  [0] base: {}\n#  [1] diff: {}\n#\n",
                        origin_line(base_side_), origin_line(other_side_)));
}

void Comparison::finish(const Shown& in_base, const Shown& in_other, Output& out) const {
  finish_view(base_, in_base, out);
  finish_view(other_, in_other, out);
  if (drops_samples_ && !out.closed()) {
    log::note("only one of the two traces has samples, so kept calls alone are compared");
  }
}

std::string Comparison::about(const analysis::Scope& side, const std::string& sentence) const {
  return printable((&side == &base_ ? base_side_ : other_side_).directory) + ": " + sentence;
}

}  // namespace mixtrace::views
