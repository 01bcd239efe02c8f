#include "daemon/notify/target.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "common/curl.hpp"

namespace gpuwatt::notify {
namespace {

bool is_wanted(const Json& events, EventType type, bool quiet) {
  return parse_target("phone", {{"url", "http://127.0.0.1:1/"}, {"events", events}})
      ->wants({.type = type, .quiet = quiet});
}

TEST(Target, AQuietEventGoesOnlyWhereItsTypeIsNamed) {
  EXPECT_TRUE(is_wanted(nullptr, EventType::job_ended, false));
  EXPECT_FALSE(is_wanted(nullptr, EventType::job_ended, true));
  EXPECT_FALSE(is_wanted("default, cap_set", EventType::job_ended, true));
  EXPECT_TRUE(is_wanted("default, Job-Ended", EventType::job_ended, true));
  EXPECT_TRUE(is_wanted("all", EventType::job_ended, true));
  EXPECT_FALSE(is_wanted("cap_set", EventType::overheating, false));
}

TEST(Transfer, OutlivesABrokenPipeAndLeavesTheSignalAsItWas) {
  Transfer transfer(*libcurl(), "http://127.0.0.1:1/", "");
  const curl_opensocket_callback break_pipe = [](void*, curlsocktype, curl_sockaddr*) {
    std::raise(SIGPIPE);
    return CURL_SOCKET_BAD;
  };
  transfer.set(CURLOPT_OPENSOCKETFUNCTION, break_pipe);
  const auto before = std::signal(SIGPIPE, SIG_DFL);
  EXPECT_EQ(transfer.perform([](std::string_view) { return true; }), CURLE_COULDNT_CONNECT);
  EXPECT_EQ(std::signal(SIGPIPE, before), SIG_DFL);
  sigset_t blocked{};
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  EXPECT_EQ(sigismember(&blocked, SIGPIPE), 0);
}

}  // namespace
}  // namespace gpuwatt::notify
