#pragma once

#include <list>

#include "daemon/control/changes.hpp"

namespace gpuwatt {

/// Carries out requests. For each, it reserves the cards, reads their live ranges, has the change checked and saved,
/// waits for the Engine to write it, and rolls it back if the driver refuses. Only requests that share a card wait for
/// each other.
class RequestQueue {
 public:
  using Reply = std::function<void(Answer)>;
  using Finished = std::vector<std::pair<Reply, Answer>>;

  explicit RequestQueue(Engine& engine) : engine_(&engine) {}

  void submit(Request request, Reply reply) { entries_.push_back({std::move(request), std::move(reply)}); }
  /// Steps the Engine, and moves every request on as far as it can go. The caller replies to those that are finished.
  Finished step(Instant now);
  bool idle() const { return entries_.empty(); }

 private:
  enum class Phase { queued, reading, saving, writing, answering, done };

  /// What a rollback puts back on a card.
  struct Before {
    SavedCard saved;
    std::optional<Lease> lease;  ///< The one that the request renews.
  };
  struct Entry {
    Request request;
    Reply reply;
    Phase phase = Phase::queued;
    std::optional<Duration> deadline;        ///< Of its phase. Empty until the queue first steps.
    std::map<std::size_t, Before> reserved;  ///< By card.
    Change change;
  };

  static void enter(Entry& entry, Phase phase, Instant now);
  std::vector<std::size_t> cards_of(const Request& request) const;
  RequestContext context_of(const Entry& entry, Instant now) const;
  /// Returns whether the entry moved to another phase.
  bool advance(Entry& entry, Instant now);
  // Each does what its phase is for, and enters another once that is done or overdue.
  void reserve(Entry& entry, bool overdue, Instant now);
  void save(Entry& entry, bool overdue, Instant now);
  void take_effect(Entry& entry, const Status& saved, Instant now);
  void await_writes(Entry& entry, bool overdue, Instant now);
  bool settled(std::size_t index) const;
  void roll_back(const Entry& entry, std::size_t index, Instant now);
  void release(Entry& entry, Instant now);

  Engine* engine_;
  std::list<Entry> entries_;
};

}  // namespace gpuwatt
