#pragma once

// One client's socket, plain or under TLS, and HTTP/1.1 on it. For server.cpp alone, since Asio is slow to compile.

#include <utility>  // Boost 1.74's Asio needs it first.

#if defined(__clang__) && !defined(BOOST_ASIO_HAS_CO_AWAIT)  // It does not know that Clang has standard coroutines.
#define BOOST_ASIO_HAS_CO_AWAIT 1
#define BOOST_ASIO_HAS_STD_COROUTINE 1
#endif

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <deque>
#include <optional>

#include "api/http/message.hpp"
#include "api/http/tls.hpp"
#include "common/clock.hpp"
#include "common/units.hpp"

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

inline std::string head_of(const HttpResponse& response, bool keep_alive) {
  std::string head = fmt::format("HTTP/1.1 {} {}\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
                                 response.status, reason_phrase(response.status));
  if (!response.content_type.empty()) head += fmt::format("Content-Type: {}\r\n", response.content_type);
  if (response.body) head += fmt::format("Content-Length: {}\r\n", response.body->size());
  for (const auto& [name, value] : response.fields) head += fmt::format("{}: {}\r\n", name, value);
  return head + response.headers + (keep_alive ? "Connection: keep-alive\r\n\r\n" : "Connection: close\r\n\r\n");
}

inline std::optional<HttpResponse> response_to(const ErrorCode& error) {
  if (error == http::error::header_limit || error == http::error::buffer_overflow) {
    return problem_response(431, "too_large", "a request's headers may take 8 KiB at most");
  }
  if (error == http::error::body_limit) return problem_response(413, "too_large", "a body may take 64 KiB at most");
  if (error == asio::error::no_protocol_option) return problem_response(400, "bad_request", "this port needs https://");
  if (error.category() != make_error_code(http::error::bad_method).category()) return std::nullopt;
  return problem_response(400, "bad_request",
                          fmt::format("this is not HTTP/1.1 ({}); TLS is on tls_listen alone", error.message()));
}

class Connection {
 public:
  /// `deadline_timer` is brought forward to this connection's deadline.
  Connection(asio::steady_timer& deadline_timer, int socket, Peer who)
      : stream(deadline_timer.get_executor(), socket),
        peer(std::move(who)),
        output_ready(deadline_timer.get_executor()),
        deadline_timer_(deadline_timer) {}

  /// A first request's time includes the TLS handshake.
  awaitable<ErrorCode> read_request(Parser& parser, bool first) {
    expire_after(first ? kRequestTimeout : kKeepAliveTimeout);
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
        send_if_possible("HTTP/1.1 100 Continue\r\n\r\n");
      }
    }
    mid_request_ = false;
    co_return error;
  }

  awaitable<ErrorCode> write(std::string_view head, std::string_view body = {}) {
    ErrorCode error;
    expire_after(kWriteTimeout);
    if (!tls) {
      const std::array<asio::const_buffer, 2> parts{asio::buffer(head.data(), head.size()),
                                                    asio::buffer(body.data(), body.size())};
      co_await asio::async_write(stream, parts, catching(error));
      co_return error;
    }
    while (!error && !(head.empty() && body.empty())) {
      std::string_view& part = head.empty() ? body : head;
      const TlsSession::Step step = tls->write(part);
      part.remove_prefix(step.bytes);
      error = co_await follow(step.state);
    }
    co_return error;
  }

  /// Sends a final response without waiting. It is lost if the socket's buffer is full.
  void send_if_possible(const HttpResponse& last) { send_if_possible(head_of(last, false) + *last.body); }

  // Closing with input unread would reset the connection, and the client would never see why it was refused.
  awaitable<void> reject(ErrorCode error) {
    const auto refusal = response_to(error);
    if (!refusal) co_return;
    send_if_possible(*refusal);
    end_tls();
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

  void time_out() {
    if (mid_request_) send_if_possible(problem_response(408, "bad_request", "a request must arrive within 10 s"));
    close();
  }

  void close() {
    ErrorCode ignored;
    end_tls();
    stream.close(ignored);
    output_ready.cancel();
  }

  Stream stream;
  Peer peer;
  std::optional<TlsSession> tls;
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
    if (!tls) count = co_await stream.async_read_some(space, catching(error));
    while (count == 0 && !error) {
      const TlsSession::Step step = tls->read({static_cast<char*>(space.data()), space.size()});
      count = step.bytes;
      error = co_await follow(step.state);
    }
    buffer_.commit(count);
    co_return error;
  }

  /// Waits for what a step of TLS asks. After one that is done, it gives the other connections their turn.
  awaitable<ErrorCode> follow(TlsSession::State state) {
    using State = TlsSession::State;
    ErrorCode error;
    if (state == State::done) {
      co_await asio::post(stream.get_executor(), asio::use_awaitable);
    } else if (state == State::wants_read || state == State::wants_write) {
      const auto event = state == State::wants_read ? Stream::wait_read : Stream::wait_write;
      co_await stream.async_wait(event, catching(error));
    } else {
      tls.reset();
    }
    if (!tls) error = state == State::plain_http ? asio::error::no_protocol_option : asio::error::connection_aborted;
    co_return error;
  }

  void send_if_possible(std::string_view bytes) {
    if (tls) {
      tls->write(bytes);
    } else {
      ::send(stream.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
  }

  void end_tls() {
    if (tls) tls->shut_down();
    tls.reset();
  }

  asio::steady_timer& deadline_timer_;
  boost::beast::flat_buffer buffer_{2 * std::size_t{kMaxHeaderBytes}};
  bool mid_request_ = false;
};

}  // namespace gpuwatt::transport
