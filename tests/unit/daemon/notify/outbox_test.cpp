#include "daemon/notify/outbox.hpp"

#include <gmock/gmock.h>

#include <random>
#include <utility>

namespace gpuwatt::notify {
namespace {

using testing::ElementsAre;

MATCHER_P(HasType, type, "") {
  return arg.event.type == type;
}

struct Receiver {
  void add(EventType type, const char* gpu = "a", const std::string& text = "") {
    outbox.add({{.type = type, .gpu = gpu, .reason = Reason(text).about(text)}}, now);
  }

  void receive_for(Duration span) {
    for (const Duration end = now + span; now < end; now += 1s) {
      const auto message = outbox.take(now);
      if (!message) continue;
      received.push_back(*message);
      outbox.delivered(now);
    }
  }

  std::vector<std::string> summary() const {
    std::vector<std::string> lines;
    lines.reserve(received.size());
    for (const Message& message : received) {
      lines.push_back(fmt::format("{}{} +{}", message.event.type, message.flapping ? " again" : "", message.folded));
    }
    return lines;
  }

  Outbox outbox;
  Duration now = 1h;
  std::vector<Message> received;
};

TEST(Outbox, FoldsAFlappingCauseIntoOneMessage) {
  Receiver receiver;
  for (int i = 0; i < 20; ++i) {
    receiver.add(EventType::overheating);
    receiver.receive_for(3s);
    receiver.add(EventType::cooled);
    receiver.receive_for(30s);
  }
  EXPECT_THAT(receiver.summary(), ElementsAre("overheating +0", "cooled +0", "overheating again +0", "cooled +0"));
  receiver.receive_for(Outbox::kQuietSpan);
  EXPECT_EQ(receiver.summary().back(), "cooled +35");
  EXPECT_EQ(receiver.outbox.next_due(), std::nullopt);
}

TEST(Outbox, SlowFlappingSoonFallsSilent) {
  Receiver receiver;
  for (int i = 0; i < 100; ++i) {
    receiver.add(i % 2 == 0 ? EventType::overheating : EventType::cooled);
    receiver.receive_for(30s);
  }
  EXPECT_EQ(receiver.received.size(), 10);
}

TEST(Outbox, FoldsAWarningThatRepeats) {
  Receiver receiver;
  for (int i = 0; i < 10; ++i) receiver.add(EventType::cap_failed);
  receiver.receive_for(Outbox::kQuietSpan + 1s);
  EXPECT_THAT(receiver.summary(), ElementsAre("cap_failed +0", "cap_failed again +0", "cap_failed +7"));
}

TEST(Outbox, ACardThatGoesAfterFlappingIsToldAtOnceWithItsReturn) {
  Receiver receiver;
  for (int i = 0; i < 8; ++i) receiver.add(i % 2 == 0 ? EventType::gpu_unresponsive : EventType::gpu_recovered);
  receiver.add(EventType::gpu_gone);
  receiver.add(EventType::gpu_recovered);
  receiver.receive_for(7s);
  EXPECT_THAT(std::vector(receiver.received.end() - 2, receiver.received.end()),
              ElementsAre(HasType(EventType::gpu_gone), HasType(EventType::gpu_recovered)));
}

TEST(Outbox, OtherCardsAndJobsAreOtherCauses) {
  Receiver receiver;
  for (const char* gpu : {"a", "b", "c"}) receiver.add(EventType::overheating, gpu);
  for (int id = 0; id < 4; ++id) receiver.add(EventType::job_failed, "a", fmt::format("job {} failed", id));
  receiver.receive_for(10s);
  EXPECT_EQ(receiver.received.size(), 7);
}

TEST(Outbox, NoAllClearIsHeldAndNoWarningThatLasts) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    Receiver receiver;
    for (int i = 0; i < 60; ++i) {
      const EventType type = i % 2 == 0 ? EventType::gpu_gone : EventType::gpu_recovered;
      const std::chrono::seconds span(3 + random() % (random() % 20 == 0 ? 900 : 200));
      receiver.add(type);
      receiver.receive_for(span);
      if (type == EventType::gpu_recovered || span > Outbox::kMaxReturnDelay + 2s) {
        ASSERT_EQ(receiver.received.back().event.type, type) << seed;
      }
    }
    receiver.receive_for(Outbox::kQuietSpan + 2s);
    int told = 0;
    for (const Message& message : receiver.received) told += 1 + message.folded;
    EXPECT_EQ(told, 60) << seed;
  }
}

