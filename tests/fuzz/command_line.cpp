#include "collectors/procfs.hpp"
#include "collectors/programs.hpp"
#include "common/text.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string script = gpuwatt::script_of(gpuwatt::as_text(data, size));
  gpuwatt::require(script == gpuwatt::printable(script), "a script's name is printable");
  gpuwatt::require(script.find('/') == std::string::npos, "a script's name has no folder");
  const gpuwatt::ProcessStat stat = gpuwatt::parse_stat(gpuwatt::as_text(data, size));
  gpuwatt::require(stat.thread_name == gpuwatt::printable(stat.thread_name), "a thread's name is printable");
  gpuwatt::require(stat.cpu_ticks.value_or(0) >= 0, "CPU time is not negative");
  return 0;
}
