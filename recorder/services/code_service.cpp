#include "recorder/services/code_service.h"

#include <optional>

namespace mixtrace::recorder {

using protocol::CodeQuestion;

CodeDescription CodeService::describe(const CodeQuestion& question, const Image& image) {
  Registry::Locked state = registry_.lock();
  const std::uint64_t subject = question.subject;
  if (question.topic == CodeQuestion::kFunction)
    return describer_.describe_function(image.modules, static_cast<std::uint32_t>(subject));
  if (question.topic == CodeQuestion::kInlinedCall)
    return {describer_.describe_inlined_call(subject)};
  if (const planner::LoadedModule* module = image.module_holding(subject))
    return describer_.describe_return(*module, subject);
  return {};
}

void CodeService::serve(const Connection& connection, const Image& image) {
  for (CodeQuestion question;;) {
    try {
      question = connection.receive<CodeQuestion>();
    } catch (const PeerGone&) {
      return;  // It has no more to ask.
    }
    if (question.topic != CodeQuestion::kSourceOfReturnAddress) {
      auto [info, file, function, call] = describe(question, image);
      if (file != nullptr) {
        const std::vector<symbols::SourceFrame> frames = file->lines().frames_at(function, call);
        Registry::Locked state = registry_.lock();
        info.inlined = describer_.add_inlined_calls(*file, frames);
      }
      connection.send(info);
      continue;
    }
    protocol::SourceAnswer answer;
    std::optional<symbols::SourceLine> source;
    Registry::Locked state = registry_.lock();
    if (const planner::LoadedModule* module = image.module_holding(question.subject)) {
      answer.module = module->dynamic_address;
      planner::ModuleFile& holder = *module->file;
      const std::uint64_t address = question.subject - 1 - module->bias;
      state.unlock();
      source = holder.lines().of_instruction(address);
    } else {
      state.unlock();
    }
    const std::string file = source ? source->file.substr(0, protocol::kLongestText) : "";
    answer.line = source ? source->line : 0;
    answer.file_size = static_cast<std::uint32_t>(file.size());
    connection.send(answer);
    if (!file.empty()) connection.send_array(std::vector<char>(file.begin(), file.end()));
  }
}

}  // namespace mixtrace::recorder
