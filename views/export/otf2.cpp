// OTF2, for Vampir and Scalasca: a location for each thread, and a region for each function.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "analysis/function_names.h"
#include "analysis/overview.h"
#include "symbols/stored_symbol.h"
#include "utils/error.h"
#include "utils/log.h"
#include "utils/text.h"
#include "views/export/otf2_archive.h"
#include "views/export/otf2_mpi.h"
#include "views/export/thread_steps.h"
#include "views/export/viewers.h"

namespace mixtrace::views {
namespace otf2 {
namespace {

using analysis::Step;
using trace::index_of;
using trace::Nanos;

enum Attribute : OTF2_AttributeRef { kEntryAttribute, kExitAttribute };

// Functions of one name are one region, as they are one row of `report`.
class Regions {
 public:
  explicit Regions(const analysis::Scope& scope)
      : scope_(scope),
        names_(scope.metadata(), scope.demangle()),
        of_function_(scope.metadata().functions.size(), OTF2_UNDEFINED_REGION) {
    protocol::for_each_mpi_function([&](protocol::MpiFunction function) {
      mpi_roles_[trace::mpi::function_name(function)] = role_of(function.spec());
    });
  }

  OTF2_RegionRef of(trace::FunctionId id) {
    OTF2_RegionRef& region = of_function_[index_of(id)];
    if (region == OTF2_UNDEFINED_REGION) region = find(names_.of(id), &scope_.function(id));
    return region;
  }

  OTF2_RegionRef find(std::string_view name, const trace::Function* function = nullptr) {
    const auto [entry, is_new] = by_name_.try_emplace(std::string(name), regions_.size());
    if (is_new) regions_.push_back({&entry->first, function});
    return entry->second;
  }

  void define(OTF2_GlobalDefWriter* to, Archive& archive) const {
    for (OTF2_RegionRef ref = 0; ref < regions_.size(); ref++) {
      const std::string& name = *regions_[ref].name;
      const trace::Function own{.symbol = name};
      const trace::Function& function = regions_[ref].function ? *regions_[ref].function : own;
      OTF2_RegionRole role = OTF2_REGION_ROLE_FUNCTION;
      OTF2_Paradigm paradigm = OTF2_PARADIGM_COMPILER;
      if (const auto mpi = mpi_roles_.find(name); mpi != mpi_roles_.end()) role = mpi->second;
      const analysis::CodeKind kind = analysis::code_kind(function);
      if (name == kLostName || kind == analysis::CodeKind::kOffCpu) {
        role = OTF2_REGION_ROLE_ARTIFICIAL;
        paradigm = OTF2_PARADIGM_MEASUREMENT_SYSTEM;
      } else if (kind == analysis::CodeKind::kPython) {
        paradigm = OTF2_PARADIGM_USER;
      } else if (kind == analysis::CodeKind::kMpi) {
        paradigm = OTF2_PARADIGM_MPI;
      }
      const OTF2_StringRef shown = archive.string(name),
                           symbol =
                               archive.string(std::string(symbols::linker_symbol(function.symbol)));
      archive.check(OTF2_GlobalDefWriter_WriteRegion(
          to, ref, shown, symbol, archive.string(""), role, paradigm, OTF2_REGION_FLAG_NONE,
          function.file.empty() ? OTF2_UNDEFINED_STRING : archive.string(function.file),
          function.line, 0));
    }
  }

 private:
  struct Region {
    const std::string* name;
    const trace::Function* function;  // Null if we made it up.
  };

  const analysis::Scope& scope_;
  analysis::FunctionNames names_;
  std::vector<OTF2_RegionRef> of_function_;
  std::unordered_map<std::string, OTF2_RegionRef> by_name_;
  std::unordered_map<std::string, OTF2_RegionRole> mpi_roles_;
  std::vector<Region> regions_;
};

// What all locations add to, and the definitions are made from.
struct Tables {
  Regions regions;
  MpiRecords mpi;
  std::vector<std::string_view> remarks;  // The first strings of the archive.
  std::vector<std::uint64_t> event_counts;
  Nanos first = UINT64_MAX, last = 0;
};

// Merges a thread's calls with its MPI records. Those must lie directly in the region of their MPI
// function, so where that call was not recorded, or is filtered out, the region is added.
class LocationWriter {
 public:
  LocationWriter(OTF2_LocationRef location, Tables& tables, Archive& archive)
      : tables_(tables),
        archive_(archive),
        events_(archive.check(OTF2_Archive_GetEvtWriter(archive.get(), location))),
        attributes_(archive.check(OTF2_AttributeList_New()), OTF2_AttributeList_Delete),
        waiting_(tables.mpi.calls_of(location)) {}

