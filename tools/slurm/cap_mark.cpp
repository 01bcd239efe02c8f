#include "tools/slurm/cap_mark.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/environment.hpp"

namespace gpuwatt::slurm {

CapMark::CapMark(const std::string& job_id)
    : folder_(environment("GPUWATT_SLURM_NOTES").value_or("/run/gpuwatt-slurm")),
      path_(folder_ + "/" + job_id + ".cap") {}

void CapMark::set() const {
  ::mkdir(folder_.c_str(), 0755);
  Descriptor::open(path_, O_CREAT | O_WRONLY, 0600);
  lock(LOCK_EX);
}

void CapMark::clear() const {
  ::unlink(path_.c_str());
}

bool CapMark::is_set() const {
  return path_exists(path_);
}

Descriptor CapMark::hold() const {
  return lock(LOCK_SH);
}

Descriptor CapMark::lock(int operation) const {
  // Beside the folder, and root's alone: any user could lock the folder itself, and so hold up every prolog.
  Descriptor file = Descriptor::open(folder_ + ".lock", O_CREAT | O_WRONLY, 0600);
  ::flock(file.get(), operation);
  return file;
}

}  // namespace gpuwatt::slurm
