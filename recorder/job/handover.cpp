#include "recorder/job/handover.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "protocol/launchers.h"
#include "protocol/messages.h"
#include "recorder/job/rank_environment.h"
#include "recorder/system/proc_files.h"
#include "trace/input_file.h"
#include "trace/text_fields.h"
#include "utils/environment.h"
#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

using Strings = std::vector<std::string>;

constexpr std::size_t kLongestValue = std::size_t{64} << 10;
constexpr std::size_t kLongestCommandLine = 4096;

// In hex, since launchers pass variables through shells and split them at all sorts of letters.
void append_word(std::string& text, std::string_view word) {
  for (const char letter : word) text += fmt::format("{:02x}", static_cast<unsigned char>(letter));
  text += '.';
}

std::string take_word(std::string_view& text) {
  const std::string_view digits = trace::take_until(text, '.');
  std::string word;
  for (std::size_t at = 0; at + 1 < digits.size(); at += 2) {
    word += static_cast<char>(trace::parse_number<unsigned>(digits.substr(at, 2), 16).value_or(0));
  }
  return word;
}

void restore_preload(std::string_view list) {
  std::string rest;
  while (!list.empty()) {
    const std::string_view library = trace::take_until(list, ':');
    // A path that LD_PRELOAD cannot hold is given as a descriptor of the outer recorder.
    if (file_name(library) == "libmcount.so" || library.starts_with("/proc/")) continue;
    rest.append(rest.empty() ? "" : ":").append(library);
  }
  if (!rest.empty()) ::setenv("LD_PRELOAD", rest.c_str(), 1);
}

}  // namespace

std::string encode_handover(const Handover& handover) {
  std::string text;
  for (const std::string& word :
       {handover.outer.run, handover.outer.fingerprint, handover.outer.working_directory,
        handover.directory, handover.command_line.substr(0, kLongestCommandLine)}) {
    append_word(text, word);
  }
  for (const std::string& word : handover.words) append_word(text, word);
  if (text.size() > kLongestValue) return {};
  return fmt::format("{},{},{}", variable(protocol::kSlurmStep), text, executable_of(::getpid()));
}

HandedRank receive_handover(const Strings& arguments) {
  constexpr std::size_t kFirstOfCommand = 4;
  if (arguments.size() <= kFirstOfCommand) {
    throw Error("cannot run as " + arguments.front(), "that name is for the tracer's own use",
                "run `mixtrace record`");
  }
  std::string_view value = arguments[1];
  trace::take_until(value, ',');
  std::string_view text = trace::take_until(value, ',');
  HandedRank rank{.handover = {{take_word(text), take_word(text), take_word(text)},
                               take_word(text),
                               take_word(text)},
                  .program_path = arguments[3],
                  .command = {arguments.begin() + kFirstOfCommand, arguments.end()}};
  while (!text.empty()) rank.handover.words.push_back(take_word(text));
  restore_preload(arguments[2]);

  // The kernel has put a script's interpreter in front of it, and will do so again.
  if (trace::read_prefix(rank.program_path, 2) == "#!") {
    const auto script = std::find(rank.command.begin(), rank.command.end(), rank.program_path);
    if (script != rank.command.end()) rank.command.erase(rank.command.begin(), script);
  }
  return rank;
}

// Hydra and srun pass on every variable. Open MPI has two ways to be told, and refuses a mixture.
Strings with_forwarding(Strings command, const std::string& real_path, Strings& variables) {
  const std::string_view name = file_name(real_path);
  const std::string directory = real_path.substr(0, real_path.size() - name.size());
  const bool is_open_mpi = name == "orterun" || name == "prterun" || name == "prte" ||
                           ::access((directory + "ompi_info").c_str(), X_OK) == 0;
  if (!is_open_mpi || name == "srun" || name.ends_with(".hydra") || name.ends_with(".mpich") ||
      trace::read_prefix(real_path, 2) == "#!") {
    return command;
  }
  constexpr const char* kList = "OMPI_MCA_mca_base_env_list";
  const std::string ours = fmt::format(";LD_PRELOAD;{}", protocol::kSocketVariable);
  const auto option = std::find(command.begin(), command.end() - 1, "mca_base_env_list");
  if (option != command.end() - 1) {
    option[1] += ours;
  } else if (!variable(kList).empty()) {
    variables.push_back(fmt::format("{}={}{}", kList, variable(kList), ours));
  } else {
    // Each program of `mpirun A : B` has options of its own.
    for (std::size_t index = command.size(); index-- > 0;) {
      if (index > 0 && command[index] != ":") continue;
      command.insert(command.begin() + static_cast<std::ptrdiff_t>(index) + 1,
                     {"-x", "LD_PRELOAD", "-x", protocol::kSocketVariable});
    }
  }
  return command;
}

}  // namespace mixtrace::recorder
