// Random cards, requests, policies, faults and clock steps. Every write is checked as it is issued.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "tests/unit/daemon/control/world.hpp"

namespace gpuwatt {
namespace {

/// How often the trials reached the cases that matter most.
struct Coverage {
  unsigned raises_under_budget = 0, renewed_leases = 0, ended_leases = 0;
  unsigned clock_writes = 0, crashes_in_writes = 0, clock_stops = 0;
  unsigned nested_leases = 0, tuned_caps = 0, dry_runs = 0;
};

class Trial {
 public:
  Trial(unsigned seed, Coverage& coverage) : coverage_(coverage), random_(seed), world_(random_cards(), seed) {
    world_.on_write = [this](std::size_t card, const DeviceCall& call) {
      call.lever == Lever::cap ? check_write(card, call) : check_clock_write(card, call);
    };
    world_.on_crash = [this] {
      unanswered_ = 0;
      ++coverage_.crashes_in_writes;
    };
  }

  void run() {
    for (int round = 0; round < 80 && !testing::Test::HasFailure(); ++round) {
      const int kind = between(0, 5);
      if (kind <= 1) request();
      if (kind == 2 || kind == 3) disturb(world_.cards[any_card()]);
      if (kind == 4) request_clock();
      if (kind == 5) disturb_clocks(world_.cards[any_card()]);
      world_.run(between(0, 12) * 250ms);
      check_leases();
      check_holding();
      check_tuning();
    }
    world_.disk_fails = world_.disk_hangs = false;
    for (ModelCard& card : world_.cards) {
      card.hung = card.resetting = card.rejects_writes = card.ignores_writes = false;
      card.plugged = true;
      card.clocks.rejects_commands = false;
      card.clocks.commands_until_crash.reset();
      card.wake();
    }
    world_.run(45s);
    check_outcome();
    check_release();
  }

 private:
  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  std::size_t any_card() { return between(0, static_cast<int>(world_.cards.size()) - 1); }

  std::vector<ModelCard> random_cards() {
    std::vector<ModelCard> cards(between(1, 5));
    for (ModelCard& card : cards) {
      card.cap_watts = card.default_watts = between(100, 400);
      card.min_watts = between(0, 2) == 0 ? 0 : card.default_watts * between(50, 100) / 100;
      card.max_watts = card.default_watts * between(100, 120) / 100;
      card.forgets_asleep = between(0, 3) == 0;
      card.clocks.lever = static_cast<ClockLever>(between(0, 5) % 4);
      card.clocks.loses_table_at_wake = between(0, 3) == 0;
      card.in_clock_limits = between(0, 5) > 0;
      card.busy = between(0, 1) == 0;
      card.program = between(0, 3) == 0 ? "" : "train";
    }
    return cards;
  }

  SetPolicy random_policy() {
    std::set<std::string> ids;
    int default_watts = 0;
    for (int pick = between(1, 5); pick > 0; --pick) {
      const std::size_t card = any_card();
      if (ids.insert(world_.cards[card].gpu->id).second) default_watts += world_.cards[card].default_watts;
      asked_.insert(card);
    }
    const std::array rules{
        fmt::format(R"("type": "cap", "watts": {})", between(50, 400)),
        fmt::format(R"("type": "cap", "watts": "min", "when": {{"from": "09:0{}", "to": "10:01"}})", between(0, 2)),
        fmt::format(R"("type": "cap", "watts": {}, "when": {{"process": "train", "working": true}})", between(50, 400)),
        fmt::format(R"("type": "tune", "max_slowdown": 0.{}, "settle": "1s", "measure": "2s")", between(1, 3)),
        fmt::format(R"("type": "thermal", "target_celsius": {})", between(60, 100)),
        fmt::format(R"("type": "budget", "watts": {})", default_watts * between(60, 100) / 100)};
    return World::policy(
        fmt::format("p{}", between(0, 3)),
        fmt::format(R"({{{}, "gpus": ["{}"]}})", rules[std::min(between(0, 8), 5)], fmt::join(ids, R"(", ")")));
  }

  void request() {
    const std::size_t card = any_card();
    const int kind = between(0, 10);
    decltype(Request::change) change = ResetCap{{card}};
    if (kind == 0) change = SetCap{{card}, {between(1, 450)}};
    if (kind == 1) change = SetCap{{card}, {NamedWatts::max, between(1, 20) * 1s, between(0, 1) == 0}};
    if (kind == 2 || kind == 7) change = random_lease(card);
    if (kind == 3) change = RemovePolicy{fmt::format("p{}", between(0, 3))};
    if (kind == 4 || kind == 5) change = random_policy();
    if (kind >= 8) return use_lease(card);
    const bool dry_run = kind != 2 && kind != 7 && between(0, 5) == 0;
    coverage_.dry_runs += dry_run ? 1 : 0;
    if (!dry_run && (kind <= 2 || kind == 7)) asked_.insert(card);
    ++unanswered_;
    world_.submit(
        change, [this](const Answer&) { --unanswered_; }, dry_run);
  }

