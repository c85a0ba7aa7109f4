// Announces what one call of the C++ library touches. The call itself stays as it is.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_CALLS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_CALLS_H_

#include "analyzer/instrument/libraries/cxx_rules.h"
#include "analyzer/instrument/libraries/cxx_signature.h"
#include "llvm/IR/InstrTypes.h"

namespace racegate::instrument::cxx {

// `call` calls `function`; or, if the rule forwards, it may be a virtual call in its body.
void AnnounceCall(llvm::CallBase& call, llvm::Function& function, const Signature& signature,
                  const Rule& rule);

void AnnounceNodes(llvm::CallBase& call, abi::NodeUse use);

}  // namespace racegate::instrument::cxx

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_CALLS_H_
