// The clients of the process, each of which is closed exactly once: on request or at exit. Safe on
// any thread. A forked child leaves its parent's clients alone.
#pragma once

#include <cstdint>
#include <vector>

namespace keel::lifecycle {

enum class Occasion : uint8_t {
  kDestroy,   // The framework is done with this client.
  kShutdown,  // The user asks, and the framework may go on to use its objects.
  kExit,
};

// A client is never freed, so that a late call gets an error and a late destructor finds what it
// needs.
class Client {
 public:
  virtual ~Client() = default;
  // Returns whether nothing of it runs any more. May be called again, on any thread.
  virtual bool Close(Occasion occasion) = 0;
};

// Call it last: the client then closes at exit before whatever it was made from.
void List(Client& client);
// For Close. Returns whether the client was open until now.
bool MarkClosed(Client& client);

std::vector<Client*> OpenClients();
// Returns whether nothing of any runs any more.
bool CloseAllClients(Occasion occasion);

}  // namespace keel::lifecycle
