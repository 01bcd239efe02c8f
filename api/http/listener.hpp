#pragma once

#include <string>

#include "api/http/message.hpp"
#include "common/files.hpp"

namespace gpuwatt {

struct Endpoint {
  std::string host;
  int port = 0;

  bool operator==(const Endpoint&) const = default;
};

/// Reads "127.0.0.1:10210", "[::1]:10210" or ":10210" (every address). Port 0 takes a free one.
Result<Endpoint> parse_endpoint(std::string_view text);

/// Whether the text is an IPv4 or IPv6 address of the loopback interface.
bool is_loopback_address(const std::string& text);

/// A listening socket that does not block.
struct Listener {
  Descriptor socket;
  ListenerKind via = ListenerKind::network;
  std::string address;  ///< As bound: HOST:PORT, or a path.
  bool tls = false;
};

/// "[::]" takes IPv4 too, and that alone where the kernel has no IPv6.
Result<Listener> listen_on(const Endpoint& endpoint);

/// Anyone may connect, and is then told apart by credentials. A socket that nobody listens on is replaced; one that is
/// in use gives Fault::conflict.
Result<Listener> listen_on_socket(const std::string& path);

/// Of an accepted TCP connection, without the port.
std::string peer_address(int socket);

}  // namespace gpuwatt
