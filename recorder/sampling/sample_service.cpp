#include "recorder/sampling/sample_service.h"

#include <system_error>

#include "recorder/sampling/sample_namer.h"

namespace mixtrace::recorder {
namespace {

// Minutes of one thread's samples. Beyond this the rings wait, as they do for a slow disk.
constexpr std::size_t kMostWaitingBytes = 64 << 20;

// A thread that mostly sleeps would otherwise write a chunk for each sample.
constexpr trace::Nanos kLeastCpuInChunk = 10'000'000, kLongestDelay = 10'000'000'000;

}  // namespace

SampleService::SampleService(const Config& config, Services& services, trace::Writer& writer)
    : writer_(writer), namer_(std::make_unique<SampleNamer>(config, services, writer)) {}

SampleService::~SampleService() { finish(); }

void SampleService::submit(Job job) {
  std::unique_lock lock(mutex_);
  if (!thread_.joinable()) {
    try {
      thread_ = std::thread([this] { run(); });
    } catch (const std::system_error&) {
      return job.work();  // At the limit on threads, the lock keeps the jobs apart.
    }
  }
  changed_.wait(lock, [this] { return waiting_bytes_ < kMostWaitingBytes; });
  waiting_bytes_ += job.bytes;
  jobs_.push_back(std::move(job));
  changed_.notify_all();
}

void SampleService::run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return !jobs_.empty() || is_finishing_; });
    if (jobs_.empty()) return;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    std::exchange(job.work, nullptr)();
    lock.lock();
    waiting_bytes_ -= job.bytes;
    changed_.notify_all();
  }
}

void SampleService::finish() {
  std::unique_lock lock(mutex_);
  if (!thread_.joinable()) return;
  is_finishing_ = true;
  changed_.notify_all();
  lock.unlock();
  thread_.join();
}

struct ThreadSamples::Shared {
  SampleNamer::Thread thread;                   // For jobs only.
  std::unique_ptr<trace::StreamWriter> writer;  // Once the thread has ended.
  std::mutex mutex;
  std::vector<trace::Sample> named;
};

ThreadSamples::ThreadSamples(SampleService& service, const Image& image)
    : service_(service), shared_(std::make_shared<Shared>()) {
  shared_->thread.image = &image;
}

void ThreadSamples::hand_in() {
  RawBatch raw = reader_.take();
  const std::size_t bytes = raw.bytes();
  if (bytes == 0) return;
  auto work = [&namer = *service_.namer_, shared = shared_, batch = std::move(raw)] {
    const std::vector<trace::Sample> samples = namer.name(batch, shared->thread);
    const std::lock_guard lock(shared->mutex);
    shared->named.insert(shared->named.end(), samples.begin(), samples.end());
  };
  service_.submit({std::move(work), bytes});
}

std::vector<trace::Sample> ThreadSamples::take_named(trace::Nanos now) {
  const std::lock_guard lock(shared_->mutex);
  trace::Nanos cpu = 0;
  for (const trace::Sample& sample : shared_->named) cpu += sample.cpu;
  if (cpu == 0 || (cpu < kLeastCpuInChunk && shared_->named.front().time + kLongestDelay > now))
    return {};
  return std::exchange(shared_->named, {});
}

void ThreadSamples::close(const trace::Stream& stream, std::unique_ptr<trace::StreamWriter> writer,
                          trace::Nanos end, std::span<const trace::OpenCall> pending) {
  hand_in();
  shared_->writer = std::move(writer);
  auto work = [&trace = service_.writer_, shared = shared_, stream, end,
               open = std::vector(pending.begin(), pending.end())] {
    if (!shared->writer && shared->named.empty()) return;
    if (!shared->writer) shared->writer = trace.add_stream(stream);
    for (const trace::Sample& sample : shared->named) shared->writer->append_sample(sample);
    shared->writer->close(end, open);
  };
  service_.submit({std::move(work), sizeof(Shared)});
}

}  // namespace mixtrace::recorder
