#include "api/http/listener.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr int kSocketFlags = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_socket_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

Endpoint endpoint_of(int socket, decltype(::getsockname)* ask) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (ask(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0) {
    ::getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV);
  }
  return {host.data(), static_cast<int>(parse_integer(port.data()).value_or(0))};
}

std::string format_endpoint(const Endpoint& endpoint) {
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return fmt::format("{}:{}", ipv6 ? "[" + endpoint.host + "]" : endpoint.host, endpoint.port);
}

}  // namespace

Result<Endpoint> parse_endpoint(std::string_view text) {
  const auto colon = text.rfind(':');
  const auto port = colon == std::string_view::npos ? std::nullopt : parse_integer(text.substr(colon + 1));
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (!port || *port < 0 || *port > 65535 || host.find_first_of(bracketed ? "/ " : ":/ ") != std::string_view::npos) {
    return bad_input(fmt::format("{} is not HOST:PORT, such as 127.0.0.1:10210 or [::1]:10210", quote(text)));
  }
  return Endpoint{host.empty() ? "0.0.0.0" : std::string(host), static_cast<int>(*port)};
}

bool is_loopback_address(const std::string& text) {
  in_addr v4{};
  in6_addr v6{};
  if (::inet_pton(AF_INET, text.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return ::inet_pton(AF_INET6, text.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

Result<Listener> listen_on(const Endpoint& endpoint) {
  const auto failure = [&](std::string_view reason) {
    return Error{Fault::system, fmt::format("cannot listen on {}: {}", format_endpoint(endpoint), reason)};
  };
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int unresolved = ::getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &list);
  if (unresolved != 0) return failure(::gai_strerror(unresolved));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, ::freeaddrinfo);
  // Where a name has both kinds, clients that are told "localhost" and "127.0.0.1" should both get through.
  const addrinfo* chosen = list;
  for (const addrinfo* entry = list; entry != nullptr && chosen->ai_family != AF_INET; entry = entry->ai_next) {
    if (entry->ai_family == AF_INET) chosen = entry;
  }

  Descriptor socket(::socket(chosen->ai_family, kSocketFlags, 0));
  if (!socket && errno == EAFNOSUPPORT && endpoint.host == "::") return listen_on({"0.0.0.0", endpoint.port});
  if (!socket) return failure(errno_text(errno));
  if (chosen->ai_family == AF_INET6) set_socket_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set_socket_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  set_socket_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_socket_option(socket.get(), IPPROTO_IP, IP_FREEBIND, 1);  // The daemon starts before the network has addresses.
  if (::bind(socket.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return failure(errno == EADDRINUSE ? "the port is taken; is another gpuwattd running?" : errno_text(errno));
  }
  const Endpoint bound = endpoint_of(socket.get(), ::getsockname);
  return Listener{std::move(socket), is_loopback_address(bound.host) ? ListenerKind::loopback : ListenerKind::network,
                  format_endpoint(bound)};
}

Result<Listener> listen_on_socket(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return file_error("listen on", path, ENAMETOOLONG);
  path.copy(address.sun_path, path.size());
  const auto* const generic = reinterpret_cast<const sockaddr*>(&address);

  if (struct stat found{}; ::lstat(path.c_str(), &found) == 0) {
    if (!S_ISSOCK(found.st_mode))
      return bad_input(fmt::format("cannot listen on {}: it exists, and is no socket", path));
    const Descriptor probe(::socket(AF_UNIX, kSocketFlags, 0));
    if (::connect(probe.get(), generic, sizeof address) == 0 || errno == EAGAIN) {
      return Error{Fault::conflict, fmt::format("cannot listen on {}: another gpuwattd does", path)};
    }
    ::unlink(path.c_str());
  }
  if (const auto slash = path.rfind('/'); slash != std::string::npos) ::mkdir(path.substr(0, slash).c_str(), 0755);
  Descriptor socket(::socket(AF_UNIX, kSocketFlags, 0));
  if (!socket || ::bind(socket.get(), generic, sizeof address) != 0 || ::chmod(path.c_str(), 0666) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return file_error("listen on", path);
  }
  return Listener{std::move(socket), ListenerKind::socket, path};
}

std::string peer_address(int socket) {
  constexpr std::string_view kMappedIpv4 = "::ffff:";
  const std::string host = endpoint_of(socket, ::getpeername).host;
  return host.starts_with(kMappedIpv4) && host.find('.') != std::string::npos ? host.substr(kMappedIpv4.size()) : host;
}

}  // namespace gpuwatt
