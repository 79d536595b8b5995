#include "analysis/tasks.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "trace/exec_names.h"

namespace mixtrace::analysis {

std::vector<Task> list_tasks(const trace::Metadata& metadata) {
  const std::vector<trace::Stream>& streams = metadata.streams;
  std::vector<std::uint32_t> order(streams.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
    return std::tie(streams[a].rank, streams[a].tid, streams[a].start, a) <
           std::tie(streams[b].rank, streams[b].tid, streams[b].start, b);
  });

  std::vector<Task> tasks;
  const trace::Stream* previous = nullptr;
  for (const std::uint32_t index : order) {
    const trace::Stream& stream = streams[index];
    const bool after_exec = previous != nullptr && previous->rank == stream.rank &&
                            previous->tid == stream.tid && previous->pid == stream.pid &&
                            previous->session != stream.session && !stream.forked;
    if (!after_exec) {
      tasks.push_back({.tid = stream.tid,
                       .pid = stream.pid,
                       .parent_pid = stream.parent_pid,
                       .rank = stream.rank,
                       .start = stream.start});
    }
    Task& task = tasks.back();
    task.streams.push_back(trace::StreamId{index});
    if (!stream.name.empty()) task.name = stream.name;
    task.began_session |= metadata.sessions[trace::index_of(stream.session)].pid == stream.tid;
    previous = &stream;
  }
  return tasks;
}

bool is_fork(const trace::Function& function) {
  const std::string& name = function.symbol;
  return function.kind == trace::FunctionKind::kLibraryCall &&
         (name == "fork" || name == "vfork" || name == "_Fork" || name == "forkpty" ||
          name == "daemon");
}

bool is_exec(const trace::Function& function) {
  return function.kind == trace::FunctionKind::kLibraryCall && trace::is_exec_name(function.symbol);
}

}  // namespace mixtrace::analysis
