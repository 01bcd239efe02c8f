#include "tools/smi/request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/environment.hpp"
#include "common/text.hpp"

namespace gpuwatt::smi {
namespace {

using Action = Request::Action;

constexpr std::pair<std::string_view, std::string_view> kLongNames[] = {
    {"-i", "--id"},     {"-L", "--list-gpus"},      {"-l", "--loop"}, {"-lms", "--loop-ms"},
    {"-f", "--output"}, {"--filename", "--output"}, {"-h", "--help"}};

constexpr std::array<std::pair<std::string_view, Action>, 6> kSmiActions{
    {{"--help", Action::help},
     {"--help-query-gpu", Action::help_fields},
     {"--version", Action::version},
     {"--list-gpus", Action::list},
     {"--query-gpu", Action::query_gpus},
     {"--query-compute-apps", Action::query_processes}}};

constexpr const char* kDefaultLoopSeconds = "5";

Error unknown_smi_word(std::string_view word) {
  if (word == "-pl" || word == "--power-limit") return bad_input("smi only reads; set a cap with `gpuwatt cap WATTS`");
  return bad_input(fmt::format("smi does not take {}; `gpuwatt smi --help` lists the flags that it has", quote(word)));
}

Status read_smi_words(const std::map<std::string, bool>& takes_value, const std::vector<std::string>& words,
                      OptionValues& given) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto equals = word->find('=');
    auto name = word->substr(0, equals);
    for (const auto& [alias, long_name] : kLongNames) {
      if (name == alias) name = long_name;
    }
    const auto option = takes_value.find(name);
    if (option == takes_value.end()) return unknown_smi_word(name);

    const bool value_follows = word + 1 != words.end() && (word[1] == "-" || !word[1].starts_with('-'));
    if (!option->second) {
      given[name] = {"true"};
    } else if (equals != std::string::npos) {
      given[name] = {word->substr(equals + 1)};
    } else if (value_follows) {
      given[name] = {*++word};
    } else if (name == "--loop") {
      given[name] = {kDefaultLoopSeconds};
    } else {
      return bad_input(fmt::format("{} needs a value", *word));
    }
  }
  return {};
}

Status read_smi_format(Request& request) {
  const auto format = request.list("--format");
  for (const auto& word : format) {
    if (word != "csv" && word != "noheader" && word != "nounits") {
      return bad_input(fmt::format("--format takes csv, noheader and nounits, not {}", quote(word)));
    }
  }
  request.header = std::ranges::count(format, "noheader") == 0;
  request.units = std::ranges::count(format, "nounits") == 0;
  return {};
}

Status read_smi_loop(Request& request) {
  for (const auto& [name, unit] : {std::pair{"--loop", Duration(1s)}, {"--loop-ms", 1ms}}) {
    const auto text = request.value(name);
    if (!text) continue;
    const auto count = parse_integer(*text).value_or(0);
    if (count < 1 || count > 1'000'000'000) {
      return bad_input(fmt::format("{} takes a whole number above 0, not {}", name, quote(*text)));
    }
    request.loop = count * unit;
  }
  return {};
}

}  // namespace

std::optional<std::string> Request::value(std::string_view name) const {
  const auto found = options.find(name);
  return found == options.end() ? std::nullopt : std::optional(found->second.back());
}

std::vector<std::string> Request::list(std::string_view name) const {
  std::vector<std::string> items;
  if (const auto text = value(name)) {
    for (const auto item : split(*text, ',')) items.emplace_back(trim(item));
  }
  return items;
}

bool Request::reads_hardware() const {
  return value("--collectors") || value("--sysfs-root") || value("--dev-root") || value("--hip-library");
}

Result<Request> parse_request(const std::map<std::string, bool>& takes_value, OptionValues given,
                              const std::vector<std::string>& words) {
  Request request{.options = std::move(given)};
  if (const auto read = read_smi_words(takes_value, words, request.options); !read) return read.error();

  std::string_view chosen;
  for (const auto& [name, action] : kSmiActions) {
    if (!request.value(name)) continue;
    if (!chosen.empty()) return bad_input(fmt::format("give {} or {}, not both", chosen, name));
    chosen = name;
    request.action = action;
    if (action == Action::help) return request;
    if (name.starts_with("--query")) request.fields = request.list(name);
  }
  request.ids = request.list("--id");
  const auto vendor = request.value("--vendor").value_or(environment("GPUWATT_SMI_VENDOR").value_or(""));
  request.vendor = enum_named<Vendor>(vendor);
  if (!vendor.empty() && request.vendor != Vendor::amd && request.vendor != Vendor::nvidia) {
    return bad_input(fmt::format("the vendor is amd or nvidia, not {}", quote(vendor)));
  }
  if (const auto read = read_smi_format(request); !read) return read.error();
  if (const auto read = read_smi_loop(request); !read) return read.error();
  return request;
}

}  // namespace gpuwatt::smi
