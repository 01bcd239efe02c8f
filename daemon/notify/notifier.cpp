#include "daemon/notify/notifier.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <future>
#include <thread>
#include <utility>

#include "common/files.hpp"
#include "common/text.hpp"
#include "daemon/notify/webhook.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt::notify {
namespace {

constexpr int kFailuresToReport = 3;
constexpr Duration kFileRetry = 5s;
constexpr Duration kLastMessagesTimeout = 2s;
constexpr Duration kCloseTimeout = 1s;

/// Whether the service has said that this address will not work again. Discord blocks those who go on trying.
bool is_revoked(Format format, int status) {
  if (format == Format::discord) return status == 401 || status == 404;
  return format == Format::slack && (status == 403 || status == 404 || status == 410);
}

std::vector<Message> load_messages(const std::string& path) {
  const auto text = read_file(path);
  const auto json = text ? parse_json(*text) : text.error();
  if (json) return decode<std::vector<Message>>(*json);
  if (json.error().fault != Fault::not_found) spdlog::warn("{}: {}", path, json.error().message());
  return {};
}

}  // namespace

/// One target's outbox, behind a lock that is never held across a call to the disk or the network.
class Notifier::Delivery {
 public:
  Delivery(std::string path, Sender sender)
      : path_(std::move(path)), sender_(std::move(sender)), outbox_(load_messages(path_)) {}

  void set_target(const Target& target) {
    const std::lock_guard lock(mutex_);
    target_ = target;
    revoked_ = false;
    outbox_.set_rationed(target.format == Format::ntfy);
    outbox_.retry_now();
  }

  Target target() const {
    const std::lock_guard lock(mutex_);
    return target_;
  }

  /// Returns whether the target wants it.
  bool add(const Message& message) {
    const std::lock_guard lock(mutex_);
    if (!target_.wants(message.event)) return false;
    outbox_.add(message, Instant::now().uptime);
    return unsaved_ = true;
  }

  /// Sends the message that is due, if any. Returns the time until the next.
  std::optional<Duration> send_next() {
    const Target to = target();
    const auto files = to.read_files();
    std::unique_lock lock(mutex_);
    if (!files) {
      report(why::notify_file_unusable(to.name, files.error().reason));
      return kFileRetry;
    }
    if (failure_.is(why::notify_file_unusable)) report({});
    if (revoked_) return std::nullopt;
    if (const auto message = outbox_.take(Instant::now().uptime)) {
      sending_ = true;
      lock.unlock();
      const WebhookReply reply = post(to, format_message(*message, to.format, sender_));
      lock.lock();
      sending_ = false;
      record(reply, to);
    }
    const auto due = outbox_.next_due();
    return due ? std::optional(std::max(*due - Instant::now().uptime, Duration())) : std::nullopt;
  }

  /// Whether waiting until `limit` is likely to get another message through.
  bool sends_before(Duration limit) const {
    const std::lock_guard lock(mutex_);
    return failure_.empty() && outbox_.failures() == 0 && (sending_ || outbox_.next_due().value_or(limit) < limit);
  }

  /// Whether to call save(). While one call waits to begin, it covers later changes too.
  bool take_unsaved() {
    const std::lock_guard lock(mutex_);
    return std::exchange(unsaved_, false) && !std::exchange(save_queued_, true);
  }

  void save() {
    std::unique_lock lock(mutex_);
    save_queued_ = false;
    const std::vector<Message> waiting = outbox_.waiting();
    lock.unlock();
    if (waiting.empty()) {
      ::unlink(path_.c_str());
    } else if (const auto saved = replace_file(path_, dump_json(encode(waiting)), 0600); !saved) {
      spdlog::warn("waiting notifications would not outlive a restart: {}", saved.error().message());
    }
  }

  std::optional<Problem> problem() const {
    const std::lock_guard lock(mutex_);
    if (failure_.empty()) return std::nullopt;
    return Problem{ProblemCode::notify_failing, failure_};
  }

