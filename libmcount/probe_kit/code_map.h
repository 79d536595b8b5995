// What a call path needs to know about return addresses and functions. Names come from the
// recorder, which takes a round trip, so each answer is kept in a hash table that all threads
// share.
#pragma once

#include <optional>

#include "libmcount/channel.h"
#include "libmcount/unwind_rules.h"
#include "protocol/code_info.h"
#include "protocol/tracks.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

struct SourcePlace {
  protocol::TextId file{};  // Empty without debug information.
  std::uint32_t line = 0;
};

struct CodeEntry {
  std::atomic<std::uint64_t> key;  // 0 once its module is gone.
  CodeEntry* next;
  protocol::CodeInfo info;
  SourcePlace source;
  // Of a return address. It is known only if the stack pointer and the frame pointer are all that
  // it takes to get to the caller.
  UnwindRule rule;
};

inline constexpr int kCodeBucketBits = 14;
extern constinit std::atomic<CodeEntry*> code_buckets[1 << kCodeBucketBits];

// Needs an open ledger. The questions of one object share a connection.
class CodeMap {
 public:
  const CodeEntry& at(std::uint64_t return_address) {
    return find({Question::kReturnAddress, return_address});
  }
  const protocol::CodeInfo& of_function(std::uint32_t function) {
    return find({Question::kFunction, function}).info;
  }
  const protocol::CodeInfo& of_inlined_call(std::uint32_t call) {
    return find({Question::kInlinedCall, call}).info;
  }
  SourcePlace source_at(std::uint64_t return_address) {
    return find({Question::kSourceOfReturnAddress, return_address}).source;
  }

 private:
  using Question = protocol::CodeQuestion;

  static std::uint64_t key_of(Question question) { return question.subject << 2 | question.topic; }
  static std::atomic<CodeEntry*>& bucket_of(Question question) {
    return code_buckets[key_of(question) * 0x9e3779b97f4a7c15 >> (64 - kCodeBucketBits)];
  }

  const CodeEntry& find(Question question) {
    for (const CodeEntry* entry = bucket_of(question).load(std::memory_order_acquire);
         entry != nullptr; entry = entry->next) {
      if (entry->key.load(std::memory_order_relaxed) == key_of(question)) return *entry;
    }
    return ask(question);
  }
  const CodeEntry& ask(Question question);
  bool receive_answer(Question question, CodeEntry& entry);
  bool receive_source(CodeEntry& entry);

  std::optional<Channel> channel_;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
