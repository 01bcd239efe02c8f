#include "apps/gpuwatt/command_line/measuring.hpp"

#include <fmt/format.h>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "common/text.hpp"
#include "tools/loadgen/plan.hpp"

namespace gpuwatt::cli {

Option sysfs_root_option() {
  return value_option("--sysfs-root", "DIR", "Where to read the cards if no daemon is running").or_default("/sys");
}

std::vector<Option> with_generator_options(std::vector<Option> others) {
  others.insert(
      others.begin(),
      {value_option("--workload", "NAME", "What the generator runs")
           .one_of({loadgen::kWorkloadNames.begin(), loadgen::kWorkloadNames.end()})
           .or_default("train"),
       value_option("--kernels", "WHICH",
                    "Multiply with rocBLAS or cuBLAS, with gpuwatt's own kernels, or with the first that works")
           .one_of({"auto", "vendor", "builtin"})
           .or_default("auto"),
       value_option("--kernel-timeout", "DURATION",
                    "How long the generator may finish nothing before it counts as hung")
           .or_default("2m"),
       flag_option("--portable", "Multiply with the portable kernel, not on the matrix units"),
       value_option("--python", "PATH", "A Python environment or interpreter whose ROCm or CUDA to use"),
       value_option("--hip-library", "FILE", "The HIP runtime to use, with the hipRTC and rocBLAS beside it")});
  return others;
}

void OptionReader::fail_if(bool failed, const std::string& message) {
  if (failed && !error_) error_ = bad_input(message);
}

double OptionReader::seconds(std::string_view name, bool may_be_zero) {
  const auto duration = accept(arguments_.duration(name)).value_or(0s);
  fail_if(duration <= 0s && !may_be_zero, fmt::format("{} must be more than 0", name));
  return to_seconds(duration);
}

double OptionReader::percent(std::string_view name) {
  const auto text = arguments_.value(name).value_or("");
  const auto number = text.ends_with('%') ? parse_typed_number(text.substr(0, text.size() - 1)) : std::nullopt;
  fail_if(!number || *number < 0 || *number >= 100,
          fmt::format("{} takes a percentage under 100, such as 10%, not {}", name, quote(text)));
  return number.value_or(0) / 100;
}

measure::GeneratorOptions OptionReader::generator() {
  measure::GeneratorOptions options{.workload = *arguments_.value("--workload"),
                                    .kernels = enum_named<Kernels>(*arguments_.value("--kernels")),
                                    .portable = arguments_.has("--portable"),
                                    .python = arguments_.value("--python"),
                                    .hip_library = arguments_.value("--hip-library").value_or(""),
                                    .timeout_seconds = seconds("--kernel-timeout")};
  fail_if(options.portable && options.kernels == Kernels::vendor, "give --portable or --kernels vendor, not both");
  return options;
}

Result<std::unique_ptr<measure::Context>> open_context(const Arguments& arguments) {
  const auto client = open_client(arguments);
  if (!client) return client.error();
  return measure::Context::open(*client, arguments.has("--cap") ? std::nullopt : arguments.value("--sysfs-root"), tell);
}

Status hold_cap(const Arguments& arguments, measure::Context& context, const GpuStatus& gpu,
                const std::string& holder) {
  if (!arguments.has("--cap")) return {};
  const auto watts = parse_cap(*arguments.value("--cap"));
  return watts ? context.hold_cap(gpu, *watts, holder) : watts.error();
}

}  // namespace gpuwatt::cli
