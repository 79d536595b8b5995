// The names of files. Every layer names a file by the path that opened it, so they all agree, even
// where that path has a symbolic link.
#pragma once

#include "probes/io/runtime/invocation.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::io {

// `directory` is as in openat.
IoName name_of_path(int directory, const char* path);

// One that was inherited or duplicated is looked up in /proc. 0 if it is not open.
IoName name_of_descriptor(int fd);
void name_descriptor(int fd, IoName name);
void forget_descriptors(unsigned first, unsigned last);

}  // namespace mixtrace::runtime::io
#pragma GCC visibility pop