  HoldLease random_lease(std::size_t card) {
    const std::array<std::string, 5> scopes{"a", "a/b", "a/b/c", "a/d", ""};
    return {card,
            "",
            {.watts = between(1, 450),
             .ttl_seconds = between(2, 40),
             .clamp = true,
             .scope = scopes.at(between(0, 4)),
             .measuring = between(0, 3) == 0}};
  }

  void check_tuning() {
    const Snapshot snapshot = world_.snapshot();
    for (const PolicyReply& policy : snapshot.policies) {
      for (const TuningStatus& tuning : policy.status.tuning.value_or(std::vector<TuningStatus>())) {
        if (!tuning.cap_watts) continue;
        ++coverage_.tuned_caps;
        const GpuView& view = **snapshot.find_gpu(tuning.gpu);
        EXPECT_GE(tuning.cap_watts, view.cap.floor_watts) << "tuned under the floor";
        EXPECT_LE(view.cap.target_watts, tuning.cap_watts) << "a tuned cap is no ceiling";
        EXPECT_TRUE(view.leases.empty() || tuning.phase != TuningPhase::searching) << "searched under a lease";
        EXPECT_TRUE(view.leases.empty() || !view.leases.back().measuring) << "did not stand aside for a sweep";
      }
    }
  }

  void request_clock() {
    const std::size_t card = any_card();
    const int kind = between(0, 4);
    decltype(Request::change) change = ResetClock{card};
    if (kind <= 3) asked_.insert(card);
    if (kind <= 1) change = SetCap{{card}, {world_.cards[card].default_watts * between(30, 80) / 100}};
    if (kind == 2) change = SetClock{card, {between(400, 3000)}};
    if (kind == 3) change = SetClock{card, {between(1500, 2800), between(1, 20) * 1s}};
    ++unanswered_;
    world_.submit(change, [this](const Answer&) { --unanswered_; });
  }

  /// Other programs leave a card alone while it sleeps, and never write a value that could be taken for gpuwatt's.
  void disturb_clocks(ModelCard& card) {
    ModelClocks& clocks = card.clocks;
    const int kind = between(0, 8);
    const bool on = between(0, 2) == 0;
    if (kind == 0) clocks.rejects_commands = on;
    if (kind == 1) clocks.commits_to_ignore = between(0, 4);
    if (kind == 2 || kind == 3) clocks.commands_until_crash = between(0, 3);
    if (kind == 4 && (on || clocks.owner_has_level)) clocks.set_level(on ? "low" : "auto");
    if (kind == 4) clocks.owner_has_level = on;
    if (clocks.lever != ClockLever::overdrive || card.asleep || kind < 5 || (kind > 5 && !on)) return;
    if (kind == 5) clocks.staged.offset_mv = on ? -50 : 0;
    if (kind == 6) clocks.staged = {};
    if (kind >= 7) clocks.staged.ceiling_mhz = 3001 + 2 * between(0, 100);
    if (kind == 8) clocks.staged.ceiling_mhz = 600 + 5 * between(0, 20);
    if (kind >= 6) clocks.owner_mhz = clocks.staged.ceiling_mhz;
    clocks.commit();
  }

  void check_clock_write(std::size_t index, const DeviceCall& call) {
    ++coverage_.clock_writes;
    EXPECT_TRUE(asked_.contains(index)) << "limited a card that nobody asked to";
    EXPECT_TRUE(call.wake == Wake::no || unanswered_ > 0 || stopping_) << "would wake a card without a request";
    if (call.clock.releases()) return;
    const auto claim = world_.saved.cards[key_of(*world_.cards[index].gpu)].clock_claim;
    EXPECT_TRUE(claim && claim->explains(call.clock.mhz)) << "wrote before the way back was saved";
  }

  void check_holding() {
    for (const GpuView& view : world_.snapshot().gpus) {
      if (!view.cap.target_watts || view.cap.target_watts >= view.cap.min_watts || !view.cap.takes_less) continue;
      const bool shown_as_held = view.cap.in_force || (view.cap.clock_limit && view.cap.clock_limit->holding);
      if (!shown_as_held || view.sample.busy_percent < 100) continue;
      EXPECT_LE(view.sample.power_watts, *view.cap.target_watts * 1.03) << "a target is shown as held, but is not";
    }
  }

