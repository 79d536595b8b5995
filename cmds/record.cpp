#include "recorder/record.h"

#include "cmds/run.h"

namespace mixtrace::cmds {

int run_record(const Options& options) { return recorder::record(record_config(options)); }

}  // namespace mixtrace::cmds
