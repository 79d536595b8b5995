#include "views/html/page_listings.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "views/html/page_data.h"

namespace mixtrace::views::html {
namespace {

constexpr std::size_t kMostListings = 100;
constexpr std::size_t kMostHotLines = 30;
constexpr std::uint32_t kContext = 3;

struct FunctionLines {
  trace::Nanos self = 0;
  bool has_line = false;
  std::vector<analysis::LineTime> times;
};

std::string file_json(const Listing::File& file) {
  List lines;
  for (const auto& [number, self, text] : file.lines) {
    lines.add(fmt::format("[{},{},{}]", number, self, json_string(text)));
  }
  return fmt::format(R"({{"name":{},"remark":{},"lines":{}}})", json_string(file.name),
                     json_string(file.remark), lines.json());
}

}  // namespace

ListingFindings find_listings(const analysis::Scope& scope, analysis::FunctionNames& names,
                              unsigned workers) {
  std::vector<FunctionLines> functions;
  std::map<analysis::NameId, std::size_t> places;
  for (const analysis::LineTime& time : analysis::profile_lines(scope, names, workers).lines) {
    const auto [place, is_new] = places.try_emplace(names.id_of(time.function), functions.size());
    FunctionLines& function = is_new ? functions.emplace_back() : functions[place->second];
    function.self += time.self;
    function.has_line |= time.line != 0;
    function.times.push_back(time);
  }
  std::erase_if(functions, [](const FunctionLines& function) { return !function.has_line; });
  std::ranges::stable_sort(functions, std::greater(), &FunctionLines::self);

  ListingFindings findings{.count = functions.size()};
  functions.resize(std::min(functions.size(), kMostListings));
  Lister lister(scope.metadata());
  for (const FunctionLines& function : functions) {
    findings.functions.push_back(
        {function.times.front().function, lister.list(function.times, kMostHotLines, kContext)});
  }
  return findings;
}

std::string listings_json(Draft& draft) {
  const ListingFindings& findings = draft.findings().listings;
  const std::size_t count = std::min(findings.functions.size(), draft.limit(kMostListings));
  List rows;
  for (const auto& [function, listing] : std::span(findings.functions).first(count)) {
    List files;
    for (const Listing::File& file : listing.files) files.add(file_json(file));
    rows.add(fmt::format(R"({{"name":{},"self":{},"withoutLine":{},"unlisted":{},"files":{}}})",
                         draft.name_of(function), listing.self, listing.without_line,
                         listing.in_unlisted_lines, files.json()));
  }
  return fmt::format(R"({{"count":{},"rows":{}}})", findings.count, rows.json());
}

}  // namespace mixtrace::views::html
