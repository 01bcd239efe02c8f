#include "api/http/token_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <grp.h>
#include <spdlog/spdlog.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>

#include "api/http/local_users.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt {
namespace {

constexpr mode_t kLoosestTokenMode = 0640;
constexpr std::size_t kMaxTokenNameBytes = 64;

Status create_token(const std::string& path) {
  std::array<unsigned char, 24> bytes{};
  if (::getrandom(bytes.data(), bytes.size(), 0) != static_cast<ssize_t>(bytes.size()))
    return file_error("make a token for", path);
  if (auto written = replace_file(path, fmt::format("{:02x}\n", fmt::join(bytes, "")), 0600); !written) return written;
  const group* const entry = ::getgrnam(kAccessGroup);
  // The service runs in that group already, and its sandbox forbids chown.
  const bool shared =
      entry != nullptr && (::getegid() == entry->gr_gid || ::chown(path.c_str(), -1, entry->gr_gid) == 0);
  if (shared) ::chmod(path.c_str(), kLoosestTokenMode);
  return {};
}

}  // namespace

Result<std::string> load_token(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (!path_exists(path)) {
    if (const auto created = create_token(path); !created) return created.error();
  }
  const auto content = read_file(path, 4096);
  if (!content) return content.error();
  const auto token =
      trim(std::string_view(*content).substr(content->starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  if (token.empty() || !std::all_of(token.begin(), token.end(), [](char c) { return c > ' ' && c <= '~'; })) {
    return bad_input(
        fmt::format("{} must hold one token of printable ASCII without spaces; remove it to get a new one", path));
  }
  if (struct stat file{}; ::stat(path.c_str(), &file) == 0 && (file.st_mode & ACCESSPERMS & ~kLoosestTokenMode) != 0) {
    const bool tightened = ::chmod(path.c_str(), file.st_mode & kLoosestTokenMode) == 0;
    spdlog::warn("{} was open to other users{}", path, tightened ? ", and is not any more" : ": chmod 640 it");
  }
  return std::string(token);
}

Result<NamedToken> parse_named_token(const std::string& name, const Json& table) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'; };
  if (name.empty() || name.size() > kMaxTokenNameBytes || !std::ranges::all_of(name, plain)) {
    return bad_input(fmt::format("a name is up to {} letters, digits, '_', '.' and '-'", kMaxTokenNameBytes));
  }
  Fields fields(table, {"file", "role"});
  fields.require({"file", "role"});
  const auto file = fields.text("file", PATH_MAX).value_or("");
  const auto role = enum_named<Role>(to_lower(fields.text("role").value_or(""))).value_or(Role::anyone);
  if (file.empty()) fields.fail("file", "expected a path");
  if (role < Role::read) fields.fail("role", "expected read, report or admin");
  if (fields.error()) return bad_input(fields.error()->message);
  return NamedToken{name, file, role};
}

Status load_named_tokens(std::vector<NamedToken> tokens, AccessRules& rules) {
  Status first_failure;
  const auto fail = [&](const NamedToken& token, const std::string& cause) {
    if (first_failure) first_failure = bad_input(why::token_rejected(token.name, cause));
  };
  for (NamedToken& token : tokens) {
    const auto secret = load_token(token.file);
    if (!secret) fail(token, secret.error().message());
    if (secret) token.secret = *secret;
  }
  rules.tokens.clear();
  for (const NamedToken& token : tokens) {
    if (token.secret == rules.token || std::ranges::count(tokens, token.secret, &NamedToken::secret) > 1) {
      fail(token, token.file + " holds the same token as another file");
    } else if (!token.secret.empty()) {
      rules.tokens.push_back(token);
    }
  }
  return first_failure;
}

}  // namespace gpuwatt
