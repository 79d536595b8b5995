#include "recorder/sampling/frame_builder.h"

#include <algorithm>
#include <utility>

#include "symbols/stored_symbol.h"

namespace mixtrace::recorder {
namespace {

using protocol::FunctionRule;
using EntryKind = protocol::StackEntry::Kind;
using Kind = SampledFunction::Kind;

bool is_call(const StackStep& step) { return step.call != nullptr; }

// Code without a symbol may be any function, such as the variant that an ifunc has chosen.
bool reaches(const SampledFunction& library_call, const SampledFunction& function) {
  const std::string_view symbol = symbols::linker_symbol(library_call.symbol);
  return function.kind == Kind::kModule || function.name_hash == library_call.name_hash ||
         symbols::linker_symbol(function.symbol) == symbol ||
         std::ranges::count(function.aliases, symbol) != 0;
}

// Whether the compiler has made the two frames out of one call.
bool continues(const SampledFunction* outer, const SampledFunction* inner) {
  return outer != nullptr && inner != nullptr && outer->name_hash == inner->name_hash &&
         ((outer->is_thunk && inner != outer) || (inner->is_part && !outer->is_part));
}

}  // namespace

void FrameBuilder::list_native_items(std::span<const StackStep> addresses) {
  native_.clear();
  bool follows_signal = false;
  for (const StackStep& step : addresses) {
    const bool is_interrupted = step.entry.kind() == EntryKind::kInstruction;
    const bool is_trampoline = follows_signal && !is_interrupted && step.code->is_c_library;
    follows_signal = is_interrupted;
    if (is_trampoline) continue;
    if (step.code->is_folded) native_.push_back({.code = step.code});
    for (const Frame& frame : step.code->frames) {
      if (!native_.empty() && continues(native_.back().frame.function, frame.function))
        native_.pop_back();
      native_.push_back({frame, step.code, is_interrupted});
    }
  }
}

// A function that has left by a tail call, or was inlined without DWARF, has no frame to match.
std::size_t FrameBuilder::find_match(const SampledFunction& call, std::size_t from) const {
  for (std::size_t index = from; index < native_.size(); index++) {
    const SampledFunction* const function = native_[index].frame.function;
    if (call.kind == Kind::kLibraryCall)
      return function != nullptr && reaches(call, *function) ? index : native_.size();
    if (function != nullptr && function->name_hash == call.name_hash) return index;
  }
  return native_.size();
}

// Interleaves a run of calls with native_. Both keep their own order.
void FrameBuilder::arrange(std::span<const StackStep> calls) {
  std::size_t next = 0;
  // Python calls take the place of what lies between the outermost frame of the interpreter and its
  // innermost evaluation loop, as nothing tells which loop runs which call.
  std::size_t replaced_until = 0;
  const auto pass_up_to = [&](std::size_t end) {
    for (; next < end; next++) {
      if (next >= replaced_until) fold(native_[next]);
    }
  };
  bool has_met_python = false;
  for (const StackStep& step : calls) {
    Item item{.frame = {step.call, step.call->python_source}};
    if (step.call->kind != Kind::kPython) {
      if (const std::size_t match = find_match(*step.call, next); match < native_.size()) {
        pass_up_to(match);
        item = native_[next++];
      }
    } else if (!std::exchange(has_met_python, true)) {
      std::size_t outermost = next;
      while (outermost < native_.size() && !native_[outermost].code->is_interpreter) outermost++;
      if (outermost < native_.size()) pass_up_to(outermost);
      for (std::size_t index = outermost; index < native_.size(); index++) {
        if (native_[index].code->is_evaluator) replaced_until = index + 1;
      }
    }
    item.tracing = step.entry.kind() == EntryKind::kCall ? Tracing::kTraced : Tracing::kFiltered;
    fold(item);
    folded_.back().frame.function = step.call;  // Events know a library call by its own id.
  }
  pass_up_to(native_.size());
}

void FrameBuilder::fold(const Item& item) {
  const Item outer = std::exchange(previous_, item);
  const SampledFunction* const function = item.frame.function;
  if (item.tracing != Tracing::kNone) return folded_.push_back(item);
  if (folded_.empty() && (function == nullptr || item.code->is_c_library)) {
    if (root_ == nullptr || root_->is_c_library) root_ = item.code;
    return;
  }
  if (function != nullptr) {
    if (function->kind != Kind::kModule || function != outer.frame.function)
      folded_.push_back(item);
    return;
  }
  const SampledFunction* const caller = outer.frame.function;
  const bool is_entered = caller == nullptr || caller->is_in_runtime ||
                          caller->kind == Kind::kLibraryCall || caller->kind == Kind::kPython;
  if (is_entered) return;
  if (const SampledFunction* const entrance =
          names_.entrance(outer.is_interrupted ? nullptr : outer.code, *item.code)) {
    folded_.push_back({.frame = {entrance}});
  }
}

// Of two traced pieces the outer stays, as it does among the calls when the trace is read.
void FrameBuilder::join_pieces() {
  std::size_t kept = 0;
  const SampledFunction* previous = nullptr;
  for (const Item& item : folded_) {
    const bool is_piece =
        continues(std::exchange(previous, item.frame.function), item.frame.function);
    // A thunk with a hook holds its function's code, so a traced call inside it is a recursion.
    if (!is_piece || (folded_[kept - 1].tracing != Tracing::kNone &&
                      item.tracing != Tracing::kNone && !item.frame.function->is_part)) {
      folded_[kept++] = item;
    } else if (Item& outer = folded_[kept - 1]; outer.tracing == Tracing::kNone) {
      outer = item;
    } else if (item.frame.file != nullptr) {
      outer.frame = {outer.frame.function, item.frame.file, item.frame.line};
    }
  }
  folded_.resize(kept);
}

void FrameBuilder::set_python_line(std::uint32_t line) {
  for (auto item = folded_.rbegin(); item != folded_.rend(); ++item) {
    if (item->frame.function->python_source == nullptr) continue;
    item->frame.line = line;
    return;
  }
}

// The runtime has judged the traced calls, and the trace may hold any that it has passed. So those
// always show, and the machine only follows them in order to judge the other frames.
void FrameBuilder::filter(const protocol::FilterSettings& filters) {
  protocol::FilterState state;
  std::size_t on_way_to_caller = 0;
  for (const Item& item : folded_) {
    const FunctionRule& rule = item.frame.function->rule;
    // A sample has no arguments, but the fate of a traced call tells whether its condition held.
    const bool condition_holds =
        !rule.has(FunctionRule::kCondition) ||
        (item.tracing == Tracing::kTraced && rule.has(FunctionRule::kSelect)) ||
        (item.tracing == Tracing::kFiltered && rule.has(FunctionRule::kExclude));
    const bool is_selected = protocol::select_call(filters, rule, condition_holds, state);
    if (item.tracing == Tracing::kFiltered) continue;
    const bool is_admitted =
        is_selected &&
        protocol::admit_call(filters, rule, /*tracing=*/true, state) == protocol::Admission::kKept;
    if (!is_admitted && item.tracing == Tracing::kNone) continue;
    shown_.push_back({item.frame, item.tracing == Tracing::kTraced});
    if (protocol::required_duration(filters, rule, state) != protocol::kNeverLongEnough)
      on_way_to_caller = shown_.size();
  }
  shown_.resize(on_way_to_caller);
}

std::span<const ShownFrame> FrameBuilder::build(std::span<const StackStep> steps,
                                                std::uint32_t python_line,
                                                const protocol::FilterSettings& filters) {
  folded_.clear();
  shown_.clear();
  previous_ = {};
  root_ = nullptr;
  for (auto calls = steps.begin(); calls != steps.end();) {
    const auto addresses = std::find_if_not(calls, steps.end(), is_call);
    const auto end = std::find_if(addresses, steps.end(), is_call);
    list_native_items({addresses, end});
    arrange({calls, addresses});
    calls = end;
  }
  if (folded_.empty() && root_ != nullptr)
    folded_.push_back({.frame = {&names_.module_of(*root_)}});
  join_pieces();
  set_python_line(python_line);
  filter(filters);
  return shown_;
}

}  // namespace mixtrace::recorder
