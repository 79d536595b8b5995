#include "recorder/services/address_book.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <optional>

namespace mixtrace::recorder {

class AddressBook::File {
 public:
  explicit File(planner::ModuleFile& file)
      : elf_(file.shared_elf()), saved_(file.saved()), begin_(file.begin()) {}

  struct Found {
    std::string_view name;
    std::uint64_t start = 0;
  };

  Found symbol_at(std::uint64_t address) {
    std::call_once(loaded_, [&] { variables_ = table_.emplace(elf_).variables(); });
    if (const trace::uftrace::Symbol* saved = saved_.find(address - begin_)) {
      return {saved->function.symbol, begin_ + saved->function.address};
    }
    if (const symbols::FunctionSymbol* function = table_->containing(address)) {
      return {function->name, function->address};
    }
    const auto next =
        std::partition_point(variables_.begin(), variables_.end(),
                             [&](const auto& other) { return other.address <= address; });
    if (next == variables_.begin() || address - next[-1].address >= next[-1].size) return {};
    return {next[-1].name, next[-1].address};
  }

  // The call is the instruction before the return address.
  CallSite call_site(std::uint64_t return_address) {
    const Found caller = symbol_at(return_address - 1);
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = labels_.try_emplace(return_address);
    if (is_new) {
      if (!lines_) lines_.emplace(elf_);
      if (const std::optional<symbols::SourceLine> line =
              lines_->of_instruction(return_address - 1)) {
        entry->second = fmt::format("{}:{}", line->file, line->line);
      } else if (!caller.name.empty()) {
        entry->second = fmt::format("+{:#x}", return_address - caller.start);
      }
    }
    return {caller.name, entry->second};
  }

 private:
  const std::shared_ptr<const symbols::ElfFile> elf_;
  const trace::uftrace::SymbolFiles& saved_;
  const std::uint64_t begin_;

  std::once_flag loaded_;
  std::optional<symbols::FunctionTable> table_;
  std::vector<symbols::VariableSymbol> variables_;

  std::mutex mutex_;
  std::optional<symbols::SourceLines> lines_;
  std::map<std::uint64_t, std::string> labels_;
};

AddressBook::AddressBook() = default;
AddressBook::~AddressBook() = default;

void AddressBook::add(trace::SessionId session, const planner::LoadedModule& module,
                      trace::Nanos since) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<File>& file = files_[module.file];
  if (!file) file = std::make_unique<File>(*module.file);
  regions_[session].push_back({module.bias + module.file->begin(), module.bias + module.file->end(),
                               module.bias, since, file.get()});
}

AddressBook::Region AddressBook::region_at(trace::SessionId session, trace::Nanos time,
                                           std::uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const auto found = regions_.find(session);
  if (found == regions_.end()) return {};
  for (auto region = found->second.rbegin(); region != found->second.rend(); ++region) {
    if (address >= region->begin && address < region->end && region->since <= time) return *region;
  }
  return {};
}

std::string_view AddressBook::symbol_at(trace::SessionId session, trace::Nanos time,
                                        std::uint64_t address) const {
  const Region region = region_at(session, time, address);
  return region.file != nullptr ? region.file->symbol_at(address - region.bias).name : "";
}

AddressBook::CallSite AddressBook::call_site(trace::SessionId session, trace::Nanos time,
                                             std::uint64_t return_address) const {
  const Region region = region_at(session, time, return_address);
  return region.file != nullptr ? region.file->call_site(return_address - region.bias) : CallSite{};
}

}  // namespace mixtrace::recorder
