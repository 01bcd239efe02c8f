#pragma once

// What people can ask of the daemon, and what it answers. Cards are given by index.

#include <memory>

#include "daemon/control/snapshot.hpp"

namespace gpuwatt {

struct SetCap {
  std::vector<std::size_t> cards;
  CapRequest cap;
};

struct ResetCap {
  std::vector<std::size_t> cards;
  bool absent_too = false;              ///< Also drops what is saved for cards that have not been seen since the start.
  std::optional<CapSource::Kind> only;  ///< Leaves the card's other intents as they are.

  bool drops(CapSource::Kind kind) const { return only.value_or(kind) == kind; }
};

/// Takes a lease or, given an id, renews one.
struct HoldLease {
  std::size_t card = 0;
  std::string id;
  LeaseRequest terms;
};

struct EndLease {
  std::size_t card = 0;
  std::string id;
};

struct SetClock {
  std::size_t card = 0;
  ClockRequest limit;
};

struct ResetClock {
  std::size_t card = 0;
};

/// The headers If-Match and If-None-Match; each is empty if it was not sent.
struct Precondition {
  std::string if_match;
  std::string if_none_match;
};

struct SetPolicy {
  Policy policy;  ///< If its `expires` and `for` are those of the one that it replaces, the deadline stays.
  Precondition precondition;
};

struct RemovePolicy {
  std::string name;
  Precondition precondition;
};

struct Request {
  std::string actor;
  std::variant<SetCap, ResetCap, HoldLease, EndLease, SetClock, ResetClock, SetPolicy, RemovePolicy> change;
  bool dry_run = false;
};

struct CardOutcome {
  std::size_t card = 0;
  bool waiting = false;  ///< Accepted, but not on the card yet.
  std::optional<Refusal> refusal;
  std::optional<int> asked_watts;
};

struct Answer {
  std::optional<Refusal> refusal;  ///< Of the whole request: nothing was changed.
  std::vector<CardOutcome> cards;
  std::shared_ptr<const Snapshot> preview;  ///< For a dry run, what would be.
  std::string lease;                        ///< The id of the one that was taken or renewed.
  bool precondition_failed = false;         ///< That is why it was refused.
};

}  // namespace gpuwatt
