#include "tools/measure/progress/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/text.hpp"
#include "tools/measure/progress/shapes.hpp"

namespace gpuwatt::measure {
namespace {

constexpr std::string_view kCursorUp = "\x1b[A";
constexpr std::size_t kMaxLineBytes = 2000;
constexpr std::size_t kMaxMatchesInLine = 3;
constexpr double kSilenceFactor = 5;
constexpr double kMinSilenceSeconds = 2;

/// Drops the terminal's control sequences, such as "\x1b[32m".
std::string without_escapes(std::string_view line) {
  std::string text;
  while (true) {
    const std::size_t escape = line.find('\x1b');
    text += line.substr(0, escape);
    if (escape == std::string_view::npos) return text;
    std::size_t last = escape + 1;
    if (line.substr(last).starts_with('[')) {
      for (++last; last < line.size() && line[last] < '@';) ++last;
    }
    line.remove_prefix(std::min(last + 1, line.size()));
  }
}

std::size_t offset_after(std::string_view line, std::string_view part) {
  return static_cast<std::size_t>(part.data() - line.data()) + part.size();
}

/// Whether more digits, or the total, may be on their way.
bool may_be_cut(const Count& count) {
  const auto rest = count.line.substr(offset_after(count.line, count.digits));
  return rest.find_first_not_of("0123456789,./kMGT") == std::string_view::npos;
}

/// The 500 of "/500]", or 0.
double leading_total(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('/')) return 0;
  text = trim(text.substr(1));
  return parse_count(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
}

}  // namespace

Result<ProgressReader> ProgressReader::compile(std::string_view option, const std::string& pattern,
                                               std::string_view example) {
  const auto regex = Regex::compile(pattern);
  if (!regex) {
    return bad_input(
        fmt::format("{} {} is not a regular expression: {}", option, quote(pattern), regex.error().message()));
  }
  if (regex->group_count() != 1) {
    return bad_input(fmt::format("{} needs one capture group, around the number, as in '{}'; {} has {}", option,
                                 example, quote(pattern), regex->group_count()));
  }
  ProgressReader reader;
  reader.pattern_ = pattern;
  reader.regex_ = *regex;
  return reader;
}

Result<ProgressReader> ProgressReader::make(const std::string& pattern) {
  if (to_lower(trim(pattern)) == "auto") return ProgressReader();
  return compile("--progress", pattern, R"(step (\d+))");
}

Result<ProgressReader> ProgressReader::for_rate(const std::string& pattern) {
  auto reader = compile("--rate", pattern, R"(([\d.]+) tokens/s)");
  if (reader) reader->reads_rate_ = true;
  return reader;
}

void ProgressReader::feed(std::string_view bytes, double time, ProgressLog& log) {
  while (!bytes.empty()) {
    // Keras goes back to the line's start with backspaces.
    const auto* end = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r' || c == '\b'; });
    const auto size = static_cast<std::size_t>(end - bytes.begin());
    line_ += bytes.substr(0, std::min(size, kMaxLineBytes - line_.size()));
    // "\rstep 12" is known to be whole only when the next one starts, but its time is when it came.
    if (size > 0) line_time_ = time;
    const bool ended = end != bytes.end();
    if (!line_.empty()) read_line(ended, log);
    if (!ended) return;
    on_new_row_ = *end == '\n' || (on_new_row_ && line_.empty());
    line_.clear();
    after_carriage_return_ = *end != '\n';
    bytes.remove_prefix(size + 1);
  }
}

void ProgressReader::read_line(bool ended, ProgressLog& log) {
  const auto line = without_escapes(line_);
  if (reads_rate_) return ended ? read_rate(line, log) : void();

  std::vector<Count> counts;
  if (regex_) {
    counts = matching_counts(*regex_, line);
  } else if (auto count = recognise_count(line); count && (ended || count->drawn || after_carriage_return_)) {
    counts.push_back(*std::move(count));
  }
  for (Count& count : counts) {
    if (under_auxiliary_heading_ && count.drawn && count.role == Role::unknown) count.role = Role::auxiliary;
    if ((ended || !may_be_cut(count)) && place_bar(count, ended)) log.add(line_time_, count);
  }
  const bool drawn = !counts.empty() && counts.front().drawn;
  if (!ended || drawn || trim(line).empty()) return;
  under_auxiliary_heading_ = is_auxiliary_heading(line);
  if (const auto kind = recognise_trainer_log(line); kind != TrainerLog::none) log.note(kind);
}

/// Two bars with no label and the same total differ only in their rows: tqdm draws the inner one lower down, and then
/// moves the cursor back up. Returns false while that may be still to come.
bool ProgressReader::place_bar(Count& count, bool ended) {
  if (!count.drawn || !count.name.empty()) return true;
  if (line_.ends_with(kCursorUp)) {
    if (count.total == outer_total_) count.name = "inner";
    return true;
  }
  if (!ended && on_new_row_) return count.total != outer_total_;
  if (count.value < count.total) outer_total_ = count.total;
  return true;
}

/// A pattern such as (\d+)/\d+ may match the epoch as well as the batch. The match that is a known shape's count wins.
/// Failing that, the log gets the first and each further one that has a total, and sees how they move.
std::vector<Count> ProgressReader::matching_counts(const Regex& regex, std::string_view line) const {
  std::vector<Count> counts;
  std::optional<Count> known;
  for (std::size_t match = 0, start = 0; match < kMaxMatchesInLine; ++match) {
    const auto groups = regex.search(line, start);
    const auto value = groups.empty() ? std::nullopt : parse_count(groups[1]);
    if (!value) break;
    if (match == 0) known = recognise_count(line);
    if (known && known->unlabelled) known.reset();
    const auto digits = groups[1];
    const bool is_known = known && known->digits.data() == digits.data() && known->value == *value;
    Count count = is_known ? *known
                           : Count{.value = *value,
                                   .total = leading_total(line.substr(offset_after(line, digits))),
                                   .name = match == 0 ? "" : std::to_string(match),
                                   .line = line,
                                   .digits = digits};
    count.requested = true;
    count.pattern = pattern_;
    if (is_known && count.role != Role::epochs) return {count};
    if (match == 0 || count.total > 0) counts.push_back(count);
    start = offset_after(line, digits);
  }
  return counts;
}

void ProgressReader::read_rate(std::string_view line, ProgressLog& log) {
  const auto groups = regex_ ? regex_->search(line) : std::vector<std::string_view>();
  const auto rate = groups.empty() ? std::nullopt : parse_count(groups[1]);
  if (!rate) return;
  const double gap = line_time_ - last_rate_time_.value_or(line_time_);
  const bool in_burst = last_rate_time_ && gap < kBurstSeconds;
  rates_compete_ = rates_compete_ || in_burst || !regex_->search(line, offset_after(line, groups[0])).empty();
  if (rates_compete_) {
    log.warn("--rate matches several rates at a time, and only the first counts, so the work is a doubtful estimate.");
  } else if (last_rate_time_) {
    log.warn("The work is an estimate: each rate that was printed, times the time since the one before.");
  }
  if (in_burst) return;
  last_rate_time_ = line_time_;
  // A server stops logging while it is idle, and its next rate is not that of the whole silence.
  const double usual = std::exchange(last_rate_gap_seconds_, gap);
  const bool silent = usual > 0 && gap > std::max(kSilenceFactor * usual, kMinSilenceSeconds);
  log.add_rate(line_time_, silent ? usual : gap, *rate, pattern_, line);
}

}  // namespace gpuwatt::measure
