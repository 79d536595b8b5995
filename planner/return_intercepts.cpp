#include "planner/return_intercepts.h"

#include <algorithm>
#include <optional>

#include "planner/files/known_functions.h"
#include "planner/imports.h"

namespace mixtrace::planner {
namespace {

using protocol::SiteInfo;

bool is_entry_only(const Choice& choice) { return (choice.info.flags & SiteInfo::kEntryOnly) != 0; }

class ReturnInterceptor {
 public:
  ReturnInterceptor(LoadedModule& module, const ModuleList& all)
      : module_(module), file_(*module.file), all_(all) {}

  // Those that the C library exports under this name.
  void intercept_known(std::string_view name) {
    // A hook of its own would end the call of the function that has jumped to it.
    const auto has_no_hook = [&](std::uint64_t entry) {
      const std::optional<std::size_t> index = index_of(entry);
      return !index || module_.functions[*index].fate != Fate::kHooked ||
             is_entry_only(module_.functions[*index]);
    };
    for (const symbols::ExportedFunction& version : file_.elf().find_exports(name)) {
      if (!version.indirect) intercept(version.address, {has_no_hook, /*has_no_jump_table=*/true});
    }
  }

  void intercept_library_calls() {
    for (const SlotBranch& branch : module_.branches) {
      Choice& choice = module_.imports[branch.slot].choice;
      if (is_entry_only(choice) && leads_to_intercepts(branch.slot))
        choice.info.flags |= SiteInfo::kInterceptedReturns;
    }
  }

  void intercept_functions() {
    const auto may_follow = [&](std::uint64_t entry) {
      const std::optional<std::size_t> index = index_of(entry);
      return index && is_ordinary(*index);
    };
    for (std::size_t index = 0; index < module_.functions.size(); index++) {
      if (module_.functions[index].fate == Fate::kHooked && is_ordinary(index))
        intercept(file_.functions()[index].address, {may_follow});
    }
  }

 private:
  std::optional<std::size_t> index_of(std::uint64_t entry) const {
    return module_.functions.empty() ? std::nullopt : file_.function_at(entry);
  }

  // But for its look at its caller. Code that hops between stacks is best left as it is.
  bool is_ordinary(std::size_t index) const {
    return is_entry_only(module_.functions[index]) &&
           !file_.facts().functions[index].has(FunctionFacts::kHasOwnConvention) &&
           caller_flags(file_.functions()[index].name) == 0;
  }

  bool leads_to_intercepts(std::size_t slot) const {
    if (module_.imports.empty()) return false;
    const LoadedModule* const definer = resolve_import(module_, slot, all_).definer;
    return definer != nullptr &&
           std::ranges::all_of(definer->file->elf().find_exports(file_.slots()[slot].name),
                               [&](const symbols::ExportedFunction& version) {
                                 return definer->with_intercepted_returns.contains(version.address);
                               });
  }

  void intercept(std::uint64_t entry, const ReturnSearch& search) {
    if (module_.with_intercepted_returns.contains(entry)) return;
    if (!table_) table_.emplace(file_.elf());
    const std::optional<Returns> found = find_returns(file_.elf(), *table_, entry, search);
    if (!found || !std::ranges::all_of(found->tail_slots, [&](std::uint64_t address) {
          const std::optional<std::size_t> slot = file_.slot_at(address);
          return slot && leads_to_intercepts(*slot);
        })) {
      return;
    }
    for (const ReturnSite& site : found->sites) {
      if (std::ranges::count(module_.returns, site.address, &ReturnSite::address) == 0)
        module_.returns.push_back(site);
    }
    module_.with_intercepted_returns.insert(entry);
    if (const std::optional<std::size_t> index = index_of(entry))
      module_.functions[*index].info.flags |= SiteInfo::kInterceptedReturns;
  }

  LoadedModule& module_;
  ModuleFile& file_;
  const ModuleList& all_;
  std::optional<symbols::UnwindTable> table_;
};

}  // namespace

void choose_return_intercepts(const ModuleList& all, std::span<LoadedModule* const> fresh,
                              bool for_later_modules) {
  const auto is_called = [&](std::string_view name) {
    return std::ranges::any_of(fresh, [&](const LoadedModule* module) {
      return !module->imports.empty() && module->file->elf().imports(name);
    });
  };
  for (LoadedModule* module : fresh) {
    if (!is_c_library(module->file->elf().soname())) continue;
    ReturnInterceptor interceptor(*module, all);
    for (const std::string_view name : functions_with_plain_returns()) {
      if (for_later_modules || !module->functions.empty() || is_called(name))
        interceptor.intercept_known(name);
    }
  }
  // A library comes after the modules that use it.
  for (auto module = fresh.rbegin(); module != fresh.rend(); ++module)
    ReturnInterceptor(**module, all).intercept_functions();
  for (LoadedModule* module : fresh) ReturnInterceptor(*module, all).intercept_library_calls();
}

}  // namespace mixtrace::planner
