// How MPI launchers and the ranks that they start are told from other programs.
//
// Every rank has a recorder of its own, on its own host. When `record` is outside the launcher, the
// runtime in a new rank replaces the process with `mixtrace`, which then records the rank as if
// the launcher had been told to.
//
// For that, the value of kSocketVariable is "NAME,STEP,OPTIONS,PATH": the socket's name, empty if
// only ranks are to be traced; the Slurm step in which `record` itself runs, if any; text that only
// mixtrace reads; and where mixtrace is. Within a rank, the name is all that there is.
#pragma once

namespace mixtrace::protocol {

// The argv[0] with which the runtime starts mixtrace. There follow "STEP,OPTIONS,PATH", the value
// of LD_PRELOAD, the path of the rank's program, and its own argv. The environment lacks both
// variables.
inline constexpr const char* kRankRecorderName = "mixtrace-rank";

inline constexpr const char* kOpenMpiRank = "OMPI_COMM_WORLD_RANK";
inline constexpr const char* kPmiRank = "PMI_RANK";
inline constexpr const char* kPmiPortRank = "PMI_ID";  // Under `mpiexec -pmi-port`.
inline constexpr const char* kSlurmRank = "SLURM_PROCID";
inline constexpr const char* kSlurmStep = "SLURM_STEP_ID";

// Calls nothing, for the runtime's sake. Distributions add suffixes, as in mpirun.mpich.
constexpr bool is_launcher_name(const char* name) {
  constexpr const char* kNames[] = {"mpirun", "mpiexec", "orterun", "orted",          "prterun",
                                    "prte",   "prted",   "srun",    "hydra_pmi_proxy"};
  for (const char* known : kNames) {
    const char* rest = name;
    for (; *known != '\0' && *known == *rest; known++) rest++;
    if (*known == '\0' && (*rest == '\0' || *rest == '.')) return true;
  }
  return false;
}

}  // namespace mixtrace::protocol
