#include "apps/gpuwatt/command_line/progress_options.hpp"

#include "common/text.hpp"

namespace gpuwatt::cli {

std::vector<Option> with_progress_options(std::vector<Option> others) {
  others.insert(others.begin(),
                {value_option("--progress", "HOW",
                              "steps counts PyTorch's optimizer steps, output reads what is printed, and auto prefers "
                              "steps; or a regular expression with one group around a growing count"),
                 value_option("--rate", "REGEX", "Finds a rate per second in the output, with one capture group"),
                 value_option("--counter", "URL", "A Prometheus page that has the count"),
                 value_option("--metric", "NAME", "The counter on that page, with any labels to match"),
                 value_option("--unit", "WORD", "What is counted; by default steps, or tokens if so named")});
  return others;
}

measure::JobOptions read_job(const Arguments& arguments, OptionReader& read, bool automatic) {
  const auto progress = arguments.value("--progress");
  const auto rate = arguments.value("--rate");
  const auto url = arguments.value("--counter");
  const auto metric = arguments.value("--metric");
  read.fail_if((progress && rate) || (url && (progress || rate)), "give only one of --progress, --rate and --counter");
  read.fail_if(url.has_value() != metric.has_value(), "give --counter and --metric together");
  read.fail_if(url && arguments.has("--follow"), "give --counter or --follow, not both");

  measure::JobOptions job{arguments.trailing()};
  const auto mode = to_lower(trim(progress.value_or("auto")));
  read.fail_if(mode == "steps" && job.command.empty(),
               "--progress steps needs a command after --: it cannot reach into a job that is running");
  if (url) {
    job.counter = read.accept(measure::CounterSource::make(*url, metric.value_or("")));
  } else if (rate) {
    job.reader = read.accept(measure::ProgressReader::for_rate(*rate));
  } else if (mode == "steps") {
    job.steps = measure::StepCounting::on;
  } else if (progress || automatic) {
    job.reader = read.accept(measure::ProgressReader::make(mode == "output" ? "auto" : progress.value_or("auto")));
    // Another unit is that of a count which the job prints.
    if (mode == "auto" && !job.command.empty() &&
        to_lower(arguments.value("--unit").value_or("steps")).starts_with("step"))
      job.steps = measure::StepCounting::on;
  } else {
    return job;
  }
  const bool tokens = to_lower(rate.value_or(metric.value_or(""))).find("tok") != std::string::npos;
  job.unit = arguments.value("--unit").value_or(tokens ? "tokens" : "steps");
  read.fail_if(job.unit.empty() || job.unit.size() > 32 || printable(job.unit) != job.unit,
               "--unit takes a word of at most 32 characters, such as tokens");
  return job;
}

}  // namespace gpuwatt::cli
