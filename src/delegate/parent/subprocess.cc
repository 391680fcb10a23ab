#include "delegate/parent/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "delegate/channel/shared_memory.h"

namespace keel::remote {
namespace {

std::vector<char*> PointersTo(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string FateOf(const siginfo_t& end) {
  if (end.si_code == CLD_EXITED) return Cat("exited with ", end.si_status);
  const char* name = sigabbrev_np(end.si_status);
  return Cat("was ended by SIG", name != nullptr ? name : Cat(end.si_status),
             end.si_status == SIGKILL ? ", as happens when the host is out of memory" : "");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Subprocess>> Subprocess::Start(Command command, int shared) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawn_file_actions_adddup2(&files, shared, kSharedDescriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, kSharedDescriptor + 1);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t id = 0;
  const int error =
      posix_spawn(&id, command.words[0].c_str(), &files, &attributes,
                  PointersTo(command.words).data(), PointersTo(command.environment).data());
  if (error != 0) return absl::ErrnoToStatus(error, Cat("starting ", command.words[0]));
  return std::make_unique<Subprocess>(id);
}

void Subprocess::Kill() {
  const std::lock_guard lock(mutex_);
  if (!fate_) kill(-id_, SIGKILL);
}

std::optional<std::string> Subprocess::Fate() {
  const std::lock_guard lock(mutex_);
  if (fate_) return fate_;
  siginfo_t end = {};
  if (waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT) != 0) {
    fate_ = "has ended, and the program has taken its exit status or ignores SIGCHLD";
  } else if (end.si_pid == id_) {
    kill(-id_, SIGKILL);
    waitpid(id_, nullptr, 0);
    fate_ = FateOf(end);
  }
  return fate_;
}

}  // namespace keel::remote
