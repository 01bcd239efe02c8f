#include "daemon/history/sqlite.hpp"

#include <sqlite3.h>

#include "common/files.hpp"

namespace gpuwatt::store {
namespace {

constexpr int kLockWaitMilliseconds = 250;

Failure describe_failure(sqlite3* handle, int code) {
  const int error_number = sqlite3_system_errno(handle);
  const std::string message = sqlite3_errmsg(handle);
  switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
      return {FailureKind::locked, message};
    case SQLITE_FULL:
      return {FailureKind::full, message};
    case SQLITE_READONLY:
    case SQLITE_PERM:
      return {FailureKind::read_only, message};
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return {FailureKind::damaged, message};
    case SQLITE_ERROR:
      return {FailureKind::bad_statement, message};
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      if (error_number == ENOSPC || error_number == EDQUOT) return {FailureKind::full, errno_text(error_number)};
      if (error_number == EROFS || error_number == EACCES) return {FailureKind::read_only, errno_text(error_number)};
      return {FailureKind::other, error_number == 0 ? message : message + ": " + errno_text(error_number)};
    default:
      return {FailureKind::other, message};
  }
}

int note_log_pages(void* log_pages, sqlite3* /*handle*/, const char* /*name*/, int pages) {
  *static_cast<int*>(log_pages) = pages;
  return SQLITE_OK;
}

}  // namespace

void set_scratch_folder(const std::string& path) {
  sqlite3_free(std::exchange(sqlite3_temp_directory, sqlite3_mprintf("%s", path.c_str())));
}

Statement::Statement(Database& database, std::string_view sql)
    : database_(&database), handle_(nullptr, sqlite3_finalize) {
  if (database.failure_) return;
  sqlite3_stmt* handle = nullptr;
  database.check(sqlite3_prepare_v2(database.handle_, sql.data(), static_cast<int>(sql.size()), &handle, nullptr));
  handle_.reset(handle);
}

void Statement::rewind() {
  sqlite3_reset(handle_.get());
  bound_ = 0;
}

void Statement::bind(Integer value) {
  if (!handle_) return;
  ++bound_;
  database_->check(value ? sqlite3_bind_int64(handle_.get(), bound_, *value)
                         : sqlite3_bind_null(handle_.get(), bound_));
}

void Statement::bind(std::string_view text) {
  if (!handle_) return;
  const char* bytes = text.empty() ? "" : text.data();
  database_->check(sqlite3_bind_text64(handle_.get(), ++bound_, bytes, text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind_real(std::optional<double> value) {
  if (!value) return bind(Integer());
  if (handle_) database_->check(sqlite3_bind_double(handle_.get(), ++bound_, *value));
}

bool Statement::next() {
  if (database_->failure_) return false;
  const int code = sqlite3_step(handle_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_->check(code);
  return code == SQLITE_ROW;
}

void Statement::run() {
  while (next()) {
  }
}

Integer Statement::optional(int column) const {
  // A null reads as 0, so only a 0 needs the second call.
  const std::int64_t value = integer(column);
  if (value == 0 && sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
  return value;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

std::optional<double> Statement::real(int column) const {
  if (sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(handle_.get(), column);
}

std::string Statement::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

Database::Database(const std::string& path, Access access) {
  const int flags = access == Access::write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  check(sqlite3_open_v2(path.c_str(), &handle_, flags | SQLITE_OPEN_NOMUTEX, nullptr));
  if (failure_) return;
  sqlite3_busy_timeout(handle_, kLockWaitMilliseconds);
  sqlite3_db_config(handle_, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  checkpoint_on_close(false);
  // This also turns automatic checkpoints off, which would run inside a commit.
  sqlite3_wal_hook(handle_, note_log_pages, &log_pages_);
  // A user who cannot write to the folder can only read the file while its -wal and -shm files are there.
  int keep_log = 1;
  sqlite3_file_control(handle_, "main", SQLITE_FCNTL_PERSIST_WAL, &keep_log);
}

Database::~Database() {
  sqlite3_close_v2(handle_);
}

void Database::check(int code) {
  if (code != SQLITE_OK && !failure_) failure_ = describe_failure(handle_, code);
}

void Database::execute(const std::string& sql) {
  if (!failure_) check(sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr));
}

int Database::changes() const {
  return failure_ ? 0 : sqlite3_changes(handle_);
}

DatabaseStatus Database::finish() {
  const auto in_transaction = [&] { return handle_ != nullptr && sqlite3_get_autocommit(handle_) == 0; };
  if (in_transaction()) execute("COMMIT");
  if (!failure_) return {};
  if (in_transaction()) sqlite3_exec(handle_, "ROLLBACK", nullptr, nullptr, nullptr);
  return *std::exchange(failure_, std::nullopt);
}

bool Database::checkpoint() {
  int pages = 0;
  int copied = 0;
  const int code = sqlite3_wal_checkpoint_v2(handle_, "main", SQLITE_CHECKPOINT_PASSIVE, &pages, &copied);
  if (code != SQLITE_BUSY) check(code);
  if (code != SQLITE_OK || copied < pages) return false;
  log_pages_ = 0;
  return true;
}

void Database::sync_log() {
  sqlite3_file* log = nullptr;
  sqlite3_file_control(handle_, "main", SQLITE_FCNTL_JOURNAL_POINTER, static_cast<void*>(&log));
  if (log != nullptr && log->pMethods != nullptr) check(log->pMethods->xSync(log, SQLITE_SYNC_NORMAL));
}

void Database::checkpoint_on_close(bool enabled) {
  sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, enabled ? 0 : 1, nullptr);
}

}  // namespace gpuwatt::store
