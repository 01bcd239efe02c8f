#include "daemon/notify/webhook.hpp"

#include <algorithm>

#include "common/curl.hpp"
#include "common/text.hpp"
#include "common/version.hpp"

namespace gpuwatt::notify {
namespace {

constexpr Duration kPostTimeout = 10s;
constexpr std::size_t kKeptBodyBytes = 8192;  // More than a secret's length, so that none is cut and then missed.
constexpr std::size_t kShownBodyBytes = 200;

/// `text` with the token and every part of the URL taken out, since a receiver may echo them.
std::string without_secrets(std::string text, const std::string& url, const std::string& token) {
  constexpr std::size_t kMinSecretBytes = 4;
  std::string parts = url.substr(url.find(':'));
  std::ranges::replace_if(
      parts, [](char c) { return std::string_view("?&=:@#").find(c) != std::string_view::npos; }, '/');
  std::vector<std::string_view> secrets = split(parts, '/');
  secrets.insert(secrets.begin(), token);
  for (const auto secret : secrets) {
    if (secret.size() < kMinSecretBytes) continue;
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      text.replace(at, secret.size(), "...");
    }
  }
  return text;
}

/// Discord reports a message that it did not save only if it is asked to wait.
std::string url_to_post(const Target& target) {
  if (target.format != Format::discord || target.url.find("wait=") != std::string::npos) return target.url;
  const std::string url = target.url.substr(0, target.url.find('#'));
  return url + (url.find('?') == std::string::npos ? "?" : "&") + "wait=true";
}

}  // namespace

WebhookReply post(const Target& target, const Payload& payload) {
  const Result<Curl>& curl = libcurl();
  if (!curl) return {.summary = curl.error().message()};
  const auto token = target.read_files();
  if (!token) return {.summary = token.error().message()};
  Transfer transfer(*curl, url_to_post(target), target.ca_file);
  for (const std::string& header : payload.headers) transfer.add_header(header);
  if (!token->empty()) transfer.add_header("Authorization: Bearer " + *token);
  // Discord may block any other form.
  if (target.format == Format::discord)
    transfer.set(CURLOPT_USERAGENT, fmt::format("DiscordBot (gpuwatt, {})", kVersion).c_str());
  transfer.set(CURLOPT_POSTFIELDS, payload.body.c_str());
  transfer.set(CURLOPT_TIMEOUT_MS, static_cast<long>(kPostTimeout.count()));
  std::string body;
  const CURLcode code = transfer.perform([&](std::string_view piece) {
    body += piece.substr(0, kKeptBodyBytes - body.size());
    return true;
  });
  // The fixed text of the code, since libcurl's own message may quote the URL.
  if (code != CURLE_OK) return {.summary = curl->strerror(code)};

  const long status = transfer.info(CURLINFO_RESPONSE_CODE);
  const auto retry_seconds = transfer.info<curl_off_t>(CURLINFO_RETRY_AFTER);
  return {static_cast<int>(status), fmt::format("HTTP {}", status),
          printable(trim(without_secrets(body, target.url, *token).substr(0, kShownBodyBytes))),
          std::chrono::seconds(std::clamp<curl_off_t>(retry_seconds, 0, INT32_MAX))};
}

}  // namespace gpuwatt::notify