  void write(const Step& step, Nanos time) {
    const bool is_exit = step.kind == Step::kExit;
    if (!waiting_.empty() || current_ != nullptr) catch_up(time, is_exit);
    if (step.kind == Step::kEntry) {
      enter(tables_.regions.of(step.function), time,
            entry_remark(step.origin, step.is_start_estimated));
    } else if (is_exit) {
      leave(time, ending_remark(step.ending));
    } else if (step.kind == Step::kLost) {
      enter(tables_.regions.find(kLostName), time);
      leave(time);
    }
  }

  void finish() {
    catch_up(UINT64_MAX, false);
    if (current_ != nullptr) end_mpi_call(time_);
    std::uint64_t count = 0;
    archive_.check(OTF2_EvtWriter_GetNumberOfEvents(events_, &count));
    archive_.check(OTF2_Archive_CloseEvtWriter(archive_.get(), events_));
    tables_.event_counts.push_back(count);
    tables_.last = std::max(tables_.last, time_);
  }

 private:
  Nanos advance(Nanos time) {
    tables_.first = std::min(tables_.first, time);
    return time_ = std::max(time_, time);
  }

  // Writing an event empties the list again.
  OTF2_AttributeList* attributes(Attribute attribute, std::string_view remark) {
    if (remark.empty()) return nullptr;
    std::vector<std::string_view>& remarks = tables_.remarks;
    const std::size_t ref = std::find(remarks.begin(), remarks.end(), remark) - remarks.begin();
    if (ref == remarks.size()) remarks.push_back(remark);
    archive_.check(OTF2_AttributeList_AddStringRef(attributes_.get(), attribute, ref));
    return attributes_.get();
  }

  void enter(OTF2_RegionRef region, Nanos time, std::string_view remark = {}) {
    open_.push_back(region);
    archive_.check(
        OTF2_EvtWriter_Enter(events_, attributes(kEntryAttribute, remark), advance(time), region));
  }

  void leave(Nanos time, std::string_view remark = {}) {
    archive_.check(OTF2_EvtWriter_Leave(events_, attributes(kExitAttribute, remark), advance(time),
                                        open_.back()));
    open_.pop_back();
  }

  // A run of tests is one call in the log, and all that it does happens in the last.
  static Nanos begin_of(const trace::mpi::Call& call) {
    return call.spec().polls ? call.end : call.begin;
  }

  OTF2_RegionRef region_of(const trace::mpi::Call& call) {
    return tables_.regions.find(trace::mpi::function_name({call.function, call.form}));
  }
  bool is_innermost(OTF2_RegionRef region) const {
    return !open_.empty() && open_.back() == region;
  }

  // Writes the MPI records that come before a step at this time.
  void catch_up(Nanos time, bool before_exit) {
    for (;;) {
      if (current_ != nullptr) {
        if (open_.size() > current_depth_) return;
        const trace::mpi::Call& call = *current_->call;
        const bool has_ended = call.returned && call.end <= time;
        const bool is_overtaken = !waiting_.empty() && begin_of(*waiting_.front().call) < time;
        if (!has_ended && !is_overtaken && !before_exit) return;
        end_mpi_call(has_ended ? call.end : is_overtaken ? time_ : time);
      }
      if (waiting_.empty()) return;
      const trace::mpi::Call& next = *waiting_.front().call;
      const Nanos begin = begin_of(next);
      if (begin > time || (begin == time && !(before_exit && is_innermost(region_of(next)))))
        return;
      begin_mpi_call();
    }
  }

  void begin_mpi_call() {
    current_ = &waiting_.front();
    waiting_ = waiting_.subspan(1);
    const Nanos time = begin_of(*current_->call);
    const OTF2_RegionRef region = region_of(*current_->call);
    added_region_ = !is_innermost(region);
    if (added_region_) enter(region, time);
    current_depth_ = open_.size();
    tables_.mpi.write_begin(*current_, advance(time), events_, archive_);
  }

  void end_mpi_call(Nanos time) {
    const MpiRecords::Call& call = *std::exchange(current_, nullptr);
    tables_.mpi.write_end(call, advance(time), events_, archive_);
    if (!added_region_) return;
    leave(time, call.call->returned ? "" : ending_remark(analysis::Ending::kUnfinished));
  }

  Tables& tables_;
  Archive& archive_;
  OTF2_EvtWriter* const events_;
  const std::unique_ptr<OTF2_AttributeList, decltype(&OTF2_AttributeList_Delete)> attributes_;
  std::vector<OTF2_RegionRef> open_;
  Nanos time_ = 0;

