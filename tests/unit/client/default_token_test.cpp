#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>

#include "client/client.hpp"
#include "common/files.hpp"
#include "tests/unit/common/temp_folder.hpp"

namespace gpuwatt {
namespace {

/// What the default daemon's port receives for a change, if the socket is missing and `uid` listens there.
std::string request_received_by(uid_t uid) {
  const TempFolder folder;
  const std::string token_path = folder.path() + "/token";
  EXPECT_TRUE(replace_file(token_path, "secret\n", 0600));
  const Descriptor listener(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  EXPECT_TRUE(::fchown(listener.get(), uid, -1) == 0 && ::bind(listener.get(), generic, size) == 0 &&
              ::listen(listener.get(), 1) == 0 && ::getsockname(listener.get(), generic, &size) == 0);

  const Client client({.addresses = {{.socket_path = folder.path() + "/api.sock"},
                                     {.host = "127.0.0.1", .port = ntohs(address.sin_port)}},
                       .token_path = token_path});
  const auto call = std::async(std::launch::async, [&] { return client.delete_policy("quiet"); });
  const Descriptor connection(::accept(listener.get(), nullptr, nullptr));
  std::array<char, 4096> request{};
  ::recv(connection.get(), request.data(), request.size() - 1, 0);
  return request.data();
}

TEST(DefaultToken, GoesToAPortOfTheFilesOwner) {
  EXPECT_THAT(request_received_by(::geteuid()), testing::HasSubstr("Authorization: Bearer secret\r\n"));
}

TEST(DefaultToken, DoesNotGoToAPortOfAnotherUser) {
  if (::geteuid() != 0) GTEST_SKIP() << "acting as another user needs root";
  EXPECT_THAT(request_received_by(65534),
              testing::AllOf(testing::StartsWith("DELETE"), testing::Not(testing::HasSubstr("secret"))));
}

}  // namespace
}  // namespace gpuwatt
