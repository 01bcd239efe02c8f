#include "daemon/notify/outbox.hpp"

#include <algorithm>
#include <utility>

namespace gpuwatt::notify {
namespace {

/// The same for a warning and for its all-clear.
Outbox::CauseKey cause_of(const Event& event) {
  static const std::map<EventType, EventType> kSameCause{{EventType::cooled, EventType::overheating},
                                                         {EventType::gpu_gone, EventType::gpu_unresponsive},
                                                         {EventType::gpu_recovered, EventType::gpu_unresponsive},
                                                         {EventType::policy_reachable, EventType::policy_unreachable}};
  const auto same = kSameCause.find(event.type);
  return {same != kSameCause.end() ? same->second : event.type, event.gpu, event.reason.subject()};
}

}  // namespace

void Outbox::add(Message message, Duration now) {
  release_held(now);
  const CauseKey key = cause_of(message.event);
  const bool warning = severity_of(message.event.type) == Severity::warning;
  const auto known = causes_.find(key);
  if (known == causes_.end()) {
    if (warning && causes_.size() < kMaxMessages) causes_[key].last_event = now;
    return enqueue(std::move(message));
  }
  Cause& cause = known->second;
  cause.last_event = now;
  if (!cause.flapping) {
    message.flapping = cause.flapping = warning;
    return enqueue(std::move(message));
  }
  if (cause.held) {
    message.folded = cause.held->folded + 1;
  } else {
    cause.held_since = now;
  }
  cause.held = std::move(message);
}

void Outbox::enqueue(Message message) {
  queue_.push_back(std::move(message));
  if (queue_.size() > kMaxMessages) drop(queue_.begin() + 1);  // The first may be on its way.
}

void Outbox::drop(const std::deque<Message>::iterator& message) {
  dropped_ += message->dropped + 1;
  queue_.erase(message);
}

void Outbox::release_held(Duration now) {
  for (auto& [key, cause] : causes_) {
    if (!cause.held || now < cause.release_at()) continue;
    // After an all-clear, the next warning must not be held.
    cause.flapping = severity_of(cause.held->event.type) == Severity::warning;
    enqueue(*std::exchange(cause.held, std::nullopt));
  }
  std::erase_if(causes_, [&](const auto& entry) { return now >= entry.second.last_event + kQuietSpan; });
}

std::optional<Message> Outbox::take(Duration now) {
  release_held(now);
  if (queue_.empty() || now < not_before_) return std::nullopt;
  queue_.front().dropped += std::exchange(dropped_, 0);
  return queue_.front();
}

void Outbox::delivered(Duration now) {
  queue_.pop_front();
  failures_ = 0;
  not_before_ = now + kSpacing;
}

void Outbox::failed(Duration now, Duration retry_after) {
  constexpr int kMaxDoublings = 16;
  const Duration back_off = std::min(kSpacing * (1 << std::min(failures_++, kMaxDoublings)), kMaxBackOff);
  not_before_ = now + std::max(back_off, std::min(retry_after, kMaxRetryAfter));
}

void Outbox::rejected(Duration now) {
  drop(queue_.begin());
  failed(now);
}

std::optional<Duration> Outbox::next_due() const {
  if (!queue_.empty()) return not_before_;
  std::optional<Duration> due;
  for (const auto& [key, cause] : causes_) {
    if (cause.held) due = std::min(due.value_or(Duration::max()), cause.release_at());
  }
  return due;
}

std::vector<Message> Outbox::waiting() const {
  std::vector<Message> messages(queue_.begin(), queue_.end());
  for (const auto& [key, cause] : causes_) {
    if (cause.held) messages.push_back(*cause.held);
  }
  return messages;
}

}  // namespace gpuwatt::notify
