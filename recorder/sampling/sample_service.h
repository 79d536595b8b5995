// Names samples in a thread of its own. The first address in a large file can take seconds of
// reading DWARF, and meanwhile the rings must go on being drained, and processes go on to exec.
//
//   RingReader --raw batch--> SampleService's thread --named samples--> RingReader --> stream
//
// When a traced thread ends, the service takes over its stream, and closes that after the last
// sample.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "recorder/sampling/raw_samples.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

struct Config;
struct Image;
struct Services;
class SampleNamer;

// Thread-safe.
class SampleService {
 public:
  SampleService(const Config& config, Services& services, trace::Writer& writer);
  ~SampleService();

  // Returns when all that was handed in is in the trace.
  void finish();

 private:
  friend class ThreadSamples;

  struct Job {
    std::function<void()> work;
    std::size_t bytes = 0;
  };

  void submit(Job job);
  void run();

  trace::Writer& writer_;
  const std::unique_ptr<SampleNamer> namer_;  // For jobs only, which run one at a time.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  std::size_t waiting_bytes_ = 0;
  bool is_finishing_ = false;
  std::thread thread_;  // Started for the first job.
};

// The samples of one thread, on their way through the service. Not thread-safe.
class ThreadSamples {
 public:
  // `image` must outlive the service's work.
  ThreadSamples(SampleService& service, const Image& image);

  // As RawSampleReader::add().
  bool add(trace::Nanos time, protocol::SampleKind kind, std::string_view bytes,
           std::uint32_t function_count) {
    return reader_.add(time, kind, bytes, function_count);
  }
  // Has those named that were added so far.
  void hand_in();
  // Those that have been named and not yet taken, unless they are few and recent at time `now`.
  std::vector<trace::Sample> take_named(trace::Nanos now);
  // In place of StreamWriter::close(). Without a `writer`, the thread becomes a stream only if a
  // sample is left to show.
  void close(const trace::Stream& stream, std::unique_ptr<trace::StreamWriter> writer,
             trace::Nanos end, std::span<const trace::OpenCall> pending);

 private:
  struct Shared;

  SampleService& service_;
  RawSampleReader reader_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace mixtrace::recorder
