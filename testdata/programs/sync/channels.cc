// Handing work over through descriptors.

#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "testdata/programs/sync/handover.h"

namespace {

struct Pipe {
  Pipe() { REQUIRE(pipe(ends) == 0); }
  int ends[2];
};

struct SocketPair {
  SocketPair() { REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0); }
  int ends[2];
};

// On a port of its own, of the loopback address.
class Listener {
 public:
  Listener() {
    socklen_t size = sizeof address_;
    REQUIRE(bind(file_, Address(), size) == 0 && listen(file_, 4) == 0);
    REQUIRE(getsockname(file_, Address(), &size) == 0);
  }

  int Connect() {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(connect(client, Address(), sizeof address_) == 0);
    return client;
  }
  int Accept() const { return accept(file_, nullptr, nullptr); }

 private:
  sockaddr* Address() { return reinterpret_cast<sockaddr*>(&address_); }

  int file_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
};

void Put(int file) {
  const uint64_t word = 1;
  REQUIRE(write(file, &word, sizeof word) == sizeof word);
}

void Take(int file) {
  uint64_t word = 0;
  REQUIRE(read(file, &word, sizeof word) == sizeof word);
}

}  // namespace

// RACY-REPORT: Produce
SCENARIO(pipe, "race") {
  const Pipe pipe;
  HandOver([&] { Put(pipe.ends[1]); }, [&] { Take(pipe.ends[0]); });
}

// RACY-REPORT: Produce
SCENARIO(pipe_whose_writer_has_closed, "race") {
  const Pipe pipe;
  char byte = 0;
  HandOver([&] { close(pipe.ends[1]); }, [&] { REQUIRE(read(pipe.ends[0], &byte, 1) == 0); });
}

// RACY-REPORT: Produce
SCENARIO(named_pipe, "race") {
  char folder[] = "/tmp/racegate-fifo-XXXXXX";
  REQUIRE(mkdtemp(folder) != nullptr && chdir(folder) == 0 && mkfifo("fifo", 0600) == 0);
  const int in = open("fifo", O_RDWR);
  const int out = open("fifo", O_WRONLY);
  REQUIRE(unlink("fifo") == 0 && rmdir(folder) == 0);
  HandOver([&] { Put(out), close(out); }, [&] { Take(in); });
}

// RACY-REPORT: Produce
SCENARIO(copies_of_an_eventfd, "race") {
  const int original = eventfd(0, 0);
  const int out = dup2(original, 40);
  const int in = fcntl(original, F_DUPFD_CLOEXEC, 50);
  close(original);
  eventfd_t count = 0;
  HandOver([&] { eventfd_write(out, 1); }, [&] { eventfd_read(in, &count); });
}

// RACY-REPORT: Produce
SCENARIO(socket_pair, "race") {
  const SocketPair pair;
  char byte = 0;
  HandOver([&] { send(pair.ends[1], "x", 1, 0); }, [&] { recv(pair.ends[0], &byte, 1, 0); });
}

// RACY-REPORT: Produce
SCENARIO(connecting, "race") {
  Listener listener;
  HandOver([&] { listener.Connect(); }, [&] { listener.Accept(); });
}

// RACY-REPORT: Produce
SCENARIO(client_that_closed_before_it_was_accepted, "race") {
  Listener listener;
  const int client = listener.Connect();
  HandOver([&] { Put(client), close(client); }, [&] { Take(listener.Accept()); });
}

