#include "libjpeg.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#ifndef LIBJPEG_TURBO_VERSION
#error "Shardfeed needs libjpeg-turbo: other JPEG libraries decode to other pixels."
#endif

_Static_assert(SF_MESSAGE_BYTES >= JMSG_LENGTH_MAX, "room for libjpeg's messages");

enum { ROWS_AT_ONCE = 16 };

// Each call makes its own codec object. A reused one would lend the last file's tables to a file that has none.
typedef struct {
  struct jpeg_error_mgr manager;
  jmp_buf escape;
  sf_report *report;
  int ran_out; // The file has ended, and libjpeg was given an end marker.
} watcher;

static void leave(j_common_ptr codec, int status) { longjmp(((watcher *)codec->err)->escape, status); }

static void on_error(j_common_ptr codec) {
  watcher *w = (watcher *)codec->err;
  w->manager.format_message(codec, w->report->message);
  switch (w->manager.msg_code) {
  case JERR_OUT_OF_MEMORY:
    leave(codec, SF_NO_MEMORY);
    break;
  case JERR_FRACT_SAMPLE_NOTIMPL:
  case JERR_CONVERSION_NOTIMPL:
  case JERR_IMAGE_TOO_BIG:
    leave(codec, SF_UNSUPPORTED);
    break;
  default:
    leave(codec, w->ran_out ? SF_TRUNCATED : SF_CORRUPT);
  }
}

// Warnings are harmless and silent, except those that say that pixels are missing at the file's end.
static void on_message(j_common_ptr codec, int level) {
  watcher *w = (watcher *)codec->err;
  if (level >= 0 || !codec->is_decompressor) return;
  j_decompress_ptr d = (j_decompress_ptr)codec;
  switch (w->manager.msg_code) {
  case JWRN_JPEG_EOF:
    w->ran_out = 1;
    // The arithmetic decoder reads on past any marker without a warning.
    if (d->arith_code && d->input_iMCU_row + 1 < d->total_iMCU_rows) leave(codec, SF_TRUNCATED);
    break;
  case JWRN_HIT_MARKER:
  case JWRN_MUST_RESYNC:
    if (w->ran_out) leave(codec, SF_TRUNCATED);
  }
}

static struct jpeg_error_mgr *watch(watcher *w, sf_report *report) {
  jpeg_std_error(&w->manager);
  w->manager.error_exit = on_error;
  w->manager.emit_message = on_message;
  w->report = report;
  w->ran_out = 0;
  return &w->manager;
}

// A scan of a few bytes can cost a pass over the whole picture.
static void limit_scans(j_common_ptr codec) {
  if (((j_decompress_ptr)codec)->input_scan_number > SF_MAX_SCANS) leave(codec, SF_TOO_MANY_SCANS);
}

// A file that is cut between two scans raises no warning, but leaves components or coefficients unfinished.
static int lacks_scans(j_decompress_ptr d) {
  for (int c = 0; c < d->num_components; c++) {
    if (!d->comp_info[c].quant_table) return 1;
    for (int k = 0; d->progressive_mode && k < DCTSIZE2; k++)
      if (d->coef_bits[c][k] != 0) return 1;
  }
  return 0;
}

static void point_at_rows(JSAMPROW *rows, const unsigned char *pixels, size_t stride, size_t first, size_t height) {
  for (size_t i = 0; i < ROWS_AT_ONCE; i++)
    rows[i] = (JSAMPROW)pixels + (first + i < height ? first + i : height - 1) * stride;
}

static int read_pixels(j_decompress_ptr d, unsigned char *pixels, JDIMENSION skip, JDIMENSION width, JDIMENSION height,
                       int channels) {
  watcher *w = (watcher *)d->err;
  jpeg_read_header(d, TRUE);
  if (d->image_width != skip + width || d->image_height != height) ERREXIT(d, JERR_SOF_DUPLICATE);
  d->out_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_EXT_RGB : JCS_CMYK;
  jpeg_start_decompress(d);
  if (w->ran_out && lacks_scans(d)) return SF_TRUNCATED;
  if (skip) {
    JDIMENSION left = skip, kept = width;
    jpeg_crop_scanline(d, &left, &kept);
  }
  if (d->output_width != width || d->output_components != channels) ERREXIT(d, JERR_BAD_CROP_SPEC);
  while (d->output_scanline < height) {
    JSAMPROW rows[ROWS_AT_ONCE];
    point_at_rows(rows, pixels, (size_t)width * channels, d->output_scanline, height);
    jpeg_read_scanlines(d, rows, ROWS_AT_ONCE);
  }
  return SF_OK;
}

int sf_decode(const unsigned char *src, size_t length, unsigned char *pixels, int skip, int width, int height,
              int channels, sf_report *report) {
  watcher w;
  struct jpeg_progress_mgr progress = {.progress_monitor = limit_scans};
  struct jpeg_decompress_struct d = {.err = watch(&w, report)};
  int status = setjmp(w.escape);
  if (status == 0) {
    jpeg_create_decompress(&d);
    d.progress = &progress;
    jpeg_mem_src(&d, src, length);
    status = read_pixels(&d, pixels, skip, width, height, channels);
  }
  jpeg_destroy_decompress(&d);
  return status;
}

static void do_nothing(j_compress_ptr c) { (void)c; }

static boolean on_full(j_compress_ptr c) {
  leave((j_common_ptr)c, SF_NO_ROOM);
  return FALSE;
}

int sf_encode(const unsigned char *pixels, int width, int height, int channels, int quality, unsigned char *dst,
              size_t room, sf_report *report) {
  watcher w;
  struct jpeg_destination_mgr destination = {dst, room, do_nothing, on_full, do_nothing};
  struct jpeg_compress_struct c = {.err = watch(&w, report)};
  int status = setjmp(w.escape);
  if (status == 0) {
    jpeg_create_compress(&c);
    c.dest = &destination;
    c.image_width = width;
    c.image_height = height;
    c.input_components = channels;
    c.in_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_EXT_RGB;
    jpeg_set_defaults(&c);
    jpeg_set_quality(&c, quality, TRUE);
    jpeg_start_compress(&c, TRUE);
    while (c.next_scanline < c.image_height) {
      JSAMPROW rows[ROWS_AT_ONCE];
      point_at_rows(rows, pixels, (size_t)width * channels, c.next_scanline, height);
      jpeg_write_scanlines(&c, rows, ROWS_AT_ONCE);
    }
    jpeg_finish_compress(&c);
    report->length = room - destination.free_in_buffer;
  }
  jpeg_destroy_compress(&c);
  return status;
}

#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)

const char *sf_version(void) { return TEXT_OF(LIBJPEG_TURBO_VERSION); }
