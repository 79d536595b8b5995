#include "utils/thread_memory.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include <initializer_list>

namespace mixtrace {

void fit_threads_to_limits() {
  constexpr std::size_t kUsualStack = 8 << 20, kSmallStack = 2 << 20;
  bool is_limited = false;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    is_limited |= ::getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  }
  if (is_limited) ::mallopt(M_ARENA_MAX, 1);
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, is_limited ? kSmallStack : kUsualStack);
  ::pthread_setattr_default_np(&attributes);
  ::pthread_attr_destroy(&attributes);
}

}  // namespace mixtrace
