// Gives each greenlet its own stack of calls, by standing in for the functions that hop from one
// greenlet to another.
#pragma once

#include "python/bridge/api.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// For a type that is about to become ready.
void watch_if_greenlet(Object* type);

// Compiled code, such as gevent's, hops through a table of functions, which greenlet fills
// after its type is ready. So this is for each import, which comes before such code runs.
void watch_greenlet_interface();

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
