#include "recorder/services/services.h"

#include <fmt/core.h>

#include "planner/python_interpreter.h"
#include "utils/text.h"

namespace mixtrace::recorder {

void Services::serve_python(const Connection& connection, const Image& image) {
  const auto question = PythonQuestion::receive(connection);
  Registry::Locked state = registry.lock();
  if (question.numbers.topic == protocol::python::Topic::kTrouble)
    problems.add(describe_trouble(question));
  const bool is_command = question.numbers.topic == protocol::python::Topic::kStart &&
                          !image.modules.empty() && image.modules[0]->file != nullptr &&
                          planner::is_python_command(image.modules[0]->file->elf());
  const protocol::python::Answer answer = state->python.answer(question, is_command);
  state.unlock();
  connection.send(answer);
}

std::vector<std::string> Services::final_problems() {
  Registry::Locked state = registry.lock();
  if (const std::uint32_t count = registry.control.page().unnamed_python_calls.exchange(0);
      count > 0) {
    problems.add(fmt::format(
        "up to {} went unrecorded, as the program had no way to reach the recorder; raise "
        "`ulimit -n`",
        count_of(count, "Python call")));
  }
  for (const std::string& problem : state->values.problems()) problems.add(problem);
  return problems.all();
}

}  // namespace mixtrace::recorder
