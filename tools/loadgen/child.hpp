#pragma once

// The vendors' runtimes, compilers and BLAS libraries can all crash, abort or hang, so only a child process calls them.
// This is what the two sides say to each other, as JSON, and the child's side.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/sweeps.hpp"
#include "tools/loadgen/generator.hpp"

namespace gpuwatt::loadgen {

/// A child is started as: PROGRAM --generator-child TASK PATH...
/// The paths are the HIP runtime's file or, for CUDA, the Python environments to look in.
inline constexpr std::string_view kGeneratorChildFlag = "--generator-child";

struct ChildTask {
  bool hip = false;
  std::string workload;    ///< If empty, the child answers with an Inventory. If not, with a Progress after each batch.
  std::size_t device = 0;  ///< Its place in Inventory::devices.
  Multiplier multiplier = Multiplier::portable;

  GPUWATT_FIELDS(hip, workload, device, multiplier)
};

struct Inventory : GeneratorInfo {
  int version = 0;
  std::vector<RuntimeDevice> devices;

  GPUWATT_FIELDS_AFTER(GeneratorInfo, version, devices)
};

/// The first is sent once the kernels have passed their check.
struct Progress : GeneratorInfo {
  std::vector<std::string> notes;
  double steady_seconds = 0;
  double work = 0;  ///< Finished by then, in all.

  GPUWATT_FIELDS_AFTER(GeneratorInfo, notes, steady_seconds, work)
};

/// An Error, which is a child's last message.
struct ChildFailure {
  std::string failure;
  int fault = 0;

  GPUWATT_FIELDS(failure, fault)
};

/// For main(). Returns at once, with nothing, unless this process was started as such a child.
std::optional<int> run_generator_child(int argc, char** argv);

}  // namespace gpuwatt::loadgen
