#include "libmcount/probe_kit/code_map.h"

#include "libmcount/probe_kit/ledger.h"
#include "libmcount/process.h"

namespace mixtrace::runtime {
namespace {

constinit std::atomic<bool> has_entries{false};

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

const CodeEntry& CodeMap::ask(Question question) {
  static constinit const CodeEntry kUnknown{};
  auto* const entry = static_cast<CodeEntry*>(allocate(sizeof(CodeEntry)));
  if (entry == nullptr) return kUnknown;
  if (!channel_) channel_.emplace(protocol::RequestType::kCode, process.settings.process);
  channel_->send(question);
  if (question.topic == Question::kSourceOfReturnAddress ? !receive_source(*entry)
                                                         : !channel_->receive(entry->info)) {
    entry->info = {};
    ledger::header()->unknown_code = 1;
  }
  has_entries = true;
  entry->key = key_of(question);
  entry->next = bucket_of(question);
  while (!bucket_of(question).compare_exchange_weak(entry->next, entry)) {
  }
  return *entry;
}

void forget_code(std::uint64_t module) {
  if (!has_entries) return;
  for (const std::atomic<CodeEntry*>& bucket : code_buckets) {
    for (CodeEntry* entry = bucket; entry != nullptr; entry = entry->next) {
      if (entry->info.module == module) entry->key = 0;
    }
  }
}

}  // namespace mixtrace::runtime
