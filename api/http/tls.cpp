#include "api/http/tls.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <ctime>

#include "common/files.hpp"

namespace gpuwatt {
namespace {

/// The first cause that OpenSSL has noted.
Error tls_file_error(std::string_view what, const std::string& file) {
  const auto code = ERR_peek_error();
  if (ERR_SYSTEM_ERROR(code)) return file_error("read", file, ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return bad_input(fmt::format("{} does not hold {} ({})", file, what, reason != nullptr ? reason : "no reason given"));
}

}  // namespace

Result<TlsIdentity> TlsIdentity::load(const std::string& certificate_file, const std::string& key_file) {
  const std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  if (context == nullptr) return Error{Fault::system, "OpenSSL cannot be set up: check its openssl.cnf"};
  // openssl.cnf may have asked for more.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);  // Tickets take no memory.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });  // It would ask the terminal.

  ERR_clear_error();
  if (SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()) != 1) {
    return tls_file_error("a usable certificate in PEM", certificate_file);
  }
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return tls_file_error(fmt::format("the key of {}, in PEM and without a passphrase", certificate_file), key_file);
  }
  std::tm end{};
  ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context)), &end);
  return TlsIdentity{owner, WallTime(std::chrono::seconds(::timegm(&end)))};
}

}  // namespace gpuwatt
