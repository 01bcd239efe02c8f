#include <fmt/format.h>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "client/gpus.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

/// Reads "1800", "1800MHz" or "1800 mhz".
Result<std::int64_t> parse_mhz(std::string_view text) {
  std::string digits = to_lower(trim(text));
  if (digits.ends_with("mhz")) digits.resize(digits.size() - 3);
  const auto mhz = parse_integer(digits);
  if (mhz && *mhz > 0) return *mhz;
  return bad_input(fmt::format("{} is not a positive whole number of MHz, such as 1800 or 1800MHz", quote(text)));
}

/// Nothing if the command only shows or resets.
Result<std::optional<ClockRequest>> read_clock_request(const Arguments& arguments) {
  if (!arguments.has("MHZ")) {
    if (arguments.has("--for")) return bad_input("--for needs a ceiling to set, as in `gpuwatt clock 1800`");
    return std::optional<ClockRequest>();
  }
  if (arguments.has("--reset")) return bad_input("give a ceiling or --reset, not both");
  const auto mhz = parse_mhz(*arguments.value("MHZ"));
  if (!mhz) return mhz.error();
  if (!arguments.has("--for")) return std::optional(ClockRequest{*mhz});
  const auto span = arguments.duration("--for");
  if (!span) return span.error();
  return std::optional(ClockRequest{*mhz, *span});
}

std::string clock_view(const ApiReply<ClockStatus>& clock, const Output& output) {
  constexpr int kAccepted = 202;
  if (clock.http_status == kAccepted)
    return output.paint("saved; it takes effect when the card takes it", Style::warning);
  std::string text =
      clock.settable || clock.mhz ? clock.reason.sentence() : "its clock cannot be limited: " + clock.reason.sentence();
  if (clock.expires) text += ", until " + format_local_time(*clock.expires);
  if (clock.settable && clock.min_mhz && !clock.mhz) {
    text += clock.min_mhz == clock.max_mhz ? fmt::format("; it takes {} MHz, its game clock", *clock.min_mhz)
                                           : fmt::format("; it takes {} to {} MHz", *clock.min_mhz, *clock.max_mhz);
  }
  return clock.warning.empty() ? text : text + "\n  " + output.paint(clock.warning.sentence(), Style::warning);
}

Result<int> run_clock(const Arguments& arguments) {
  const auto request = read_clock_request(arguments);
  if (!request) return request.error();
  const auto client = open_client(arguments);
  if (!client) return client.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto listing = client->gpus();
  if (!listing) return listing.error();
  const bool changes = request->has_value() || arguments.has("--reset");
  const bool shows_all = !changes && !arguments.has("--gpu") && listing->gpus.size() > 1;
  const auto gpus = shows_all ? discrete_cards(listing->gpus) : select_gpus(listing->gpus, arguments.list("--gpu"));
  if (!gpus) return gpus.error();

  const bool several = gpus->size() > 1 || names_all_gpus(arguments.list("--gpu"));
  Json document = Json::object();
  Json results = Json::array();
  std::string text;
  int status = kExitOk;
  for (const GpuStatus& gpu : *gpus) {
    const auto clock = changes ? client->set_clock_limit(gpu.id, *request) : client->clock_limit(gpu.id);
    if (clock) {
      text += fmt::format("{}: {}\n", gpu_label(gpu), clock_view(*clock, *output));
      results.push_back({{"gpu", gpu.id}, {"clock_limit", clock->json}});
    } else if (several) {
      status = fail({clock.error().fault, gpu_label(gpu) + ": " + clock.error().message()}, false);
      document = problem_document(clock.error());
      results.push_back({{"gpu", gpu.id}, {"error", document}});
    } else {
      return clock.error();
    }
  }
  document["results"] = results;
  return finish(output->report(several ? document : results[0]["clock_limit"], text), status);
}

const Registration clock_registration({
    .name = "clock",
    .summary = "Set, show or reset a ceiling on the core clock (experimental)",
    .description =
        "Sets a ceiling that stays set, as a cap does. It works only on a card that is named in the daemon's "
        "clock_limits, and it has never run on a real card. On such a card, `gpuwatt cap` also takes watts under the "
        "card's lowest cap, and finds the ceiling itself.",
    .options = {positional_option("MHZ", "Whole megahertz, such as 1800 or 1800MHz"), gpus_option(),
                value_option("--for", "DURATION", "Make the ceiling temporary, such as 30m or 2h"),
                flag_option("--reset", "Drop the ceiling")},
    .examples = {{"gpuwatt clock 1800", "Keep the core at or under 1800 MHz"},
                 {"gpuwatt clock --reset", "Give the card back the clock that it had before"}},
    .run = run_clock,
});

}  // namespace
}  // namespace gpuwatt::cli
