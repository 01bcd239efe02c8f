#include "api/http/server.hpp"

#include "api/http/connection.hpp"  // Before any of Asio's headers.

#include <poll.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <map>
#include <set>
#include <thread>

#include "api/http/local_users.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

using namespace transport;  // NOLINT(google-build-using-namespace)
using ConnectionPtr = std::shared_ptr<Connection>;

constexpr std::size_t kMaxUnsentBytes = 32 * kMebibyte;  // Of large responses, over all connections.
constexpr int kStreamBufferBytes = 64 * kKibibyte;
// For each listener, and again for trusted peers, so that no crowd locks them out.
constexpr int kMaxConnections = 512;
constexpr int kMaxSubscribers = 64;  // In each pool.
constexpr std::size_t kMaxQueuedMessages = 256;
constexpr Duration kMinDeadlineCheckGap = 250ms;
constexpr Duration kNameLookupTimeout = 1s;

std::string_view view_of(boost::beast::string_view text) {
  return {text.data(), text.size()};
}

HttpResponse busy(const Reason& detail) {
  HttpResponse response = problem_response(503, "unavailable", detail);
  response.fields = {{"Retry-After", "5"}};
  return response;
}

bool is_forwarded(const Parser::value_type& message) {
  for (const auto& field : message) {
    const std::string name = to_lower(view_of(field.name_string()));
    if (name.find("forwarded") != std::string::npos || name == "via" || name == "x-real-ip" ||
        name.ends_with("client-ip") || name == "cf-connecting-ip") {
      return true;
    }
  }
  // A bare proxy_pass of nginx adds no header, but asks in a way that no client does.
  return message.version() == 10 && message.count(http::field::host) > 0 && message[http::field::connection] == "close";
}

bool has_hung_up(int socket) {
  pollfd state{.fd = socket, .events = POLLRDHUP};
  return ::poll(&state, 1, 0) > 0;
}

}  // namespace

class Server::Impl {
 public:
  explicit Impl(Handler handler) : handler_(std::move(handler)) {
    asio::co_spawn(io_, watch_deadlines(), asio::detached);
  }

  ~Impl() { stop(); }

  void start() {
    thread_ = std::thread([this] {
      ::pthread_setname_np(::pthread_self(), "http");
      io_.run();
    });
  }

  void stop() {
    io_.stop();
    if (thread_.joinable()) thread_.join();
    users_.reset();
  }

  void post(std::function<void()> task) { asio::post(io_, std::move(task)); }

  void listen(Listener listener) {
    asio::co_spawn(io_, accept(listener.socket.release(), listener.via, listener.tls), asio::detached);
  }

  void set_certificate(const TlsIdentity& identity) {
    post([this, context = identity.context] {
      SSL_CTX_up_ref(context.get());
      tls_context_.emplace(context.get());
    });
  }

  void broadcast(Render render, bool replaceable) {
    if (has_subscribers_) post([this, render = std::move(render), replaceable] { enqueue(render, replaceable); });
  }

 private:
  awaitable<void> accept(int listener, ListenerKind via, bool tls) {
    Stream stream(io_, listener);
    asio::steady_timer pause(io_);
    if (via == ListenerKind::socket) users_.emplace();
    for (ErrorCode error; !error;) {
      const int socket = ::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (socket >= 0) {
        Peer peer = via == ListenerKind::socket ? users_->identify(socket) : Peer{via, peer_address(socket)};
        peer.tls = tls;
        admit(std::make_shared<Connection>(deadline_timer_, socket, peer), counts_[{listener, peer.trusted}]);
        co_await asio::post(io_, asio::use_awaitable);  // A flood must not starve those who are in already.
      } else if (errno == EAGAIN) {
        co_await stream.async_wait(Stream::wait_read, catching(error));
      } else {  // Most likely out of descriptors.
        pause.expires_after(100ms);
        co_await pause.async_wait(catching(error));
      }
    }
  }

