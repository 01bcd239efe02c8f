#include "api/http/access.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/http/listener.hpp"
#include "common/text.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt {
namespace {

/// Takes the same time wherever the first difference is.
bool same_secret(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t i = 0; i < given.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

bool bears(const HttpRequest& request, const std::string& secret) {
  constexpr std::string_view kScheme = "bearer ";
  return !secret.empty() && to_lower(request.authorization.substr(0, kScheme.size())) == kScheme &&
         same_secret(trim(request.authorization.substr(kScheme.size())), secret);
}

std::string host_without_port(std::string_view host) {
  host = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  if (host.ends_with('.')) host.remove_suffix(1);
  return to_lower(host);
}

bool names_this_machine(const HttpRequest& request, const AccessRules& rules) {
  const std::string host = host_without_port(request.host);
  return request.host.empty() || is_loopback_address(host) || host == "localhost" || host.ends_with(".localhost") ||
         host == host_without_port(rules.hostname);
}

/// Behind a proxy, the socket's credentials are the proxy's.
bool from_local_user(const HttpRequest& request) {
  return request.peer.via == ListenerKind::socket && !request.forwarded;
}

Grant grant_without_token(const HttpRequest& request, const AccessRules& rules) {
  const Peer& peer = request.peer;
  if (from_local_user(request)) {
    return {peer.trusted ? Role::admin : Role::report, "user:" + peer.name, fmt::format("uid:{}", peer.uid)};
  }
  if (rules.reading_needs_token) return {Role::anyone};
  const bool local = peer.via == ListenerKind::loopback && !request.forwarded && names_this_machine(request, rules);
  return {local ? Role::read : Role::guest};
}

}  // namespace

Grant grant_for(const HttpRequest& request, const AccessRules& rules) {
  Grant grant = grant_without_token(request, rules);
  if (bears(request, rules.token)) {
    return {Role::admin, from_local_user(request) ? grant.actor : "token:" + request.peer.name, "token", true};
  }
  for (const NamedToken& token : rules.tokens) {
    if (!bears(request, token.secret) || token.role < grant.role) continue;
    return {token.role, fmt::format("token:{}@{}", token.name, request.peer.name), "token:" + token.name, true};
  }
  return grant;
}

HttpResponse deny(const HttpRequest& request, const AccessRules& rules, Role needed) {
  const Grant grant = grant_for(request, rules);
  if (grant.by_token) return problem_response(403, "forbidden", why::role_too_low(grant.role, needed));
  if (from_local_user(request))
    return problem_response(403, "forbidden", why::user_not_admin(request.peer.name, request.peer.name));
  const auto& missing = needed > Role::read ? why::token_needed_to_change : why::token_needed_to_read;
  Reason reason = (request.authorization.empty() ? missing : why::token_wrong)(rules.token_file);
  if (!grant.sees_names()) reason.withhold();
  HttpResponse response = problem_response(
      401, "unauthorized", reason,
      "send `Authorization: Bearer <token>`, or use the Unix socket as root or a member of the group gpuwatt");
  response.fields = {{"WWW-Authenticate", "Bearer"}};
  return response;
}

bool host_allowed(const HttpRequest& request, const AccessRules& rules) {
  // Over TLS, such a page fails on the certificate.
  if (request.peer.via != ListenerKind::loopback || request.peer.tls || names_this_machine(request, rules)) return true;
  return std::ranges::count(rules.allowed_hosts, host_without_port(request.host), host_without_port) > 0;
}

}  // namespace gpuwatt
