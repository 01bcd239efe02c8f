#include "tools/slurm/slurm_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/text.hpp"

namespace gpuwatt::slurm {
namespace {

constexpr std::size_t kMaxSlurmGpus = 1024;
constexpr std::int64_t kMaxRequestedWatts = 100'000;
constexpr std::string_view kCommentPadding = " \t\"'";
constexpr std::string_view kCommentSeparators = " \t\r\n\"',;|()[]{}";

std::string_view after_padding(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(kCommentPadding)));
}

std::string_view first_comment_word(std::string_view text) {
  return text.substr(0, text.find_first_of(kCommentSeparators));
}

/// `text` is what follows the key, in lower case.
Result<int> read_requested_watts(std::string_view text) {
  const Error unclear = bad_input(fmt::format(
      "the comment has {} after power-cap; write power-cap=210, in whole watts, or power-cap=min", quote(text)));
  text = after_padding(text);
  if (!text.starts_with('=') && !text.starts_with(':')) return unclear;
  text = after_padding(text.substr(1));
  if (first_comment_word(text) == "min") return 0;

  const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
  const auto rest = text.substr(digits.size());
  const auto watts = parse_integer(digits);
  constexpr std::array<std::string_view, 8> kEndings{"", ".", ".0", ".0w", "w", "w.", "watt", "watts"};
  constexpr std::array<std::string_view, 5> kOtherUnits{"%", "percent", "kw", "mw", "mhz"};
  const bool more_digits = rest.size() > 1 && std::isdigit(static_cast<unsigned char>(rest[1])) != 0 && rest[0] == ',';
  if (!watts || *watts == 0 || *watts > kMaxRequestedWatts || more_digits ||
      std::ranges::count(kEndings, first_comment_word(rest)) == 0 ||
      std::ranges::count(kOtherUnits, first_comment_word(after_padding(rest))) > 0) {
    return unclear;
  }
  return static_cast<int>(*watts);
}

std::string_view gres_field(std::string_view line, std::string_view key) {
  for (const auto word : split(line, ' ')) {
    if (word.starts_with(key)) return trim(word.substr(key.size()));
  }
  return {};
}

/// Expands Slurm's "/dev/a,/dev/b[0-1,3]". Gives none if it is malformed or too long.
std::vector<std::string> expand_gres_files(std::string_view list) {
  std::vector<std::string> files;
  std::optional<std::string_view> stem;  // Set between the brackets.
  for (auto part : split(list, ',')) {
    if (const auto bracket = part.find('['); bracket != std::string_view::npos) {
      stem = part.substr(0, bracket);
      part.remove_prefix(bracket + 1);
    }
    if (!stem) {
      files.emplace_back(part);
      continue;
    }
    const bool closes = part.ends_with(']');
    const auto ends = split(part.substr(0, part.size() - (closes ? 1 : 0)), '-');
    const std::int64_t first = parse_integer(ends.front()).value_or(-1);
    const std::int64_t last = parse_integer(ends.back()).value_or(-1);
    if (first < 0 || last < first || files.size() + static_cast<std::size_t>(last - first) >= kMaxSlurmGpus) return {};
    for (std::int64_t offset = 0; offset <= last - first; ++offset) {
      files.push_back(fmt::format("{}{:0{}}", *stem, first + offset, ends.front().size()));
    }
    if (closes) stem.reset();
  }
  return files;
}

}  // namespace

Result<std::optional<int>> requested_watts(std::string_view comment) {
  const std::string text = to_lower(comment);
  std::optional<int> found;
  for (const std::string_view key : {"power-cap", "power_cap", "powercap"}) {
    for (auto at = text.find(key); at != std::string::npos; at = text.find(key, at + 1)) {
      const auto rest = std::string_view(text).substr(at + key.size());
      const bool starts_word = at == 0 || kCommentSeparators.find(text[at - 1]) != std::string_view::npos;
      // A mere mention, as in "the power-cap study", asks for nothing.
      if (!starts_word || after_padding(rest).find_first_of("=:0123456789") != 0) continue;
      const auto watts = read_requested_watts(rest);
      if (!watts) return watts.error();
      if (found && *found != *watts) return bad_input("the comment asks for two different caps");
      found = *watts;
    }
  }
  return found;
}

bool shares_gpus(std::string_view text) {
  const auto is_shared = [](std::string_view name) { return name == "shard" || name == "mps"; };
  for (const auto line : split(text, '\n')) {
    if (is_shared(gres_field(line, "Name="))) return true;
    for (const auto gres : split(gres_field(line, "Gres="), ',')) {
      if (is_shared(gres.substr(0, gres.find(':')))) return true;
    }
  }
  return false;
}

Result<std::vector<std::string>> slurm_gpu_files(std::string_view listing) {
  std::vector<std::string> all;
  for (const auto line : split(listing, '\n')) {
    const auto list = gres_field(line, "File=");
    if (line.find("Gres Name=gpu ") == std::string_view::npos || list.empty()) continue;
    auto files = expand_gres_files(list);
    const auto count = parse_integer(gres_field(line, "Count="));
    if (count == 1 && files.size() > 1) files.resize(1);  // MultipleFiles
    if (count != std::ssize(files) || all.size() + files.size() > kMaxSlurmGpus) {
      return bad_input("cannot read slurmd's list of GPU files, " + quote(list));
    }
    all.insert(all.end(), files.begin(), files.end());
  }
  return all;
}

}  // namespace gpuwatt::slurm