  void admit(const ConnectionPtr& connection, int& count) {
    if (count >= kMaxConnections) {
      if (connection->peer.tls) return;
      asio::co_spawn(io_, connection->refuse(busy(why::too_many_connections())),
                     [connection](const std::exception_ptr&) { connection->close(); });
      return;
    }
    ++count;
    connections_.insert(connection);
    asio::co_spawn(io_, serve(connection), [this, connection, &count](const std::exception_ptr&) {
      connection->close();
      --count;
      connections_.erase(connection);
      subscribers_.erase(connection);
      has_subscribers_ = !subscribers_.empty();
    });
  }

  // One timer, set to the earliest deadline: arming one for each request would cost more than serving /metrics does.
  awaitable<void> watch_deadlines() {
    for (ErrorCode brought_forward;;) {
      co_await deadline_timer_.async_wait(catching(brought_forward));
      if (brought_forward) continue;
      const auto now = Steady::now();
      auto earliest = Steady::time_point::max();
      for (const auto& connection : connections_) {
        if (connection->deadline > now) {
          earliest = std::min(earliest, connection->deadline);
        } else if (connection->stream.is_open()) {
          connection->time_out();
        }
      }
      deadline_timer_.expires_at(std::max(earliest, now + kMinDeadlineCheckGap));
    }
  }

  awaitable<void> serve(ConnectionPtr connection) {
    if (connection->peer.via == ListenerKind::socket) co_await identify_user(connection);
    ErrorCode error = co_await connection->open(connection->peer.tls ? &tls_context_.value() : nullptr);
    for (bool first = true; !error; first = false) {
      Parser parser;
      error = co_await connection->read_request(parser, first);
      if (error) break;
      const auto& message = parser.get();
      Handled outcome =
          handler_({view_of(message.method_string()), view_of(message.target()), view_of(message[http::field::host]),
                    view_of(message[http::field::authorization]), view_of(message[http::field::if_match]),
                    view_of(message[http::field::if_none_match]), view_of(message[http::field::accept_encoding]),
                    message.body(), is_forwarded(message), connection->peer});
      if (auto* subscription = std::get_if<Subscription>(&outcome)) {
        connection->subscription = std::move(*subscription);
        co_return co_await stream_events(connection, message.method() == http::verb::head);
      }
      if (const auto* deferred = std::get_if<Deferred>(&outcome)) outcome = co_await wait_for(connection, *deferred);
      const bool keep_alive = co_await write_response(connection, std::get<HttpResponse>(outcome), message);
      if (!keep_alive) co_return;
    }
    co_await connection->reject(error);
  }

  awaitable<void> identify_user(ConnectionPtr connection) {
    const bool asked = users_->refresh(connection->peer.uid, waker(connection, std::nullopt));
    if (asked) co_await connection->wait_for_output(Steady::now() + kNameLookupTimeout);
    connection->peer = users_->identify(connection->stream.native_handle());
  }

  /// Ends the connection's wait for output, when it is called from any thread.
  std::function<void()> waker(std::weak_ptr<Connection> weak, std::optional<HttpResponse> response) {
    return [this, weak = std::move(weak), response = std::move(response)] {
      post([weak, response] {
        const auto waiting = weak.lock();
        if (waiting && response) waiting->response = response;
        if (waiting) waiting->output_ready.cancel();
      });
    };
  }

  // The socket stays open until the response is there.
  awaitable<HttpResponse> wait_for(ConnectionPtr connection, Deferred deferred) {
    deferred({[this, weak = std::weak_ptr(connection)](HttpResponse response) { waker(weak, std::move(response))(); },
              [socket = connection->stream.native_handle()] { return has_hung_up(socket); }});
    while (!connection->response) co_await connection->wait_for_output();
    co_return *std::exchange(connection->response, std::nullopt);
  }

