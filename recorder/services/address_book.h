// Names the addresses that turn up among recorded values. Thread-safe: writer threads ask while
// modules are planned, so it reads files apart from the planner, and only when an address needs it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "planner/loaded_module.h"
#include "trace/model.h"

namespace mixtrace::recorder {

class AddressBook {
 public:
  AddressBook();
  ~AddressBook();

  void add(trace::SessionId session, const planner::LoadedModule& module, trace::Nanos since);

  // The function or variable that holds the address, or nothing. It lasts as long as the book.
  std::string_view symbol_at(trace::SessionId session, trace::Nanos time,
                             std::uint64_t address) const;

  // As protocol::ValueFormat::kCallSite has them.
  struct CallSite {
    std::string_view name, label;
  };
  CallSite call_site(trace::SessionId session, trace::Nanos time,
                     std::uint64_t return_address) const;

 private:
  class File;
  struct Region {
    std::uint64_t begin = 0, end = 0, bias = 0;
    trace::Nanos since = 0;
    File* file = nullptr;
  };

  // Without a file if there is none.
  Region region_at(trace::SessionId session, trace::Nanos time, std::uint64_t address) const;

  mutable std::shared_mutex mutex_;
  std::map<const planner::ModuleFile*, std::unique_ptr<File>> files_;
  std::map<trace::SessionId, std::vector<Region>> regions_;  // By time.
};

}  // namespace mixtrace::recorder
