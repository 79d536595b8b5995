// Tells the runtime what to record with each function's calls, and turns what it sends into the
// payloads of the trace.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>
#include <vector>

#include "planner/planner.h"
#include "protocol/capture.h"
#include "recorder/services/address_book.h"
#include "recorder/services/catalog.h"
#include "recorder/system/shared_memory.h"

namespace mixtrace::recorder {

class ValueService {
 public:
  ValueService(const planner::Planner& planner, Catalog& catalog, trace::Writer& writer,
               const Control& control);

  // These two change the catalog, so they need the lock that guards it.
  // Once the module's functions have ids, and before its plan is written.
  void prepare(planner::LoadedModule& module, trace::SessionId session, trace::Nanos since);
  // Sets, or takes back, what is recorded with one function. Returns whether that is anything.
  // `address` is 0 for a library call.
  bool prepare_function(planner::ModuleFile& file, const filter::ModuleRef& module,
                        std::uint32_t function, std::string_view symbol, std::uint64_t address);

  // The same for Python code, whose values describe themselves. A built-in has none.
  bool prepare_python_function(const filter::ModuleRef& module, std::uint32_t function,
                               const filter::FunctionRef& ref);

  // For the bytes of a protocol::kCapturedAttachment, whatever they hold. The result is a part of
  // them, or `buffer`. Thread-safe.
  std::string_view payload_of(std::string_view bytes, trace::SessionId session, trace::Nanos time,
                              std::string& buffer) const;

  // What was asked for and is not in the trace, with the remedy.
  std::vector<std::string> problems() const;

 private:
  struct List {
    trace::SpecList specs;
    bool is_verbatim = false;  // Its values go into the trace as the runtime has packed them.
  };

  void prepare_events();
  std::uint32_t marker(const std::string& name, std::uint64_t id);
  std::uint16_t prepare_counters(std::uint16_t wanted);
  protocol::ValueList prepare_list(trace::SpecList specs, planner::ModuleFile* file,
                                   std::string& sources);
  void define_enum(trace::ValueSpec& spec, planner::ModuleFile& file);
  const List* list_with(std::uint32_t id) const;
  void describe_values(std::string_view bytes, const trace::SpecList& specs,
                       trace::SessionId session, trace::Nanos time, std::string& payload) const;

  const planner::Planner& planner_;
  Catalog& catalog_;
  trace::Writer& writer_;
  const Control& control_;

  std::optional<protocol::EventSettings> events_;  // As last published.
  std::uint16_t tried_counters_ = 0;
  std::map<std::string, std::uint32_t> markers_;
  std::uint32_t sdt_probe_count_ = 0;
  std::map<std::pair<const planner::ModuleFile*, std::string>, std::shared_ptr<const trace::Enum>>
      enums_;
  std::set<std::string> enum_definitions_;
  std::map<std::string, std::uint32_t> list_ids_;
  bool told_of_reported_ = false;
  std::vector<std::string> problems_;

  AddressBook addresses_;
  mutable std::shared_mutex lists_mutex_;
  std::deque<List> lists_{1};                                 // By id; 0 is the empty one.
  std::array<std::atomic<const List*>, 4096> first_lists_{};  // To find them without the lock.
  mutable std::atomic<std::uint64_t> oversized_{0};
};

}  // namespace mixtrace::recorder
