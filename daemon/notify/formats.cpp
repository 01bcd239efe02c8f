#include "daemon/notify/formats.hpp"

#include "common/text.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt::notify {
namespace {

/// With the rest of the text, and escaped, this fits Discord's 2,000 characters, the least of the three.
constexpr std::size_t kMaxEventBytes = 600;

std::string_view advice_for(EventType type) {
  static const std::map<EventType, std::string_view> kAdvice{
      {EventType::overheating, "Check its fans and airflow, and lower its cap: sudo gpuwatt cap min"},
      {EventType::gpu_unresponsive, "Look for a reset in the kernel's log (journalctl -k), and check its jobs."},
      {EventType::gpu_gone, "Look in the kernel's log (journalctl -k), and check the card's power cables."},
      {EventType::cap_failed, "The cap is not in force. gpuwatt doctor looks for the cause."},
      {EventType::cap_reapplied, "If this keeps happening, look for another tool that sets the cap."},
      {EventType::clock_limit_stopped, "The card may draw up to its cap. To try again, set the limit again."},
      {EventType::power_over_cap, "If it stays there, stop its job."},
      {EventType::budget_exceeded, "Stop a job if the supply cannot bear it. gpuwatt status shows each card."},
      {EventType::policy_unreachable, "Relax the policy, or lighten the load. gpuwatt policy list shows it."},
      {EventType::stalled, "Look at the job's output, and restart it if it hangs."},
      {EventType::job_failed, "Look at the job's output."},
      {EventType::job_lost, "If the box ran out of memory, the kernel's log says so (journalctl -k)."},
      {EventType::job_idle, "Look at the job's output, and restart it if it hangs."},
      {EventType::daemon_crashed, "Check that your jobs still run. journalctl -u gpuwatt has its last lines."},
      {EventType::history_lost, "Check the disk."},
      {EventType::state_damaged, "Set your caps and policies again."},
      {EventType::history_damaged, "Check the disk."},
      {EventType::config_rejected, "Mend the file, and reload: sudo systemctl reload gpuwatt"}};
  const auto found = kAdvice.find(type);
  return found == kAdvice.end() ? "" : found->second;
}

std::string text_of(const Message& message, const Sender& sender) {
  const Event& event = message.event;
  std::string text = fmt::format("{}{}{}: {}{}\n{}, {}", sender.hostname, message.card.empty() ? "" : ", ",
                                 message.card, printable(event.reason.sentence().substr(0, kMaxEventBytes)),
                                 event.reason.sentence().size() > kMaxEventBytes ? "..." : "", event.type,
                                 cctz::format("%Y-%m-%d %H:%M:%S %Z", event.time, sender.zone));
  if (const auto advice = advice_for(event.type); !advice.empty()) text += fmt::format("\n{}", advice);
  if (message.flapping) text += "\nThis has come back. More of it will be folded into one message.";
  if (message.folded > 0) text += fmt::format("\nThis is the latest of {} such events.", message.folded + 1);
  if (message.dropped > 0)
    text += fmt::format("\n{} other messages were given up: see gpuwatt events", message.dropped);
  return text;
}

/// Slack reads mentions and links between angle brackets.
std::string slack_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&' ? "&amp;" : (c == '<' ? "&lt;" : (c == '>' ? "&gt;" : std::string(1, c)));
  }
  return escaped;
}

std::string markdown_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("\\*_~`|[]<>#@").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

Payload json_payload(const Json& body) {
  return {{"Content-Type: application/json"}, dump_json(body)};
}

}  // namespace

Payload format_message(const Message& message, Format format, const Sender& sender) {
  constexpr int kDiscordSuppressEmbeds = 1 << 2;
  const std::string text = text_of(message, sender);
  switch (format) {
    case Format::ntfy:
      // Names stay in the body: ntfy takes its instructions from headers.
      return {{"Content-Type: text/plain; charset=utf-8", fmt::format("Title: gpuwatt: {}", message.event.type),
               severity_of(message.event.type) == Severity::warning ? "Priority: high" : "Priority: default"},
              text};
    case Format::slack:
      return json_payload({{"text", slack_escaped(text)}, {"mrkdwn", false}, {"unfurl_links", false}});
    case Format::discord:
      return json_payload({{"content", markdown_escaped(text)},
                           {"allowed_mentions", {{"parse", Json::array()}}},
                           {"flags", kDiscordSuppressEmbeds}});
    case Format::json:
      break;
  }
  Payload payload = json_payload(encode(message.event));
  payload.headers.push_back("Gpuwatt-Host: " + printable(sender.hostname));
  payload.headers.push_back(fmt::format("Gpuwatt-Folded: {}", message.folded));
  payload.headers.push_back(fmt::format("Gpuwatt-Dropped: {}", message.dropped));
  return payload;
}

}  // namespace gpuwatt::notify
