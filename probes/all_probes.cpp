// A topic is listed here, and has an option of its name in cmds/options/option_table.cpp.
#include <span>
#include <vector>

#include "probes/async/topic.h"
#include "probes/io/topic.h"
#include "probes/memory/topic.h"
#include "probes/regions/topic.h"
#include "views/table/topic.h"
#include "views/topics/lines.h"

namespace mixtrace::views {

std::span<const Topic* const> all_topics() {
  static const std::vector<const Topic*> topics{&kRegionsTopic, &kMemoryTopic, &kIoTopic,
                                                &kAsyncTopic, &kLinesTopic};
  return topics;
}

}  // namespace mixtrace::views
