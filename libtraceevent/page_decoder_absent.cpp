// Stands in for page_decoder.cpp in a build without libtraceevent. No decoder can be made, so
// nothing reaches the other members.
#include <cstdlib>

#include "libtraceevent/page_decoder.h"

namespace mixtrace::kernel {

struct PageDecoder::Impl {};

PageDecoder::PageDecoder(std::size_t, unsigned) {
  throw NoDecoder("cannot decode kernel functions and tracepoints",
                  "this mixtrace was built without libtraceevent", "use a full build");
}

PageDecoder::~PageDecoder() = default;

void PageDecoder::add_format(const std::string&, std::string_view) { std::abort(); }
void PageDecoder::add_symbols(const std::string&) { std::abort(); }
std::string PageDecoder::fields_text() { std::abort(); }
std::string PageDecoder::name_of(const TraceRecord&) const { std::abort(); }

PageDecoder::Outcome PageDecoder::decode(std::string_view,
                                         const std::function<void(const TraceRecord&)>&) {
  std::abort();
}

}  // namespace mixtrace::kernel
