#include "common/text.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tools/slurm/slurm_text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using gpuwatt::require;
  const auto text = gpuwatt::as_text(data, size);
  if (const auto watts = gpuwatt::slurm::requested_watts(text); !watts) {
    require(watts.error().message() == gpuwatt::printable(watts.error().message()),
            "a comment cannot forge a log line");
  } else if (*watts) {
    const std::string spelled = **watts == 0 ? "min" : std::to_string(**watts);
    require(gpuwatt::to_lower(text).find(spelled) != std::string::npos, "the watts are in the comment");
  }
  if (const auto files = gpuwatt::slurm::slurm_gpu_files(text)) require(files->size() <= 1024, "the list is bounded");
  gpuwatt::slurm::shares_gpus(text);
  return 0;
}
