// VOL connectors. HDF5 reaches one through a table of callbacks, which it copies from the plugin or
// the program. It gets a table from us in which the callbacks that do I/O are ours.
#pragma once

#include "probes/io/runtime/invocation.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::io {

// Takes the address of an H5VL_class_t, and gives that of the one to use.
Word watch_connector(Word connector_class);

// Whether HDF5 has been given any, besides its own.
bool has_connector();
// Whether one of those has requests.
bool has_deferring_connector();

}  // namespace mixtrace::runtime::io
#pragma GCC visibility pop
