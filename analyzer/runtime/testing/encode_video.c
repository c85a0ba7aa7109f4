// Encodes a few small frames with Debian's libx264.a, much of which is NEON written by hand.

// lint-flags: --target=aarch64-linux-gnu -idirafter $CACHE/arm64/usr/include

#include <stdint.h>
#include <stdio.h>
#include <x264.h>

#include "fixed_memory.h"

enum { kWidth = 48, kHeight = 32, kFrames = 4 };

static int Encode(void) {
  x264_param_t settings;
  x264_param_default_preset(&settings, "fast", NULL);
  settings.i_width = kWidth;
  settings.i_height = kHeight;
  settings.i_threads = 1;
  settings.i_log_level = X264_LOG_ERROR;
  settings.analyse.i_mv_range = 32;
  settings.rc.i_rc_method = X264_RC_CQP;
  settings.rc.i_qp_constant = 24;
  x264_t* encoder = x264_encoder_open(&settings);
  x264_picture_t picture, encoded;
  if (encoder == NULL || x264_picture_alloc(&picture, X264_CSP_I420, kWidth, kHeight) != 0)
    return 1;
  for (int frame = 0; frame < kFrames || x264_encoder_delayed_frames(encoder) > 0; ++frame) {
    for (int i = 0; i < kWidth * kHeight * 3 / 2; ++i) {
      const int x = i % kWidth + 3 * frame, y = i / kWidth;
      picture.img.plane[0][i] = (uint8_t)(x * x / 8 + y * 5 + x * y % 11);
    }
    picture.i_pts = frame;
    x264_nal_t* units = NULL;
    int count = 0;
    printf("%d\n", x264_encoder_encode(encoder, &units, &count, frame < kFrames ? &picture : NULL,
                                       &encoded));
  }
  return 0;
}

int main(void) { return RunOnFixedStack(Encode); }
