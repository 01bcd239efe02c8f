#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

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

  Server(std::vector<Listener> listeners, Handler handler);
  ~Server();

  void start();
  void stop();

  /// Sends to every subscriber, from any thread. One that lags gets only the newest of the `replaceable` messages.
  void broadcast(Render render, bool replaceable);

  /// For later connections, from any thread. A listener with TLS needs one before start().
  void set_certificate(TlsIdentity identity);

  /// Runs `task` on the server's thread.
  void post(std::function<void()> task);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace gpuwatt
