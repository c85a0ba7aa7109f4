// Calls that look up hosts, services, users and groups.

#include <grp.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <pwd.h>
#include <unistd.h>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

RACEGATE_AROUND(
    getaddrinfo, (host, service, hints, found),
    call.ReadsString(host).ReadsString(service).Reads<void>(hints, offsetof(addrinfo, ai_addrlen)),
    call.If(result == 0).Writes(found))
RACEGATE_BEFORE(freeaddrinfo, (list),
                for (const addrinfo* each = list; each != nullptr; each = each->ai_next)
                    call.Writes(each)
                        .Writes<void>(each->ai_addr, each->ai_addrlen))
RACEGATE_AROUND(
    getnameinfo, (address, size, host, host_size, service, service_size, flags),
    call.Reads<void>(address, size),
    call.If(result == 0).WritesString(host, host_size).WritesString(service, service_size))
RACEGATE_WRAP_FILLER(getifaddrs, (filled))
RACEGATE_BEFORE(if_nametoindex, (name), call.ReadsString(name))
RACEGATE_AFTER(if_indextoname, (index, name), call.WritesString(result))

// The forms with no _r write one static result for all threads.
RACEGATE_AFTER(gethostbyname, (name), call.ReadsString(name).Writes(result))
RACEGATE_AFTER(gethostbyname2, (name, family), call.ReadsString(name).Writes(result))
RACEGATE_AFTER(gethostbyaddr, (address, size, family), call.Reads(address, size).Writes(result))
RACEGATE_AFTER(getservbyname, (name, protocol),
               call.ReadsString(name).ReadsString(protocol).Writes(result))
RACEGATE_AFTER(getprotobyname, (name), call.ReadsString(name).Writes(result))
RACEGATE_AFTER(getprotobynumber, (number), call.Writes(result))
RACEGATE_AFTER(getpwnam, (name), call.ReadsString(name).Writes(result))
RACEGATE_AFTER(getpwuid, (user), call.Writes(result))
RACEGATE_AFTER(getpwent, (), call.Writes(result))
RACEGATE_AFTER(getgrnam, (name), call.ReadsString(name).Writes(result))
RACEGATE_AFTER(getgrgid, (group), call.Writes(result))
RACEGATE_AFTER(getgrent, (), call.Writes(result))

// `names` has `entry`, `found`, and `scratch`, all `size` bytes of which the search may use.
#define RACEGATE_WRAP_LOOKUP(name, names, key) \
  RACEGATE_AFTER(name, names, key.Writes(entry).Writes(scratch, size).Writes(found))

RACEGATE_WRAP_LOOKUP(getpwnam_r, (name, entry, scratch, size, found), call.ReadsString(name))
RACEGATE_WRAP_LOOKUP(getpwuid_r, (user, entry, scratch, size, found), call)
RACEGATE_WRAP_LOOKUP(getgrnam_r, (name, entry, scratch, size, found), call.ReadsString(name))
RACEGATE_WRAP_LOOKUP(getgrgid_r, (group, entry, scratch, size, found), call)
RACEGATE_WRAP_LOOKUP(gethostbyname_r, (name, entry, scratch, size, found, error),
                     call.ReadsString(name))
RACEGATE_WRAP_LOOKUP(gethostbyname2_r, (name, family, entry, scratch, size, found, error),
                     call.ReadsString(name))

RACEGATE_AFTER_CHK(getgroups, (count, groups), call.Fills(groups, count, result))
RACEGATE_AFTER(getgrouplist, (user, group, groups, count),
               call.ReadsString(user).Writes(count).Fills(groups, SIZE_MAX, result))
RACEGATE_AFTER(getresuid, (real, effective, saved),
               call.Writes(real).Writes(effective).Writes(saved))
RACEGATE_AFTER(getresgid, (real, effective, saved),
               call.Writes(real).Writes(effective).Writes(saved))
RACEGATE_AFTER_CHK(getlogin_r, (name, size), call.If(result == 0).WritesString(name))

}  // namespace racegate::runtime
