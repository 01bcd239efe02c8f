#pragma once

// One client's socket, plain or under TLS, and HTTP/1.1 on it. For server.cpp alone, since Asio is slow to compile.

#include <utility>  // Boost 1.74's Asio needs it first.

#if defined(__clang__) && !defined(BOOST_ASIO_HAS_CO_AWAIT)  // It does not know that Clang has standard coroutines.
#define BOOST_ASIO_HAS_CO_AWAIT 1
#define BOOST_ASIO_HAS_STD_COROUTINE 1
#endif

#include <sys/socket.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <deque>
#include <optional>

#include "api/http/message.hpp"
#include "common/clock.hpp"
#include "common/units.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt::transport {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using ErrorCode = boost::system::error_code;
using Steady = std::chrono::steady_clock;
using Stream = asio::posix::stream_descriptor;
using Parser = http::request_parser<http::string_body>;
using Text = std::shared_ptr<const std::string>;

inline constexpr std::uint32_t kMaxHeaderBytes = 8 * kKibibyte;
inline constexpr std::size_t kMaxBodyBytes = 64 * kKibibyte;
inline constexpr std::size_t kMaxDrainedBytes = 4 * kMebibyte;
inline constexpr Duration kRequestTimeout = 10s;
inline constexpr Duration kKeepAliveTimeout = 75s;
inline constexpr Duration kWriteTimeout = 10s;
inline constexpr Duration kDrainTimeout = 1s;

inline auto catching(ErrorCode& error) {
  return asio::redirect_error(asio::use_awaitable, error);
}

/// A response on its way out: its head, and how far Beast has come with it.
struct Outgoing {
  Outgoing(const HttpResponse& response, bool keep_alive, unsigned version = 11) {
    message.result(response.status);
    message.insert(http::field::cache_control, "no-store");
    message.insert("X-Content-Type-Options", "nosniff");
    if (const auto type = response.content_type; !type.empty())
      message.insert(http::field::content_type, {type.data(), type.size()});
    if (response.body && !response.rest) message.content_length(response.body->size());
    for (const auto& [name, value] : response.fields) message.insert(name, value);
    if (!keep_alive || version < 11) message.insert(http::field::connection, keep_alive ? "keep-alive" : "close");
  }

  http::response<http::buffer_body> message;
  http::response_serializer<http::buffer_body> serializer{message};
};

inline std::optional<HttpResponse> response_to(const ErrorCode& error) {
  if (error == http::error::header_limit || error == http::error::buffer_overflow)
    return problem_response(431, "too_large", why::headers_too_large());
  if (error == http::error::body_limit) return problem_response(413, "too_large", why::body_too_large());
  if (error == asio::error::operation_aborted) return problem_response(408, "bad_request", why::request_too_slow());
  if (error == asio::error::no_protocol_option) return problem_response(400, "bad_request", why::https_needed());
  if (error.category() != make_error_code(http::error::bad_method).category()) return std::nullopt;
  return problem_response(400, "bad_request", why::not_http(error.message()));
}

class Connection {
 public:
  /// `deadline_timer` is brought forward to this connection's deadline.
  Connection(asio::steady_timer& deadline_timer, int socket, Peer who)
      : stream(deadline_timer.get_executor(), socket),
        peer(std::move(who)),
        output_ready(deadline_timer.get_executor()),
        deadline_timer_(deadline_timer) {}

  /// Starts the first request's time, which includes the handshake if there is a `context`.
  awaitable<ErrorCode> open(asio::ssl::context* context) {
    ErrorCode error;
    expire_after(kRequestTimeout);
    if (context == nullptr) co_return error;
    co_await tls_.emplace(stream, *context).async_handshake(asio::ssl::stream_base::server, catching(error));
    if (!error) co_return error;
    tls_.reset();
    const bool plain_http =
        error.category() == asio::error::get_ssl_category() && ERR_GET_REASON(error.value()) == SSL_R_HTTP_REQUEST;
    co_return plain_http ? asio::error::no_protocol_option : asio::error::connection_aborted;
  }

