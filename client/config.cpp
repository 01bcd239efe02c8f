#include "client/config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/environment.hpp"
#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr const char* kDefaultSocket = "/run/gpuwatt/api.sock";
constexpr const char* kDefaultTokenPath = "/var/lib/gpuwatt/token";

Result<std::string> checked_token(std::string_view text, std::string_view origin) {
  const auto token = trim(text);
  if (token.empty() || !std::all_of(token.begin(), token.end(), [](char c) { return c > ' ' && c <= '~'; })) {
    return bad_input(fmt::format("{} does not hold a token, which is one word of ASCII", origin));
  }
  return std::string(token);
}

/// Windows tools start a file with a byte order mark, and PowerShell's `>` writes UTF-16.
Result<std::string> read_edited_file(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  auto text = read_file(path);
  if (!text) return text;
  if (text->starts_with("\xFF\xFE") || text->starts_with("\xFE\xFF"))
    return bad_input(fmt::format("{} is in UTF-16; save it as UTF-8", path));
  if (text->starts_with(kByteOrderMark)) text->erase(0, kByteOrderMark.size());
  return text;
}

Result<std::string> read_token(const std::string& path) {
  const auto text = read_edited_file(path);
  if (!text) return text.error();
  return checked_token(*text, path);
}

Result<std::string> given_token(const ConnectionOptions& options) {
  if (options.token && options.token_file) return bad_input("give --token or --token-file, not both");
  if (options.token) return checked_token(*options.token, "--token");
  if (options.token_file) return read_token(*options.token_file);
  if (const auto token = environment("GPUWATT_TOKEN")) return checked_token(*token, "GPUWATT_TOKEN");
  return std::string();
}

Status add_host(std::vector<ClientConfig>& daemons, std::string_view host) {
  const auto address = parse_daemon_address(host);
  if (!address) return address.error();
  daemons.push_back({.name = std::string(trim(host)), .addresses = {*address}});
  return {};
}

/// A line is a host and, if that host has a token of its own, the file that holds it.
Status add_hosts_line(std::vector<ClientConfig>& daemons, std::string_view line, const std::string& folder) {
  const auto gap = line.find_first_of(" \t");
  if (auto added = add_host(daemons, line.substr(0, gap)); !added || gap == std::string_view::npos) return added;
  const std::string path(trim(line.substr(gap)));
  const auto token = read_token(path.starts_with('/') ? path : folder + path);
  if (!token) return token.error();
  daemons.back().token = *token;
  return {};
}

Status add_hosts_file(std::vector<ClientConfig>& daemons, const std::string& path) {
  const auto text = read_edited_file(path);
  if (!text) return text.error();
  const std::size_t before = daemons.size();
  int number = 0;
  for (const auto whole : split(*text, '\n')) {
    ++number;
    const auto line = trim(whole.substr(0, whole.find('#')));
    if (line.empty()) continue;
    if (auto added = add_hosts_line(daemons, line, path.substr(0, path.rfind('/') + 1)); !added) {
      return bad_input(fmt::format("{}, line {}: {}", path, number, added.error().message()));
    }
  }
  if (daemons.size() == before) return bad_input(fmt::format("{} names no host", path));
  return {};
}

Result<std::vector<ClientConfig>> named_daemons(const ConnectionOptions& options) {
  auto hosts = options.hosts;
  auto socket = options.socket;
  const auto& file = options.hosts_file;
  if (hosts.empty() && !socket && !file) {
    if (const auto host = environment("GPUWATT_HOST")) hosts = {*host};
    if (hosts.empty()) socket = environment("GPUWATT_SOCKET");
  }
  std::vector<ClientConfig> daemons;
  if (socket == "") return bad_input("--socket needs a path");
  if (socket) daemons.push_back({.name = *socket, .addresses = {{.socket_path = *socket}}});
  for (const std::string& list : hosts) {
    for (const auto host : split(list, ',')) {
      if (auto added = add_host(daemons, host); !added) return added.error();
    }
  }
  if (file) {
    if (auto added = add_hosts_file(daemons, *file); !added) return added.error();
  }
  return daemons;
}

}  // namespace

Result<std::vector<ClientConfig>> find_daemons(const ConnectionOptions& options) {
  auto daemons = named_daemons(options);
  if (!daemons) return daemons;
  const auto token = given_token(options);
  if (!token) return token.error();
  if (daemons->empty()) {
    daemons->push_back(
        {.addresses = {{.socket_path = kDefaultSocket}, {.host = "127.0.0.1"}}, .token_path = kDefaultTokenPath});
  }
  const auto ca_file = options.ca_file ? options.ca_file : environment("GPUWATT_CA_FILE");
  for (ClientConfig& daemon : *daemons) {
    for (DaemonAddress& address : daemon.addresses) {
      if (!address.tls || !ca_file) continue;
      if (const auto readable = read_file(*ca_file); !readable) return bad_input(readable.error().message());
      address.ca_file = *ca_file;
    }
    if (daemon.token.empty()) daemon.token = *token;
  }
  return daemons;
}

}  // namespace gpuwatt
