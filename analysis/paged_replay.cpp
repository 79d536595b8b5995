#include "analysis/paged_replay.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "analysis/parallel_walk.h"
#include "utils/error.h"

namespace mixtrace::analysis {
namespace {

// What became of a shown call that outlasted the chunk of its entry.
struct Fate {
  std::size_t chunk = 0;  // Of the entry.
  Outcome outcome;
  bool is_leaf = false;
  std::string result;  // Of a leaf.
};
// By position and depth: calls that are reopened after a gap share their position.
using Fates = std::map<std::pair<std::uint64_t, std::uint32_t>, Fate>;

// Writes the rows of one chunk. A call's tag is the chunk of its entry.
class RowWriter : public CallVisitor {
 public:
  RowWriter(const Scope& scope, std::size_t chunk, std::vector<ReplayRow>& rows, Fates& fates)
      : hides_calls_(scope.hides_calls()), chunk_(chunk), rows_(rows), fates_(fates) {}

  void use(const trace::Payloads* payloads) { payloads_ = payloads; }
  void at(const trace::Event& event) { payload_id_ = event.payload; }

  void enter(Call& call, const Call& /*caller*/) {
    call.tag = chunk_;
    if (!call.shown) return;
    open_.push_back({rows_.size(), call.position});
    add(call, call.entered, ReplayRow::kEntry).arguments = payload();
  }

  void finish(const Call& call, const Outcome& outcome) {
    finished_ = true;
    if (call.tag != chunk_) {
      const bool has_earlier_rows = call.callee_kept && (call.callee_shown || !hides_calls_);
      const bool is_leaf = !has_earlier_rows && rows_.empty();
      fates_.try_emplace({call.position, call.depth()},
                         Fate{call.tag, outcome, is_leaf, std::string(is_leaf ? payload() : "")});
      if (is_leaf) return;
    } else if (open_.back().row + 1 == rows_.size()) {
      rows_.back().kind = ReplayRow::kLeaf;
      rows_.back().result = payload();
      return set(outcome, rows_.back());
    } else {
      set(outcome, rows_[open_.back().row]);
    }
    add(call, outcome.time, ReplayRow::kExit).result = payload();
    set(outcome, rows_.back());
  }

  void leave(const Call& call) {
    const bool is_kept = std::exchange(finished_, false);
    if (!call.shown || call.tag != chunk_) return;
    if (!is_kept) rows_.resize(open_.back().row);
    open_.pop_back();
  }

  void instant(const trace::Event& event, std::uint32_t depth) {
    const ReplayRow::Kind kind = event.kind == trace::EventKind::kLost     ? ReplayRow::kLost
                                 : event.kind == trace::EventKind::kMarker ? ReplayRow::kMarker
                                                                           : ReplayRow::kLanding;
    rows_.push_back({.time = event.time,
                     .arguments = payload(),
                     .value = event.value,
                     .depth = depth,
                     .kind = kind});
  }

  // The calls that are still open keep their entry rows only if they are known to be kept.
  void settle_open_calls() {
    for (; !open_.empty(); open_.pop_back()) {
      const auto row = rows_.begin() + open_.back().row;
      const auto fate = fates_.find({open_.back().position, row->depth});
      if (fate == fates_.end()) {
        rows_.erase(row);
        continue;
      }
      set(fate->second.outcome, *row);
      if (fate->second.is_leaf) row->kind = ReplayRow::kLeaf;
      row->result = fate->second.result;
    }
  }

 private:
  struct Open {
    std::size_t row;
    std::uint64_t position;
  };

  static void set(const Outcome& outcome, ReplayRow& row) {
    row.duration = outcome.duration;
    row.ending = outcome.ending;
  }

  ReplayRow& add(const Call& call, Nanos time, ReplayRow::Kind kind) {
    return rows_.emplace_back(ReplayRow{.time = time,
                                        .value = index_of(call.function),
                                        .depth = call.depth(),
                                        .kind = kind,
                                        .origin = call.origin,
                                        .is_start_estimated = call.is_start_estimated});
  }

  std::string_view payload() const {
    return payload_id_ == 0 || payloads_ == nullptr ? std::string_view()
                                                    : payloads_->at(payload_id_);
  }

  const bool hides_calls_;
  const std::uint32_t chunk_;
  std::vector<ReplayRow>& rows_;
  Fates& fates_;
  std::vector<Open> open_;  // The shown calls that were entered in this chunk.
  bool finished_ = false;
  const trace::Payloads* payloads_ = nullptr;
  std::uint32_t payload_id_ = 0;
};

class SlowestFinder : public CallVisitor {
 public:
  explicit SlowestFinder(const Scope& scope) : calls_(scope.metadata().functions.size()) {}