  awaitable<ErrorCode> read_request(Parser& parser, bool first) {
    if (!first) expire_after(kKeepAliveTimeout);
    ErrorCode error;
    if (buffer_.size() == 0) error = co_await read_more();
    if (error) co_return error;
    if (!first) expire_after(kRequestTimeout);
    mid_request_ = true;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(kMaxBodyBytes);
    for (std::size_t header_bytes = 0; !error && !parser.is_done();) {
      const bool in_header = !parser.is_header_done();
      const std::size_t used = buffer_.size() > 0 ? parser.put(buffer_.data(), error) : 0;
      buffer_.consume(used);
      // Beast holds each read to its limit, but not always their sum.
      if (in_header && (header_bytes += used) > kMaxHeaderBytes) error = http::error::header_limit;
      if (error == http::error::need_more || (!error && used == 0)) {
        error = co_await read_more();
      } else if (!error && in_header && !parser.is_done() &&
                 boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
        Outgoing go_on({.status = 100}, true);
        error = co_await write(go_on, {});
      }
    }
    mid_request_ = false;
    co_return error;
  }

  /// Sends the next piece of a body, with the head before the first.
  awaitable<ErrorCode> write(Outgoing& out, std::string_view piece, bool more = false) {
    out.message.body() = {piece.empty() ? nullptr : const_cast<char*>(piece.data()), piece.size(), more};
    ErrorCode error;
    expire_after(kWriteTimeout);
    if (tls_) {
      co_await http::async_write(*tls_, out.serializer, catching(error));
    } else {
      co_await http::async_write(stream, out.serializer, catching(error));
    }
    co_return error == http::error::need_buffer ? ErrorCode() : error;
  }

  awaitable<void> refuse(HttpResponse refusal) {
    Outgoing out(refusal, false);
    co_await write(out, *refusal.body);
  }

  /// After the last response, tells a client under TLS that nothing was cut off.
  awaitable<void> finish() {
    ErrorCode ignored;
    expire_after(kDrainTimeout);
    if (tls_) co_await tls_->async_shutdown(catching(ignored));
  }

  // Closing with input unread would reset the connection, and the client would never see why it was refused.
  awaitable<void> reject(ErrorCode error) {
    const auto refusal = response_to(error);
    if (!refusal || !stream.is_open()) co_return;
    co_await refuse(*refusal);
    tls_.reset();
    ::shutdown(stream.native_handle(), SHUT_WR);
    expire_after(kDrainTimeout);
    error = {};
    for (std::size_t drained = 0; !error && drained < kMaxDrainedBytes; drained += buffer_.size()) {
      buffer_.clear();
      error = co_await read_more();
    }
  }

  /// Until `output_ready` is cancelled, or at most until `limit`.
  awaitable<void> wait_for_output(Steady::time_point limit = Steady::time_point::max()) {
    ErrorCode cancelled;
    deadline = Steady::time_point::max();
    output_ready.expires_at(limit);
    co_await output_ready.async_wait(catching(cancelled));
  }

  /// A request that has begun gets its answer first.
  void time_out() {
    ErrorCode ignored;
    if (!mid_request_) return close();
    stream.cancel(ignored);
  }

  void close() {
    ErrorCode ignored;
    stream.close(ignored);
    output_ready.cancel();
  }

  Stream stream;
  Peer peer;
  asio::steady_timer output_ready;
  Steady::time_point deadline = Steady::time_point::max();
  std::optional<HttpResponse> response;
  Subscription subscription;
  std::deque<std::pair<Text, bool>> messages;  ///< Each with whether it is replaceable.

 private:
  void expire_after(Duration span) {
    deadline = Steady::now() + span;
    if (deadline < deadline_timer_.expiry()) deadline_timer_.expires_at(deadline);
  }

  awaitable<ErrorCode> read_more() {
    constexpr std::size_t kLeastReadBytes = 1024;
    const std::size_t wanted = mid_request_ ? kMaxHeaderBytes : std::max(kLeastReadBytes, buffer_.capacity());
    const auto space = buffer_.prepare(std::min(wanted, buffer_.max_size() - buffer_.size()));
    if (space.size() == 0) co_return http::error::buffer_overflow;
    ErrorCode error;
    std::size_t count = 0;
    if (Steady::now() >= deadline) {
      error = asio::error::operation_aborted;  // The timer can cancel only a read that waits.
    } else if (tls_) {
      count = co_await tls_->async_read_some(space, catching(error));
    } else {
      count = co_await stream.async_read_some(space, catching(error));
    }
    buffer_.commit(count);
    co_return error;
  }

  std::optional<asio::ssl::stream<Stream&>> tls_;
  asio::steady_timer& deadline_timer_;
  boost::beast::flat_buffer buffer_{2 * std::size_t{kMaxHeaderBytes}};
  bool mid_request_ = false;
};

}  // namespace gpuwatt::transport
