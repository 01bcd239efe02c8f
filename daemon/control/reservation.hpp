#pragma once

#include <set>

#include "daemon/control/device_call.hpp"

namespace gpuwatt {

/// A request's hold on one card. It may wake the card, and is credited with the writes that it asks for.
class Reservation {
 public:
  /// `policy` is the one that the request sets, if any.
  Reservation(std::string actor, std::string policy, std::set<Lever> to_read)
      : actor_(std::move(actor)), policy_(std::move(policy)), to_read_(std::move(to_read)) {}

  const std::string& actor() const { return actor_; }
  const std::string& policy() const { return policy_; }
  bool reading() const { return !to_read_.empty(); }
  bool wants_read(Lever lever) const { return to_read_.contains(lever); }
  /// Until its change is saved, the card is kept at its old target as usual.
  bool in_effect() const { return state_ != State::preparing; }
  bool writing() const { return state_ == State::writing; }
  std::optional<int> asked_watts() const { return asked_watts_; }
  const std::optional<Error>& failure() const { return failure_; }

  void finish_read(Lever lever, std::optional<Error> failure) {
    to_read_.erase(lever);
    if (failure) failure_ = std::move(failure);
  }
  void take_effect(std::optional<int> asked_watts) {
    to_read_.clear();
    asked_watts_ = asked_watts;
    state_ = State::in_effect;
  }
  void begin_write() {
    if (in_effect()) state_ = State::writing;
  }
  void finish_write(const std::optional<Error>& failure) {
    if (!writing()) return;
    state_ = State::in_effect;
    failure_ = failure;
  }

 private:
  enum class State { preparing, in_effect, writing };

  std::string actor_;
  std::string policy_;
  std::set<Lever> to_read_;
  State state_ = State::preparing;
  std::optional<int> asked_watts_;
  std::optional<Error> failure_;
};

}  // namespace gpuwatt
