#include "views/html/page_listings.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "views/html/page_data.h"

namespace mixtrace::views::html {
namespace {

constexpr std::size_t kMostListings = 100;
constexpr std::size_t kMostHotLines = 30;
constexpr std::uint32_t kContextLines = 3;

struct FunctionLines {
  trace::Nanos self = 0;
  bool has_line = false;
  std::vector<analysis::LineTime> times;
};

void write_source_file(Json& json, const Listing::File& file) {
  json.field("name", file.name);
  json.field("remark", file.remark);
  json.key("lines").table({"line", "self", "text"}, [&] {
    for (const auto& [number, self, text] : file.lines) json.row(number, self, text);
  });
}

void write_listing(Draft& draft, Json& json, const ListingFindings::OfFunction& each) {
  json.field("name", draft.name_of(each.function));
  json.field("self", each.listing.self);
  json.field("withoutLine", each.listing.without_line);
  json.field("unlisted", each.listing.in_unlisted_lines);
  json.key("files").list([&] {
    for (const Listing::File& file : each.listing.files)
      json.object([&] { write_source_file(json, file); });
  });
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
    findings.functions.push_back({function.times.front().function,
                                  lister.list(function.times, kMostHotLines, kContextLines)});
  }
  return findings;
}

void write_listings(Draft& draft, Json& json) {
  const ListingFindings& findings = draft.findings().listings;
  const std::size_t count = std::min(findings.functions.size(), draft.limit(kMostListings));
  json.field("count", findings.count);
  json.key("rows").list([&] {
    for (const auto& each : std::span(findings.functions).first(count))
      json.object([&] { write_listing(draft, json, each); });
  });
}

}  // namespace mixtrace::views::html
