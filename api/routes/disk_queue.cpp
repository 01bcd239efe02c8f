#include "api/routes/disk_queue.hpp"

#include <malloc.h>

#include "api/routes/responses.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxWaitingRequests = 64;
constexpr Duration kLongestAbandonedWait = 250ms;
constexpr Duration kLongWork = 20ms;

HttpResponse queue_full_response() {
  return problem_response(Error{Fault::unavailable, why::history_busy()});
}

}  // namespace

Handled DiskQueue::submit(Work work) {
  return Deferred([this, work = std::move(work)](const Respond& respond) {
    add({work, respond, Instant::now().uptime});
  });
}

void DiskQueue::add(Entry entry) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= kMaxWaitingRequests) drop_abandoned(entry.arrived);
  if (waiting_.size() >= kMaxWaitingRequests) return entry.respond.send(queue_full_response());
  waiting_.push_back(std::move(entry));
  if (waiting_.size() == 1) worker_->post([this] { run_all(); });
}

void DiskQueue::drop_abandoned(Duration arrived_by) {
  if (abandoned_ == Abandoned::run) return;
  std::erase_if(waiting_, [&](const Entry& entry) {
    const bool dropped = entry.arrived <= arrived_by && entry.respond.client_left();
    if (dropped) entry.respond.send(queue_full_response());
    return dropped;
  });
}

void DiskQueue::run_all() {
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    const Duration start = Instant::now().uptime;
    drop_abandoned(start - kLongestAbandonedWait);
    if (waiting_.empty()) return;
    const Entry entry = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    entry.respond.send(guarded(entry.work));
    // A large answer leaves much free memory behind.
    if (abandoned_ == Abandoned::drop && Instant::now().uptime - start > kLongWork) ::malloc_trim(0);
  }
}

}  // namespace gpuwatt
