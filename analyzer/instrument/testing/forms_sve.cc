// lint-flags: -march=armv8.6-a+sve2+f64mm

#include <arm_sve.h>

#include "analyzer/instrument/testing/forms.h"

namespace {

template <typename Element>
svbool_t Mask() {
  uint8_t active[256] = {};
  for (unsigned i = 0; i < 64 / sizeof(Element); ++i) active[i * sizeof(Element)] = lanes >> i & 1;
  return svcmpne(svptrue_b8(), svld1(svptrue_b8(), active), 0);
}

svbool_t M8() { return Mask<uint8_t>(); }
svbool_t M16() { return Mask<uint16_t>(); }
svbool_t M32() { return Mask<uint32_t>(); }
svbool_t M64() { return Mask<uint64_t>(); }

template <typename Element, typename Vector>
void SaveVector(Element* buffer, Vector vector) {
  svst1(svptrue_b8(), buffer, vector);
}
void Save(uint8_t* buffer, svuint8_t vector) { SaveVector(buffer, vector); }
void Save(uint8_t* buffer, svuint16_t vector) { Save(buffer, svreinterpret_u8(vector)); }
void Save(uint8_t* buffer, svuint32_t vector) { Save(buffer, svreinterpret_u8(vector)); }
void Save(uint8_t* buffer, svuint64_t vector) { Save(buffer, svreinterpret_u8(vector)); }
void Save(uint8_t* buffer, svuint8x2_t all) { svst2(svptrue_b8(), buffer, all); }
void Save(uint8_t* buffer, svuint16x3_t all) {
  svst3(svptrue_b8(), reinterpret_cast<uint16_t*>(buffer), all);
}
void Save(uint8_t* buffer, svuint64x4_t all) {
  svst4(svptrue_b8(), reinterpret_cast<uint64_t*>(buffer), all);
}

svuint8_t D8() { return svdup_u8(1); }
svuint16_t D16() { return svdup_u16(2); }
svuint32_t D32() { return svdup_u32(3); }
svuint64_t D64() { return svdup_u64(4); }

svint32_t Signed32() { return svindex_s32(-40, 5); }
svuint32_t Unsigned32() { return svindex_u32(2, 5); }
svint64_t Signed64() { return svindex_s64(-30, 9); }
svuint64_t Bases(AnyPointer p) { return svindex_u64(reinterpret_cast<uint64_t>(p.address), 24); }
// The program is not position-independent, so its addresses fit.
svuint32_t Bases32(AnyPointer p) { return svindex_u32(reinterpret_cast<uint64_t>(p.address), 12); }

// Clears the FFR from the third word on, as a fault there would.
void FaultEarly() { svwrffr(svwhilelt_b8(0, 8)); }

}  // namespace

int main() {
  LOAD(svld1_u8(svptrue_b8(), p));
  LOAD(svld1ub_u32(svptrue_b32(), p));
  LOAD(svld1_u8(svptrue_b32(), p));
  LOAD(svld1_u32(svptrue_pat_b32(SV_VL3), p));
  LOAD(svld1_vnum_u16(svptrue_b16(), p, -1));
  STORE(svst1_u64(svptrue_b64(), p, D64()));
  STORE(svst3_u16(svptrue_b16(), p, svcreate3(D16(), D16(), D16())));

  MASKED_LOAD(svld1_u8(M8(), p));
  MASKED_LOAD(svld1_u64(M64(), p));
  MASKED_LOAD(svld1sh_u32(M32(), p));
  MASKED_LOAD(svldnt1_u16(M16(), p));
  MASKED_LOAD(svld1rq_u8(M8(), p));
  MASKED_LOAD(svld1rq_u32(M32(), p));
  if (svcntb() >= 32) MASKED_LOAD(svld1ro_u16(M16(), p));
  MASKED_LOAD(svld2_u8(M8(), p));
  MASKED_LOAD(svld3_u16(M16(), p));
  MASKED_LOAD(svld4_u64(M64(), p));
  MASKED_STORE(svst1_u8(M8(), p, D8()));
  MASKED_STORE(svst1b_u32(M32(), p, D32()));
  MASKED_STORE(svstnt1_u64(M64(), p, D64()));
  MASKED_STORE(svst2_u8(M8(), p, svcreate2(D8(), D8())));
  MASKED_STORE(svst3_u16(M16(), p, svcreate3(D16(), D16(), D16())));
  MASKED_STORE(svst4_u32(M32(), p, svcreate4(D32(), D32(), D32(), D32())));

  MASKED_LOAD(svld1_gather_s32index_u32(M32(), p, Signed32()));
  MASKED_LOAD(svld1_gather_u32index_u32(M32(), p, Unsigned32()));
  MASKED_LOAD(svld1_gather_s32offset_u32(M32(), p, Signed32()));
  MASKED_LOAD(svld1ub_gather_u32offset_u32(M32(), p, Unsigned32()));
  MASKED_LOAD(svld1sh_gather_s64index_u64(M64(), p, Signed64()));
  MASKED_LOAD(svld1_gather_s64offset_u64(M64(), p, Signed64()));
  MASKED_LOAD(svld1_gather_s64index_u64(M64(), p, svindex_s64(3, 1)));
  MASKED_LOAD(svld1_gather_u64base_offset_u64(M64(), Bases(p), -8));
  MASKED_LOAD(svld1_gather_u32base_index_u32(M32(), Bases32(p), 3));
  MASKED_LOAD(svldnt1_gather_s64index_u64(M64(), p, Signed64()));
  MASKED_LOAD(svldnt1_gather_s64offset_u64(M64(), p, Signed64()));
  MASKED_LOAD(svldnt1_gather_u32offset_u32(M32(), p, Unsigned32()));
  MASKED_LOAD(svldnt1_gather_u64base_u64(M64(), Bases(p)));
  MASKED_STORE(svst1_scatter_s32index_u32(M32(), p, Signed32(), D32()));
  MASKED_STORE(svst1h_scatter_u32index_u32(M32(), p, Unsigned32(), D32()));
  MASKED_STORE(svst1_scatter_s32offset_u32(M32(), p, Signed32(), D32()));
  MASKED_STORE(svst1b_scatter_u32offset_u32(M32(), p, Unsigned32(), D32()));
  MASKED_STORE(svst1_scatter_s64index_u64(M64(), p, Signed64(), D64()));
  MASKED_STORE(svst1w_scatter_s64offset_u64(M64(), p, Signed64(), D64()));
  MASKED_STORE(svst1_scatter_u64base_index_u64(M64(), Bases(p), 2, D64()));
  MASKED_STORE(svstnt1_scatter_s64index_u64(M64(), p, Signed64(), D64()));
  MASKED_STORE(svstnt1_scatter_s64offset_u64(M64(), p, Signed64(), D64()));
  MASKED_STORE(svstnt1_scatter_u32offset_u32(M32(), p, Unsigned32(), D32()));
  MASKED_STORE(svstnt1_scatter_u32base_u32(M32(), Bases32(p), D32()));

  LOAD((svsetffr(), svldff1_u8(svwhilelt_b8(0, 11), p)));
  LOAD((svsetffr(), svldnf1uh_u32(svwhilelt_b32(0, 3), p)));
  LOAD((svsetffr(), svldff1_gather_s32index_u32(svwhilelt_b32(0, 3), p, Signed32())));
  LOAD((svsetffr(), svldff1_gather_u64base_u64(svptrue_b64(), Bases(p))));
  LOAD((FaultEarly(), svsel(svwhilelt_b32(0, 2), svldff1_u32(svptrue_b32(), p), D32())));
  return Finish();
}
