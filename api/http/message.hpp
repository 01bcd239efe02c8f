#pragma once

// What passes between the transport and the routes. Neither knows more of the other than this.

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/reason.hpp"

namespace gpuwatt {

enum class ListenerKind {
  loopback,  ///< --listen or --tls-listen, on a loopback address.
  network,   ///< The same, on any other.
  metrics,   ///< --metrics-listen.
  socket,
};

struct Peer {
  ListenerKind via = ListenerKind::network;
  std::string name;      ///< An address or, on the socket, a user.
  bool trusted = false;  ///< On the socket: root, the daemon's user or a member of its group.
  uid_t uid = -1;        ///< On the socket.
  pid_t pid = 0;         ///< On the socket.
  bool tls = false;
};

/// The views hold until the handler returns.
struct HttpRequest {
  std::string_view method, target, host, authorization, if_match, if_none_match, accept_encoding, body;
  bool forwarded = false;  ///< It shows signs of a reverse proxy.
  const Peer& peer;
};

struct Respond;
using Deferred = std::function<void(Respond)>;

struct HttpResponse {
  int status = 200;
  std::string_view content_type;  ///< Of static storage.
  std::shared_ptr<const std::string> body;
  std::vector<std::pair<const char*, std::string>> fields;  ///< Further header fields.
  /// Until the router calls it, this stands for a body that depends on who reads it.
  std::function<std::string(bool sees_names)> render;
  bool cached = false;  ///< The body is shared with a cache, so a slow reader of it costs no memory.
  /// For a body in pieces. It is called once this piece is written, and answers with the next as a response's body,
  /// whose own `rest` goes on. A status other than 200 breaks the connection off.
  Deferred rest;
};

/// The way back to a client that waits. For any thread.
struct Respond {
  std::function<void(HttpResponse)> send;  ///< To be called once.
  std::function<bool()> client_left;       ///< Also true of a client that has only shut its sending side.
};

/// Turns the connection into a stream of server-sent events.
struct Subscription {
  bool sees_names = false;
  std::string first_message;
  std::string pool;               ///< Each has its own limit, so that no crowd keeps out one who may do more.
  std::function<bool()> revoked;  ///< Asked before each message.
};

/// What a handler makes of a request: an answer now, an answer later, or a stream.
using Handled = std::variant<HttpResponse, Deferred, Subscription>;
using Outcome = Handled;

/// An RFC 9457 response, the same for every reader. The reason is for any person, and `hint` for one who writes the
/// request by hand.
HttpResponse problem_response(int status, std::string_view code, const Reason& reason, std::string_view hint = {});

std::string_view reason_phrase(int status);

}  // namespace gpuwatt
