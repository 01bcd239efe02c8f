#include "tools/measure/progress/shapes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/text.hpp"
#include "tools/measure/progress/regex.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kMaxCount = 1e18;

/// Compiles one of the patterns here, in which COUNT stands for a whole number such as "1,024" or "3.2M".
Regex shape(std::string pattern) {
  for (std::size_t at = 0; (at = pattern.find("COUNT")) != std::string::npos;) {
    pattern.replace(at, 5, R"((?>\d++(?:\.\d++)?[kMGT]\b|\d{1,3}(?:,\d{3})++(?!\d)|\d++(?!\.\d)))");
  }
  return Regex::compile_built_in(pattern);
}

std::string_view text_before(std::string_view line, std::string_view part) {
  return {line.data(), part.data()};
}

std::string_view text_after(std::string_view line, std::string_view part) {
  return {part.data() + part.size(), line.data() + line.size()};
}

/// The first group of the first match, in lower case; empty if there is none.
std::string word_in(std::string_view text, const Regex& words) {
  const auto groups = words.search(text);
  return groups.empty() ? "" : to_lower(groups[1]);
}

/// Sets the count's name and role by the words before it.
void read_label(Count& count, std::string_view label) {
  static const Regex auxiliary = shape(
      R"((?i)(?<![\w/.-])(eval|val(?=id|\b|_)|test(?=ing|\b)|sanity|predict|class(?=es\b|\b)|cach(?=e\b|ing)|)"
      R"((?:down|up)?load(?=ing|\b)|fetch|scan|map(?=ping|\b)|filter|tokeni|preprocess|prepar|enumerat|extract|)"
      R"(encoding|saving|writing|finding|packing|warm(?=ing)|capturing|compiling|sampl(?=ing|es?\b)|generat(?=ing|e\b)))");
  static const Regex epochs = shape(R"((?i)^\W*+(?:train\w*+ )?(epoch)s?\W*+$)");
  static const Regex training = shape(R"((?i)(?<![a-z])(train|step|iter|batch|epoch|loss|^\s*+\d++/\d++\s))");
  if (count.name = word_in(label, auxiliary); !count.name.empty()) {
    count.role = count.name == "sampl" || count.name == "generat" ? Role::sampling : Role::auxiliary;
  } else if (!epochs.search(label).empty()) {
    count.name = "epochs";
    count.role = Role::epochs;
  } else if (count.name = word_in(label, training); !count.name.empty()) {
    if (count.name.find('/') != std::string::npos) count.name = "epoch";  // Ultralytics: "  3/100  10.4G".
    count.role = Role::training;
  }
}

/// From a match whose last two groups are the value and the total.
std::optional<Count> count_from(std::string_view line, const std::vector<std::string_view>& groups) {
  if (groups.empty()) return std::nullopt;
  const auto digits = groups[groups.size() - 2];
  const auto value = parse_count(digits);
  const double total = parse_count(groups.back()).value_or(0);
  if (!value || (total > 0 && *value > total)) return std::nullopt;
  Count count{.value = *value, .total = total, .line = line, .digits = digits};
  if (total > 0) count.pattern = fmt::format(R"(([\d,.]+[kMGT]?)/ *{}\b)", groups.back());
  return count;
}

std::optional<Count> drawn_bar(std::string_view line) {
  static const Regex bar =
      shape(R"((?|\d%\s*+(?:\|[^|]*+\|)?[^\w/]*+(COUNT)/(COUNT))"                       // 12%|#2  | 3/25
            R"(|(?:\xe2[\x94-\x96].|[=>.#-]\]) ++(COUNT)/(COUNT|--))"                   // rich: a line, then 3/25
            R"(|^ *+(COUNT)/(COUNT|Unknown) (?:\[[=>.]|\xe2\x94|- \d++s \d|\d++s \d))"  // Keras: 3/25 [=>..]
            R"(|(?<![\w.,/])(COUNT)(?:/(COUNT|\?)| ?[a-zA-Z]++) \[\d++:\d\d))");        // 3it [00:01
  static const Regex training = shape(R"((?i)(loss|\blr\b))");
  static const Regex learning_rate = shape(R"(\blr[:=])");
  static const Regex bytes = shape(R"(B/s)");
  const auto groups = bar.search(line);
  auto count = count_from(line, groups);
  if (!count) return std::nullopt;
  count->drawn = true;
  if (count->pattern.empty()) count->pattern = R"((\d+)(?:/[?U-]| ?[a-zA-Z]+ \[))";
  auto label = text_before(line, groups[0]);
  if (groups[0].find('%') == 1) label = label.substr(0, label.find_last_not_of("0123456789") + 1);
  read_label(*count, label);

  // The label may be any name that the user gave the job, so a learning rate outweighs it.
  const auto rest = text_after(line, count->digits);
  if (!bytes.search(rest).empty()) count->role = Role::auxiliary;
  count->shows_loss = !training.search(rest).empty();
  const bool trains = count->role == Role::unknown || !learning_rate.search(rest).empty();
  if (count->shows_loss && trains && count->role != Role::epochs) count->role = Role::training;
  return count;
}

