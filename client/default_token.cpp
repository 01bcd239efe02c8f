#include "client/default_token.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

/// The owners of the sockets that listen on a TCP port of this machine, at any address.
std::vector<std::int64_t> listener_uids(int port) {
  constexpr std::size_t kAddressColumn = 1, kStateColumn = 3, kUidColumn = 7;
  constexpr std::string_view kListening = "0A";
  const std::string port_suffix = fmt::format(":{:04X}", port);
  std::vector<std::int64_t> uids;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    const auto table = read_file(path);
    if (!table && table.error().fault == Fault::not_found) continue;
    if (!table) return {};
    for (const auto line : split(*table, '\n')) {
      auto columns = split(line, ' ');
      std::erase(columns, "");
      if (columns.size() > kUidColumn && columns[kStateColumn] == kListening &&
          columns[kAddressColumn].ends_with(port_suffix)) {
        uids.push_back(parse_integer(columns[kUidColumn]).value_or(-1));
      }
    }
  }
  return uids;
}

}  // namespace

std::string default_token_for(const DaemonAddress& address, const std::string& path) {
  struct stat file {};
  const auto token = read_token_file(path);
  if (!token || ::stat(path.c_str(), &file) != 0) return {};
  // Only root can make the default socket, in /run.
  if (address.socket_path.empty()) {
    const auto uids = listener_uids(address.port);
    if (uids.empty() || !std::ranges::all_of(uids, [&](auto uid) { return uid == 0 || uid == file.st_uid; })) return {};
  }
  return *token;
}

}  // namespace gpuwatt
