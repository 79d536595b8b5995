#include "cmds/options/topics.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "recorder/system/proc_files.h"
#include "views/text/listings.h"
#include "views/topics/topics.h"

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
    views::info(reader, {.by_task = &chosen_topic(options) == &views::kTaskTopic}, out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
