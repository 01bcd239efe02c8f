#include "daemon/notify/webhook.hpp"

#include <memory>

#include "common/curl.hpp"
#include "common/text.hpp"
#include "common/version.hpp"

namespace gpuwatt::notify {
namespace {

constexpr Duration kPostTimeout = 10s;
constexpr std::size_t kKeptBodyBytes = 8192;  // More than a secret's length, so that none is cut and then missed.
constexpr std::size_t kShownBodyBytes = 200;

std::size_t keep_start(char* data, std::size_t /*size*/, std::size_t count, void* target) {
  auto& body = *static_cast<std::string*>(target);
  body.append(data, std::min(count, kKeptBodyBytes - body.size()));
  return count;
}

}  // namespace

WebhookReply post(const Target& target, const Payload& payload) {
  const Result<Curl>& curl = libcurl();
  if (!curl) return {.summary = curl.error().message()};
  curl_slist* list = curl->append(nullptr, "Expect:");
  for (const std::string& header : payload.headers) list = curl->append(list, header.c_str());
  if (!target.token.empty()) list = curl->append(list, ("Authorization: Bearer " + target.token).c_str());
  const std::unique_ptr<curl_slist, decltype(curl->free_all)> headers(list, curl->free_all);
  const std::unique_ptr<CURL, decltype(curl->cleanup)> handle(curl->init(), curl->cleanup);

  std::string body;
  const auto set = [&](CURLoption option, auto value) { curl->setopt(handle.get(), option, value); };
  set(CURLOPT_URL, target.url.c_str());
  set(CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDS, payload.body.c_str());
  set(CURLOPT_USERAGENT, fmt::format("gpuwatt/{}", kVersion).c_str());
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(kPostTimeout.count()));
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_WRITEFUNCTION, keep_start);
  set(CURLOPT_WRITEDATA, &body);
  if (!target.ca_file.empty()) set(CURLOPT_CAINFO, target.ca_file.c_str());
  // The fixed text of the code, since libcurl's own message may quote the URL.
  if (const CURLcode code = curl->perform(handle.get()); code != CURLE_OK) return {.summary = curl->strerror(code)};

  long status = 0;
  curl_off_t retry_seconds = 0;
  curl->getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  curl->getinfo(handle.get(), CURLINFO_RETRY_AFTER, &retry_seconds);
  return {static_cast<int>(status), fmt::format("HTTP {}", status),
          printable(trim(target.without_secrets(body).substr(0, kShownBodyBytes))),
          std::chrono::seconds(std::clamp<curl_off_t>(retry_seconds, 0, INT32_MAX))};
}

}  // namespace gpuwatt::notify
