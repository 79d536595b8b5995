#include "recorder/job/rank_environment.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "planner/files/known_functions.h"
#include "protocol/launchers.h"
#include "recorder/system/proc_files.h"
#include "trace/text_fields.h"
#include "utils/environment.h"
#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

// From here up, step ids stand for the batch script, the interactive shell and their like.
constexpr std::uint32_t kFirstSpecialStep = 0xfffffff0;

std::optional<std::int32_t> number_in(const char* name) {
  const auto number = trace::parse_number<std::int32_t>(variable(name));
  return number >= 0 ? number : std::nullopt;
}

std::string slurm_step() {
  const auto step = trace::parse_number<std::uint32_t>(variable(protocol::kSlurmStep));
  if (!step || *step >= kFirstSpecialStep) return {};
  return fmt::format("slurm {}.{}.{}", variable("SLURM_JOB_ID"), *step,
                     variable("SLURM_RESTART_COUNT"));
}

std::string word_after(std::string_view words, std::string_view option) {
  while (!words.empty()) {
    if (trace::take_until(words, '\0') == option)
      return std::string(trace::take_until(words, '\0'));
  }
  return {};
}

// Hydra names its job in no variable, but each of its proxies is told where mpiexec listens.
trace::JobIdentity hydra_identity(int launched) {
  for (int pid = launched != 0 ? parent_of(launched) : ::getppid(); pid > 1; pid = parent_of(pid)) {
    const std::string words = read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
    if (const std::string port = word_after(words, "--control-port"); !port.empty()) {
      return {"hydra " + port, fmt::format("hydra {} {}", port, word_after(words, "--pgid"))};
    }
  }
  return {};
}

RankEnvironment under_open_mpi(std::int32_t rank) {
  // Version 4 has a short number for a name, and a random key; 5 has a name with host and pid.
  const std::string name = variable("PMIX_NAMESPACE") + variable("OMPI_MCA_ess_base_jobid");
  const std::string key = variable("OMPI_MCA_orte_precondition_transports");
  // The key is meant for the network alone, and the job file is not private.
  const std::string run = key.empty() ? name.substr(0, name.rfind('@'))
                                      : fmt::format("{:x}", std::hash<std::string>()(key));
  return {.launcher = RankEnvironment::kOpenMpi,
          .rank = rank,
          .count = number_in("OMPI_COMM_WORLD_SIZE").value_or(0),
          .local_count = number_in("OMPI_COMM_WORLD_LOCAL_SIZE").value_or(0),
          .identity = {"ompi " + run, fmt::format("ompi {} {}", run, name)},
          .is_unique = !run.empty()};
}

RankEnvironment under_slurm(std::int32_t rank) {
  const std::string step = slurm_step();
  return {
      .launcher = RankEnvironment::kSlurm,
      .rank = rank,
      .count = number_in("SLURM_STEP_NUM_TASKS").value_or(number_in("SLURM_NTASKS").value_or(0)),
      // Ours among a list such as "4(x2),3" is not worth finding: the first will do.
      .local_count = std::atoi(variable("SLURM_STEP_TASKS_PER_NODE").c_str()),
      .identity = {step, step},
      .is_unique = !step.empty()};
}

RankEnvironment under_pmi(std::int32_t rank, int launched) {
  const trace::JobIdentity hydra = hydra_identity(launched);
  if (hydra.run.empty() && !slurm_step().empty()) return under_slurm(rank);
  // Within a range of ports, each run takes the first that is free.
  bool has_port_range = false;
  for (const char* name : {"MPIEXEC_PORTRANGE", "MPIEXEC_PORT_RANGE", "MPICH_PORT_RANGE",
                           "MPIR_CVAR_PORT_RANGE", "MPIR_CVAR_CH3_PORT_RANGE"}) {
    has_port_range |= !variable(name).empty();
  }
  return {.launcher = RankEnvironment::kPmi,
          .rank = rank,
          .count = number_in("PMI_SIZE").value_or(0),
          .local_count = number_in("MPI_LOCALNRANKS").value_or(0),
          .identity = hydra,
          .is_unique = !hydra.run.empty() && !has_port_range};
}

}  // namespace

// mpirun inside an allocation leaves Slurm's variables too, but they are those of its daemons.
std::optional<RankEnvironment> find_rank_environment(int launched) {
  if (const auto rank = number_in(protocol::kOpenMpiRank)) return under_open_mpi(*rank);
  if (const auto rank = number_in(protocol::kPmiRank)) return under_pmi(*rank, launched);
  if (const auto rank = number_in(protocol::kPmiPortRank)) return under_pmi(*rank, launched);
  const auto rank = number_in(protocol::kSlurmRank);
  if (!rank || slurm_step().empty() || !variable("SLURM_PTY_PORT").empty()) return std::nullopt;
  return under_slurm(*rank);
}

bool is_child_of_launcher() {
  // Slurm's daemon is root's, so only its name can be read.
  const std::string name = read_file(fmt::format("/proc/{}/comm", ::getppid())).value_or("");
  return name == "slurmstepd\n" || planner::is_mpi_launcher(file_name(executable_of(::getppid())));
}

}  // namespace mixtrace::recorder