/// "step 12", "iter: 12/500", "'global_step': 12", and with `keywords` of its own, "Epoch 3/10".
std::optional<Count> logged_count(std::string_view line, const Regex& keywords, Role role) {
  const auto groups = keywords.search(line);
  auto count = count_from(line, groups);
  if (!count) return std::nullopt;
  // Only the nearest words count: further left are the names of loggers and files, and other figures.
  const auto before = text_before(line, groups[2]);
  const auto word = before.find_last_of(' ', before.find_last_not_of(" :|-"));
  read_label(*count, fmt::format("{} {}", before.substr(word + 1), groups[3]));
  if (!is_auxiliary(count->role)) {
    count->name.clear();
    // "Saved at step 500" mentions a count, and is not a report of it.
    count->role = groups[1].empty() ? role : std::min(role, Role::unknown);
  }
  count->name += to_lower(fmt::format("{}{}", groups[1], groups[2]));
  count->pattern = fmt::format(R"({}{}\W+([\d,]+))", groups[2], groups[3].empty() ? "" : R"(\(\w+\))");
  return count;
}

Regex log_shape(std::string_view keywords) {
  return shape(fmt::format(R"((?i)(?<![a-z])(?<!max.|num.|per.|total.|micro.)((?:at|from|after|every|to|of|for) )?({}))"
                           R"((\(\w++\))?['"]?[ :=#\[(]{{0,24}}+(?-i)(COUNT)(?![a-zA-Z%])(?: *+(?:/|of) *+(COUNT))?)",
                           keywords));
}

/// "Epoch: [3][120/5005]", "[3/10][12/100]" or "Epoch 3/10 | 12/100".
std::optional<Count> count_within_epoch(std::string_view line) {
  static const Regex fraction =
      shape(R"((?i)(?:\b(?:epoch|train|test|val|eval)[a-z()]*+[ :]*+(?:\[? *+\d++(?:/\d++)?+[\] ,:|-]++)?)"
            R"(|\[\d++/\d++\] ?)(?:\[ *+|(?<=\d.|\d..|\d...))(COUNT)/ *+(COUNT)(?!/))");
  const auto groups = fraction.search(line);
  auto count = count_from(line, groups);
  if (!count) return std::nullopt;
  read_label(*count, text_before(groups[0], count->digits));
  if (count->role == Role::unknown) count->role = Role::training;
  return count;
}

/// Any other "278/5000", or a whole number in a line of losses. Dates, times and paths are neither. Such a count is
/// never sure, but it shows that the job is at work, and on what else than its main count.
std::optional<Count> unlabelled_count(std::string_view line) {
  static const Regex fraction = shape(R"((?<![\w/.:-])(?!0\d)(COUNT) ?(?:/|of) ?(?!0)(COUNT)(?![\w/]|[ T]\d\d:\d\d))");
  static const Regex loss = shape("(?i)loss");
  static const Regex number = shape(
      R"((?|^[\s\[(#]*+(COUNT)[\s\]),:|]++(?=.*\d\.\d)|(?<![\w/.,-]|\d:)(COUNT)(?![\w/%]|[:.,-]\d)(?=.*(?i:loss)))())");
  const bool shows_loss = !loss.search(line).empty();
  auto count = count_from(line, fraction.search(line));
  if (!count) count = count_from(line, number.search(line));
  if (!count) return std::nullopt;
  read_label(*count, text_before(line, count->digits));
  if (!is_auxiliary(count->role)) count->role = count->total > 0 && !shows_loss ? Role::auxiliary : Role::unknown;
  count->name = is_auxiliary(count->role) ? "other" : "number";
  count->unlabelled = true;
  if (count->pattern.empty()) count->pattern = R"((?<![\w.:-])(\d+)(?![\w]|[.:-]\d))";
  return count;
}

}  // namespace

std::optional<Count> recognise_count(std::string_view line) {
  static const Regex steps = log_shape("steps?|iter(?:ation)?s?");
  static const Regex batches = log_shape("batch|updates?");
  static const Regex epochs = log_shape("epoch");
  if (line.find_first_of("0123456789") == std::string_view::npos) return std::nullopt;
  if (auto count = drawn_bar(line)) return count;
  if (auto count = logged_count(line, steps, Role::training)) return count;
  if (auto count = logged_count(line, batches, Role::unknown)) return count;
  if (auto count = count_within_epoch(line)) return count;
  if (auto count = logged_count(line, epochs, Role::epochs)) return count;
  return unlabelled_count(line);
}

bool is_auxiliary_heading(std::string_view line) {
  static const Regex caching = shape("(?i)caching (?:latents|text)");  // kohya's sd-scripts and their forks.
  return !caching.search(line).empty();
}

TrainerLog recognise_trainer_log(std::string_view line) {
  static const Regex keys = shape(R"('(?:(eval_\w*loss|eval_runtime)|learning_rate|train_runtime)': )");
  const auto groups = keys.search(line);
  if (groups.empty()) return TrainerLog::none;
  return groups[1].empty() ? TrainerLog::training : TrainerLog::evaluation;
}

std::optional<double> parse_count(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return c == ',' || c == '_' || c == ' '; });
  if (digits.empty()) return std::nullopt;
  const auto power = std::string_view("kMGT").find(digits.back() == 'K' ? 'k' : digits.back());
  if (power != std::string::npos) digits.pop_back();
  const double value = parse_number(digits).value_or(-1) * (power == std::string::npos ? 1 : std::pow(1000, power + 1));
  return value >= 0 && value < kMaxCount ? std::optional(value) : std::nullopt;
}

}  // namespace gpuwatt::measure
