// The runtime's side of the ledger; see protocol/tracks.h. Looking up and adding take no lock.
//
// A forked child gets a ledger of its own, with no tallies. Its parent's paths and texts keep their
// ids there.
#pragma once

#include "libmcount/state.h"
#include "protocol/tracks.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::ledger {

using protocol::PathId;
using protocol::TextId;

// Asks the recorder for this process's ledger, and returns whether there is one.
bool open_slowly();

// Null until the ledger is open.
inline protocol::LedgerHeader* header() {
  return mixtrace_fork_page.ledger.load(std::memory_order_acquire);
}
inline bool open() { return header() != nullptr || open_slowly(); }

// The rest needs an open ledger. What finds no room is noted for the user, and gives the parent
// path, the empty text, or a tally that has less to tell it from others.
const protocol::LedgerShape& shape();
PathId extend_path(PathId parent, std::uint32_t function);
TextId intern(const char* text, std::size_t size);
protocol::Tally& tally(protocol::EntryType type, PathId path, int tid,
                       const protocol::TallyKey& key);

// A tally's number fits in kTallyBits, and is never 0.
inline constexpr int kTallyBits = 21;
// Takes what has no other place, from every track. It is never stored.
inline constexpr std::uint32_t kSpareTally = 1;
inline protocol::Tally& tally_at(std::uint32_t number) {
  return reinterpret_cast<protocol::Tally*>(header() + 1)[number];
}
inline std::uint32_t number_of(const protocol::Tally& tally) {
  return static_cast<std::uint32_t>(&tally - &tally_at(0));
}

}  // namespace mixtrace::runtime::ledger
#pragma GCC visibility pop
