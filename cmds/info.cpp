#include "cmds/run.h"
#include "cmds/show.h"
#include "recorder/proc_files.h"
#include "views/text/listings.h"

namespace mixtrace::cmds {

int run_info(const Options& options) {
  if (options.describe_system) {
    show(options,
         [](views::Output& out) { views::describe_system(recorder::describe_system(), out); });
    return 0;
  }
  show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
    if (options.list_symbols) {
      return views::list_symbols(
          reader, directory_to_read(options),
          options.selection.demangle.value_or(symbols::DemangleStyle::kSimple), out);
    }
    views::info(reader, {.by_task = options.by_task}, out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
