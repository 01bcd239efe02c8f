#include "daemon/control/worker.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

struct ThreadCount {
  std::mutex mutex;
  std::condition_variable changed;
  int ending = 0;

  void add(int change) {
    const std::lock_guard lock(mutex);
    ending += change;
    changed.notify_all();
  }
};

ThreadCount& worker_threads() {
  static auto* const count = new ThreadCount;  // Never destroyed: a stuck thread may return during exit.
  return *count;
}

void take_private_descriptors() {
#ifndef __SANITIZE_THREAD__  // It knows descriptors by number alone, and would see races between the tables.
  constexpr unsigned kCloseRangeUnshare = 2;
  if (::syscall(SYS_close_range, 0U, ~0U, kCloseRangeUnshare) != 0) {  // Linux 5.9
    if (::unshare(CLONE_FILES) != 0) return;
    for (const auto& name : list_folder("/proc/thread-self/fd"))
      ::close(static_cast<int>(parse_integer(name).value_or(-1)));
  }
  // Keeps 0 to 2 taken, so that a stray message cannot land in a card's file.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) ::open("/dev/null", O_RDWR);
#endif
}

}  // namespace

struct Worker::Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> tasks;
  // These two belong to the thread.
  Repeated repeated;
  std::chrono::steady_clock::time_point repeat_at;

  void run_repeated() {
    if (const auto pause = repeated()) {
      repeat_at = std::chrono::steady_clock::now() + *pause;
    } else {
      repeated = nullptr;
    }
  }

  /// An empty task ends the thread.
  std::function<void()> take() {
    std::unique_lock lock(mutex);
    if (repeated && !changed.wait_until(lock, repeat_at, [&] { return !tasks.empty(); })) {
      return [this] { run_repeated(); };
    }
    changed.wait(lock, [&] { return !tasks.empty(); });
    auto task = std::move(tasks.front());
    tasks.pop_front();
    return task;
  }
};

Worker::Worker(const std::string& name, bool private_descriptors) : queue_(std::make_shared<Queue>()) {
  constexpr std::size_t kMaxThreadName = 15;
  std::thread([queue = queue_, name = name.substr(0, kMaxThreadName), private_descriptors] {
    ::pthread_setname_np(::pthread_self(), name.c_str());
    if (private_descriptors) take_private_descriptors();
    while (const auto task = queue->take()) task();
    worker_threads().add(-1);
  }).detach();
}

Worker::~Worker() {
  worker_threads().add(1);
  post(nullptr);
}

void Worker::post(std::function<void()> task) {
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->tasks.push_back(std::move(task));
  }
  queue_->changed.notify_one();
}

void Worker::repeat(Repeated task, bool at_once) {
  post([queue = queue_.get(), task = std::move(task), at_once] {
    queue->repeated = task;
    if (at_once) queue->repeat_at = {};
  });
}

bool Worker::wait_for_all(std::chrono::milliseconds timeout) {
  ThreadCount& count = worker_threads();
  std::unique_lock lock(count.mutex);
  return count.changed.wait_for(lock, timeout, [&] { return count.ending == 0; });
}

}  // namespace gpuwatt
