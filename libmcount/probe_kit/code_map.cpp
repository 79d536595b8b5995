#include "libmcount/probe_kit/code_map.h"

#include "libmcount/listeners.h"
#include "libmcount/modules.h"
#include "libmcount/probe_kit/ledger.h"
#include "libmcount/process.h"
#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

constinit std::atomic<bool> has_entries{false};

void forget_code(std::uint64_t module) {
  if (!has_entries) return;
  for (const std::atomic<CodeEntry*>& bucket : code_buckets) {
    for (CodeEntry* entry = bucket; entry != nullptr; entry = entry->next) {
      if (entry->info.module == module) entry->key = 0;
    }
  }
}
MIXTRACE_LISTENER(.module_unloaded = forget_code);

UnwindRule simple_rule_before(std::uint64_t return_address) {
  using Place = SavedRegister::Place;
  UnwindRule rule = unwind_info_at(return_address - 1).rule;
  const Place frame_pointer = rule.frame_pointer.place;
  rule.is_known = rule.is_known && !rule.is_frame_address_loaded &&
                  (rule.frame_base == machine::kStackPointerNumber ||
                   rule.frame_base == machine::kFramePointerNumber) &&
                  rule.return_address.place == Place::kAtFrameAddress &&
                  (frame_pointer == Place::kAtFrameAddress || frame_pointer == Place::kUnchanged ||
                   frame_pointer == Place::kNowhere);
  return rule;
}

}  // namespace

constinit std::atomic<CodeEntry*> code_buckets[1 << kCodeBucketBits];

bool CodeMap::receive_source(CodeEntry& entry) {
  protocol::SourceAnswer answer;
  if (!channel_->receive(answer)) return false;
  entry.info.module = answer.module;
  entry.source.line = answer.line;
  if (answer.file_size == 0) return true;
  auto* const file = static_cast<char*>(map_private(answer.file_size));  // Stacks may be small.
  const bool received = file != nullptr && channel_->receive(file, answer.file_size);
  if (received) entry.source.file = ledger::intern(file, answer.file_size);
  if (file != nullptr) unmap(file, answer.file_size);
  if (!received) channel_->abandon();
  return received;
}

bool CodeMap::receive_answer(Question question, CodeEntry& entry) {
  if (!channel_) channel_.emplace(protocol::RequestType::kCode, process.settings.process);
  channel_->send(question);
  return question.topic == Question::kSourceOfReturnAddress ? receive_source(entry)
                                                            : channel_->receive(entry.info);
}

const CodeEntry& CodeMap::ask(Question question) {
  static constinit const CodeEntry kUnknown{};
  auto* const entry = static_cast<CodeEntry*>(allocate(sizeof(CodeEntry)));
  if (entry == nullptr) return kUnknown;
  const bool is_return = question.topic == Question::kReturnAddress;
  const bool is_ours = is_return && is_runtime_code(question.subject);
  if (is_ours) {
    entry->info.flags = protocol::CodeInfo::kHidden;
  } else if (!receive_answer(question, *entry)) {
    entry->info = {};
    ledger::header()->unknown_code = 1;
  }
  if (is_ours || (is_return && entry->info.module != 0))
    entry->rule = simple_rule_before(question.subject);
  has_entries = true;
  entry->key = key_of(question);
  entry->next = bucket_of(question);
  while (!bucket_of(question).compare_exchange_weak(entry->next, entry)) {
  }
  return *entry;
}

}  // namespace mixtrace::runtime
