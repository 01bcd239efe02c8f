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

/// A first warning, its all-clear and its first return each go out at once, so the last word is never a false
/// all-clear. From then on the cause is flapping: its events become one message, which is sent when they stop.
///
/// Times are uptimes.
class Outbox {
 public:
  static constexpr std::size_t kMaxMessages = 200;
  static constexpr Duration kQuietSpan = 10min;  ///< A cause without events for this long has stopped flapping.
  static constexpr Duration kMaxHold = 1h;
  static constexpr Duration kSpacing = 1s;  ///< Slack's limit, and within Discord's.
  static constexpr Duration kMaxBackOff = 5min;
  static constexpr Duration kMaxRetryAfter = 6h;

  using CauseKey = std::tuple<EventType, std::string, std::string>;  ///< A type, a card and a subject.

  explicit Outbox(const std::vector<Message>& saved = {}) : queue_(saved.begin(), saved.end()) {}

  void add(Message message, Duration now);
  /// The message to send now, if any. One of the three calls below must follow.
  std::optional<Message> take(Duration now);
  void delivered(Duration now);
  void failed(Duration now, Duration retry_after = {});
  /// For a message that the target will never take.
  void rejected(Duration now);

  /// Ends a back-off, as when the address may have been mended.
  void retry_now() { not_before_ = {}; }

  /// When take() may next give a message; empty if none waits.
  std::optional<Duration> next_due() const;
  /// Failures since the last delivery.
  int failures() const { return failures_; }
  /// All that is not delivered yet, held messages too.
  std::vector<Message> waiting() const;

 private:
  struct Cause {
    Duration last_event{};
    bool flapping = false;
    std::optional<Message> held;
    Duration held_since{};

    Duration release_at() const { return std::min(last_event + kQuietSpan, held_since + kMaxHold); }
  };

  void enqueue(Message message);
  void drop(const std::deque<Message>::iterator& message);
  void release_held(Duration now);

  std::deque<Message> queue_;
  std::map<CauseKey, Cause> causes_;
  Duration not_before_{};
  int failures_ = 0;
  int dropped_ = 0;  // Not yet told in any message.
};

}  // namespace gpuwatt::notify
