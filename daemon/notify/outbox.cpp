#include "daemon/notify/outbox.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace gpuwatt::notify {
namespace {

bool is_warning(EventType type) {
  return severity_of(type) == Severity::warning;
}

/// The same for a warning and for its all-clear.
EventType cause_of(EventType type) {
  static const std::map<EventType, EventType> kSameCause{{EventType::cooled, EventType::overheating},
                                                         {EventType::gpu_gone, EventType::gpu_unresponsive},
                                                         {EventType::gpu_recovered, EventType::gpu_unresponsive},
                                                         {EventType::policy_reachable, EventType::policy_unreachable},
                                                         {EventType::job_resumed, EventType::job_idle}};
  const auto same = kSameCause.find(type);
  return same != kSameCause.end() ? same->second : type;
}

/// Jobs can fail by the hundred, and none of them harms the box.
bool is_urgent(EventType type) {
  constexpr std::array kAboutJobs{EventType::job_failed, EventType::job_lost, EventType::job_idle, EventType::stalled};
  return is_warning(cause_of(type)) && std::ranges::count(kAboutJobs, cause_of(type)) == 0;
}

Duration doubled(Duration span, int times, Duration most) {
  constexpr int kMaxDoublings = 16;
  return std::min(span * (1 << std::clamp(times, 0, kMaxDoublings)), most);
}

}  // namespace

void Outbox::add(Message message, Duration now) {
  release_due(now);
  const EventType type = message.event.type;
  const CauseKey key{cause_of(type), message.event.gpu, message.event.reason.subject()};
  // A flood of failed jobs must not use up the room for other causes.
  const bool tracked = is_warning(type) && (is_urgent(type) || causes_.size() < kMaxMessages);
  if (!tracked && !causes_.contains(key)) return enqueue(std::move(message));

  Cause& cause = causes_[key];
  const int times_told = cause.times_told[type];
  const bool at_once = is_warning(type) ? times_told < 2 : is_warning(cause.last_told);
  message.flapping = is_warning(type) && times_told == 1;
  hold(cause, std::move(message), now);
  if (at_once) release(cause);
}

void Outbox::hold(Cause& cause, Message message, Duration now) {
  const EventType type = message.event.type;
  if (!cause.held) cause.held_since = now;
  if (!is_warning(type) || type == cause.last_told) {
    cause.release_at = now + kQuietSpan;
  } else if (!cause.held || cause.held->event.type != type) {
    cause.release_at = now + doubled(kFirstReturnDelay, cause.times_told[type] - 2, kMaxReturnDelay);
  }
  cause.release_at = std::min(cause.release_at, cause.held_since + kMaxHold);
  if (cause.held) message.folded = cause.held->folded + 1;
  cause.held = std::move(message);
  cause.last_event = now;
}

void Outbox::release(Cause& cause) {
  cause.last_told = cause.held->event.type;
  ++cause.times_told[cause.last_told];
  enqueue(*std::exchange(cause.held, std::nullopt));
}

void Outbox::release_due(Duration now) {
  for (auto& [key, cause] : causes_) {
    if (cause.held && now >= cause.release_at) release(cause);
  }
  std::erase_if(causes_, [&](const auto& entry) { return now >= entry.second.last_event + kQuietSpan; });
}

void Outbox::enqueue(Message message) {
  if (is_urgent(message.event.type)) retry_at_ = {};
  queue_.push_back(std::move(message));
  while (queue_.size() + (sending_ ? 1 : 0) > kMaxMessages) drop_one();
}

/// The oldest of the commonest type, so that a flood pushes out nothing but itself.
void Outbox::drop_one() {
  std::map<EventType, int> counts;
  for (const Message& message : queue_) ++counts[message.event.type];
  const auto commonest = std::ranges::max_element(
      counts, {}, [](const auto& entry) { return std::pair(!is_urgent(entry.first), entry.second); });
  const auto oldest = std::ranges::find(queue_, commonest->first, [](const Message& each) { return each.event.type; });
  dropped_ += oldest->dropped + 1;
  queue_.erase(oldest);
}

Duration Outbox::allowed_at(EventType type) const {
  const auto ration = rations_.find(type);
  return std::max({not_before_, retry_at_, rationed_ && ration != rations_.end() ? ration->second : Duration()});
}

Duration Outbox::ration_after_one_more(EventType type, Duration now) const {
  const Duration full = now - (kRationBurst - 1) * kRationPeriod;
  return (rations_.contains(type) ? std::max(rations_.at(type), full) : full) + kRationPeriod;
}

void Outbox::fold_waiting_into(Message& message) {
  const auto same_type = [type = message.event.type](const Message& other) { return other.event.type == type; };
  for (const Message& later : queue_) {
    if (!same_type(later)) continue;
    message = {later.event, later.card, false, message.folded + later.folded + 1, message.dropped + later.dropped};
  }
  std::erase_if(queue_, same_type);
}

std::optional<Message> Outbox::take(Duration now) {
  release_due(now);
  const auto next = std::ranges::min_element(queue_, {}, [&](const Message& message) {
    return std::pair(allowed_at(message.event.type) > now, !is_urgent(message.event.type));
  });
  if (next == queue_.end() || allowed_at(next->event.type) > now) return std::nullopt;
  sending_ = std::move(*next);
  queue_.erase(next);
  if (rationed_ && ration_after_one_more(sending_->event.type, now) > now) fold_waiting_into(*sending_);
  sending_->dropped += std::exchange(dropped_, 0);
  return sending_;
}

void Outbox::delivered(Duration now) {
  const EventType type = std::exchange(sending_, std::nullopt)->event.type;
  if (rationed_ && !is_urgent(type)) rations_[type] = ration_after_one_more(type, now);
  failures_ = 0;
  not_before_ = now + kSpacing;
}

void Outbox::failed(Duration now, Duration retry_after) {
  queue_.push_front(*std::exchange(sending_, std::nullopt));
  back_off(now, retry_after);
}

void Outbox::rejected(Duration now) {
  dropped_ += std::exchange(sending_, std::nullopt)->dropped + 1;
  back_off(now, {});
}

void Outbox::back_off(Duration now, Duration retry_after) {
  not_before_ = now + std::clamp(retry_after, kSpacing, kMaxRetryAfter);
  retry_at_ = now + doubled(kSpacing, failures_++, kMaxBackOff);
}

std::optional<Duration> Outbox::next_due() const {
  std::optional<Duration> due;
  const auto consider = [&](Duration time) { due = std::min(due.value_or(time), time); };
  for (const Message& message : queue_) consider(allowed_at(message.event.type));
  for (const auto& [key, cause] : causes_) {
    if (cause.held) consider(cause.release_at);
  }
  return due;
}

std::vector<Message> Outbox::waiting() const {
  std::vector<Message> messages(queue_.begin(), queue_.end());
  if (sending_) messages.insert(messages.begin(), *sending_);
  for (const auto& [key, cause] : causes_) {
    if (cause.held) messages.push_back(*cause.held);
  }
  return messages;
}

}  // namespace gpuwatt::notify
