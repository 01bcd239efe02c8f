#pragma once

#include <functional>
#include <string>

#include "client/address.hpp"
#include "common/clock.hpp"

namespace gpuwatt {

struct RawRequest {
  std::string method;
  std::string target;  ///< The path and the query.
  std::string body;
  std::string token;
  std::string if_match;
  /// Takes a 2xx reply's body piece by piece, in place of RawReply::body; false ends the transfer. The timeout then
  /// counts silence alone.
  std::function<bool(std::string_view)> on_body;
};

struct RawReply {
  int status = 0;
  std::string body;
};

struct TransferError {
  bool connected = false;     ///< If so, the daemon may have acted on the request.
  std::string reason;         ///< Such as "Connection refused".
  bool in_handshake = false;  ///< Something listens there, but TLS failed, so nothing was sent.
};

/// Sends one request on a new connection and reads the reply, all within `timeout`.
Result<RawReply, TransferError> send_http(const DaemonAddress& address, const RawRequest& request, Duration timeout);

}  // namespace gpuwatt
