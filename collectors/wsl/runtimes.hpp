#pragma once

#include "collectors/isolated/probe.hpp"

namespace gpuwatt {

/// Microsoft's way into the Windows GPU driver. It comes with WSL and needs no ROCm. NVIDIA's adapters are left to
/// NVML.
extern const isolated::Runtime kDxcoreRuntime;

/// AMD SMI as built for WSL. It gives watts.
extern const isolated::Runtime kAmdsmiRuntime;
inline constexpr std::string_view kAmdsmiPackage = "rocdxg-amd-smi-lib";

/// AMD's layer between ROCm and libdxcore. Builds that export rocdxg_smi_* give watts too.
extern const isolated::Runtime kRocdxgRuntime;

}  // namespace gpuwatt