  /// Says whether the connection can take another request.
  awaitable<bool> write_response(ConnectionPtr connection, HttpResponse& response, const Parser::value_type& request) {
    const auto large_bytes = [&] {
      return response.body && !response.cached && response.body->size() > kMaxBodyBytes ? response.body->size() : 0;
    };
    // The answer to a change is never refused, since the change is made.
    if (large_bytes() > 0 && unsent_bytes_ > kMaxUnsentBytes && request.method() == http::verb::get) {
      response = busy(why::too_many_large_responses());
    }
    const bool head_only = request.method() == http::verb::head;
    const bool chunked = response.rest && request.version() >= 11;
    const bool keep_alive = request.keep_alive() && (chunked || !response.rest);
    Outgoing out(response, keep_alive, request.version());
    if (head_only) response = {};
    if (chunked && !head_only) out.message.chunked(true);
    for (;;) {
      const std::string_view piece = response.body ? std::string_view(*response.body) : std::string_view();
      unsent_bytes_ += large_bytes();
      const ErrorCode error = co_await connection->write(out, piece, response.rest != nullptr);
      unsent_bytes_ -= large_bytes();
      if (error) co_return false;
      if (!response.rest) break;
      response = co_await wait_for(connection, response.rest);
      if (response.status != 200) co_return false;
    }
    if (!keep_alive) co_await connection->finish();
    co_return keep_alive;
  }

  awaitable<void> stream_events(ConnectionPtr connection, bool head_only) {
    const auto in_pool = [&](const auto& other) { return other->subscription.pool == connection->subscription.pool; };
    if (std::ranges::count_if(subscribers_, in_pool) >= kMaxSubscribers)
      co_return co_await connection->refuse(busy(why::too_many_streams()));
    ::setsockopt(connection->stream.native_handle(), SOL_SOCKET, SO_SNDBUF, &kStreamBufferBytes,
                 sizeof kStreamBufferBytes);
    Outgoing out({.content_type = "text/event-stream"}, false);
    if (head_only) {
      co_await connection->write(out, {});
      co_return;
    }
    connection->messages.emplace_back(std::make_shared<std::string>(std::move(connection->subscription.first_message)),
                                      false);
    subscribers_.insert(connection);
    has_subscribers_ = true;
    // A subscriber has nothing more to say, so anything readable is its leaving.
    connection->stream.async_wait(Stream::wait_read, [connection](const ErrorCode&) { connection->close(); });

    for (ErrorCode error; !error && connection->stream.is_open();) {
      if (connection->messages.empty()) {
        co_await connection->wait_for_output();
        continue;
      }
      const Text message = std::move(connection->messages.front().first);
      connection->messages.pop_front();
      error = co_await connection->write(out, *message, true);
    }
  }

  void enqueue(const Render& render, bool replaceable) {
    std::array<Text, 2> texts;
    for (const auto& subscriber : subscribers_) {
      const Subscription& subscription = subscriber->subscription;
      if (subscription.revoked() || subscriber->messages.size() >= kMaxQueuedMessages) {
        subscriber->close();
        continue;
      }
      Text& text = texts[subscription.sees_names ? 1 : 0];
      if (!text) text = std::make_shared<std::string>(render(subscription.sees_names));
      if (replaceable) std::erase_if(subscriber->messages, [](const auto& message) { return message.second; });
      subscriber->messages.emplace_back(text, replaceable);
      subscriber->output_ready.cancel();
    }
  }

  Handler handler_;
  std::map<std::pair<int, bool>, int> counts_;  // By listener, and whether the peers are trusted.
  asio::io_context io_{1};
  asio::steady_timer deadline_timer_{io_};
  std::optional<LocalUsers> users_;
  std::optional<asio::ssl::context> tls_context_;
  std::set<ConnectionPtr> connections_;
  std::set<ConnectionPtr> subscribers_;
  std::size_t unsent_bytes_ = 0;
  std::atomic<bool> has_subscribers_ = false;
  std::thread thread_;
};

Server::Server(Handler handler) : impl_(std::make_unique<Impl>(std::move(handler))) {}

Server::~Server() = default;

void Server::start() {
  impl_->start();
}

void Server::stop() {
  impl_->stop();
}

void Server::broadcast(Render render, bool replaceable) {
  impl_->broadcast(std::move(render), replaceable);
}

void Server::listen(Listener listener) {
  impl_->listen(std::move(listener));
}

void Server::set_certificate(const TlsIdentity& identity) {
  impl_->set_certificate(identity);
}

void Server::post(std::function<void()> task) {
  impl_->post(std::move(task));
}

std::string_view reason_phrase(int status) {
  return view_of(http::obsolete_reason(http::int_to_status(status)));
}

}  // namespace gpuwatt
