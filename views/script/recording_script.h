// A script that runs while recording: in the recorder, on a thread of its own, so that neither a
// Python in the traced program nor a fault in the script can harm the other.
//
// The script must see the calls that -t drops. So the runtime is told to keep them all, and the
// writer made here applies -t after it has shown them to the script.
#pragma once

#include <memory>
#include <string>

#include "filter/config.h"
#include "trace/writer.h"
#include "views/script/script.h"

namespace mixtrace::views {

class RecordingScript {
 public:
  // `filters` are the user's, with -t. Loads nothing and starts no thread yet.
  RecordingScript(ScriptConfig config, filter::Config filters);
  ~RecordingScript();

  // Throws ScriptError.
  void load();
  // Calls uftrace_begin. The result must not outlive this object, and its finish() calls
  // uftrace_end.
  std::unique_ptr<trace::Writer> watch(std::unique_ptr<trace::Writer> writer);
  // Once the writer has finished.
  int exit_status() const;

  class Feed;

 private:
  const ScriptConfig config_;
  const filter::Config filters_;
  std::unique_ptr<Feed> feed_;
};

}  // namespace mixtrace::views
