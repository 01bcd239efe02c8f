#pragma once

// What waits to go to one target, and when. It has no clock, thread or file of its own.

#include <deque>
#include <map>
#include <tuple>

#include "protocol/events.hpp"

namespace gpuwatt::notify {

struct Message {
  Event event;
  std::string card;       ///< "GPU 0 (Radeon RX 7900 XTX)"; empty for an event about no one card.
  bool flapping = false;  ///< Its cause has come back, and further events of that cause are held.
  int folded = 0;         ///< Earlier events of its cause that it stands for.
  int dropped = 0;        ///< Messages before it that were given up.

  GPUWATT_FIELDS(event, card, flapping, folded, dropped)
};

/// Warnings about the cards and the daemon, and their all-clears, go before all other messages and are given up last.
///
/// A first warning and its first return go out at once, and so does the all-clear of any warning that went out. From
/// then on the cause is flapping. A warning that repeats is folded into one message, which is sent when it stops. One
/// that comes back after an all-clear is sent once it has lasted for a span that doubles each time.
///
/// Times are uptimes.
class Outbox {
 public:
  static constexpr std::size_t kMaxMessages = 200;
  static constexpr Duration kQuietSpan = 10min;  ///< A cause without events for this long has stopped flapping.
  static constexpr Duration kMaxHold = 1h;
  static constexpr Duration kFirstReturnDelay = 5s;
  static constexpr Duration kMaxReturnDelay = 5min;
  static constexpr Duration kSpacing = 1s;  ///< Slack's limit, and within Discord's.
  static constexpr Duration kMaxBackOff = 5min;
  static constexpr Duration kMaxRetryAfter = 6h;
  // ntfy.sh takes 60 messages at once and 250 a day. A rationed type uses half of the first, and 102 of the second.
  static constexpr int kRationBurst = 30;
  static constexpr Duration kRationPeriod = 20min;

  using CauseKey = std::tuple<EventType, std::string, std::string>;  ///< A type, a card and a subject.

  explicit Outbox(const std::vector<Message>& saved = {}) : queue_(saved.begin(), saved.end()) {}

  /// For a target with a quota: each type that is not urgent gets a ration, past which its messages become one.
  void set_rationed(bool rationed) { rationed_ = rationed; }

  void add(Message message, Duration now);
  /// The message to send now, if any. One of the three calls below must follow.
  std::optional<Message> take(Duration now);
  void delivered(Duration now);
  void failed(Duration now, Duration retry_after = {});
  /// For a message that the target will never take.
  void rejected(Duration now);

  /// Ends a back-off, as when the address may have been mended.
  void retry_now() { not_before_ = retry_at_ = {}; }

  /// When take() may next give a message; empty if none waits.
  std::optional<Duration> next_due() const;
  /// Failures since the last delivery.
  int failures() const { return failures_; }
  /// All that is not delivered yet, held messages too.
  std::vector<Message> waiting() const;

 private:
  struct Cause {
    Duration last_event{};
    std::map<EventType, int> times_told;
    EventType last_told = EventType::unknown;
    std::optional<Message> held;
    Duration held_since{};
    Duration release_at{};
  };

  static void hold(Cause& cause, Message message, Duration now);
  void release(Cause& cause);
  void release_due(Duration now);
  void enqueue(Message message);
  void drop_one();
  Duration allowed_at(EventType type) const;
  Duration ration_after_one_more(EventType type, Duration now) const;
  void fold_waiting_into(Message& message);
  void back_off(Duration now, Duration retry_after);

  std::optional<Message> sending_;
  std::deque<Message> queue_;
  std::map<CauseKey, Cause> causes_;
  bool rationed_ = false;
  std::map<EventType, Duration> rations_;  // When each type may next be sent.
  Duration not_before_{};                  // As the target asks.
  Duration retry_at_{};                    // After a failure.
  int failures_ = 0;
  int dropped_ = 0;  // Not yet told in any message.
};

}  // namespace gpuwatt::notify