  std::span<const MpiRecords::Call> waiting_;
  const MpiRecords::Call* current_ = nullptr;
  std::size_t current_depth_ = 0;
  bool added_region_ = false;
};

const std::string& host_of(const trace::Metadata& metadata, std::int32_t rank) {
  const auto found = std::partition_point(metadata.ranks.begin(), metadata.ranks.end(),
                                          [&](const auto& other) { return other.number < rank; });
  const bool is_known = found != metadata.ranks.end() && found->number == rank;
  return (is_known ? found->start : metadata.start).system.hostname;
}

// A machine of hosts, their processes, and their threads.
void define_system(const analysis::Scope& scope, const Tables& tables, OTF2_GlobalDefWriter* to,
                   Archive& archive) {
  constexpr OTF2_SystemTreeNodeRef kMachine = 0;
  const OTF2_StringRef machine = archive.string("machine");
  archive.check(OTF2_GlobalDefWriter_WriteSystemTreeNode(to, kMachine, machine, machine,
                                                         OTF2_UNDEFINED_SYSTEM_TREE_NODE));
  std::map<std::string, OTF2_SystemTreeNodeRef> hosts;
  std::map<std::pair<std::int32_t, std::int32_t>, OTF2_LocationGroupRef> processes;
  for (OTF2_LocationRef location = 0; location < scope.tasks().size(); location++) {
    const analysis::Task& task = scope.tasks()[location];
    const auto [host, is_new_host] =
        hosts.try_emplace(host_of(scope.metadata(), task.rank), hosts.size() + 1);
    if (is_new_host) {
      const OTF2_StringRef name = archive.string(host->first);
      archive.check(OTF2_GlobalDefWriter_WriteSystemTreeNode(to, host->second, name,
                                                             archive.string("node"), kMachine));
    }
    const auto [process, is_new] = processes.try_emplace({task.rank, task.pid}, processes.size());
    if (is_new) {
      archive.check(OTF2_GlobalDefWriter_WriteLocationGroup(
          to, process->second, archive.string(process_label(task)),
          OTF2_LOCATION_GROUP_TYPE_PROCESS, host->second, OTF2_UNDEFINED_LOCATION_GROUP));
    }
    archive.check(OTF2_GlobalDefWriter_WriteLocation(
        to, location, archive.string(thread_label(task)), OTF2_LOCATION_TYPE_CPU_THREAD,
        tables.event_counts[location], process->second));
  }
}

void define_all(const analysis::Scope& scope, const Tables& tables, Archive& archive) {
  constexpr std::uint64_t kTicksPerSecond = 1'000'000'000;
  OTF2_GlobalDefWriter* const to = archive.begin_definitions(scope.tasks().size());
  const Nanos first = std::min(tables.first, tables.last);
  archive.check(OTF2_GlobalDefWriter_WriteClockProperties(
      to, kTicksPerSecond, first, tables.last - first + 1, OTF2_UNDEFINED_TIMESTAMP));
  for (const std::string_view remark : tables.remarks) archive.string(remark);
  for (const Attribute attribute : {kEntryAttribute, kExitAttribute}) {
    const OTF2_StringRef name = archive.string(attribute == kEntryAttribute ? "entry" : "exit");
    archive.check(OTF2_GlobalDefWriter_WriteAttribute(
        to, attribute, name, archive.string("Why this is no plain call or return"),
        OTF2_TYPE_STRING));
  }
  define_system(scope, tables, to, archive);
  tables.regions.define(to, archive);
  tables.mpi.define_communicators(to, archive);
}

}  // namespace
}  // namespace otf2

void dump_otf2(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  const analysis::Scope scope(reader, config.selection);
  if (scope.tasks().empty()) {
    throw Error("cannot write an OTF2 archive", "it needs a thread, and none is selected",
                "`mixtrace info --task` lists those of the trace");
  }
  otf2::Archive archive(config.otf2_directory, scope.tasks().size());
  const analysis::MessageLog messages = analysis::read_messages(reader);
  otf2::Tables tables{otf2::Regions(scope), otf2::MpiRecords(scope, messages)};
  ThreadSteps thread_steps(scope, out);
  for (OTF2_LocationRef location = 0; location < scope.tasks().size(); location++) {
    otf2::LocationWriter writer(location, tables, archive);
    thread_steps.read(scope.tasks()[location], [&](const analysis::Step& step, trace::Nanos time) {
      writer.write(step, time);
    });
    writer.finish();
  }
  otf2::define_all(scope, tables, archive);
  archive.close();
  finish_view(scope, thread_steps.finish(), out);
  if (const std::uint64_t count = tables.mpi.left_out(); count > 0) {
    log::warn(fmt::format("left out: {} with ranks that are not in the archive",
                          count_of(count, "MPI operation")));
  }
  log::note("wrote " + archive.anchor_path());
}

}  // namespace mixtrace::views