  /// Whether the daemon stops or everything is dropped, each card ends as it would be without gpuwatt.
  void check_release() {
    coverage_.clock_stops += world_.count("clock_limit_stopped");
    for (ModelCard& card : world_.cards) {
      card.clocks.commits_to_ignore = 0;
      card.clocks.staged.offset_mv = card.clocks.committed.offset_mv = 0;
      if (std::exchange(card.clocks.owner_has_level, false)) card.clocks.set_level("auto");
    }
    world_.run(3s);
    stopping_ = true;
    if (between(0, 1) == 0) {
      world_.stop();
    } else {
      unanswered_ = 1;
      while (!world_.policies().empty()) world_.ask(RemovePolicy{world_.policies().front().name});
      for (std::size_t card = 0; card < world_.cards.size(); ++card) {
        world_.ask(ResetCap{{card}});
        world_.ask(ResetClock{card});
        const ModelCard& model = world_.cards[card];
        EXPECT_TRUE(model.cap_watts == model.default_watts || has_no_known_original_.contains(card)) << model.gpu->id;
      }
    }
    for (const ModelCard& card : world_.cards) {
      EXPECT_TRUE(card.clocks.as_found())
          << card.gpu->id << ": " << fmt::to_string(fmt::join(card.clocks.commands, ", "));
      EXPECT_FALSE(world_.saved.cards[key_of(*card.gpu)].clock_claim) << card.gpu->id;
    }
  }

  /// Renews or ends the lease of `preferred`, or else of any card. Without one, it tries an id that is stale.
  void use_lease(std::size_t preferred) {
    HoldLease hold{preferred, "stale"};
    for (const GpuView& view : world_.snapshot().gpus) {
      if (!view.leases.empty() && (hold.id == "stale" || view.index == preferred))
        hold = {view.index, view.leases[random_() % view.leases.size()].id};
    }
    const int kind = between(0, 4);
    const bool ends = kind >= 3;
    if (kind == 1) hold.terms = {.watts = between(1, 450), .clamp = true};
    if (kind == 2) hold.terms = {.ttl_seconds = between(2, 40), .override_policies = between(0, 1) == 0};
    decltype(Request::change) change = hold;
    if (ends) change = EndLease{hold.card, hold.id};
    ++unanswered_;
    world_.submit(change, [this, hold, ends](const Answer& answer) {
      --unanswered_;
      if (answer.refusal) return;
      EXPECT_NE(hold.id, "stale");
      ++(ends ? coverage_.ended_leases : coverage_.renewed_leases);
      if (ends) ended_leases_.insert(hold.id);
    });
  }

  void check_leases() {
    for (const GpuView& view : world_.snapshot().gpus) {
      EXPECT_TRUE(view.cap.lease || view.cap.source.kind != CapSource::Kind::lease) << "a lease outlived its end";
      std::string outer;
      for (const Lease& lease : view.leases) {
        EXPECT_FALSE(ended_leases_.contains(lease.id)) << "an ended lease came back";
        EXPECT_EQ(std::ranges::count(view.ended_leases, lease.id), 0) << "a lease that a person ended came back";
        EXPECT_TRUE(lease.scope.starts_with(std::exchange(outer, lease.scope + "/"))) << "strangers share a card";
      }
      if (view.leases.empty()) continue;
      coverage_.nested_leases += view.leases.size() - 1;
      EXPECT_LE(view.cap.target_watts.value_or(0),
                std::max(view.leases.back().cap.value, view.cap.floor_watts.value_or(0)));
    }
  }

  void disturb(ModelCard& card) {
    const int kind = between(0, 15);
    const bool on = between(0, 2) == 0;
    if (kind == 0) card.hung = on;
    if (kind == 1) card.rejects_writes = on;
    if (kind == 2) card.ignores_writes = on;
    if (kind == 3) card.resetting = on;
    if (kind == 4) card.plugged = !on;
    if (kind == 4) ++card.binding;
    if (kind == 3 || kind == 4) {
      card.move(card.default_watts);
      card.clocks.reset();
    }
    if (kind == 4 && !card.clocks.owner_has_level) card.clocks.set_level("auto");
    if (kind == 5) card.move(between(std::max(card.min_watts, 1), card.max_watts));
    if (kind == 5) has_no_known_original_.insert(&card - world_.cards.data());
    if (kind == 6) card.min_watts = between(0, card.default_watts);
    if (kind == 6) card.move(card.default_watts);
    if (kind == 7) card.asleep = !card.busy;
    if (kind == 8) world_.now.wall += on ? 1h : -1h;
    if (kind == 9) (between(0, 1) == 0 ? world_.disk_fails : world_.disk_hangs) = on;
    if (kind == 10 && on) {
      unanswered_ = 0;
      world_.restart();
    }
    if (kind > 10) {
      card.busy = !card.busy;
      card.wake();
    }
  }

