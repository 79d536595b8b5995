#include "cmds/mpi_team.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <exception>
#include <memory>

#include "cmds/show.h"
#include "recorder/job/rank_environment.h"
#include "recorder/system/proc_files.h"
#include "trace/text_fields.h"
#include "utils/environment.h"
#include "utils/error.h"
#include "utils/log.h"
#include "utils/team.h"
#include "utils/unique_fd.h"

namespace mixtrace::cmds {
namespace {

using recorder::RankEnvironment;

constexpr const char* kLibraryVariable = "MIXTRACE_MPI_LIBRARY";

// A handle is a pointer in Open MPI and an int in MPICH. Either travels in one whole register.
using Handle = std::uintptr_t;
constexpr Handle kMpichWorld = 0x44000000, kMpichByte = 0x4c00010d;
constexpr int kThreadFunneled = 1;

// MPI is loaded only now, so that mixtrace starts where there is none.
void* load_library(RankEnvironment::Launcher launcher) {
  std::vector<std::string> names;
  if (launcher != RankEnvironment::kPmi) names = {"libmpi.so.40"};
  if (launcher != RankEnvironment::kOpenMpi) {
    // srun speaks PMI-2 to MPICH, and PMIx to Open MPI.
    const bool goes_first = variable("PMIX_RANK").empty();
    names.insert(goes_first ? names.begin() : names.end(), {"libmpi.so.12", "libmpich.so.12"});
  }
  // The launcher's own installation comes first: the loader may know only the system's.
  const std::string program = recorder::executable_of(::getppid());
  const std::string prefix = program.substr(0, program.rfind('/') + 1) + "../";
  for (const std::string& name : std::vector<std::string>(names.rbegin(), names.rend())) {
    if (launcher == RankEnvironment::kSlurm || !program.starts_with('/')) break;
    names.insert(names.begin(),
                 {fmt::format("{}lib/{}", prefix, name), fmt::format("{}lib64/{}", prefix, name)});
  }
  if (const std::string named = variable(kLibraryVariable); !named.empty()) {
    names = {named};
  }
  for (const std::string& name : names) {
    if (void* library = ::dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL)) return library;
  }
  return nullptr;
}

// A member has failed, and says why itself.
struct Disbanded : std::exception {};

class MpiTeam final : public Team {
 public:
  explicit MpiTeam(void* library) : library_(library) {
    if (void* world = ::dlsym(library, "ompi_mpi_comm_world")) {
      world_ = reinterpret_cast<Handle>(world);
      byte_ = reinterpret_cast<Handle>(::dlsym(library, "ompi_mpi_byte"));
    }
    int provided = 0;
    call("MPI_Init_thread", nullptr, nullptr, kThreadFunneled, &provided);
    call("MPI_Comm_size", world_, &size_);
    call("MPI_Comm_rank", world_, &member_);
  }

  unsigned size() const override { return size_; }
  unsigned member() const override { return member_; }

  std::vector<std::string> all_gather(std::string_view bytes) const override {
    const std::vector<std::int64_t> sizes = exchange(static_cast<std::int64_t>(bytes.size()));
    if (std::count(sizes.begin(), sizes.end(), kFailed) > 0) throw Disbanded();
    // In rounds, as MPI counts bytes in an int.
    const std::int64_t piece = (INT_MAX / 2) / size_;
    std::vector<std::string> parts(size_);
    for (std::int64_t done = 0; done < *std::max_element(sizes.begin(), sizes.end());
         done += piece) {
      std::vector<int> counts, places;
      int total = 0;
      for (const std::int64_t size : sizes) {
        places.push_back(total);
        total += counts.emplace_back(std::clamp<std::int64_t>(size - done, 0, piece));
      }
      std::string all(total, '\0');
      const std::string ours(bytes.substr(std::min<std::size_t>(done, bytes.size()), piece));
      call("MPI_Allgatherv", ours.data(), counts[member_], byte_, all.data(), counts.data(),
           places.data(), byte_, world_);
      for (int member = 0; member < size_; member++) {
        parts[member].append(all, places[member], counts[member]);
      }
    }
    return parts;
  }

  bool agrees_on(const std::string& text) const {
    const std::vector<std::string> all = all_gather(text);
    return std::count(all.begin(), all.end(), text) == size_;
  }

  // Takes the place of our next all_gather(), so that nobody waits for us. Returns the first
  // member that has failed.
  unsigned give_up() const {
    const std::vector<std::int64_t> sizes = exchange(kFailed);
    return std::find(sizes.begin(), sizes.end(), kFailed) - sizes.begin();
  }

