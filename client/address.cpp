#include "client/address.hpp"

#include <fmt/format.h>

#include <cctype>

#include "common/curl.hpp"
#include "common/text.hpp"

namespace gpuwatt {

std::string DaemonAddress::authority() const {
  if (!socket_path.empty()) return "localhost";
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::string DaemonAddress::describe() const {
  return socket_path.empty() ? authority() : socket_path;
}

Result<DaemonAddress> parse_daemon_address(std::string_view text) {
  constexpr int kHttpsPort = 443;
  const std::string given(trim(text));
  if (given.starts_with("unix:") && given != "unix:") return DaemonAddress{.socket_path = given.substr(5)};
  auto url = parse_url(given.find("://") == std::string::npos ? "http://" + given : given);
  if (!url && url.error().fault != Fault::bad_input) return url.error();
  if (!url || given.ends_with(':') || url->port == "0" || !(url->user + url->query + url->fragment).empty())
    return bad_input(fmt::format("{} is not a host: write box, box:10210 or https://box:10443", quote(text)));

  DaemonAddress address{.host = url->host, .path_prefix = url->path, .tls = url->scheme == "https"};
  if (address.host.starts_with('[')) address.host = address.host.substr(1, address.host.size() - 2);
  if (!url->zone.empty()) address.host += "%" + url->zone;
  address.port = static_cast<int>(parse_integer(url->port).value_or(address.tls ? kHttpsPort : address.port));
  while (address.path_prefix.ends_with('/')) address.path_prefix.pop_back();
  return address;
}

std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text) {
    const bool plain =
        std::isalnum(byte) != 0 || std::string_view("-._~:,").find(static_cast<char>(byte)) != std::string_view::npos;
    encoded += plain ? fmt::format("{:c}", byte) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace gpuwatt