  template <typename Visit>
  void for_each_budget(const Visit& visit) {
    for (const Policy& policy : world_.policies()) {
      if (policy.spec.type == PolicyType::budget) visit(policy, static_cast<int>(std::get<0>(*policy.spec.watts)));
    }
  }

  void check_write(std::size_t index, const DeviceCall& call) {
    const ModelCard& card = world_.cards[index];
    EXPECT_TRUE(asked_.contains(index)) << "wrote to a card that nobody asked to cap";
    EXPECT_GE(call.watts, std::max(*card.told.min_watts, 1));
    EXPECT_LE(call.watts, *card.told.max_watts);
    EXPECT_TRUE(call.wake == Wake::no || unanswered_ > 0) << "would wake a card without a request";
    EXPECT_TRUE(call.watts != card.told.watts || unanswered_ > 0) << "wrote a value that is in place";
    if (world_.disk_fails || world_.disk_hangs) has_no_known_original_.insert(index);
    if (call.watts <= card.cap_watts) return;
    for_each_budget([&](const Policy& policy, int budget_watts) {
      int sum = call.watts;
      for (const ModelCard& other : world_.cards) {
        if (!policy.covers(*other.gpu)) continue;
        if (other.moved_unseen) return;  // Then it is not our write that takes the sum over.
        if (&other != &card) sum += std::max(other.cap_watts, other.pending ? other.pending->watts : 0);
      }
      if (!policy.covers(*card.gpu)) return;
      ++coverage_.raises_under_budget;
      EXPECT_LE(sum, budget_watts) << "a raise broke " << policy.name;
    });
  }

  void check_outcome() {
    const Snapshot snapshot = world_.snapshot();
    EXPECT_EQ(unanswered_, 0);
    for (const GpuView& view : snapshot.gpus)
      EXPECT_TRUE(view.leases.empty()) << "a lease that nobody renews did not lapse";
    bool all_reachable = true;
    for_each_budget([&](const Policy& policy, int budget_watts) {
      int sum = 0;
      int floors = 0;
      for (const ModelCard& card : world_.cards) {
        if (!policy.covers(*card.gpu)) continue;
        sum += card.cap_watts;
        floors += card.min_watts > 0 ? card.min_watts : card.default_watts / 2;
      }
      EXPECT_LE(sum, std::max(budget_watts, floors)) << policy.name;
      all_reachable = all_reachable && floors <= budget_watts;
    });
    // A thermostat may be in the middle of a move.
    const auto in_force = [&](std::size_t card) {
      const PowerCap cap = world_.snapshot().gpus[card].cap;
      const auto target = cap.takes_less ? std::max(cap.target_watts, cap.min_watts) : cap.target_watts;
      return !cap.target_watts || target == world_.cards[card].cap_watts;
    };
    for (std::size_t card = 0; card < world_.cards.size() && all_reachable; ++card) {
      if (!in_force(card)) world_.run(2s);
      EXPECT_TRUE(in_force(card)) << "card " << card;
    }
  }

  Coverage& coverage_;
  std::mt19937 random_;
  World world_;
  std::set<std::size_t> asked_;
  std::set<std::size_t> has_no_known_original_;  ///< Another program set the cap, or the disk could not keep it.
  std::set<std::string> ended_leases_;
  int unanswered_ = 0;
  bool stopping_ = false;
};

TEST(Properties, NoWriteIsForbiddenAndEveryCardEndsAsItWasFound) {
  const char* const wanted = std::getenv("GPUWATT_TEST_SEEDS");
  const unsigned seeds = wanted != nullptr ? std::stoi(wanted) : 60;
  Coverage coverage;
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Trial(seed, coverage).run();
  }
  EXPECT_GT(coverage.raises_under_budget, seeds / 4);
  EXPECT_GT(coverage.nested_leases, seeds / 4);
  EXPECT_GT(coverage.tuned_caps, seeds / 4);
  EXPECT_GT(coverage.dry_runs, seeds);
  EXPECT_GT(coverage.clock_writes, 3 * seeds);
  EXPECT_GT(coverage.crashes_in_writes, seeds / 5);
  EXPECT_GT(coverage.clock_stops, seeds / 5);
  EXPECT_GT(coverage.renewed_leases, seeds / 8);
  EXPECT_GT(coverage.ended_leases, seeds / 20);
}

}  // namespace
}  // namespace gpuwatt
