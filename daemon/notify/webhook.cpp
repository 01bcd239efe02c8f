#include "daemon/notify/webhook.hpp"

#include "common/curl.hpp"
#include "common/text.hpp"

namespace gpuwatt::notify {
namespace {

constexpr Duration kPostTimeout = 10s;
constexpr std::size_t kKeptBodyBytes = 8192;  // More than a secret's length, so that none is cut and then missed.
constexpr std::size_t kShownBodyBytes = 200;

}  // namespace

WebhookReply post(const Target& target, const Payload& payload) {
  const Result<Curl>& curl = libcurl();
  if (!curl) return {.summary = curl.error().message()};
  Transfer transfer(*curl, target.url, target.ca_file);
  for (const std::string& header : payload.headers) transfer.add_header(header);
  if (!target.token.empty()) transfer.add_header("Authorization: Bearer " + target.token);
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
          printable(trim(target.without_secrets(body).substr(0, kShownBodyBytes))),
          std::chrono::seconds(std::clamp<curl_off_t>(retry_seconds, 0, INT32_MAX))};
}

}  // namespace gpuwatt::notify
