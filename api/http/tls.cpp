#include "api/http/tls.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "common/files.hpp"
#include "common/shared_library.hpp"

namespace gpuwatt {
namespace {

// clang-format off
#define GPUWATT_OPENSSL_FUNCTIONS(X) \
  X(ASN1_TIME_to_tm) X(ERR_clear_error) X(ERR_peek_error) X(ERR_reason_error_string) X(SSL_CTX_check_private_key) \
  X(SSL_CTX_ctrl) X(SSL_CTX_free) X(SSL_CTX_get0_certificate) X(SSL_CTX_new) X(SSL_CTX_set_default_passwd_cb) \
  X(SSL_CTX_set_options) X(SSL_CTX_use_PrivateKey_file) X(SSL_CTX_use_certificate_chain_file) X(SSL_free) \
  X(SSL_get_error) X(SSL_new) X(SSL_read) X(SSL_set_accept_state) X(SSL_set_fd) X(SSL_shutdown) X(SSL_write) \
  X(TLS_server_method) X(X509_get0_notAfter)
// clang-format on
#define GPUWATT_OPENSSL_MEMBER(name) decltype(::name)* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
#define GPUWATT_OPENSSL_BIND(name) complete = library->bind(#name, functions.name) && complete;

struct OpenSsl {
  GPUWATT_OPENSSL_FUNCTIONS(GPUWATT_OPENSSL_MEMBER)
};

Result<OpenSsl> open_openssl() {
  const auto library = SharedLibrary::open({fmt::format("libssl.so.{}", OPENSSL_SHLIB_VERSION)});
  if (!library) return Error{Fault::system, "TLS needs OpenSSL: " + library.error().message()};
  OpenSsl functions;
  bool complete = true;
  GPUWATT_OPENSSL_FUNCTIONS(GPUWATT_OPENSSL_BIND)
  if (!complete) return Error{Fault::system, library->path() + " lacks functions that TLS needs"};
  return functions;
}

const Result<OpenSsl>& openssl() {
  static const Result<OpenSsl> kLoaded = open_openssl();
  return kLoaded;
}

/// The first cause that OpenSSL has noted.
Error tls_file_error(std::string_view what, const std::string& file) {
  const auto code = openssl()->ERR_peek_error();
  if (ERR_SYSTEM_ERROR(code)) return file_error("read", file, ERR_GET_REASON(code));
  const char* const reason = openssl()->ERR_reason_error_string(code);
  return bad_input(fmt::format("{} does not hold {} ({})", file, what, reason != nullptr ? reason : "no reason given"));
}

WallTime wall_time_of(const ASN1_TIME* time) {
  std::tm parts{};
  openssl()->ASN1_TIME_to_tm(time, &parts);
  return WallTime(std::chrono::seconds(::timegm(&parts)));
}

int size_for_openssl(std::size_t size) {
  return static_cast<int>(std::min<std::size_t>(size, INT_MAX));
}

}  // namespace

Result<TlsIdentity> TlsIdentity::load(const std::string& certificate_file, const std::string& key_file) {
  if (!openssl()) return openssl().error();
  const OpenSsl& ssl = *openssl();
  const std::shared_ptr<SSL_CTX> owner(ssl.SSL_CTX_new(ssl.TLS_server_method()), ssl.SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  if (context == nullptr) return Error{Fault::system, "OpenSSL cannot be set up: check its openssl.cnf"};
  ssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  ssl.SSL_CTX_ctrl(context, SSL_CTRL_MODE, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS, nullptr);
  ssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, nullptr);  // Tickets take no memory.
  ssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  ssl.SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });  // It would ask the terminal.

  ssl.ERR_clear_error();
  if (ssl.SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()) != 1) {
    return tls_file_error("a usable certificate in PEM", certificate_file);
  }
  if (ssl.SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      ssl.SSL_CTX_check_private_key(context) != 1) {
    return tls_file_error(fmt::format("the key of {}, in PEM and without a passphrase", certificate_file), key_file);
  }
  const X509* const certificate = ssl.SSL_CTX_get0_certificate(context);
  return TlsIdentity{owner, wall_time_of(ssl.X509_get0_notAfter(certificate))};
}

TlsSession::TlsSession(const TlsIdentity& identity, int socket)
    : ssl_(openssl()->SSL_new(identity.context.get()), openssl()->SSL_free) {
  if (!ssl_ || openssl()->SSL_set_fd(ssl_.get(), socket) != 1) throw std::bad_alloc();
  openssl()->SSL_set_accept_state(ssl_.get());
}

TlsSession::Step TlsSession::read(std::span<char> space) {
  openssl()->ERR_clear_error();
  return step_of(openssl()->SSL_read(ssl_.get(), space.data(), size_for_openssl(space.size())));
}

TlsSession::Step TlsSession::write(std::string_view bytes) {
  openssl()->ERR_clear_error();
  return step_of(openssl()->SSL_write(ssl_.get(), bytes.data(), size_for_openssl(bytes.size())));
}

void TlsSession::shut_down() {
  openssl()->SSL_shutdown(ssl_.get());
}

TlsSession::Step TlsSession::step_of(int result) const {
  if (result > 0) return {State::done, static_cast<std::size_t>(result)};
  const int error = openssl()->SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return {State::wants_read};
  if (error == SSL_ERROR_WANT_WRITE) return {State::wants_write};
  return {ERR_GET_REASON(openssl()->ERR_peek_error()) == SSL_R_HTTP_REQUEST ? State::plain_http : State::failed};
}

}  // namespace gpuwatt
