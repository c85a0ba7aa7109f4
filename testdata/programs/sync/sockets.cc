// Handing work over through sockets that find each other by a name or a port.

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <initializer_list>

#include "testdata/programs/sync/handover.h"

namespace {

enum class Naming : char { kAbstract, kPath, kLoopback };

struct Name {
  const sockaddr* Get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{};
  socklen_t size = sizeof address;
};

// The kernel chooses an abstract name or a port that is free.
class Bound {
 public:
  Bound(int type, Naming naming)
      : family_(naming == Naming::kLoopback ? AF_INET : AF_UNIX), type_(type), file(Open()) {
    name.address.sun_family = family_;
    if (naming == Naming::kAbstract) name.size = sizeof(sa_family_t);
    if (naming == Naming::kLoopback)
      reinterpret_cast<sockaddr_in&>(name.address).sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (naming == Naming::kPath) {
      REQUIRE(mkdtemp(folder_) != nullptr && chdir(folder_) == 0);
      strcpy(name.address.sun_path, "socket");
    }
    REQUIRE(bind(file, name.Get(), name.size) == 0);
    name.size = sizeof name.address;
    REQUIRE(getsockname(file, reinterpret_cast<sockaddr*>(&name.address), &name.size) == 0);
    // Another spelling of the same file.
    if (naming == Naming::kPath) {
      name.size = sizeof name.address;
      snprintf(name.address.sun_path, sizeof name.address.sun_path, "%s/socket", folder_);
    }
  }
  ~Bound() {
    if (name.address.sun_path[0] == '/' && family_ == AF_UNIX)
      unlink(name.address.sun_path), rmdir(folder_);
  }

  int Open() const { return socket(family_, type_, 0); }
  void Listen(int backlog = 16) const { REQUIRE(listen(file, backlog) == 0); }
  int Accept() const { return accept(file, nullptr, nullptr); }
  int Connect() const {
    const int client = Open();
    REQUIRE(connect(client, name.Get(), name.size) == 0);
    return client;
  }

 private:
  int family_;
  int type_;
  char folder_[32] = "/tmp/sockets-XXXXXX";

 public:
  int file;
  Name name;
};

void Put(int file, char byte = 0) { REQUIRE(write(file, &byte, 1) == 1); }

void PutTo(int file, const Name& to) { REQUIRE(sendto(file, "", 1, 0, to.Get(), to.size) == 1); }

char Take(int file) {
  char byte = 0;
  REQUIRE(read(file, &byte, 1) == 1);
  return byte;
}

void SendOverConnection(int type, Naming naming) {
  const Bound server(type, naming);
  server.Listen();
  const int client = server.Connect();
  HandOver([&] { Put(client); }, [&] { Take(server.Accept()); });
}

void SendDatagram(Naming naming) {
  const Bound server(SOCK_DGRAM, naming);
  HandOver([&] { PutTo(server.Open(), server.name); }, [&] { Take(server.file); });
}

// RACY-REPORT: Produce
SCENARIO(unix_stream_by_path, "race") { SendOverConnection(SOCK_STREAM, Naming::kPath); }

// RACY-REPORT: Produce
SCENARIO(unix_packets_by_abstract_name, "race") {
  SendOverConnection(SOCK_SEQPACKET, Naming::kAbstract);
}

// RACY-REPORT: Produce
SCENARIO(unix_datagram_by_path, "race") { SendDatagram(Naming::kPath); }

// RACY-REPORT: Produce
SCENARIO(unix_datagram_by_abstract_name, "race") { SendDatagram(Naming::kAbstract); }

// RACY-REPORT: Produce
SCENARIO(udp_datagram, "race") { SendDatagram(Naming::kLoopback); }

// RACY-REPORT: Produce
SCENARIO(udp_reply, "race") {
  const Bound server(SOCK_DGRAM, Naming::kLoopback);
  const int client = server.Connect();
  Put(client);
  HandOver(
      [&] {
        Name from;
        char byte = 0;
        recvfrom(server.file, &byte, 1, 0, reinterpret_cast<sockaddr*>(&from.address), &from.size);
        const msghdr reply{&from.address, from.size, new iovec{&byte, 1}, 1, nullptr, 0, 0};
        REQUIRE(sendmsg(server.file, &reply, 0) == 1);
      },
      [&] { Take(client); });
}

// The receiver of a datagram does not learn that its sender has been closed.
// RACY-REPORT: Produce
SCENARIO(connected_unix_datagram, "race") {
  const Bound server(SOCK_DGRAM, Naming::kAbstract);
  InTurn(
      [&] {
        const int client = server.Connect();
        if (!racy) Produce();
        Put(client);
        if (racy) Produce();
        close(client);
      },
      [&] { Take(server.file), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(unix_connect_then_accept, "race") {
  const Bound server(SOCK_STREAM, Naming::kAbstract);
  server.Listen();
  HandOver([&] { server.Connect(); }, [&] { server.Accept(); });
}

// RACY-REPORT: Produce
SCENARIO(listen_then_connect, "race") {
  for (const Naming naming : {Naming::kAbstract, Naming::kLoopback}) {
    const Bound server(SOCK_STREAM, naming);
    HandOver([&] { server.Listen(); }, [&] { server.Connect(); });
  }
}

// RACY-REPORT: Produce
SCENARIO(unix_reply_by_closing, "race") {
  const Bound server(SOCK_STREAM, Naming::kAbstract);
  server.Listen();
  const int client = server.Connect();
  HandOver([&] { close(server.Accept()); }, [&] { REQUIRE(read(client, new char, 1) == 0); });
}

// RACY-REPORT: Produce
SCENARIO(unix_connections_are_apart, "race") {
  const Bound server(SOCK_STREAM, Naming::kAbstract);
  server.Listen();
  InTurn([&] { Put(server.Connect()); },
         [&] {
           const int client = server.Connect();
           Produce();
           Put(client);
         },
         [&] {
           const int first = server.Accept();
           const int second = server.Accept();
           Take(racy ? first : second);
           Consume();
         });
}

// The backlog is so short that most clients block.
SCENARIO(unix_crowd, "race") {
  constexpr int kEach = 6;
  static volatile int requests[4 * kEach];
  const Bound server(SOCK_STREAM, Naming::kAbstract);
  server.Listen(1);
  const auto client = [&](int first) {
    return [&server, first] {
      for (int i = first; i < first + kEach; ++i) {
        const int file = server.Connect();
        requests[i] = 1;
        Put(file, static_cast<char>(i));
        if (!racy) Take(file);
        requests[i] = 3;  // RACE
      }
    };
  };
  const auto serve = [&] {
    for (int i = 0; i < 2 * kEach; ++i) {
      const int file = server.Accept();
      requests[static_cast<unsigned char>(Take(file))] = 2;  // RACE
      Put(file);
    }
  };
  RunThreads(client(0), client(kEach), client(2 * kEach), client(3 * kEach), serve, serve);
}

// RACY-REPORT: Produce
SCENARIO(unix_accept_cancelled, "race") {
  const Bound server(SOCK_STREAM, Naming::kAbstract);
  server.Listen();
  auto wait = [&] { server.Accept(); };
  const pthread_t waiter = StartScenarioThread(wait);
  usleep(10'000);
  pthread_cancel(waiter);
  pthread_join(waiter, nullptr);
  HandOver([&] { Put(server.Connect()); }, [&] { Take(server.Accept()); });
}

}  // namespace
