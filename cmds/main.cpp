#include "cmds/command_line.h"
#include "cmds/run.h"

int main(int argc, char** argv) {
  using namespace mixtrace::cmds;
  return reporting_errors([&] { return run(parse_command_line({argv, argv + argc})); });
}
