#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "common/environment.hpp"
#include "common/text.hpp"
#include "tools/doctor/checks.hpp"

namespace gpuwatt::doctor {
namespace {

void check_stalling_variables(Diagnosis& diagnosis) {
  const bool gfx1201 = std::ranges::count(diagnosis.gpus, "gfx1201", &Gpu::architecture) > 0;
  const auto level = gfx1201 ? Level::warning : Level::note;
  if (environment("PYTORCH_TUNABLEOP_ENABLED") == "1" && environment("PYTORCH_TUNABLEOP_TUNING") != "0") {
    diagnosis.add(level, "tunableop",
                  "PYTORCH_TUNABLEOP_ENABLED=1 benchmarks every new matrix shape. With variable shapes (image buckets, "
                  "unpadded text) that never ends, and training on gfx1201 stalls",
                  "Unset it, or set PYTORCH_TUNABLEOP_TUNING=0 to use only the results already saved.");
  }
  if (environment("TORCH_BLAS_PREFER_HIPBLASLT") == "1") {
    diagnosis.add(
        level, "hipblaslt",
        "TORCH_BLAS_PREFER_HIPBLASLT=1 sends matrix products to hipBLASLt, which can stall gfx1201 for minutes "
        "on shapes that it has no kernel for",
        "If steps stall, set it to 0 to use rocBLAS.");
  }
}

void check_gfx_override(Diagnosis& diagnosis) {
  const auto value = environment("HSA_OVERRIDE_GFX_VERSION");
  if (!value) return;
  // "10.3.0" stands for gfx1030. Code for another chip of the same generation often runs; for another one it cannot.
  const auto generation = "gfx" + value->substr(0, value->find('.'));
  const auto known = [](const Gpu& gpu) { return gpu.architecture.starts_with("gfx"); };
  const auto fits = [&](const Gpu& gpu) { return gpu.architecture.starts_with(generation); };
  if (std::ranges::none_of(diagnosis.gpus, known) || std::ranges::any_of(diagnosis.gpus, fits)) return;
  diagnosis.add(Level::problem, "gfx_override",
                fmt::format("HSA_OVERRIDE_GFX_VERSION={} makes ROCm run code for another generation of GPU", *value),
                "Unset it, and look for it in ~/.bashrc and in launch scripts.");
}

void check_hiding_variables(Diagnosis& diagnosis) {
  for (const char* name : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    const char* const value = std::getenv(name);
    if (value == nullptr) continue;
    const auto first = parse_integer(split(value, ',').front());
    const bool hides_all = *value == '\0' || (first && (*first < 0 || *first >= std::ssize(diagnosis.gpus)));
    diagnosis.add(hides_all ? Level::warning : Level::note, "visible_devices",
                  fmt::format("{}={} {}", name, quote(value),
                              hides_all ? "selects no GPU" : "limits which GPUs programs see; gpuwatt ignores it"),
                  "Unset it to let programs see every GPU.");
  }
}

void check_shim_on_path(Diagnosis& diagnosis) {
  const auto program = find_on_path("nvidia-smi");
  if (std::error_code missing; std::filesystem::canonical(program, missing).filename() != "gpuwatt") return;
  diagnosis.add(Level::note, "shim_on_path",
                fmt::format("{} is gpuwatt's stand-in. Installers that find it choose CUDA builds", program),
                "Take its folder off PATH before installing torch.");
}

}  // namespace

void check_variables(Diagnosis& diagnosis) {
  diagnosis.section = "Environment variables";
  const auto before = diagnosis.findings.size();
  check_stalling_variables(diagnosis);
  check_gfx_override(diagnosis);
  check_hiding_variables(diagnosis);
  check_shim_on_path(diagnosis);
  if (diagnosis.has_rocdxg && environment("HSA_ENABLE_DXG_DETECTION") != "1") {
    diagnosis.add(Level::warning, "dxg_detection",
                  "HSA_ENABLE_DXG_DETECTION is not 1. Before ROCm 7.13, programs then find no GPU through librocdxg, "
                  "though gpuwatt does",
                  "Add `export HSA_ENABLE_DXG_DETECTION=1` to ~/.profile.");
  }
  if (diagnosis.findings.size() == before)
    diagnosis.ok("variables", "None is set that is known to stall training or hide a GPU");
}

}  // namespace gpuwatt::doctor
