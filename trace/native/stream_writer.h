#pragma once

#include <memory>

#include "trace/native/sample_writer.h"
#include "trace/native/storage.h"
#include "trace/writer.h"

namespace mixtrace::trace::native {

// For a stream whose kStream record has been written.
std::unique_ptr<StreamWriter> make_stream_writer(Storage& storage, SampleTableWriter& sample_tables,
                                                 StreamId id, const Stream& stream);

}  // namespace mixtrace::trace::native
