#include "client/http.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/curl.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "common/version.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kConnectTimeout = 5s;
constexpr std::size_t kMaxReplyBytes = 256 * kMebibyte;

std::size_t append_body(char* data, std::size_t /*size*/, std::size_t count, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + count > kMaxReplyBytes) return 0;
  body.append(data, count);
  return count;
}

/// Close-on-exec, since another thread may be starting the user's job.
curl_socket_t open_socket(void* /*context*/, curlsocktype /*purpose*/, curl_sockaddr* address) {
  return ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

TransferError transfer_error(CURL* handle, CURLcode code, const DaemonAddress& address, const char* detail) {
  long error_number = 0;
  long sent_bytes = 0;
  libcurl()->getinfo(handle, CURLINFO_OS_ERRNO, &error_number);
  libcurl()->getinfo(handle, CURLINFO_REQUEST_SIZE, &sent_bytes);
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
      return {false, address.socket_path.empty() ? "the name could not be resolved" : errno_text(ENAMETOOLONG)};
    case CURLE_PEER_FAILED_VERIFICATION:
      return {false,
              fmt::format("its certificate is not trusted ({}); --ca-file names the one to trust", printable(detail)),
              true};
    case CURLE_SSL_CACERT_BADFILE:
      return {false, address.ca_file + " holds no certificate in PEM", true};
    case CURLE_SSL_CONNECT_ERROR:
      return {false, fmt::format("TLS failed ({}); is that the port of tls_listen?", printable(detail)), true};
    case CURLE_OPERATION_TIMEDOUT:
      return {sent_bytes > 0, "no answer in time"};
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
      return {true, "the connection closed early"};
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
      return {true, "the reply is not valid HTTP"};
    case CURLE_WRITE_ERROR:
      return {true, "the reply is too large"};
    default:
      return {sent_bytes > 0,
              error_number != 0 ? errno_text(static_cast<int>(error_number)) : libcurl()->strerror(code)};
  }
}

}  // namespace

Result<RawReply, TransferError> send_http(const DaemonAddress& address, const RawRequest& request, Duration timeout) {
  const Result<Curl>& curl = libcurl();
  if (!curl) return TransferError{false, curl.error().message()};
  const std::unique_ptr<curl_slist, decltype(curl->free_all)> headers(
      curl->append(curl->append(nullptr, "Expect:"), "Content-Type: application/json"), curl->free_all);
  std::array<char, CURL_ERROR_SIZE> detail{};
  const std::unique_ptr<CURL, decltype(curl->cleanup)> handle(curl->init(), curl->cleanup);
  const auto set = [&](CURLoption option, auto value) { curl->setopt(handle.get(), option, value); };

  // The token goes to the named daemon alone: no proxy from the environment, no other protocol and no redirect.
  set(CURLOPT_PROXY, "");
  set(CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
  set(CURLOPT_FOLLOWLOCATION, 0L);
  set(CURLOPT_URL, fmt::format("{}://{}{}{}", address.tls ? "https" : "http", address.authority(), address.path_prefix,
                               request.target)
                       .c_str());
  set(CURLOPT_PATH_AS_IS, 1L);  // A name such as ".." must not lead to another route.
  if (!address.socket_path.empty()) set(CURLOPT_UNIX_SOCKET_PATH, address.socket_path.c_str());
  set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  if (!address.ca_file.empty()) {
    set(CURLOPT_CAINFO, address.ca_file.c_str());
    set(CURLOPT_CAPATH, nullptr);
  }
  set(CURLOPT_OPENSOCKETFUNCTION, open_socket);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(std::min(timeout, kConnectTimeout).count()));
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::min<Duration>(timeout, 24h).count()));
  set(CURLOPT_USERAGENT, fmt::format("gpuwatt/{}", kVersion).c_str());
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  if (request.method != "GET") {
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (!request.if_match.empty()) curl->append(headers.get(), ("If-Match: " + request.if_match).c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_POSTFIELDS, request.body.c_str());
  }

  RawReply reply;
  set(CURLOPT_ERRORBUFFER, detail.data());
  set(CURLOPT_WRITEFUNCTION, append_body);
  set(CURLOPT_WRITEDATA, &reply.body);
  if (const CURLcode code = curl->perform(handle.get()); code != CURLE_OK) {
    return transfer_error(handle.get(), code, address, detail.data());
  }
  long status = 0;
  curl->getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  return reply;
}

}  // namespace gpuwatt
