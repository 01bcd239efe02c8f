#include "daemon/notify/outbox.hpp"

#include <gmock/gmock.h>

#include <random>
#include <utility>

namespace gpuwatt::notify {
namespace {

using testing::ElementsAre;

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
    receiver.receive_for(30s);
    receiver.add(EventType::cooled);
    receiver.receive_for(30s);
  }
  EXPECT_THAT(receiver.summary(), ElementsAre("overheating +0", "cooled +0", "overheating again +0"));
  receiver.receive_for(Outbox::kQuietSpan);
  EXPECT_THAT(receiver.summary(), ElementsAre("overheating +0", "cooled +0", "overheating again +0", "cooled +36"));
  EXPECT_EQ(receiver.outbox.next_due(), std::nullopt);
}

TEST(Outbox, OtherCardsAndJobsAreOtherCauses) {
  Receiver receiver;
  for (const char* gpu : {"a", "b", "c"}) receiver.add(EventType::overheating, gpu);
  for (int id = 0; id < 4; ++id) receiver.add(EventType::job_failed, "a", fmt::format("job {} failed", id));
  receiver.receive_for(10s);
  EXPECT_EQ(receiver.received.size(), 7);
}

TEST(Outbox, TheLastWordIsNeverAFalseAllClear) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    Receiver receiver;
    for (int i = 0; i < 60; ++i) {
      receiver.add(i % 2 == 0 ? EventType::gpu_gone : EventType::gpu_recovered);
      receiver.receive_for(std::chrono::seconds(3 + random() % (random() % 20 == 0 ? 900 : 200)));
      if (i % 2 == 0) {
        ASSERT_EQ(receiver.received.back().event.type, EventType::gpu_gone) << seed;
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

}  // namespace
}  // namespace gpuwatt::notify