// RACY-REPORT: Produce
SCENARIO(another_connection, "race") {
  Listener listener;
  const int clients[] = {listener.Connect(), listener.Connect()};
  const int served[] = {listener.Accept(), listener.Accept()};
  Put(served[1]);
  InTurn([&] { Produce(), Put(served[0]); }, [&] { Take(clients[racy ? 1 : 0]), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(message_queue, "race") {
  char name[32];
  snprintf(name, sizeof name, "/racegate-%d", getpid());
  mq_attr sizes{};
  sizes.mq_maxmsg = sizes.mq_msgsize = 1;
  const mqd_t out = mq_open(name, O_WRONLY | O_CREAT | O_EXCL, 0600, &sizes);
  const mqd_t in = mq_open(name, O_RDONLY);
  REQUIRE(mq_unlink(name) == 0);
  char byte = 0;
  HandOver([&] { mq_send(out, "x", 1, 0); },
           [&] { REQUIRE(mq_receive(in, &byte, 1, nullptr) == 1); });
}

// A wait may end for no reason, so it is the word that orders, and not the call.
// RACY-REPORT: Produce
SCENARIO(futex, "race") {
  static int word;
  RunThreads(
      [] {
        while (__atomic_load_n(&word, __ATOMIC_ACQUIRE) == 0)
          syscall(SYS_futex, &word, FUTEX_WAIT, 0, nullptr);
        Consume();
      },
      [] {
        Produce();
        racy ? __atomic_store_n(&word, 1, __ATOMIC_RELAXED)
             : __atomic_store_n(&word, 1, __ATOMIC_RELEASE);
        syscall(SYS_futex, &word, FUTEX_WAKE, 1);
      });
}

extern "C" int __poll_chk(pollfd* watched, nfds_t count, int limit, size_t room);

// RACY-REPORT: Produce
SCENARIO(fortified_poll, "race") {
  pollfd event{eventfd(0, 0), POLLIN, 0};
  const int out = event.fd;
  HandOver([&] { Put(out); }, [&] { REQUIRE(__poll_chk(&event, 1, -1, sizeof event) == 1); });
}

// RACY-REPORT: Produce
SCENARIO(poll_alone, "race") {
  pollfd event{eventfd(0, 0), POLLIN, 0};
  const int out = event.fd;
  HandOver([&] { Put(out); }, [&] { REQUIRE(poll(&event, 1, -1) == 1); });
}

// RACY-REPORT: Produce
SCENARIO(epoll_then_read, "race") {
  const Pipe pipe;
  const int poller = epoll_create1(0);
  epoll_event event{EPOLLIN, {.fd = pipe.ends[0]}};
  epoll_ctl(poller, EPOLL_CTL_ADD, pipe.ends[0], &event);
  HandOver([&] { Put(pipe.ends[1]); },
           [&] { epoll_wait(poller, &event, 1, -1), Take(event.data.fd); });
}

// RACY-REPORT: Produce
SCENARIO(epoll_registration, "race") {
  const int poller = epoll_create1(0);
  epoll_event wanted{EPOLLIN, {}};
  epoll_event event{};
  HandOver([&] { epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0), &wanted); },
           [&] { REQUIRE(epoll_wait(poller, &event, 1, -1) == 1); });
}

// RACY-REPORT: Produce
SCENARIO(streams_on_a_pipe, "race") {
  const Pipe pipe;
  FILE* in = fdopen(pipe.ends[0], "r");
  FILE* out = fdopen(pipe.ends[1], "w");
  char line[8];
  HandOver([&] { fputc('\n', out), fflush(out); }, [&] { Use(fgets(line, sizeof line, in)); });
}

// RACY-REPORT: Produce
SCENARIO(stream_lock, "race") {
  HandOver([] { flockfile(stdout), funlockfile(stdout); },
           [] { flockfile(stdout), funlockfile(stdout); });
}

// RACY-REPORT: Produce
SCENARIO(another_pipe, "race") {
  const Pipe used;
  const Pipe other;
  Put(other.ends[1]);
  InTurn([&] { Produce(), Put(used.ends[1]); },
         [&] { Take(racy ? other.ends[0] : used.ends[0]), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(other_direction_of_a_socket_pair, "race") {
  const SocketPair pair;
  Put(pair.ends[1]);
  InTurn([&] { Produce(), Put(pair.ends[0]); }, [&] { Take(pair.ends[racy ? 0 : 1]), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(descriptor_reused_for_a_file, "race") {
  const int file = eventfd(0, 0);
  InTurn([&] { Produce(), Put(file); },
         [&] {
           if (racy) REQUIRE(syscall(SYS_close, file) == 0 && open("/dev/zero", O_RDONLY) == file);
           Take(file), Consume();
         });
}

// RACY-REPORT: Produce
SCENARIO(descriptor_reused_for_another_channel, "race") {
  const int file = eventfd(0, 0);
  InTurn([&] { Produce(), Put(file); },
         [&] {
           if (racy) REQUIRE(close(file) == 0 && eventfd(1, 0) == file);
           Take(file), Consume();
         });
}