TEST(Outbox, BacksOffAndHonoursRetryAfter) {
  Receiver receiver;
  receiver.add(EventType::overheating);
  std::vector<std::int64_t> seconds;
  for (int i = 0; i < 100; ++i) {
    ASSERT_TRUE(receiver.outbox.take(receiver.now));
    receiver.outbox.failed(receiver.now, i == 1 ? 90s : 0s);
    const Duration due = *receiver.outbox.next_due();
    EXPECT_FALSE(receiver.outbox.take(due - 1ms));
    seconds.push_back((due - std::exchange(receiver.now, due)) / 1s);
  }
  EXPECT_THAT(std::vector(seconds.begin(), seconds.begin() + 4), ElementsAre(1, 90, 4, 8));
  EXPECT_EQ(seconds.back(), 300);
}

TEST(Outbox, IsBoundedAndSaysWhatItGaveUp) {
  Receiver receiver;
  for (int id = 0; id < 2000; ++id) receiver.add(EventType::job_failed, "a", fmt::format("job {} failed", id));
  EXPECT_EQ(receiver.outbox.waiting().size(), Outbox::kMaxMessages);
  receiver.receive_for(1h);
  EXPECT_EQ(receiver.received.front().dropped, 1800);
  EXPECT_EQ(receiver.received.back().event.reason.sentence(), "job 1999 failed");
}

TEST(Outbox, AFloodOfFailedJobsHoldsBackNoWarningAndPushesOutOnlyItself) {
  Receiver receiver;
  receiver.add(EventType::job_ended);
  for (int id = 0; id < 600; ++id) {
    receiver.add(EventType::job_failed, "a", std::to_string(id));
    if (id == 250) receiver.add(EventType::overheating);
    if (id == 260) receiver.add(EventType::cooled);
  }
  receiver.receive_for(3s);
  EXPECT_THAT(receiver.summary(), ElementsAre("overheating +0", "cooled +0", "job_ended +0"));
}

TEST(Outbox, AWarningEndsTheBackOffButNotTheWaitThatTheTargetAskedFor) {
  Receiver receiver;
  receiver.add(EventType::job_failed);
  for (int i = 0; i < 20; ++i) {
    receiver.now += Outbox::kMaxBackOff;
    ASSERT_TRUE(receiver.outbox.take(receiver.now));
    receiver.outbox.failed(receiver.now, 20s);
  }
  receiver.add(EventType::overheating);
  EXPECT_EQ(receiver.outbox.next_due(), receiver.now + 20s);
}

// As ntfy.sh documents it: 60 requests at once, then one in 5 s, and 250 messages a day.
TEST(Outbox, ADayOfFailedJobsLeavesNtfysQuotaForAWarning) {
  Receiver receiver;
  receiver.outbox.set_rationed(true);
  double bucket = 60;
  int failed = 0;
  for (int minute = 0; minute < 24 * 60; ++minute) {
    for (int i = 0; i < (minute == 0 ? 150 : 1); ++i)
      receiver.add(EventType::job_failed, "a", std::to_string(++failed));
    const auto before = receiver.received.size();
    receiver.receive_for(1min);
    bucket = std::min(60.0, bucket + 12) - static_cast<double>(receiver.received.size() - before);
    ASSERT_GT(bucket, 0);
  }
  EXPECT_LT(receiver.received.size(), 125);
  receiver.add(EventType::job_ended);
  receiver.add(EventType::overheating);
  receiver.receive_for(3s);
  EXPECT_THAT(std::vector(receiver.received.end() - 3, receiver.received.end()),
              testing::IsSupersetOf({HasType(EventType::overheating), HasType(EventType::job_ended)}));
  receiver.receive_for(Outbox::kRationPeriod);
  int told = 0;
  for (const Message& message : receiver.received) told += 1 + message.folded;
  EXPECT_EQ(told, failed + 2);
}

}  // namespace
}  // namespace gpuwatt::notify
