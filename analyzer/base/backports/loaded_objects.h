// The loader's list of objects, by the means that glibc 2.28 has.

#ifndef RACEGATE_ANALYZER_BASE_BACKPORTS_LOADED_OBJECTS_H_
#define RACEGATE_ANALYZER_BASE_BACKPORTS_LOADED_OBJECTS_H_

#include <dlfcn.h>
#include <link.h>

namespace racegate::base {

// Of the object that holds this code. Only the first call takes the loader's lock.
link_map* OwnLinkMap();

// As _dl_find_object would. Only for a callback of dl_iterate_phdr, which OwnLinkMap has preceded.
dl_find_object Describe(const dl_phdr_info& object);

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_BACKPORTS_LOADED_OBJECTS_H_
