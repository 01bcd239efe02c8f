#include "tools/measure/job/visible_gpus.hpp"

#include <gmock/gmock.h>

#include "common/files.hpp"
#include "protocol/codec.hpp"
#include "tools/measure/gpu_list.hpp"

namespace gpuwatt::measure {
namespace {

TEST(VisibleGpusTest, AgreesWithTheTableThatThePythonPackageRuns) {
  const Json table = Json::parse(*read_file(TABLES "/visible_devices.json"));
  ASSERT_FALSE(table["cases"].empty());
  for (const Json& row : table["cases"]) {
    Variables variables;
    for (const auto& [name, value] : row["variables"].items()) variables[name] = value.get<std::string>();
    const auto box = decode<std::vector<GpuStatus>>(table["boxes"][row["box"].get<std::string>()]);
    const auto visible = visible_gpus(box, variables);
    EXPECT_EQ(visible ? Json(gpu_ids(*visible)) : Json(), row["visible"]) << row["about"];
  }
}

TEST(VisibleGpusTest, NoVariableChoosesNoCard) {
  EXPECT_THAT(*visible_gpus({{{.id = "a", .vendor = Vendor::amd}}}, {}), testing::IsEmpty());
}

}  // namespace
}  // namespace gpuwatt::measure
