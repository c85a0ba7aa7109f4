#include "analyzer/instrument/ir/intrinsic_forms.h"

#include <fnmatch.h>

#include <algorithm>
#include <string>

namespace racegate::instrument {
namespace {

using enum Form;
using enum abi::Access;

struct Family {
  std::string_view patterns;  // Shell patterns with spaces between them, for what follows "llvm.".
  IntrinsicForm form;
};

constexpr Family kDescribed[] = {
    // Every processor.
    {"memcpy memcpy.* memmove memmove.*", {kCopy}},
    {"memset memset.* experimental.memset.pattern aarch64.mops.memset.tag", {kFill, kWrite}},
    {"va_start va_copy", {kArgumentList, kWrite}},
    {"masked.load", {kMasked, kRead}},
    {"masked.store", {kMasked, kWrite}},
    {"masked.expandload", {kPacked, kRead}},
    {"masked.compressstore", {kPacked, kWrite}},
    {"masked.gather", {kPointerLanes, kRead}},
    {"masked.scatter", {kPointerLanes, kWrite}},
    // NEON.
    {"aarch64.neon.ld2 aarch64.neon.ld1x2", {kVectors, kRead, 2}},
    {"aarch64.neon.ld2lane aarch64.neon.ld2r", {kElements, kRead, 2}},
    {"aarch64.neon.st2 aarch64.neon.st1x2", {kVectors, kWrite, 2}},
    {"aarch64.neon.st2lane", {kElements, kWrite, 2}},
    {"aarch64.neon.ld3 aarch64.neon.ld1x3", {kVectors, kRead, 3}},
    {"aarch64.neon.ld3lane aarch64.neon.ld3r", {kElements, kRead, 3}},
    {"aarch64.neon.st3 aarch64.neon.st1x3", {kVectors, kWrite, 3}},
    {"aarch64.neon.st3lane", {kElements, kWrite, 3}},
    {"aarch64.neon.ld4 aarch64.neon.ld1x4", {kVectors, kRead, 4}},
    {"aarch64.neon.ld4lane aarch64.neon.ld4r", {kElements, kRead, 4}},
    {"aarch64.neon.st4 aarch64.neon.st1x4", {kVectors, kWrite, 4}},
    {"aarch64.neon.st4lane", {kElements, kWrite, 4}},
    // SVE and SVE2.
    {"aarch64.sve.ld1 aarch64.sve.ldnt1", {kMasked, kRead}},
    {"aarch64.sve.st1 aarch64.sve.stnt1", {kMasked, kWrite}},
    {"aarch64.sve.ld2.sret", {kMasked, kRead, 2}},
    {"aarch64.sve.st2", {kMasked, kWrite, 2}},
    {"aarch64.sve.ld3.sret", {kMasked, kRead, 3}},
    {"aarch64.sve.st3", {kMasked, kWrite, 3}},
    {"aarch64.sve.ld4.sret", {kMasked, kRead, 4}},
    {"aarch64.sve.st4", {kMasked, kWrite, 4}},
    {"aarch64.sve.ld1rq", {kMaskedPrefix, kRead, 16}},
    {"aarch64.sve.ld1ro", {kMaskedPrefix, kRead, 32}},
    {"aarch64.sve.ldff1* aarch64.sve.ldnf1", {kFirstFaulting, kRead}},
    {"aarch64.sve.ld1.gather* aarch64.sve.ldnt1.gather*", {kSveGather, kRead}},
    {"aarch64.sve.st1.scatter* aarch64.sve.stnt1.scatter*", {kSveGather, kWrite}},
    // SVE2.1, SME and SME2.
    {"aarch64.sve.ld1.pn.x2 aarch64.sve.ldnt1.pn.x2", {kCounted, kRead, 2}},
    {"aarch64.sve.st1.pn.x2 aarch64.sve.stnt1.pn.x2", {kCounted, kWrite, 2}},
    {"aarch64.sve.ld1.pn.x4 aarch64.sve.ldnt1.pn.x4", {kCounted, kRead, 4}},
    {"aarch64.sve.st1.pn.x4 aarch64.sve.stnt1.pn.x4", {kCounted, kWrite, 4}},
    {"aarch64.sve.ld1uwq", {kQuadwords, kRead, 4}},
    {"aarch64.sve.st1wq", {kQuadwords, kWrite, 4}},
    {"aarch64.sve.ld1udq", {kQuadwords, kRead, 8}},
    {"aarch64.sve.st1dq", {kQuadwords, kWrite, 8}},
    {"aarch64.sme.ld1q.*", {kQuadwords, kRead, 16}},
    {"aarch64.sme.st1q.*", {kQuadwords, kWrite, 16}},
    {"aarch64.sve.ld2q.sret", {kQuadwords, kRead, 32}},
    {"aarch64.sve.st2q", {kQuadwords, kWrite, 32}},
    {"aarch64.sve.ld3q.sret", {kQuadwords, kRead, 48}},
    {"aarch64.sve.st3q", {kQuadwords, kWrite, 48}},
    {"aarch64.sve.ld4q.sret", {kQuadwords, kRead, 64}},
    {"aarch64.sve.st4q", {kQuadwords, kWrite, 64}},
    {"aarch64.sve.ld1q.gather.*", {kSveGather, kRead}},
    {"aarch64.sve.st1q.scatter.*", {kSveGather, kWrite}},
    {"aarch64.sme.ld1[bhwd].*", {kTileSlice, kRead}},
    {"aarch64.sme.st1[bhwd].*", {kTileSlice, kWrite}},
    {"aarch64.sme.ldr", {kArrayVector, kRead}},
    {"aarch64.sme.str", {kArrayVector, kWrite}},
    {"aarch64.sme.ldr.zt", {kLookupTable, kRead}},
    {"aarch64.sme.str.zt", {kLookupTable, kWrite}},
    // AArch64 synchronization.
    {"aarch64.ldxr aarch64.ldxp", {kLoadExclusive, kRead, __ATOMIC_RELAXED}},
    {"aarch64.ldaxr aarch64.ldaxp", {kLoadExclusive, kRead, __ATOMIC_ACQUIRE}},
    {"aarch64.stxr aarch64.stxp", {kStoreExclusive, kWrite, __ATOMIC_RELAXED}},
    {"aarch64.stlxr aarch64.stlxp", {kStoreExclusive, kWrite, __ATOMIC_RELEASE}},
    {"aarch64.dmb aarch64.dsb", {kArmBarrier}},
    // x86-64.
    {"x86.sse3.ldu.dq x86.avx.ldu.dq.256", {kVectors, kRead}},
    {"x86.sse.ldmxcsr", {kBytes, kRead, 4}},
    {"x86.sse.stmxcsr x86.directstore32", {kBytes, kWrite, 4}},
    {"x86.mmx.movnt.dq x86.directstore64", {kBytes, kWrite, 8}},
    {"x86.movdir64b", {kBytes, kWrite, 64}},
    {"x86.avx.maskload.* x86.avx2.maskload.*", {kSignMasked, kRead, 1}},
    {"x86.avx.maskstore.* x86.avx2.maskstore.*", {kSignMasked, kWrite, 1}},
    {"x86.sse2.maskmov.dqu x86.mmx.maskmovq", {kMaskedBytes, kWrite}},
    {"x86.avx512.mask.pmov*b.mem.*", {kTruncating, kWrite, 1}},
    {"x86.avx512.mask.pmov*w.mem.*", {kTruncating, kWrite, 2}},
    {"x86.avx512.mask.pmov*d.mem.*", {kTruncating, kWrite, 4}},
    {"x86.avx2.gather.* x86.avx512.gather* x86.avx512.mask.gather*", {kX86Gather, kRead}},
    {"x86.avx512.scatter* x86.avx512.mask.scatter*", {kX86Gather, kWrite}},
    {"x86.sse2.mfence", {kFence, kRead, __ATOMIC_SEQ_CST}},
    {"x86.sse2.lfence", {kFence, kRead, __ATOMIC_ACQUIRE}},
    {"x86.sse.sfence", {kFence, kWrite}},
};

constexpr std::string_view kUnseenPatterns =
    "vp.* experimental.vp.* experimental.vector.histogram.* matrix.column.major.* init.trampoline "
    "gcread gcwrite eh.sjlj.setjmp eh.sjlj.longjmp aarch64.ld64b aarch64.st64b* "
    "aarch64.settag.zero aarch64.stgp aarch64.tstart aarch64.tcommit "
    "aarch64.tcancel x86.aadd* "
    "x86.aand* x86.aor* x86.axor* x86.atomic.* x86.cmpccxadd* x86.aes*kl x86.clzero x86.enqcmd* "
    "x86.fxrstor* x86.fxsave* x86.xrstor* x86.xsave* x86.invpcid x86.*tilecfg* x86.tileload* "
    "x86.tilestore* x86.*lwpcb x86.lwpins* x86.lwpval* x86.movrs* x86.avx10.vmovrs* x86.vbcstne* "
    "x86.vcvtnee* x86.vcvtneo* x86.clrssbsy x86.rstorssp x86.wrss* x86.wruss* x86.xbegin x86.xend "
    "x86.xabort x86.t2rpntlvw*";

// Hints, registers, traps and the compiler's own bookkeeping. kUnseenPatterns takes precedence.
constexpr std::string_view kNoFootprintPatterns =
    "lifetime.* invariant.* prefetch clear_cache va_end stack* coro.* eh.* seh.* "
    "call.preallocated.* callbr.* instrprof.* asan.* hwasan.* xray.* load.relative "
    "adjust.trampoline debugtrap ubsantrap trap *_register read*counter pcmarker reloc.none "
    "localescape get.dynamic.area.offset *.loop.iterations loop.decrement* icall.branch.funnel "
    "gcroot swift.async.context.addr experimental.deoptimize experimental.gc.* experimental.guard "
    "experimental.patchpoint* experimental.stackmap aarch64.break aarch64.hlt aarch64.hint "
    "aarch64.isb aarch64.clrex aarch64.gcs* aarch64.get.fp* aarch64.set.fp* aarch64.irg* "
    "aarch64.ldg aarch64.stg aarch64.settag aarch64.*prefetch aarch64.rndr* aarch64.space "
    "aarch64.ttest aarch64.sve.prf* aarch64.sme.* x86.avx.vzero* x86.mmx.emms x86.*clflush* "
    "x86.clwb x86.cldemote x86.prefetch* x86.*monitor* x86.*mwait* x86.*pause x86.clui x86.stui "
    "x86.testui x86.senduipi x86.encodekey* x86.loadiwkey x86.flags.* x86.incssp* x86.saveprevssp "
    "x86.setssbsy x86.int x86.ptwrite* x86.rd* x86.wrfsbase.* x86.wrgsbase.* x86.wrpkru x86.seh.* "
    "x86.serialize x86.tcmm* x86.tcvtrow* x86.tdp* x86.tmmult* x86.tilemovrow* x86.tilerelease "
    "x86.tilezero* x86.wb*invd x86.xgetbv x86.xsetbv x86.x*ldtrk x86.xtest "
    "fake.use x86.mmx.femms x86.tconj* x86.tt*";

bool Matches(std::string_view patterns, const std::string& name) {
  while (!patterns.empty()) {
    const std::string pattern(patterns.substr(0, patterns.find(' ')));
    if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
    patterns.remove_prefix(std::min(pattern.size() + 1, patterns.size()));
  }
  return false;
}

}  // namespace

IntrinsicForm FormOfIntrinsic(std::string_view name) {
  const std::string rest(name.substr(name.find('.') + 1));
  for (const Family& family : kDescribed) {
    if (Matches(family.patterns, rest)) return family.form;
  }
  if (Matches(kUnseenPatterns, rest)) return {kUnseen};
  return {Matches(kNoFootprintPatterns, rest) ? kNoFootprint : kUnlisted};
}

}  // namespace racegate::instrument
