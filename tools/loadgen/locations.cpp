#include "tools/loadgen/locations.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "collectors/hip/locations.hpp"
#include "common/files.hpp"
#include "common/shared_library.hpp"

namespace gpuwatt::loadgen {

std::vector<std::string> libraries_beside(const std::string& library, std::string_view prefix) {
  return versions_in(std::filesystem::path(library).parent_path(), prefix);
}

void preload_beside(const std::string& library, std::string_view prefix) {
  static_cast<void>(SharedLibrary::open(libraries_beside(library, prefix)));
}

std::vector<std::string> rocblas_candidates(const std::string& runtime_path) {
  auto paths = libraries_beside(runtime_path, "librocblas.so");
  // The pip ROCm SDK has the runtime in one package, and the libraries in another for each family of cards.
  const auto package = std::filesystem::path(runtime_path).parent_path().parent_path();
  if (package.filename() != "_rocm_sdk_core") return paths;
  for (const auto& family : versions_in(package.parent_path(), "_rocm_sdk_libraries")) {
    for (auto& path : versions_in(family + "/lib", "librocblas.so")) paths.push_back(std::move(path));
  }
  return paths;
}

std::vector<std::string> cuda_candidates(const std::vector<std::string>& python_environments, int major,
                                         std::string_view package, const std::string& soname) {
  std::vector<std::string> paths;
  for (const auto& environment : python_environments) {
    for (const auto& packages : python_package_folders(environment)) {
      paths.push_back(fmt::format("{}/nvidia/cu{}/lib/{}", packages, major, soname));
      paths.push_back(fmt::format("{}/nvidia/{}/lib/{}", packages, package, soname));
    }
    paths.push_back(fmt::format("{}/lib/{}", environment, soname));
  }
  paths.push_back("/usr/local/cuda/lib64/" + soname);
  std::erase_if(paths, [](const auto& path) { return !path_exists(path); });
  paths.push_back(soname);
  return paths;
}

}  // namespace gpuwatt::loadgen
