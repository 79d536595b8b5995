// The hot lines of the hottest functions, with their source text, for page/listing.js.
#pragma once

#include <string>
#include <vector>

#include "views/source/listing.h"

namespace mixtrace::views::html {

class Draft;

struct ListingFindings {
  struct OfFunction {
    trace::FunctionId function{};
    Listing listing;
  };

  std::vector<OfFunction> functions;  // The hottest first.
  std::size_t count = 0;              // Of all that have lines.
};

ListingFindings find_listings(const analysis::Scope& scope, analysis::FunctionNames& names,
                              unsigned workers);

std::string listings_json(Draft& draft);

}  // namespace mixtrace::views::html
