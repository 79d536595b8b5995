#include "planner/files/source_names.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "arch/code_references.h"
#include "symbols/generated_symbols.h"
#include "symbols/stored_symbol.h"
#include "trace/mpi/function_names.h"

namespace mixtrace::planner {
namespace {

using symbols::DemangleStyle;
using symbols::FunctionSymbol;

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kResolverSuffix = ".resolver";

std::string simple_name(std::string_view symbol) {
  return symbols::demangle(symbol, DemangleStyle::kSimple);
}

bool is_mangled(std::string_view symbol) {
  return symbol.starts_with("_Z") || symbol.starts_with("_R");
}

bool is_module_procedure(std::string_view symbol) {
  return symbol.starts_with('_') && !is_mangled(symbol) &&
         symbols::source_names(symbol, DemangleStyle::kSimple).front().is_fortran;
}

// Fortran compilers write such a name in lower case, and append an underscore. MPI's keep theirs,
// by which the views know them.
bool is_external_procedure(std::string_view symbol) {
  return symbol.size() > 1 && symbol.ends_with('_') && !trace::mpi::is_mpi_function(symbol) &&
         !symbol.starts_with('_') && std::ranges::all_of(symbol, [](unsigned char letter) {
           return std::islower(letter) != 0 || std::isdigit(letter) != 0 || letter == '_';
         });
}

std::string external_procedure(std::string_view symbol) {
  return symbols::fortran_symbol(symbol.substr(0, symbol.size() - 1));
}

// Libraries spell one function in several ways: dgemm_ and DGEMM, or open and __open.
std::string without_spelling(std::string_view symbol) {
  std::string name = simple_name(symbol);
  if (is_mangled(symbol)) return name;
  name.erase(0, name.find_first_not_of('_'));
  name.erase(name.find_last_not_of('_') + 1);
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name;
}

class Namer {
 public:
  explicit Namer(ModuleFile& file) : file_(file), has_fortran_(file.table().has_fortran()) {
    for (const FunctionSymbol& function : file.functions()) {
      if (!function.indirect && !function.name.ends_with(kResolverSuffix)) continue;
      note_resolver(function.name);
      for (const std::string_view alias : function.aliases) note_resolver(alias);
    }
  }

  // Empty if its symbol says it all.
  std::vector<std::string> names_of(const FunctionSymbol& function) {
    std::vector<std::string> names = folded_names(function);
    if (names.size() > 1) return names;
    if (is_mangled(function.name) && function.name.find('.') == kNone) return {};
    const std::string& name = name_of(function);
    if (name == function.name) return {};
    return {name};
  }

 private:
  struct User {
    const FunctionSymbol* function = nullptr;
    std::uint64_t address = 0;
  };

  void note_resolver(std::string_view symbol) {
    if (symbol.ends_with(kResolverSuffix))
      cloned_for_targets_.insert(symbol.substr(0, symbol.size() - kResolverSuffix.size()));
  }

  std::string_view without_suffixes(std::string_view symbol) const {
    const std::string_view first_word = symbol.substr(0, symbol.find('.'));
    if (cloned_for_targets_.contains(first_word)) return first_word;
    // In Go's main.run.func1.2, the number is a part of the name.
    const std::string_view whole = symbols::without_clone_suffixes(symbol, true);
    return whole == first_word || is_module_procedure(whole) ? whole : symbol;
  }

  // What can be said without knowing where the function is.
  std::string name_of(std::string_view symbol) const {
    if (is_mangled(symbol) || symbols::parse_region(symbol)) return std::string(symbol);
    symbol = without_suffixes(symbols::without_master_prefix(symbol));
    return has_fortran_ && is_external_procedure(symbol) ? external_procedure(symbol)
                                                         : std::string(symbol);
  }

  // The result is a symbol, perhaps a made-up one.
  const std::string& name_of(const FunctionSymbol& function) {
    const auto [entry, is_new] = names_.try_emplace(&function, function.name);
    std::string& name = entry->second;  // Functions that use each other find this.
    if (!is_new) return name;
    if (const std::optional<symbols::Region> region = symbols::parse_region(function.name))
      return name = name_of_region(function, *region);
    if (has_fortran_ && !is_mangled(function.name) && !is_module_procedure(function.name))
      return name = name_of_procedure(function);
    return name = name_of(function.name);
  }

  std::string name_of_procedure(const FunctionSymbol& function) {
    if (std::optional<std::string> name = file_.lines().fortran_name_at(function.address))
      return name->empty() ? std::string(without_suffixes(function.name)) : std::move(*name);
    if (!is_internal_procedure(function.name)) return name_of(function.name);
    // Only its host and the host's other procedures can call it.
    std::string name(without_suffixes(function.name));
    if (const FunctionSymbol* const user = user_of(function).function) {
      std::string host = simple_name(owner_in(name_of(*user)));
      if (is_internal_procedure(user->name)) {
        const std::size_t end = host.rfind("::");
        host.resize(end != kNone ? end : 0);
      }
      if (!host.empty()) name.insert(0, host + "::");
    }
    return symbols::fortran_symbol(name);
  }

  // gfortran numbers them, as in inner.0.
  bool is_internal_procedure(std::string_view symbol) const {
    const std::size_t dot = symbol.find('.');
    return has_fortran_ && dot != kNone && !symbol.starts_with('_') && dot + 1 < symbol.size() &&
           std::isdigit(static_cast<unsigned char>(symbol[dot + 1])) != 0 &&
           !symbols::is_body(symbol) && !symbols::parse_region(symbol);
  }