 private:
  void record(const WebhookReply& reply, const Target& sent_to) {
    const Duration now = Instant::now().uptime;
    // Any other refusal may be mended by the owner or pass by itself.
    const bool hopeless = reply.status == 400 || reply.status == 413;
    unsaved_ = unsaved_ || reply.accepted() || hopeless;
    if (reply.accepted()) {
      outbox_.delivered(now);
      return report({});
    }
    hopeless ? outbox_.rejected(now) : outbox_.failed(now, reply.retry_after);
    revoked_ = is_revoked(sent_to.format, reply.status) && sent_to.url == target_.url;
    if (revoked_) return report(why::notify_revoked(target_.name, reply.status));
    if (hopeless || outbox_.failures() >= kFailuresToReport) report(why::notify_failing(target_.name, reply.summary));
  }

  /// An empty reason ends the problem.
  void report(const Reason& failure) {
    if (std::exchange(failure_, failure) == failure) return;
    failure.empty() ? spdlog::info("notify.{} takes messages again", target_.name) : spdlog::warn("{}", failure);
  }

  const std::string path_;
  const Sender sender_;
  mutable std::mutex mutex_;
  Target target_;
  Outbox outbox_;
  bool sending_ = false;
  bool revoked_ = false;
  bool unsaved_ = false;
  bool save_queued_ = false;
  Reason failure_;
};

void Notifier::Channel::wake() const {
  const auto save = [delivery = delivery, saving = saving] {
    if (delivery->take_unsaved()) saving->post([delivery] { delivery->save(); });
  };
  save();
  sending->repeat(
      [delivery = delivery, save] {
        const auto pause = delivery->send_next();
        save();
        return pause;
      },
      true);
}

void Notifier::configure(const std::vector<Target>& targets) {
  std::map<std::string, Channel> channels;
  for (const Target& target : targets) {
    Channel& channel = channels[target.name];
    if (channels_.contains(target.name)) continue;  // Only this method changes the map.
    channel = {std::make_shared<Delivery>(fmt::format("{}/notify-{}.json", state_dir_, target.name), sender_),
               std::make_unique<Worker>("notify", false), std::make_shared<Worker>("notify-save", false)};
  }
  const std::lock_guard lock(mutex_);
  for (const Target& target : targets) {
    Channel& channel = channels[target.name];
    if (!channel.delivery) channel = std::move(channels_[target.name]);
    channel.delivery->set_target(target);
    channel.wake();
  }
  channels_ = std::move(channels);
}

bool Notifier::close() {
  const Duration limit = Instant::now().uptime + kLastMessagesTimeout;
  const auto busy = [&](const auto& entry) { return entry.second.delivery->sends_before(limit); };
  while (Instant::now().uptime < limit && std::ranges::any_of(channels_, busy)) std::this_thread::sleep_for(10ms);
  configure({});
  return Worker::wait_for_all(kCloseTimeout);
}

void Notifier::notify(const Message& message) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, channel] : channels_) {
    if (channel.delivery->add(message)) channel.wake();
  }
}

Status Notifier::test(const std::string& name, std::function<void(const NotifyTestResults&)> done) const {
  std::vector<Target> targets;
  const std::lock_guard lock(mutex_);
  for (const auto& [its_name, channel] : channels_) {
    if (name.empty() || to_lower(name) == to_lower(its_name)) targets.push_back(channel.delivery->target());
  }
  if (targets.empty()) return Error{Fault::not_found, why::no_such_target(name.empty() ? "NAME" : printable(name))};
  Worker("notify-test", false).post([targets, sender = sender_, done = std::move(done)] {
    const Message message{
        {.time = Instant::now().wall, .type = EventType::test, .actor = "daemon", .reason = why::notify_test()}};
    std::vector<std::future<WebhookReply>> replies;
    replies.reserve(targets.size());
    for (const Target& target : targets) {
      replies.push_back(std::async(std::launch::async, post, target, format_message(message, target.format, sender)));
    }
    NotifyTestResults outcome;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const WebhookReply reply = replies[i].get();
      outcome.results.push_back(
          {targets[i].name, reply.accepted(), reply.status != 0 ? std::optional(reply.status) : std::nullopt,
           reply.body.empty() || reply.accepted() ? reply.summary : reply.summary + ": " + reply.body});
    }
    done(outcome);
  });
  return {};
}

std::vector<Problem> Notifier::problems() const {
  std::vector<Problem> problems;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, channel] : channels_) {
    if (auto problem = channel.delivery->problem()) problems.push_back(*std::move(problem));
  }
  return problems;
}

}  // namespace gpuwatt::notify
