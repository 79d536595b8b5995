#include "libmcount/probe_kit/ledger.h"

#include <sys/mman.h>

#include "libmcount/channel.h"

namespace mixtrace::runtime::ledger {
namespace {

using protocol::LedgerHeader;
using protocol::PathStep;
using protocol::Tally;

// A hash table of numbers from 1 on, in private memory. Nothing is ever removed.
class Index {
 public:
  bool start(std::uint32_t capacity) {
    buckets_ = static_cast<Link*>(map_private((kBuckets + capacity) * sizeof(Link)));
    return buckets_ != nullptr;
  }

  // `make` fills a new item and returns its number, or 0. If two threads make the same item at
  // once, one of the two stays unused.
  template <typename Matches, typename Make>
  std::uint32_t find_or_add(std::uint64_t hash, Matches matches, Make make) {
    Link& bucket = buckets_[hash * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
    std::uint32_t first = bucket.load(std::memory_order_acquire);
    for (std::uint32_t made = 0;;) {
      for (std::uint32_t item = first; item != 0; item = next(item).load(kRelaxed)) {
        if (matches(item)) return item;
      }
      if (made == 0) made = make();
      if (made == 0) return 0;
      next(made).store(first, kRelaxed);
      if (bucket.compare_exchange_strong(first, made)) return made;
    }
  }

 private:
  using Link = std::atomic<std::uint32_t>;
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr int kBucketBits = 17;
  static constexpr std::size_t kBuckets = std::size_t{1} << kBucketBits;

  Link& next(std::uint32_t item) { return buckets_[kBuckets + item]; }

  Link* buckets_ = nullptr;
};

constinit protocol::LedgerShape ledger_shape;
constinit char* memory = nullptr;  // In a forked child, the parent's until it has its own.
constinit std::uint64_t refused_in_epoch = 0;
constinit Index path_index, text_index, tally_index;
constinit std::atomic<std::uint32_t> paths_taken{1};
constinit std::uint32_t text_count = 0, text_bytes = 0;
constinit std::uint32_t* text_offsets = nullptr;

std::uint32_t most_texts() { return ledger_shape.tallies; }

PathStep* paths() { return reinterpret_cast<PathStep*>(memory + ledger_shape.paths_offset()); }
char* texts() { return memory + ledger_shape.texts_offset(); }

void copy_bytes(volatile char* to, const char* from, std::size_t size) {
  for (std::size_t i = 0; i < size; i++) to[i] = from[i];
}

// The parent only ever adds to what we copy. Stale pointers into its tallies must do no harm.
void inherit(char* fresh) {
  const std::size_t count =
      paths_taken < ledger_shape.paths() ? +paths_taken : ledger_shape.paths();
  copy_bytes(fresh + ledger_shape.paths_offset(), reinterpret_cast<char*>(paths()),
             count * sizeof(PathStep));
  copy_bytes(fresh + ledger_shape.texts_offset(), texts(), text_bytes);
  map_memory(reinterpret_cast<std::uint64_t>(memory), ledger_shape.bytes(), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED);
}

bool start_indexes() {
  text_offsets = static_cast<std::uint32_t*>(map_private(most_texts() * sizeof(std::uint32_t)));
  return text_offsets != nullptr && path_index.start(ledger_shape.paths()) &&
         text_index.start(most_texts());
}

// Returns 0 if the counter has reached the limit.
std::uint32_t take(std::atomic<std::uint32_t>& taken, std::uint32_t limit) {
  const std::uint32_t number = taken < limit ? taken++ : limit;
  return number < limit ? number : 0;
}

std::uint32_t find_tally(protocol::EntryType type, PathId path, int tid,
                         const protocol::TallyKey& key, std::uint32_t limit) {
  constexpr std::uint64_t kMixer = 0x100000001b3;
  std::uint64_t hash = (static_cast<std::uint64_t>(path) << 32 | type.kind << 24) + tid;
  for (const std::uint64_t word : key.words) hash = hash * kMixer + word;
  return tally_index.find_or_add(
      hash,
      [&](std::uint32_t number) {
        const Tally& tally = tally_at(number);
        return tally.path == path && tally.tid == tid && tally.type == type && tally.key == key;
      },
      [&] {
        const std::uint32_t number = take(header()->tallies_taken, limit);
        if (number == 0) return number;
        Tally& tally = tally_at(number);
        tally.type = type;
        tally.path = path;
        tally.tid = tid;
        tally.key = key;
        tally.is_ready.store(1, std::memory_order_release);
        return number;
      });
}

}  // namespace

bool open_slowly() {
  if (refused_in_epoch == mixtrace_fork_page.epoch) return false;
  const Locked locked(mixtrace_fork_page.ledger_lock);
  if (header() != nullptr) return true;
  Channel channel(protocol::RequestType::kNewLedger, process.settings.process);
  std::size_t size = 0;
  auto* fresh =
      static_cast<char*>(channel.receive_mapping(&ledger_shape, sizeof ledger_shape, size));
  if (fresh == nullptr || !tally_index.start(ledger_shape.tallies) ||
      (memory == nullptr && !start_indexes())) {
    process.control->untracked_processes++;
    refused_in_epoch = mixtrace_fork_page.epoch;
    return false;
  }
  if (memory != nullptr) inherit(fresh);
  memory = fresh;
  auto* const opened = reinterpret_cast<LedgerHeader*>(memory);
  opened->tallies_taken = kSpareTally + 1;
  opened->text_bytes = text_bytes;
  mixtrace_fork_page.ledger = opened;
  return true;
}

const protocol::LedgerShape& shape() { return ledger_shape; }

PathId extend_path(PathId parent, std::uint32_t function) {
  const std::uint32_t path = path_index.find_or_add(
      static_cast<std::uint64_t>(parent) << 24 ^ function,
      [&](std::uint32_t id) {
        return paths()[id].parent == parent && paths()[id].function == function;
      },
      [&] {
        const std::uint32_t id = take(paths_taken, ledger_shape.paths());
        if (id != 0) paths()[id] = {parent, function};
        return id;
      });
  if (path == 0) header()->overflowed = 1;
  return path != 0 ? PathId{path} : parent;
}

TextId intern(const char* text, std::size_t full_size) {
  const auto size = static_cast<std::uint32_t>(
      full_size < protocol::kLongestText ? full_size : protocol::kLongestText);
  if (size == 0) return {};
  std::uint64_t hash = 0;
  for (std::uint32_t i = 0; i < size; i++) hash = hash * 1099511628211 + text[i];
  const auto matches = [&](std::uint32_t id) {
    const char* const stored = texts() + text_offsets[id];
    std::uint32_t stored_size = 0, same = 0;
    __builtin_memcpy(&stored_size, stored, sizeof size);
    while (same < size && stored_size == size && stored[sizeof size + same] == text[same]) same++;
    return same == size;
  };
  const auto make = [&]() -> std::uint32_t {
    const Locked locked(mixtrace_fork_page.ledger_lock);
    if (text_count + 1 >= most_texts() ||
        text_bytes + sizeof size + size > ledger_shape.text_bytes()) {
      header()->overflowed = 1;
      return 0;
    }
    __builtin_memcpy(texts() + text_bytes, &size, sizeof size);
    copy_bytes(texts() + text_bytes + sizeof size, text, size);
    text_offsets[++text_count] = text_bytes;
    text_bytes += sizeof size + size;
    header()->text_bytes.store(text_bytes, std::memory_order_release);
    return text_count;
  };
  return TextId{text_index.find_or_add(hash, matches, make)};
}

// As room runs out, threads share tallies, and then paths do.
Tally& tally(protocol::EntryType type, PathId path, int tid, const protocol::TallyKey& key) {
  const std::uint32_t capacity = ledger_shape.tallies;
  std::uint32_t number = tid != 0 ? find_tally(type, path, tid, key, capacity / 2) : 0;
  if (number == 0) number = find_tally(type, path, 0, key, capacity - capacity / 8);
  if (number == 0) {
    header()->overflowed = 1;
    number = find_tally(type, PathId{}, 0, key, capacity);
  }
  return tally_at(number != 0 ? number : kSpareTally);
}

}  // namespace mixtrace::runtime::ledger