  // Returns when all have called it.
  void leave() const { call("MPI_Finalize"); }

 private:
  static constexpr std::int64_t kFailed = -1;

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, name));
    if (function != nullptr && function(arguments...) == 0) return;
    throw Error("cannot share the analysis", fmt::format("{} failed or is missing", name),
                fmt::format("run without a launcher, or name its libmpi in {}", kLibraryVariable));
  }

  std::vector<std::int64_t> exchange(std::int64_t number) const {
    constexpr int kSize = sizeof number;
    std::vector<std::int64_t> numbers(size_);
    call("MPI_Allgather", &number, kSize, byte_, numbers.data(), kSize, byte_, world_);
    return numbers;
  }

  void* library_;
  Handle world_ = kMpichWorld, byte_ = kMpichByte;
  int size_ = 1, member_ = 0;
};

// Members exchange ids, which mean the same only if they have read the same tables.
std::string outline_of(const trace::Reader& reader) {
  const trace::Metadata& metadata = reader.metadata();
  std::uint64_t events = 0;
  for (std::uint32_t stream = 0; stream < metadata.streams.size(); stream++) {
    for (const auto& chunk : reader.chunks(trace::StreamId{stream})) events += chunk.event_count;
  }
  return fmt::format("{} {} {} {} {}", metadata.ranks.size(), metadata.functions.size(),
                     metadata.sessions.size(), metadata.streams.size(), events);
}

using View = std::function<void(const trace::Reader&, const Team&, views::Output&)>;

// Damage shows only to the member that reads it. This is also where a member that has failed since
// the last exchange says so.
void pass_on_gaps(const MpiTeam& team, const trace::Reader& reader) {
  std::vector<std::string> known = reader.gaps();
  std::string ours;
  for (const std::string& gap : known) (ours += gap) += '\0';
  for (const std::string& theirs : team.all_gather(ours)) {
    for (std::string_view rest = theirs; !rest.empty();) {
      const std::string gap(trace::take_until(rest, '\0'));
      if (std::count(known.begin(), known.end(), gap) == 0) log::warn(known.emplace_back(gap));
    }
  }
}

void show_alone(const Options& options, const View& view) {
  show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
    view(reader, Team::alone(), out);
  });
}

void show_share(const MpiTeam& team, const Options& options, const View& view) {
  if (team.member() != 0) log::redirect("/dev/null");
  const auto reader = trace::open_job(directory_to_read(options), job_options(options));
  if (!team.agrees_on(outline_of(*reader))) {
    throw Error("cannot share the analysis", "the processes do not see the same trace",
                "wait for the recording to end, and merge it onto a shared disk");
  }
  if (team.member() == 0) {
    show(options, [&](views::Output& out) { view(*reader, team, out); });
  } else {
    const UniqueFd nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    views::Output out(nowhere.get(), {});
    view(*reader, team, out);
  }
  pass_on_gaps(team, *reader);
}

}  // namespace

void show_trace_as_team(Options options, const View& view) {
  const std::optional<RankEnvironment> place = recorder::find_rank_environment();
  if (!place || !recorder::is_child_of_launcher()) return show_alone(options, view);
  // The launcher's terminal is none of the user's.
  options.pager = false;
  options.colour = options.colour.value_or(options.html);
  if (place->count == 1) return show_alone(options, view);

  void* library = load_library(place->launcher);
  const auto team = library != nullptr ? std::make_unique<MpiTeam>(library) : nullptr;
  if (!team || team->size() == 1) {
    if (team) team->leave();
    if (place->rank != 0) return;
    log::note(
        fmt::format("one process does all the work, as the launcher's MPI library was not "
                    "found; name it in {}",
                    kLibraryVariable));
    return show_alone(options, view);
  }
  if (!team->agrees_on(options.command_line)) {
    team->leave();
    return show_alone(options, view);  // Each has a question of its own.
  }
  try {
    show_share(*team, options, view);
  } catch (const Disbanded&) {
    // The launcher takes its status from the member that failed.
  } catch (const std::exception& error) {
    const bool speaks = team->give_up() == team->member();
    team->leave();
    if (!speaks) return;
    if (team->member() == 0) throw;
    // Only errors get past our silenced log.
    throw Error(fmt::format("process {} of the analysis has failed", team->member()), error.what());
  }
  team->leave();
}

}  // namespace mixtrace::cmds
