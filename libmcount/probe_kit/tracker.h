// How a probe reports: by adding to tallies, and by logging records where the time matters. No
// filter applies to either. protocol/tracks.h says where they go.
//
//   long write_stand_in(int fd, const void* bytes, size_t size) {
//     const long result = bound<...>(kWrite)(fd, bytes, size);
//     if (Tracker tracker(call_site()); tracker) {
//       tracker.tally({kMyTrack, kWrites}, tracker.path().id).add(kBytes, result);
//     }
//     return result;
//   }
//
// While a Tracker exists its thread's hooks are shut, so it must not span a call of the program's
// code or of a library's.
#pragma once

#include "libmcount/event_log.h"
#include "libmcount/look.h"
#include "libmcount/probe_kit/call_path.h"
#include "libmcount/probe_kit/ledger.h"
#include "libmcount/threads.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

using protocol::EntryType;
using protocol::PathId;
using protocol::Tally;
using protocol::TallyKey;
using protocol::TextId;
using protocol::Track;

inline bool is_tracked(Track track) { return process.settings.tracks.has(track); }

// While it is set, a refused operation is the runtime's own, and no loss.
inline constinit thread_local bool makes_own_calls = false;

class Tracker {
 public:
  explicit Tracker(const CallSite& site) : site_(site), access_(site.stack_pointer) {
    is_open_ = access_ && ledger::open();
    if (!access_) count_refusal();
  }

  // False where nothing can be reported: in a child of vfork, without a recorder, or in a signal
  // handler that has interrupted a hook. The last is counted for the user.
  explicit operator bool() const { return is_open_; }

  // Its id holds on every thread, and in forked children.
  CallPath path() const {
    if (process.settings.ticks.may_rest || hooks_rest()) complete_call_path(*access_);
    return find_call_path(*access_, site_);
  }
  // Where the path's last function made its call.
  static SourcePlace source_of(const CallPath& path) {
    return path.return_address != 0 ? CodeMap().source_at(path.return_address) : SourcePlace{};
  }

  // Equal texts get one id, which holds on every thread and in forked children. A text is cut at
  // protocol::kLongestText.
  static TextId text(const char* bytes, std::size_t size) { return ledger::intern(bytes, size); }

  // The calling thread's, or the whole process's. Any thread may add to either later on, but not
  // after a fork. A tally whose counters are all 0 is not stored.
  Tally& tally(EntryType type, PathId path, const TallyKey& key = {}) const {
    return ledger::tally(type, path, (*access_).tid, key);
  }
  static Tally& process_tally(EntryType type, PathId path, const TallyKey& key = {}) {
    return ledger::tally(type, path, 0, key);
  }

  enum class Keeping : std::uint8_t { kUntilNoRoom, kForGood };  // Under --max-size.

  // `time` is any earlier result of read_clock(). At most 60,000 bytes.
  void log(EntryType type, Ticks time, PathId path, const void* bytes, std::uint32_t size,
           Keeping keeping = Keeping::kUntilNoRoom) const {
    log_track_record(*access_, {path, type, keeping == Keeping::kForGood}, time, {0, bytes, size});
  }

 private:
  static void count_refusal() {
    if (ledger::header() != nullptr && !makes_own_calls && has_interrupted_hook())
      ledger::header()->missed++;
  }

  const CallSite site_;
  const ThreadAccess access_;
  bool is_open_;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
