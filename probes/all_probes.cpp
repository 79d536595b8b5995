#include "probes/all_probes.h"

#include "probes/async/topic.h"
#include "probes/io/topic.h"
#include "probes/memory/topic.h"
#include "probes/mpi/topic.h"
#include "probes/regions/topic.h"

namespace mixtrace::views {

Topics topics_of_probes() {
  static constexpr const Topic* kTopics[] = {&kMessagesTopic, &kWaitsTopic,  &kRegionsTopic,
                                             &kAsyncTopic,    &kMemoryTopic, &kIoTopic};
  return kTopics;
}

}  // namespace mixtrace::views
