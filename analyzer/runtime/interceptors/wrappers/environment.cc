// The state that libc keeps for the whole process, and the commands that inherit it.

#include <spawn.h>
#include <unistd.h>

#include <clocale>
#include <cstdio>
#include <cstdlib>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

// Stands for libc's variable.
constinit drand48_data drand48_state{};

// The pointer stands for the list. Changes take a lock, and so race only with what reads it.
void ChangeEnvironment(Caller caller) {
  BeginAtomic(caller, Address(&environ), sizeof environ, abi::AtomicOp::kStore,
              abi::Order::kRelaxed);
  EndAtomic(abi::AtomicOp::kStore, abi::Order::kRelaxed);
}

}  // namespace

#define RACEGATE_WRAP_CHANGE(name, names, effect) \
  RACEGATE_BEFORE(name, names, (effect, ChangeEnvironment(RACEGATE_CALLER())))

RACEGATE_BEFORE(getenv, (name), call.ReadsString(name).Reads(&environ))
RACEGATE_BEFORE(secure_getenv, (name), call.ReadsString(name).Reads(&environ))
RACEGATE_WRAP_CHANGE(setenv, (name, value, replaces), call.ReadsString(name).ReadsString(value))
RACEGATE_WRAP_CHANGE(unsetenv, (name), call.ReadsString(name))
RACEGATE_WRAP_CHANGE(putenv, (setting), call.ReadsString(setting))
RACEGATE_WRAP_CHANGE(clearenv, (), void(call))
RACEGATE_BEFORE(setlocale, (category, name), call.ReadsString(name))

RACEGATE_BEFORE(drand48, (), call.Writes(&drand48_state))
RACEGATE_BEFORE(lrand48, (), call.Writes(&drand48_state))
RACEGATE_BEFORE(mrand48, (), call.Writes(&drand48_state))
RACEGATE_BEFORE(srand48, (seed), call.Writes(&drand48_state))

RACEGATE_BEFORE(system, (command), call.ReadsString(command))
RACEGATE_BEFORE(popen, (command, mode), call.ReadsString(command).ReadsString(mode))
RACEGATE_AROUND(posix_spawn, (child, path, actions, options, words, settings),
                call.ReadsString(path).ReadsStrings(words).ReadsStrings(settings),
                call.If(result == 0).Writes(child))
RACEGATE_AROUND(posix_spawnp, (child, path, actions, options, words, settings),
                call.ReadsString(path).ReadsStrings(words).ReadsStrings(settings),
                call.If(result == 0).Writes(child))

}  // namespace racegate::runtime