  static std::string owner_in(std::string_view name) {
    const std::optional<symbols::Region> region = symbols::parse_region(name);
    return std::string(region ? region->owner : name);
  }

  std::string name_of_region(const FunctionSymbol& function, const symbols::Region& region) {
    const FunctionSymbol* whole = file_.whole_function(function);
    if (whole == &function && symbols::is_region_body(function.name))
      whole = user_of(function).function;
    if (whole != nullptr && whole != &function && symbols::parse_region(whole->name))
      return name_of(*whole);

    std::string owner = owner_of(function, region);
    if (owner.empty()) return std::string(function.name);
    const std::optional<symbols::SourceLine> start = file_.lines().first_line_at(function.address);
    // GCC counts the regions of each owner, and clang those of each source file.
    const bool is_numbered = function.name.find(".omp_") == kNone;
    const auto number = is_numbered ? std::strtoul(std::string(region.number).c_str(), nullptr, 10)
                                    : region_counts_[owner]++;
    return symbols::region_symbol(owner, start ? start->line : 0, number);
  }

  std::string owner_of(const FunctionSymbol& function, const symbols::Region& region) {
    if (!region.owner.empty()) {
      if (!has_fortran_ || is_mangled(region.owner)) return name_of(region.owner);
      std::string host = file_.lines().fortran_name_at(function.address).value_or("");
      return host.empty() ? name_of(region.owner) : host;
    }
    const User user = user_of(function);
    if (user.function == nullptr) return {};
    // The owner may have been inlined there.
    const std::vector<symbols::SourceFrame> frames =
        file_.lines().frames_at(user.function->address, user.address);
    for (auto frame = frames.rbegin(); frame->inlined != nullptr; ++frame) {
      if (!symbols::parse_region(frame->inlined->symbol)) return frame->inlined->symbol;
    }
    return owner_in(name_of(*user.function));
  }

  // Of several, the others have its owner inlined, and perhaps more owners. So it is the one that
  // uses fewest. Of those, clang puts a region just after its owner, and a host is the smallest.
  User user_of(const FunctionSymbol& function) {
    if (!users_) find_users();
    const auto found = users_->find(function.address);
    return found != users_->end() ? found->second : User{};
  }

  void find_users() {
    users_.emplace();
    std::vector<std::uint64_t> targets;
    std::unordered_set<std::uint64_t> regions;
    for (const FunctionSymbol& function : file_.functions()) {
      if (function.name.find(".omp_") != kNone) regions.insert(function.address);
      if (regions.contains(function.address) || is_internal_procedure(function.name))
        targets.push_back(function.address);
    }
    std::vector<CodeReference> references;
    std::unordered_map<std::uint64_t, std::tuple<std::size_t, bool, std::uint64_t>> best;
    for (const FunctionSymbol& function : file_.functions()) {
      if (function.name.empty()) continue;
      references.clear();
      find_references(file_.elf(), function, targets, references);
      std::set<std::uint64_t> used;
      for (const CodeReference& reference : references) used.insert(reference.target);
      for (const auto [address, target] : references) {
        if (target == function.address) continue;
        const std::uint64_t distance = std::max(address, target) - std::min(address, target);
        const bool is_region = regions.contains(target);
        const std::tuple rank(used.size(), is_region && address > target,
                              is_region ? distance : function.size);
        const auto [entry, is_new] = best.try_emplace(target, rank);
        if (!is_new && rank >= entry->second) continue;
        entry->second = rank;
        (*users_)[target] = {&function, address};
      }
    }
  }

  std::vector<std::string> folded_names(const FunctionSymbol& function) const {
    if (function.aliases.empty() || function.has_declared_alias || function.indirect ||
        is_cold_part(function.name))
      return {};
    std::vector<std::string> names{name_of(function.name)};
    std::set<std::string> seen{without_spelling(names.front())};
    for (const std::string_view alias : function.aliases) {
      const bool is_reserved =
          alias.starts_with('_') && !is_mangled(alias) && !is_module_procedure(alias);
      std::string name = name_of(alias);
      if (!is_reserved && seen.insert(without_spelling(name)).second)
        names.push_back(std::move(name));
    }
    return names;
  }

  ModuleFile& file_;
  const bool has_fortran_;
  std::unordered_set<std::string_view> cloned_for_targets_;
  std::unordered_map<const FunctionSymbol*, std::string> names_;
  std::unordered_map<std::string, unsigned> region_counts_;  // By owner.
  std::optional<std::unordered_map<std::uint64_t, User>> users_;
};

}  // namespace

std::map<std::uint64_t, std::string> find_source_names(ModuleFile& file) {
  Namer namer(file);
  std::map<std::uint64_t, std::string> found;
  for (const FunctionSymbol& function : file.functions()) {
    // A name from --with-syms may be a stored symbol already.
    if (function.name.empty() || function.name.find('\t') != kNone) continue;
    const std::vector<std::string> names = namer.names_of(function);
    if (!names.empty()) found[function.address] = symbols::stored_symbol(function.name, names);
  }
  return found;
}

std::string name_of_import(const symbols::ElfFile& file, std::string_view symbol) {
  const auto is_fortran_runtime = [](std::string_view library) {
    return library.starts_with("libgfortran") || library.starts_with("libifcore") ||
           library.starts_with("libflang");
  };
  if (!is_external_procedure(symbol) || std::ranges::none_of(file.needed(), is_fortran_runtime))
    return std::string(symbol);
  const std::string name = external_procedure(symbol);
  return symbols::stored_symbol(symbol, {&name, 1});
}

}  // namespace mixtrace::planner
