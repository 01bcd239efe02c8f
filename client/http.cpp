#include "client/http.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/curl.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kConnectTimeout = 5s;
constexpr std::size_t kMaxReplyBytes = 256 * kMebibyte;

TransferError transfer_error(const Transfer& transfer, CURLcode code, const DaemonAddress& address,
                             const char* detail) {
  const long error_number = transfer.info(CURLINFO_OS_ERRNO);
  const long sent_bytes = transfer.info(CURLINFO_REQUEST_SIZE);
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
      return {true, "the reply is too large, or could not be written"};
    default:
      return {sent_bytes > 0,
              error_number != 0 ? errno_text(static_cast<int>(error_number)) : libcurl()->strerror(code)};
  }
}

}  // namespace

Result<RawReply, TransferError> send_http(const DaemonAddress& address, const RawRequest& request, Duration timeout) {
  const Result<Curl>& curl = libcurl();
  if (!curl) return TransferError{false, curl.error().message()};
  std::array<char, CURL_ERROR_SIZE> detail{};
  Transfer transfer(*curl,
                    fmt::format("{}://{}{}{}", address.tls ? "https" : "http", address.authority(), address.path_prefix,
                                request.target),
                    address.ca_file);
  transfer.set(CURLOPT_PROXY, "");       // The token goes to the named daemon alone.
  transfer.set(CURLOPT_PATH_AS_IS, 1L);  // A name such as ".." must not lead to another route.
  if (!address.socket_path.empty()) transfer.set(CURLOPT_UNIX_SOCKET_PATH, address.socket_path.c_str());
  transfer.set(CURLOPT_ERRORBUFFER, detail.data());
  transfer.set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(std::min(timeout, kConnectTimeout).count()));
  timeout = std::min<Duration>(timeout, 24h);
  if (request.on_body) {
    transfer.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    transfer.set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(std::chrono::ceil<std::chrono::seconds>(timeout).count()));
  } else {
    transfer.set(CURLOPT_TIMEOUT_MS, static_cast<long>(timeout.count()));
  }
  if (!request.token.empty()) {
    transfer.set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    transfer.set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  if (request.method != "GET") {
    transfer.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    transfer.set(CURLOPT_POSTFIELDS, request.body.c_str());
    transfer.add_header("Content-Type: application/json");
    if (!request.if_match.empty()) transfer.add_header("If-Match: " + request.if_match);
  }

  RawReply reply;
  const CURLcode code = transfer.perform([&](std::string_view piece) {
    if (request.on_body && transfer.info(CURLINFO_RESPONSE_CODE) / 100 == 2) return request.on_body(piece);
    return reply.body.append(piece).size() <= kMaxReplyBytes;
  });
  if (code != CURLE_OK) return transfer_error(transfer, code, address, detail.data());
  reply.status = static_cast<int>(transfer.info(CURLINFO_RESPONSE_CODE));
  return reply;
}

}  // namespace gpuwatt
