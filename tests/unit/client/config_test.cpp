#include "client/config.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

namespace gpuwatt {
namespace {

TEST(DaemonAddress, ReadsEachFormOfHost) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"box", "box:10210"},     {"box:9", "box:9"},     {"http://box:9/", "box:9"},         {"HTTPS://box", "box:443"},
      {"[::1]", "[::1]:10210"}, {"[::1]:9", "[::1]:9"}, {"unix:/tmp/a.sock", "/tmp/a.sock"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(parse_daemon_address(text)->describe(), expected);
  EXPECT_EQ(parse_daemon_address("http://box/gpu/")->path_prefix, "/gpu");
  for (const char* text : {"", "box:", "box:0", "box:65536", "::1", "a b", "me@box", "box/a\r\nb", "unix:"}) {
    EXPECT_FALSE(parse_daemon_address(text)) << text;
  }
}

class Daemons : public testing::Test {
 protected:
  void SetUp() override { TearDown(); }
  void TearDown() override {
    for (const char* name : {"GPUWATT_HOST", "GPUWATT_SOCKET", "GPUWATT_TOKEN"}) unsetenv(name);
  }
  static ClientConfig first(const ConnectionOptions& options = {}) { return find_daemons(options)->front(); }
};

TEST_F(Daemons, DefaultToTheSocketAndThenLoopback) {
  const ClientConfig daemon = first();
  ASSERT_EQ(daemon.addresses.size(), 2U);
  EXPECT_EQ(daemon.addresses[0].describe(), "/run/gpuwatt/api.sock");
  EXPECT_EQ(daemon.addresses[1].describe(), "127.0.0.1:10210");
  EXPECT_EQ(daemon.token_path, "/var/lib/gpuwatt/token");
}

TEST_F(Daemons, NeverSendThisBoxsTokenToOneThatWasNamed) {
  EXPECT_EQ(first({.hosts = {"box"}}).token_path, "");
  EXPECT_EQ(first({.socket = "/tmp/a.sock"}).token_path, "");
  setenv("GPUWATT_HOST", "box", 1);
  EXPECT_EQ(first().token_path, "");
}

TEST_F(Daemons, PreferTheCommandLineToTheEnvironment) {
  setenv("GPUWATT_HOST", "box", 1);
  setenv("GPUWATT_TOKEN", "old", 1);
  EXPECT_EQ(first().name, "box");
  EXPECT_EQ(first().token, "old");
  const ClientConfig daemon = first({.socket = "/tmp/a.sock", .token = "new"});
  EXPECT_EQ(daemon.name, "/tmp/a.sock");
  EXPECT_EQ(daemon.token, "new");
}

TEST_F(Daemons, RefuseATokenThatWouldBreakTheRequestWithoutShowingIt) {
  const auto daemons = find_daemons({.token = "secret\r\nword"});
  ASSERT_FALSE(daemons);
  EXPECT_EQ(daemons.error().message().find("secret"), std::string::npos);
}

}  // namespace
}  // namespace gpuwatt
