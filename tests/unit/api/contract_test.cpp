// Holds the daemon's own tables to the OpenAPI document, from which the end-to-end tests walk every route and role.

#include <gmock/gmock.h>

#include <regex>
#include <set>

#include "api/routes/table.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace embedded {
std::string_view openapi_json();
}
namespace {

const Json& document() {
  static const Json kDocument = Json::parse(embedded::openapi_json());
  return kDocument;
}

std::string describe(std::string_view method, std::string_view path, std::string_view role,
                     const std::set<std::string>& parameters) {
  return fmt::format("{} {} needs {}, takes {}", to_lower(method), path, role, Json(parameters).dump());
}

TEST(OpenApi, HasEveryRouteWithItsRoleAndParameters) {
  std::set<std::string> served{describe("GET", "", "anyone", {})};  // The page.
  for (const Route& route : route_table()) {
    served.insert(
        describe(route.method, route.path, name_of(route.role), {route.parameters.begin(), route.parameters.end()}));
  }
  std::set<std::string> documented;
  for (const auto& [path, item] : document()["paths"].items()) {
    for (const auto& [method, operation] : item.items()) {
      if (method == "parameters") continue;
      std::set<std::string> parameters;
      for (Json parameter : operation.value("parameters", Json::array())) {
        if (parameter.contains("$ref"))
          parameter = document()[Json::json_pointer(parameter.value("$ref", "").substr(1))];
        if (parameter["in"] == "query") parameters.insert(parameter.value("name", ""));
      }
      const auto pattern = std::regex_replace(path.substr(1), std::regex(R"(\{\w+\}|\ball\b)"), "*");
      documented.insert(describe(method, pattern, operation.value("x-role", "no x-role"), parameters));
    }
  }
  EXPECT_THAT(documented, testing::ContainerEq(served));
}

TEST(OpenApi, ListsEveryEventType) {
  constexpr auto kNames = names_of(EventType());
  const auto listed = document()["components"]["schemas"]["EventType"]["anyOf"][0]["enum"].get<std::set<std::string>>();
  EXPECT_THAT(listed, testing::ContainerEq(std::set<std::string>(kNames.begin() + 1, kNames.end())));
}

TEST(Routes, NoneButAGetIsOpenToAGuest) {
  for (const Route& route : route_table()) EXPECT_TRUE(route.method == "GET" || route.role > Role::guest) << route.path;
}

struct LaterReply {
  std::string text = "secret";
  std::vector<std::optional<std::string>> texts{"secret"};
  Json extra{{"secret", 1}};
  double watts = 210;

  GPUWATT_FIELDS(text, texts, extra, watts)
};

TEST(Privacy, TheTextOfANewTypeIsPrivateUntilItIsListed) {
  EXPECT_EQ(json_for(LaterReply(), false), R"({"text":"","texts":[""],"extra":{},"watts":210})");
}

TEST(Privacy, NotesAndTroubleAreWithheldButTheCardIsNot) {
  GpuList list{{{Gpu{.id = "0000:03:00.0", .name = "R9700"}}}, {{"hip", "/home/secret/libamdhip64.so crashed"}}};
  list.gpus[0].trouble = "it printed: secret";
  list.gpus[0].processes = {{.pid = 7, .name = "secret.py", .user = "secret"}};
  const std::string shown = json_for(list, false);
  EXPECT_THAT(shown, testing::Not(testing::HasSubstr("secret")));
  for (const char* kept : {"0000:03:00.0", "R9700", "\"hip\"", "\"pid\":7"})
    EXPECT_THAT(shown, testing::HasSubstr(kept));
}

}  // namespace
}  // namespace gpuwatt
