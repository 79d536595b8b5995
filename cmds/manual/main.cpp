// Run by the build: writes the manual pages and the completions below a `share` directory.
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "cmds/manual/manual.h"

namespace {

void write(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << text << std::flush;
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace mixtrace::cmds;
  if (argc != 2) throw std::invalid_argument("give one directory");
  const std::filesystem::path share = argv[1];
  for (const Command& command : all_commands()) {
    write(share / "man/man1" / ("mixtrace-" + std::string(command.name) + ".1"),
          manual_page(&command));
  }
  write(share / "bash-completion/completions/mixtrace", bash_completion());
  write(share / "zsh/site-functions/_mixtrace", zsh_completion());
  write(share / "man/man1/mixtrace.1", manual_page(nullptr));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "cannot write the manual: %s\n", error.what());
  return 1;
}
