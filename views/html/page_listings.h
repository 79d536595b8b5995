// The hot lines of the hottest functions, with their source text, for page/listing.js.
#pragma once

#include <vector>

#include "views/source/listing.h"

namespace mixtrace::views::html {

class Draft;
class Json;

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

void write_listings(Draft& draft, Json& json);

}  // namespace mixtrace::views::html
