// Matches -A, -R, -a and the triggers that ask for values to functions. Matching is thread-safe.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "filter/matcher.h"
#include "filter/rule_set.h"
#include "planner/values/value_config.h"
#include "trace/value_spec.h"

namespace mixtrace::planner {

struct Specs {
  trace::SpecList arguments, result;
};

// All that is to be recorded with the calls of one function.
struct ValueWish {
  Specs specs;
  std::uint16_t counters = 0;  // A bit for each protocol::CounterSet.
  bool call_site = false;

  bool has_values() const { return !specs.arguments.empty() || !specs.result.empty(); }
  bool empty() const { return !has_values() && counters == 0 && !call_site; }
};

class ValueRules {
 public:
  // As in uftrace, an item with an invalid spec is left out, with a "Usage:" line on standard
  // error. Throws Error for an item without a pattern.
  ValueRules(const ValueConfig& config, const filter::Config& filters,
             const filter::RuleSet& triggers);

  bool empty() const { return items_.empty() && !automatic_ && !has_triggers_; }
  // By -A or -R.
  bool has_items() const { return !items_.empty(); }

  // `known` gives the function's signature, and is called only if that is needed.
  ValueWish match(const filter::RuleSet& triggers, const filter::ModuleRef& module,
                  const filter::FunctionRef& function, const std::function<Specs()>& known) const;

  // The items for `info`, those of triggers first.
  const std::string& argument_items() const { return argument_items_; }
  const std::string& result_items() const { return result_items_; }

  void note_loaded(const filter::ModuleRef& module) const;  // As in filter::RuleSet.
  std::vector<filter::Unmatched> unmatched() const;

 private:
  struct Item {
    Item(const std::string& option, const filter::Item& item, const filter::Config& config);

    filter::Matcher matcher;
    bool is_result;
    bool wants_signature = true;
    trace::SpecList specs;
  };

  void add_triggers(const filter::RuleSet& triggers);
  void add_items(const std::string& option, const std::string& value, const filter::Config& config);

  const symbols::DemangleStyle style_;
  const bool automatic_;
  bool has_triggers_ = false;
  std::deque<Item> items_;
  std::vector<std::string> invalid_triggers_;
  std::string argument_items_, result_items_;
};

}  // namespace mixtrace::planner
