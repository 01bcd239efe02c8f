#include "collectors/hip/locations.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectors/isolated/trust.hpp"
#include "collectors/registry.hpp"
#include "tests/unit/common/temp_folder.hpp"

namespace gpuwatt {
namespace {

using PathList = std::vector<std::string>;

TEST(Locations, TheSelectedRocmComesFirstAndThenTheNewest) {
  ::unsetenv("ROCM_PATH");
  const TempFolder opt;
  for (const char* file : {"rocm-7.2.0/lib/x", "rocm-7.10.0/lib/x", "rocm/lib/x", "rocm-6.4/bin/x"})
    opt.write(file, "");
  EXPECT_EQ(rocm_library_folders(opt.path()),
            (PathList{opt / "rocm/lib", opt / "rocm-7.10.0/lib", opt / "rocm-7.2.0/lib"}));
}

TEST(Locations, AVirtualEnvironmentIsFoundByItsFolderOrItsInterpreter) {
  const TempFolder venv;
  const PathList expected{venv / "lib/python3.12/site-packages/_rocm_sdk_core/lib/libamdhip64.so.7",
                          venv / "lib/python3.12/site-packages/torch/lib/libamdhip64.so"};
  for (const auto& file : expected) venv.write(file.substr(venv.path().size() + 1), "");
  venv.write("pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = false\n");
  venv.write("bin/activate", "");
  venv.write("elsewhere/python3.12", "");
  std::filesystem::create_symlink(venv / "elsewhere/python3.12", venv / "bin/python");
  std::filesystem::create_directory_symlink("lib", venv / "lib64");

  EXPECT_EQ(python_hip_libraries(venv.path()), expected);
  EXPECT_EQ(named_hip_libraries(venv / "bin/python"), expected);
  EXPECT_EQ(named_hip_libraries(expected[1]), PathList{expected[1]});
  EXPECT_EQ(python_hip_libraries(venv / "missing"), PathList{});
}

TEST(Locations, OnlyANewerCxxLibraryIsPreloaded) {
  const TempFolder prefix;
  for (const std::string version : {"0.9", "0.100"}) {
    const auto file = "libstdc++.so.6." + version;
    prefix.write((version + "/").append(file), "");
    std::filesystem::create_symlink(file, prefix / (version + "/libstdc++.so.6"));
  }
  EXPECT_EQ(newer_cxx_library_beside(prefix / "0.100/libamdhip64.so.6"), prefix / "0.100/libstdc++.so.6");
  EXPECT_EQ(newer_cxx_library_beside(prefix / "0.9/libamdhip64.so.6"), "");
  EXPECT_EQ(newer_cxx_library_beside(prefix / "libamdhip64.so.6"), "");
}

TEST(Trust, RootSkipsALibraryThatOthersCouldReplace) {
  if (::geteuid() != 0) GTEST_SKIP() << "needs root";
  const TempFolder folder;
  folder.write("lib/libamdhip64.so.6", "");
  ::chmod(folder.path().c_str(), 0777);
  const auto trusted = isolated::keep_trusted({folder / "lib/libamdhip64.so.6", "libamdhip64.so.6", "/etc/passwd"});
  EXPECT_EQ(trusted.libraries, (PathList{"libamdhip64.so.6", "/etc/passwd"}));
  EXPECT_TRUE(trusted.refusal.ends_with("can change " + folder.path())) << trusted.refusal;
}

std::string collectors_for(const std::vector<std::string>& names, const CollectorOptions& options) {
  const auto collectors = make_collectors(names, options);
  if (!collectors) return collectors.error().message();
  std::string text;
  for (const auto& collector : *collectors) text += collector->name() + " ";
  return text;
}

TEST(Registry, AutoTakesHipOnlyUnderWslAndOnlyAmdgpuForATreeOfFiles) {
  const TempFolder dev;
  EXPECT_EQ(collectors_for({"auto"}, {.dev_root = dev.path()}), "amdgpu nvml ");
  dev.write("dxg", "");
  EXPECT_EQ(collectors_for({"auto"}, {.dev_root = dev.path()}), "amdgpu hip+wsl nvml ");
  EXPECT_EQ(collectors_for({"auto"}, {.sysfs_root = "/tmp/sys", .dev_root = dev.path()}), "amdgpu ");
  EXPECT_EQ(collectors_for({"auto"}, {.dev_root = dev.path(), .simulated = true}), "amdgpu ");
}

TEST(Registry, AmdgpuComesFirstAndBadNamesAreRefused) {
  EXPECT_EQ(collectors_for({"hip", "amdgpu", "hip"}, {}), "amdgpu hip ");
  EXPECT_EQ(collectors_for({"nvlm"}, {}), "unknown collector 'nvlm': did you mean 'nvml'?");
  EXPECT_FALSE(make_collectors({"auto", "hip"}, {}));
  EXPECT_FALSE(make_collectors({}, {}));
}

}  // namespace
}  // namespace gpuwatt
