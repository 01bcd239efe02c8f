#pragma once

#include <functional>
#include <memory>
#include <string>

#include "api/http/listener.hpp"
#include "api/http/message.hpp"
#include "api/http/tls.hpp"

namespace gpuwatt {

/// HTTP/1.1 on one thread, with every limit on what a client may cost.
class Server {
 public:
  /// Runs on the server's thread, and must not block.
  using Handler = std::function<Handled(const HttpRequest&)>;
  /// Gives a whole server-sent event. Runs on the server's thread, and only for an audience that is there.
  using Render = std::function<std::string(bool sees_names)>;

  explicit Server(Handler handler);
  ~Server();

  void start();
  void stop();

  /// Sends to every subscriber, from any thread. One that lags gets only the newest of the `replaceable` messages.
  void broadcast(Render render, bool replaceable);

  /// From any thread, before or after start(). A listener with TLS needs a certificate first.
  void listen(Listener listener);
  /// For later connections, from any thread.
  void set_certificate(const TlsIdentity& identity);

  /// Runs `task` on the server's thread.
  void post(std::function<void()> task);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace gpuwatt
