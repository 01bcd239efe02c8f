#include "daemon/history/history_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "common/files.hpp"
#include "daemon/history/rows.hpp"
#include "daemon/history/schema.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt::store {
namespace {

/// A commit changes a few bytes in each of several pages, and writes them whole.
constexpr std::int64_t kPageBytes = 1024;

// https://www.sqlite.org/fileformat.html#the_database_header
constexpr std::string_view kHeaderMagic{"SQLite format 3\0", 16};
constexpr std::size_t kHeaderBytes = 100;
constexpr std::size_t kUserVersionOffset = 60;

/// All zeros if the file is not there.
struct stat status_of(const std::string& path) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  return status;
}

/// Closing any descriptor of a file drops the process's locks on it, so no connection may be open.
DatabaseStatus inspect_header(const std::string& path, bool has_log) {
  const Descriptor file = Descriptor::open(path, O_RDONLY);
  std::array<char, kHeaderBytes> header{};
  const ssize_t size = file ? ::read(file.get(), header.data(), header.size()) : -1;
  if (size < 0 || (size == 0 && !has_log)) return {};
  if (size < std::ssize(header) || std::string_view(header.data(), kHeaderMagic.size()) != kHeaderMagic) {
    return Failure{FailureKind::damaged, "it does not start as a database does"};
  }
  std::uint32_t format = 0;
  for (std::size_t i = 0; i < sizeof format; ++i) {
    format = format << 8U | static_cast<unsigned char>(header[kUserVersionOffset + i]);
  }
  return check_format(static_cast<std::int32_t>(format));
}

/// Fails unless every table is there.
DatabaseStatus check_tables(Database& database) {
  for (const Tier& tier : kTiers) database.run(fmt::format("SELECT key FROM {} LIMIT 0", tier.table));
  database.run("SELECT 1 FROM card_rows, event_rows, report_rows, mark_rows LIMIT 0");
  Watermarks::read(database);
  DatabaseStatus checked = database.finish();
  if (checked || checked.error().kind != FailureKind::bad_statement) return checked;
  return Failure{FailureKind::damaged, checked.error().cause};
}

}  // namespace

DatabaseStatus HistoryFile::open() {
  abandon();
  if (auto sound = inspect(); !sound) return sound;
  DatabaseStatus writable = open_writer();
  if (writable) return open_reader();

  writer_.reset();
  const FailureKind kind = writable.error().kind;
  if (kind == FailureKind::damaged || kind == FailureKind::newer_format) return writable;
  // Queries can go on if only writing is impossible. The cause to report is the writer's either way.
  static_cast<void>(open_reader());
  return writable;
}

/// Finds a file that must not be opened for writing.
DatabaseStatus HistoryFile::inspect() const {
  const bool has_log = log_bytes() > 0;
  if (auto header = inspect_header(path_, has_log); !header || !has_log) return header;
  // A newer version that was killed may have left its format in the log alone.
  return check_format(Database(path_, Database::Access::read).integer("PRAGMA user_version").value_or(0));
}

DatabaseStatus HistoryFile::open_writer() {
  const std::size_t slash = path_.rfind('/');
  const std::string folder = slash == std::string::npos ? "." : path_.substr(0, slash + 1);
  for (const std::string& needed : {path_exists(path_) ? path_ : folder, path_ + "-wal", path_ + "-shm"}) {
    // SQLite would quietly open the file for reading alone.
    if (::faccessat(AT_FDCWD, needed.c_str(), W_OK, AT_EACCESS) != 0 && errno != ENOENT) {
      return Failure{FailureKind::read_only, errno_text(errno)};
    }
  }

  writer_ = std::make_unique<Database>(path_, Database::Access::write);
  if (writer_->integer("PRAGMA page_count") <= 1) {
    writer_->execute(
        fmt::format("PRAGMA page_size = {}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL", kPageBytes));
  }
  // Distributions turn secure_delete on, which would write every expired page once more.
  writer_->execute(
      fmt::format("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -256; "
                  "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = {}",
                  kMebibyte * 5 / 4));
  if (auto migrated = migrate(*writer_); !migrated) return migrated;
  // A copy made by VACUUM INTO has lost its journal mode.
  writer_->execute("PRAGMA journal_mode = WAL");
  inode_ = status_of(path_).st_ino;
  page_bytes_ = writer_->integer("PRAGMA page_size").value_or(kPageBytes);
  return check_tables(*writer_);
}

DatabaseStatus HistoryFile::open_reader() {
  reader_ = std::make_unique<Database>(path_, Database::Access::read);
  // Queries run through their pages once, so a cache would only take memory.
  reader_->execute("PRAGMA cache_size = -64; PRAGMA temp_store = MEMORY");
  DatabaseStatus opened = check_tables(*reader_);
  if (!opened) abandon();
  return opened;
}

DatabaseStatus HistoryFile::shrink_pages() {
  std::error_code unknown;
  // It needs room for a copy and for a journal, and must not take the last.
  if (page_bytes_ <= kPageBytes || std::cmp_less(std::filesystem::space(path_, unknown).available, 3 * bytes()))
    return {};
  reader_.reset();
  writer_->execute(
      fmt::format("PRAGMA synchronous = FULL; PRAGMA temp_store = FILE; PRAGMA journal_mode = DELETE; PRAGMA page_size "
                  "= {}; VACUUM",
                  kPageBytes));
  return open();
}

void HistoryFile::abandon() {
  reader_.reset();
  writer_.reset();
}

void HistoryFile::close() {
  reader_.reset();
  if (!writer_) return;
  // SQLite makes no last checkpoint for a file that was renamed, and its log must not reach the next one.
  writer_->execute("PRAGMA wal_checkpoint(TRUNCATE)");
  writer_->checkpoint_on_close(true);
  writer_.reset();
}

Result<std::string> HistoryFile::move_aside() {
  abandon();
  auto moved = gpuwatt::move_aside(path_);
  if (!moved) return moved;
  for (const char* suffix : {"-wal", "-shm"}) {
    const std::string companion = path_ + suffix;
    if (std::rename(companion.c_str(), (*moved + suffix).c_str()) != 0 && errno != ENOENT) {
      return file_error("move aside", companion);
    }
  }
  return moved;
}

bool HistoryFile::replaced() const {
  return writer_ && status_of(path_).st_ino != inode_;
}

std::int64_t HistoryFile::bytes() const {
  return status_of(path_).st_size;
}

std::int64_t HistoryFile::log_bytes() const {
  return status_of(path_ + "-wal").st_size;
}

Problem HistoryFile::explain(const Failure& failure) const {
  switch (failure.kind) {
    case FailureKind::locked:
      return {ProblemCode::history_locked, why::history_locked(path_, failure.cause)};
    case FailureKind::held_by_reader:
      return {ProblemCode::history_locked, why::history_held(path_, failure.cause)};
    case FailureKind::full:
      return {ProblemCode::history_disk_full, why::history_disk_full(path_, failure.cause)};
    case FailureKind::read_only:
      return {ProblemCode::history_read_only, why::history_read_only(path_, failure.cause)};
    case FailureKind::damaged:
      return {ProblemCode::history_damaged, why::history_damaged(path_, failure.cause)};
    case FailureKind::newer_format:
      return {ProblemCode::history_newer_format, why::history_newer_format(path_, failure.cause)};
    default:
      return {ProblemCode::history_error, why::history_unusable(path_, failure.cause)};
  }
}

}  // namespace gpuwatt::store
