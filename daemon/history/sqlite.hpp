#pragma once

// A thin layer over SQLite. A connection remembers its first failure and does nothing more until that is taken, so a
// run of statements needs one check, at its end.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/result.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuwatt::store {

/// What went wrong, by what can be done about it.
enum class FailureKind { locked, held_by_reader, full, read_only, damaged, newer_format, bad_statement, other };

struct Failure {
  FailureKind kind = FailureKind::other;
  std::string cause;
};

using DatabaseStatus = Result<void, Failure>;
using Integer = std::optional<std::int64_t>;

/// Call it before any scratch database is made. If the folder cannot be written, SQLite takes /var/tmp or /tmp.
void set_scratch_folder(const std::string& path);

class Database;

class Statement {
 public:
  Statement(Database& database, std::string_view sql);

  /// Rewinds, and binds the parameters from the first on. Text is copied.
  template <typename... Values>
  Statement& with(const Values&... values) {
    rewind();
    (bind(values), ...);
    return *this;
  }
  /// Binds the next parameter.
  void bind(Integer value);
  void bind(std::string_view text);
  void bind_real(std::optional<double> value);

  /// Moves to the next row. False at the end, and after a failure.
  bool next();
  void run();

  Integer optional(int column) const;
  std::int64_t integer(int column) const;
  std::optional<double> real(int column) const;
  std::string text(int column) const;

 private:
  void rewind();

  Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  int bound_ = 0;
};

/// One connection, for one thread at a time.
class Database {
 public:
  enum class Access { read, write };

  /// An empty path gives a scratch database. What outgrows its cache goes to a nameless file in the scratch folder.
  Database(const std::string& path, Access access);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  /// Runs a script of any number of statements.
  void execute(const std::string& sql);

  template <typename... Values>
  void run(std::string_view sql, const Values&... values) {
    Statement(*this, sql).with(values...).run();
  }

  /// The first column of the first row.
  template <typename... Values>
  Integer integer(std::string_view sql, const Values&... values) {
    Statement statement(*this, sql);
    return statement.with(values...).next() ? statement.optional(0) : std::nullopt;
  }

  bool failed() const { return failure_.has_value(); }
  /// Rows that the last statement changed.
  int changes() const;

  /// Commits the open transaction, or after a failure rolls it back. Returns that failure, and forgets it.
  DatabaseStatus finish();

  /// Pages in the write-ahead log after this connection's last commit.
  int log_pages() const { return log_pages_; }
  /// Copies the log into the file, without waiting for readers. False if one of them held part of it back.
  bool checkpoint();
  /// Makes what has been committed outlive a power cut.
  void sync_log();
  /// Whether closing copies the log into the file. It does not at first, so that a damaged file stays as found.
  void checkpoint_on_close(bool enabled);

 private:
  friend class Statement;
  void check(int code);

  sqlite3* handle_ = nullptr;
  std::optional<Failure> failure_;
  int log_pages_ = 0;
};

}  // namespace gpuwatt::store
