#include "cmds/run.h"
#include "cmds/show.h"
#include "utils/text.h"

namespace mixtrace::cmds {

int run_doctor(const Options& options) {
  const recorder::Diagnosis diagnosis = recorder::diagnose(record_config(options));
  show(options,
       [&](views::Output& out) { out.write(printable(diagnosis.text, /*keep_newlines=*/true)); });
  return diagnosis.ready ? 0 : 1;
}

}  // namespace mixtrace::cmds
