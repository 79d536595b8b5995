// A topic is listed here, and has an option of its name in cmds/option_table.cpp.
#include <span>
#include <vector>

#include "views/topics/async.h"
#include "views/topics/io.h"
#include "views/topics/lines.h"
#include "views/topics/memory.h"
#include "views/topics/regions.h"
#include "views/topics/topic.h"

namespace mixtrace::views {

std::span<const Topic* const> all_topics() {
  static const std::vector<const Topic*> topics{&kRegionsTopic, &kMemoryTopic, &kIoTopic,
                                                &kAsyncTopic, &kLinesTopic};
  return topics;
}

}  // namespace mixtrace::views
