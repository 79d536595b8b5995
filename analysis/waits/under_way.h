// Tells messages that are under way from those that will never find a partner.
//
// Each rank's trace is written at its own pace, so while a job runs one end of the latest messages
// is always missing. And a rank that still works may yet send what another is waiting for.
#pragma once

#include "analysis/waits/messages.h"

namespace mixtrace::analysis {

// Leaves Lack::kNoPartner only where the peer has ended, or where all ranks are blocked.
void find_messages_under_way(const trace::Metadata& metadata, MessageLog& messages);

}  // namespace mixtrace::analysis
