#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "apps/gpuwatt/command_line/command.hpp"
#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/command_line/measuring.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "apps/gpuwatt/views/progress_bar.hpp"
#include "client/gpus.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "tools/doctor/capture.hpp"
#include "tools/doctor/diagnosis.hpp"
#include "tools/loadgen/plan.hpp"
#include "tools/measure/verification.hpp"

namespace gpuwatt::cli {
namespace {

using doctor::Level;

Json findings_json(const doctor::Findings& report) {
  return {{"platform", report.wsl ? "wsl" : "native"},
          {"container", report.container},
          {"problems", report.count(Level::problem)},
          {"warnings", report.count(Level::warning)},
          {"findings", encode(report.findings)}};
}

std::string findings_view(const doctor::Findings& report, const Output& output) {
  constexpr std::size_t kIndent = 11;
  constexpr std::array kLevelStyles{Style::good, Style::accent, Style::warning, Style::bad};
  const auto columns = std::max<std::size_t>(output.columns(), 40);
  std::string text;
  std::string section;
  for (const auto& finding : report.findings) {
    if (std::exchange(section, finding.section) != finding.section) {
      text += (text.empty() ? "" : "\n") + output.paint(section, Style::bold) + "\n";
    }
    const Style style = kLevelStyles[static_cast<std::size_t>(finding.level)];
    text += fmt::format("  {}  {}\n", output.paint(fmt::format("{:7}", name_of(finding.level)), style),
                        wrap(printable(finding.text), columns, kIndent));
    if (finding.fix.empty()) continue;
    text += fmt::format("{:{}}{} {}\n", "", kIndent, output.paint("Fix:", Style::bold),
                        wrap(printable(finding.fix), columns, kIndent + 5));
  }
  const auto counted = [&](Level level, const char* noun) {
    const auto count = report.count(level);
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  return text + fmt::format("\n{}, {}.\n", counted(Level::problem, "problem"), counted(Level::warning, "warning"));
}

std::string verification_view(const measure::Verification& report, const GpuStatus& gpu, const Output& output) {
  constexpr std::size_t kIndent = 26;
  constexpr std::array kVerdictStyles{Style::good, Style::warning, Style::bad};
  std::string text = output.paint(gpu_label(gpu), Style::bold) + "\n";
  std::vector<std::string> skipped;
  for (const auto& [step, verdict, seen] : report.steps) {
    const Style style = kVerdictStyles[static_cast<std::size_t>(verdict)];
    text += fmt::format("  {}  {:13}  {}\n", output.paint(fmt::format("{:7}", verdict), style), step,
                        wrap(printable(seen), std::max<std::size_t>(output.columns(), 60), kIndent));
    if (verdict == measure::StepVerdict::skipped) skipped.push_back(step);
  }
  text += wrap("Memory activity: " + printable(report.memory_activity.text) + ".",
               std::max<std::size_t>(output.columns(), 60), 0) +
          "\n";
  if (!report.passed) return text + "\nFailed.\n";
  return text + (report.complete
                     ? "\nEvery step passed.\n"
                     : fmt::format("\nNo step failed, but these were left out: {}.\n", join(skipped, ", ")));
}

std::string sysfs_root_of(const Arguments& arguments) {
  return arguments.value("--sysfs-root").value_or(arguments.value("--root").value_or("") + "/sys");
}

Result<int> run_verification(const Arguments& arguments, const Client& client) {
  if (!client.config().is_local())
    return bad_input("--verify loads a card of this box, but GPUWATT_HOST names another");
  const measure::GeneratorOptions generator{.workload = *arguments.value("--workload"),
                                            .python = arguments.value("--python"),
                                            .hip_library = arguments.value("--hip-library").value_or("")};
  OptionReader read(arguments);
  const auto seconds = read.result(read.seconds("--duration"));
  if (!seconds) return seconds.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto opened = measure::Context::open(client, sysfs_root_of(arguments), tell);
  if (!opened) return opened.error();
  measure::Context& context = **opened;
  const auto gpus = select_gpus(context.meter->gpus(), arguments.list("--gpu"));
  if (!gpus) return gpus.error();

  std::vector<measure::Verification> reports;
  std::vector<std::string> views;
  for (const GpuStatus& gpu : *gpus) {
    ProgressBar bar(false);
    reports.push_back(measure::verify_card(context, gpu, generator, *seconds, bar));
    bar.erase();
    if (const int signal = context.signals.received()) return measure::ended_by(signal);
    views.push_back(verification_view(reports.back(), gpu, *output));
  }
  return finish(output->report(reports.size() == 1 ? encode(reports.front()) : encode(reports), join(views, "\n")),
                std::ranges::all_of(reports, &measure::Verification::passed) ? kExitOk : kExitFailed);
}

Result<int> run_capture(const Arguments& arguments, const std::string& archive) {
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto capture = doctor::write_capture(sysfs_root_of(arguments), archive);
  if (!capture) return capture.error();
  std::ranges::for_each(capture->notes, tell);
  return finish(output->report(
      {{"file", archive}, {"cards", capture->cards}, {"notes", capture->notes}},
      fmt::format("Wrote {}, with {} card{}.\n", printable(archive), capture->cards, capture->cards == 1 ? "" : "s")));
}

Result<int> run_doctor(const Arguments& arguments) {
  if (arguments.has("--host") || arguments.has("--hosts-file")) {
    return bad_input("doctor examines the box that it runs on; for another, run it there over ssh");
  }
  if (const auto archive = arguments.value("--capture")) {
    return arguments.has("--verify") ? bad_input("give --verify or --capture, not both")
                                     : run_capture(arguments, *archive);
  }
  const auto client = open_client(arguments);
  if (!client) return client.error();
  if (arguments.has("--verify")) return measure::reraise_signal(run_verification(arguments, *client));
  for (const std::string option : {"--gpu", "--duration", "--workload"}) {
    if (arguments.has(option)) return bad_input(option + " is for --verify");
  }
  const auto report = doctor::diagnose({.root = arguments.value("--root"),
                                        .sysfs_root = arguments.value("--sysfs-root"),
                                        .hip_library = arguments.value("--hip-library"),
                                        .python = arguments.value("--python")},
                                       *client);
  if (!report) return report.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  return finish(output->report(findings_json(*report), findings_view(*report, *output)),
                report->count(Level::problem) > 0 ? kExitFailed : kExitOk);
}

const Registration doctor_registration({
    .name = "doctor",
    .summary = "Find what is wrong with this box, and the fix",
    .description =
        "Checks the platform, the cards, access to them, the HIP runtime and the environment variables that "
        "stall training. It needs no daemon and changes nothing. Run it as the user who trains, in the shell "
        "that they train from.\n\n"
        "--verify loads a card, lowers its cap under a lease, checks that power follows, and restores the cap. "
        "It also records whether memory activity follows the work, which lets the tune policy save more. "
        "--capture saves the cards' sysfs files, without serial numbers or names. A bug report needs both.\n\n"
        "The exit status is 1 if it finds a problem or a step fails; warnings, notes and skipped steps do not count.",
    .options = {value_option("--python", "PATH", "Also check the torch of this environment or interpreter"),
                value_option("--hip-library", "PATH", "Check this HIP runtime in place of the system's"),
                value_option("--root", "DIR", "Read /sys, /proc, /dev, /etc and /run under this folder"),
                value_option("--sysfs-root", "DIR", "In place of /sys"),
                value_option("--capture", "FILE", "Write a .tar.gz of the cards' files, which --sysfs-root replays"),
                flag_option("--verify", "Prove that power follows the cap, card by card"), gpus_option(),
                value_option("--duration", "DURATION", "How long --verify takes on each card").or_default("1m"),
                value_option("--workload", "NAME", "What --verify runs")
                    .one_of({loadgen::kWorkloadNames.begin(), loadgen::kWorkloadNames.end()})
                    .or_default("matrix")},
    .examples = {{"gpuwatt doctor", "Check this box"},
                 {"gpuwatt doctor --python ~/ai-toolkit/venv", "Find out why that environment's torch sees no GPU"},
                 {"gpuwatt doctor --verify", "Prove that caps work on this card"},
                 {"gpuwatt doctor --capture cards.tar.gz", "Save the cards' files for a bug report"}},
    .run = run_doctor,
});

}  // namespace
}  // namespace gpuwatt::cli
