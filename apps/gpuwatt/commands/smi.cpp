#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "apps/gpuwatt/command_line/command.hpp"
#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/help/help.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "common/version.hpp"
#include "tools/smi/batch.hpp"
#include "tools/smi/gpus.hpp"

namespace gpuwatt::cli {
namespace {

/// nvidia-smi's status for "a query to find an object was unsuccessful".
constexpr int kExitNoSuchDevice = 6;
/// And for "the NVIDIA driver is not loaded".
constexpr int kExitNoNvidiaDriver = 9;

/// An installer that gets an answer from nvidia-smi puts CUDA's torch over ROCm's.
bool would_mislead_installer(const smi::Request& request, const std::vector<smi::QueryField>& fields,
                             const std::vector<GpuStatus>& cards) {
  return std::string_view(program_invocation_short_name) == "nvidia-smi" && smi::is_installer_query(request, fields) &&
         std::ranges::count(cards, Vendor::amd, &GpuStatus::vendor) > 0;
}

/// Like nvidia-smi, this reports a bad field or a missing card on standard output.
Result<int> print_smi_batches(const smi::Request& request, Output& output) {
  const auto fields = smi::fields_of(request);
  if (!fields) return finish(output.write(fields.error().message() + "\n\n"), kExitUsage);
  std::optional<Client> client;
  if (!request.reads_hardware()) {
    auto opened = open_client(Arguments(request.options));
    if (!opened) return opened.error();
    client = *std::move(opened);
  }
  smi::GpuReader reader(request, std::move(client));

  auto next = std::chrono::steady_clock::now();
  for (bool first = true;; first = false) {
    const auto cards = reader.read();
    if (!cards && first) return cards.error();
    if (cards && would_mislead_installer(request, *fields, *cards)) {
      tell("these are AMD cards, and installers take an answer to this query to mean CUDA; `gpuwatt smi` answers it");
      return kExitNoNvidiaDriver;
    }
    // A loop goes on through a restart of the daemon, or a card's reset.
    if (cards) {
      const auto selected = smi::select_gpus(*cards, request.ids);
      if (selected.empty() && first) return finish(output.write("No devices were found\n"), kExitNoSuchDevice);
      const auto written = output.write(smi::render_batch(request, *fields, selected, cards->size(), first));
      if (!written || !request.loop) return finish(written);
    }
    const auto now = std::chrono::steady_clock::now();
    next = next + *request.loop > now ? next + *request.loop : now + *request.loop;
    std::this_thread::sleep_until(next);
  }
}

Result<int> run_smi(const Arguments& arguments) {
  const Command& command = *std::ranges::find(commands(), "smi", &Command::name);
  std::map<std::string, bool> takes_value;
  for (const auto* options : {&command.options, &global_options()}) {
    for (const Option& option : *options) takes_value[option.name] = option.kind != Option::Kind::flag;
  }
  const auto request = smi::parse_request(takes_value, arguments.given(), arguments.trailing());
  if (!request) return request.error();
  auto output = Output::open(Arguments(request->options));
  if (!output) return output.error();
  switch (request->action) {
    case smi::Request::Action::help:
      return finish(output->write(command_help(command)));
    case smi::Request::Action::help_fields:
      return finish(output->write(smi::describe_fields()));
    case smi::Request::Action::version:
      return finish(output->write(fmt::format("gpuwatt {}\n", kVersion)));
    default:
      return print_smi_batches(*request, *output);
  }
}

const Registration smi_registration({
    .name = "smi",
    .summary = "Answer nvidia-smi's queries, for AMD cards too",
    .description =
        "For tools that run nvidia-smi. It lists one vendor's cards, numbered as HIP or CUDA numbers them: AMD's, "
        "unless NVIDIA has the only discrete cards. It asks the daemon, and reads the cards itself when none runs or "
        "when one of the last four options is given. It changes nothing.\n\n"
        "A link named nvidia-smi is installed in lib/gpuwatt/shims. Put that folder on the PATH of one tool at a time: "
        "installers take nvidia-smi to mean CUDA.",
    .options = {value_option("--query-gpu", "FIELDS", "Print these fields for each card"),
                value_option("--query-compute-apps", "FIELDS", "Print these for each process: pid, name, used_memory"),
                flag_option("--help-query-gpu", "List the fields"),
                value_option("--format", "FORMAT", "csv[,noheader][,nounits]"),
                value_option("--id", "IDS", "Or -i: only these cards, by index, UUID or PCI address"),
                flag_option("--list-gpus", "Or -L: list the cards"),
                value_option("--loop", "SECONDS", "Or -l: repeat until stopped, every 5 s if no number follows"),
                value_option("--loop-ms", "MS", "Or -lms: the same in milliseconds"),
                value_option("--vendor", "VENDOR", "Whose cards to list (or set GPUWATT_SMI_VENDOR)")
                    .one_of({"amd", "nvidia"}),
                value_option("--collectors", "LIST", "Read these: amdgpu, hip, wsl, nvml"),
                value_option("--hip-library", "PATH", "The HIP runtime, or a Python environment that has one"),
                value_option("--sysfs-root", "DIR", "In place of /sys"),
                value_option("--dev-root", "DIR", "In place of /dev")},
    .examples = {{"gpuwatt smi --query-gpu=index,name,power.draw --format=csv -l 1",
                  "Log each card's power every second"},
                 {"PATH=/usr/lib/gpuwatt/shims:$PATH npm run start", "Let one tool see AMD cards through nvidia-smi"}},
    .run = run_smi,
    .raw = true,
});

}  // namespace
}  // namespace gpuwatt::cli