  void begin(StreamId stream, Call& /*root*/) { stream_ = stream; }
  void finish(const Call& call, const Outcome& outcome) {
    SlowestCall& slowest = calls_[index_of(call.function)];
    if (outcome.duration >= slowest.duration) {
      slowest.keep_slower({outcome.duration, call.entered, stream_});
    }
  }

  const std::vector<SlowestCall>& calls() const { return calls_; }

 private:
  std::vector<SlowestCall> calls_;
  StreamId stream_{};
};

}  // namespace

class PagedReplay::Pages {
 public:
  Pages(const Scope& scope, StreamId stream)
      : scope_(scope), stream_(stream), chunks_(scope.reader().chunks(stream)), starts_(1) {
    std::uint64_t events = 0;
    for (const trace::ChunkInfo& chunk : chunks_) events += chunk.event_count;
    Progress progress("reading the thread", events);
    std::vector<std::size_t> counts;
    for (Page page; counts.size() < chunks_.size(); counts.push_back(page.rows.size())) {
      starts_.push_back(write(counts.size(), page));
      progress.advance(chunks_[counts.size()].event_count);
    }
    for (const auto& [call, fate] : fates_) counts[fate.chunk]++;
    for (const std::size_t count : counts) first_rows_.push_back(first_rows_.back() + count);
  }

  std::size_t size() const { return first_rows_.back(); }

  const ReplayRow& row(std::size_t index) {
    const auto holds = [&](const Page& page) { return index - page.first_row < page.rows.size(); };
    if (!holds(cache_[0])) {
      std::swap(cache_[0], cache_[1]);
      if (!holds(cache_[0])) load(index, cache_[0]);
    }
    return cache_[0].rows[index - cache_[0].first_row];
  }

  std::size_t first_row_at(Nanos time) {
    const auto chunk = std::partition_point(chunks_.begin(), chunks_.end(),
                                            [&](const auto& each) { return each.last < time; });
    std::size_t index = first_rows_[chunk - chunks_.begin()];
    while (index < size() && row(index).time < time) index++;
    return index;
  }

 private:
  struct Page {
    std::size_t first_row = 0;
    std::vector<ReplayRow> rows;
    std::shared_ptr<const trace::Payloads> payloads;
  };

  // Returns the state after the chunk.
  WalkState write(std::size_t chunk, Page& page) {
    page.rows.clear();
    RowWriter writer(scope_, chunk, page.rows, fates_);
    CallWalker walker(scope_, stream_, writer);
    walker.restore(starts_[chunk]);
    if (walker.open_chunk(chunk, decoded_)) {
      page.payloads = decoded_.payloads;
      writer.use(page.payloads.get());
      walker.walk(decoded_.events);
      writer.at({});
    }
    if (chunk + 1 == chunks_.size()) walker.end_stream();
    writer.settle_open_calls();
    return walker.state();
  }

  void load(std::size_t index, Page& page) {
    const auto next = std::upper_bound(first_rows_.begin(), first_rows_.end(), index);
    page.first_row = next[-1];
    write(next - first_rows_.begin() - 1, page);
    if (page.rows.size() == next[0] - next[-1]) return;
    page.rows.clear();
    throw Error("cannot go on reading the trace", "it has changed since it was opened",
                "run the command again");
  }

  const Scope& scope_;
  const StreamId stream_;
  const std::vector<trace::ChunkInfo>& chunks_;
  std::vector<WalkState> starts_;           // By chunk, and one for the end.
  std::vector<std::size_t> first_rows_{0};  // Likewise.
  Fates fates_;
  trace::Chunk decoded_;
  std::array<Page, 2> cache_;  // The one used last comes first.
};

PagedReplay::PagedReplay(const Scope& scope, StreamId stream)
    : pages_(std::make_unique<Pages>(scope, stream)) {}
PagedReplay::~PagedReplay() = default;

std::size_t PagedReplay::size() const { return pages_->size(); }
const ReplayRow& PagedReplay::row(std::size_t index) { return pages_->row(index); }
std::size_t PagedReplay::first_row_at(Nanos time) { return pages_->first_row_at(time); }

void SlowestCall::keep_slower(const SlowestCall& other) {
  if (std::tie(duration, other.entered, other.stream) < std::tie(other.duration, entered, stream)) {
    *this = other;
  }
}

std::vector<SlowestCall> find_slowest_calls(const Scope& scope, unsigned workers) {
  std::vector<SlowestCall> calls(scope.metadata().functions.size());
  for (const SlowestFinder& finder :
       walk_in_parallel(scope, workers, [&] { return SlowestFinder(scope); })) {
    for (std::size_t index = 0; index < calls.size(); index++) {
      calls[index].keep_slower(finder.calls()[index]);
    }
  }
  return calls;
}

}  // namespace mixtrace::analysis
