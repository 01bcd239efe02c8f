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
#include "protocol/parse.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt {
namespace {

constexpr mode_t kLoosestTokenMode = 0640;
constexpr std::size_t kMaxTokenNameBytes = 64;

struct TokenTable {
  std::string file;
  std::string role;

  GPUWATT_FIELDS(file, role)
  GPUWATT_RULES({.key = "file", .max = PATH_MAX, .required = true}, {.key = "role", .required = true})
};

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
  if (!path_exists(path)) {
    if (const auto created = create_token(path); !created) return created.error();
  }
  auto token = read_token_file(path);
  if (!token) return token;
  if (struct stat file{}; ::stat(path.c_str(), &file) == 0 && (file.st_mode & ACCESSPERMS & ~kLoosestTokenMode) != 0) {
    const bool tightened = ::chmod(path.c_str(), file.st_mode & kLoosestTokenMode) == 0;
    spdlog::warn("{} was open to other users{}", path, tightened ? ", and is not any more" : ": chmod 640 it");
  }
  return token;
}

Result<NamedToken> parse_named_token(const std::string& name, const Json& table) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'; };
  if (name.empty() || name.size() > kMaxTokenNameBytes || !std::ranges::all_of(name, plain)) {
    return bad_input(fmt::format("a name is up to {} letters, digits, '_', '.' and '-'", kMaxTokenNameBytes));
  }
  const auto given = parse_strictly<TokenTable>(table);
  if (!given) return given.error();
  const auto role = enum_named<Role>(to_lower(trim(given->role))).value_or(Role::anyone);
  if (role < Role::read) return bad_input("role: expected read, report or admin");
  if (const auto file = path_of_secret(given->file); !file) return bad_input("file: " + file.error().message());
  return NamedToken{name, given->file, role};
}

Status load_named_tokens(std::vector<NamedToken> tokens, AccessRules& rules) {
  Status first_failure;
  const auto fail = [&](const NamedToken& token, const Reason& cause) {
    if (first_failure) first_failure = bad_input(why::token_rejected(token.name, cause));
  };
  for (NamedToken& token : tokens) {
    const auto secret = load_token(token.file);
    if (!secret) fail(token, secret.error().reason);
    if (secret) token.secret = *secret;
  }
  rules.tokens.clear();
  for (const NamedToken& token : tokens) {
    if (token.secret == rules.token || std::ranges::count(tokens, token.secret, &NamedToken::secret) > 1) {
      fail(token, why::token_shared(token.file));
    } else if (!token.secret.empty()) {
      rules.tokens.push_back(token);
    }
  }
  return first_failure;
}

}  // namespace gpuwatt
